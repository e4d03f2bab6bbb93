cimport cython
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t

from fastcrf._native.encoding.growing cimport Growing


cdef enum:
    # Names that are hashed before any is looked up, so that their cache misses overlap.
    LOOKAHEAD = 64


cdef struct Slot:
    uint32_t hash
    int32_t ordinal             # the name's number plus one; 0 marks a vacant slot


@cython.final
cdef class Vocabulary:
    cdef Growing text
    cdef Growing bounds         # int64: name i is text[bounds[i]:bounds[i + 1]]
    cdef Slot *slots
    cdef size_t mask
    cdef int32_t count
    cdef dict ruled_out         # for a prefix, how many of the first names do not start with it

    cdef int reserve(self, Py_ssize_t count) except -1
    cdef const int64_t *bounds_of(self, Py_ssize_t number) noexcept
    cdef bint is_named(self, int32_t number, const char *name, Py_ssize_t size) noexcept
    cdef int32_t guess(self, uint32_t hash) noexcept
    cdef int32_t number(self, const char *, Py_ssize_t size, uint32_t hash, bint grow) except -2
    cdef int number_all(self, const char *, const Py_ssize_t *, int, bint, int32_t *) except -1


cdef str decode_name(const char *name, Py_ssize_t size)
