# Encoded tokens and the features of their attributes, as plain pointers.

from libc.stdint cimport int32_t, int64_t, uint16_t

from fastcrf._native.arrays cimport read_from


cdef extern from "<simd/compiler.h>" nogil:
    void PREFETCH(const void *address)


# Token t has the entries from bounds[t] to bounds[t + 1].
cdef struct Tokens:
    const int64_t *bounds
    const int32_t *attributes   # -1 for an unknown one
    const double *values        # NULL if all are 1


# Attribute a has the features from bounds[a] to bounds[a + 1], in rising order of tag.
cdef struct Features:
    const int64_t *bounds
    const uint16_t *tags
    int num_tags


cdef inline Tokens tokens_of(object tokens, int64_t least) except *:
    """From a fastcrf.encoding.examples.Tokens, which has at least so many."""
    cdef Tokens out
    cdef Py_ssize_t count = read_from(&out.bounds, tokens.bounds, least + 1) - 1
    read_from(&out.attributes, tokens.attributes, out.bounds[count])
    read_from(&out.values, tokens.values, out.bounds[count])
    return out


cdef inline Features features_of(object features) except *:
    cdef Features out = Features(NULL, NULL, features.num_tags)
    cdef Py_ssize_t count = read_from(&out.bounds, features.bounds, 1) - 1
    read_from(&out.tags, features.tags, out.bounds[count])
    return out


cdef inline double value_of(const Tokens *tokens, Py_ssize_t entry) noexcept nogil:
    return tokens.values[entry] if tokens.values else 1


cdef inline void add_emissions(double *out, const Tokens *tokens, Py_ssize_t t,
                               const Features *features, const double *weights) noexcept nogil:
    """out[j] += sum over token t's attributes of value * weight(attribute, j)"""
    cdef Py_ssize_t entry, first, last, f
    cdef double value
    for entry in range(tokens.bounds[t], tokens.bounds[t + 1]):
        value = value_of(tokens, entry)
        if tokens.attributes[entry] < 0 or value == 0:
            continue
        first = features.bounds[tokens.attributes[entry]]
        last = features.bounds[tokens.attributes[entry] + 1]
        if last - first == features.num_tags:  # a whole row, which the compiler vectorises
            for f in range(last - first):
                out[f] += value * weights[first + f]
        else:
            for f in range(first, last):
                out[features.tags[f]] += value * weights[f]
