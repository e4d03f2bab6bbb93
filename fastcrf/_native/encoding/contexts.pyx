"""Finds the tokens whose edge attributes are the same, and so whose edges are too."""

from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport uint8_t

from fastcrf._native.arrays cimport check_size
from fastcrf._native.encoding.growing cimport Growing
from fastcrf._native.encoding.vocabulary cimport Vocabulary
from fastcrf._native.tokens cimport *


cdef packed struct Entry:
    int32_t attribute
    double value


def number_contexts(tokens, const uint8_t[::1] is_edge, const double[:, ::1] dense,
                    const int32_t[::1] dense_attributes, const uint8_t[::1] is_first,
                    int32_t[::1] out):
    """Fill `out` with each token's context. Returns a Vocabulary whose names are their Entries.

    All the `dense` columns count, and those of the `tokens`' attributes that `is_edge` marks.
    """
    cdef Tokens rows = tokens_of(tokens, len(out))
    cdef Vocabulary contexts = Vocabulary()
    cdef Growing name = Growing()
    cdef int64_t[2] ends = [0, 0]
    cdef Py_ssize_t t, i
    check_size(min(len(is_first), len(dense)), len(out))
    check_size(len(dense_attributes), dense.shape[1])
    for t in range(len(out)):
        name.size = 0
        if not is_first[t]:
            for i in range(rows.bounds[t], rows.bounds[t + 1]):
                if 0 <= rows.attributes[i] < len(is_edge) and is_edge[rows.attributes[i]]:
                    add_entry(name, Entry(rows.attributes[i], value_of(&rows, i)))
            for i in range(dense.shape[1]):
                add_entry(name, Entry(dense_attributes[i], dense[t, i]))
        name.extend(0)  # for the padding that even an empty name needs
        ends[1] = name.size
        contexts.number_all(name.data, ends, 1, True, &out[t])
        if t % 1024 == 0:
            PyErr_CheckSignals()
    return contexts


cdef inline int add_entry(Growing name, Entry entry) except -1:
    return name.append(&entry, sizeof(Entry)) if entry.value != 0 else 0
