# Encoded tokens and the features of their attributes, as plain pointers.

from libc.stdint cimport int32_t, int64_t, uint16_t, uint32_t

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
    const uint16_t *tags        # NULL if they take 32 bits, as pairs of tags may
    const uint32_t *wide_tags
    int num_tags


cdef inline Tokens tokens_of(object tokens, int64_t least) except *:
    """From a fastcrf.encoding.examples.Tokens, which has at least so many."""
    cdef Tokens out
    cdef Py_ssize_t count = read_from(&out.bounds, tokens.bounds, least + 1) - 1
    read_from(&out.attributes, tokens.attributes, out.bounds[count])
    read_from(&out.values, tokens.values, out.bounds[count])
    return out


cdef inline Features features_of(object features) except *:
    cdef Features out = Features(NULL, NULL, NULL, features.num_tags)
    cdef Py_ssize_t count = read_from(&out.bounds, features.bounds, 1) - 1
    if out.num_tags <= 1 << 16:
        read_from(&out.tags, features.tags, out.bounds[count])
    else:
        read_from(&out.wide_tags, features.tags, out.bounds[count])
    return out


cdef inline Py_ssize_t tag_of(const Features *features, Py_ssize_t f) noexcept nogil:
    return features.tags[f] if features.tags else features.wide_tags[f]


cdef inline double value_of(const Tokens *tokens, Py_ssize_t entry) noexcept nogil:
    return tokens.values[entry] if tokens.values else 1


cdef enum:
    # Attributes whose weights are fetched before any is added, so that their cache misses overlap.
    TERMS = 128


# One attribute's part in one token's emissions.
cdef struct Term:
    double *out
    double value
    int32_t attribute
    int64_t first, last         # its features


cdef inline void add_emissions(double *out, const Tokens *tokens, Py_ssize_t count,
                               const Features *features, const double *weights) noexcept nogil:
    """out[t, j] += sum over token t's attributes of value * weight(attribute, j), for t < count"""
    cdef Term[TERMS] terms
    cdef Py_ssize_t size = 0, t, entry
    cdef double value
    for t in range(count):
        for entry in range(tokens.bounds[t], tokens.bounds[t + 1]):
            value = value_of(tokens, entry)
            terms[size].out, terms[size].value = out + t * features.num_tags, value
            terms[size].attribute = tokens.attributes[entry]
            PREFETCH(features.bounds + tokens.attributes[entry])
            size += (tokens.attributes[entry] >= 0) & (value != 0)  # a branch would be mispredicted
            if size == TERMS:
                add_terms(terms, size, features, weights)
                size = 0
    add_terms(terms, size, features, weights)


cdef inline void add_terms(Term *terms, Py_ssize_t count, const Features *features,
                           const double *weights) noexcept nogil:
    cdef Py_ssize_t first, last, i, f
    cdef double value
    cdef double *out
    for i in range(count):
        terms[i].first = features.bounds[terms[i].attribute]
        terms[i].last = features.bounds[terms[i].attribute + 1]
        PREFETCH(weights + terms[i].first)
        if features.tags:
            PREFETCH(features.tags + terms[i].first)
    for i in range(count):
        out, value, first, last = terms[i].out, terms[i].value, terms[i].first, terms[i].last
        if last - first == features.num_tags:  # a whole row, which the compiler vectorises
            for f in range(last - first):
                out[f] += value * weights[first + f]
        else:
            for f in range(first, last):
                out[tag_of(features, f)] += value * weights[f]
