cimport cython
from libc.stdint cimport int32_t, int64_t, uint64_t

from fastcrf._native.encoding.growing cimport Growing


cdef enum:
    # Names that are hashed before any is looked up, so that their cache misses overlap.
    LOOKAHEAD = 256
    SLOTS = 6                   # of a bucket, which is then half a cache line


# Its slots fill from the first. Once they are all taken, names go on to the next bucket.
cdef struct Bucket:
    uint64_t marks              # a byte of each name's hash, from the lowest up; 0 if vacant
    int32_t numbers[SLOTS]


@cython.final
cdef class Vocabulary:
    cdef Growing text
    cdef Growing bounds         # int64: name i is text[bounds[i]:bounds[i + 1]]
    cdef Bucket *buckets
    cdef size_t mask            # their count, less one
    cdef void *memory           # in which they lie, aligned
    cdef int32_t count
    cdef dict ruled_out         # for a prefix, how many of the first names do not start with it

    cdef int rebuild(self) except -1
    cdef void hash_all(self, const char *, const int64_t *, int, uint64_t *) noexcept
    cdef Bucket *bucket_of(self, uint64_t hash) noexcept
    cdef void fill_slot(self, uint64_t hash, int32_t number) noexcept
    cdef const int64_t *bounds_of(self, Py_ssize_t number) noexcept
    cdef bint is_named(self, int32_t number, const char *name, Py_ssize_t size) noexcept
    cdef bint starts_with(self, Py_ssize_t number, Growing prefix) noexcept
    cdef int32_t guess(self, uint64_t hash) noexcept
    cdef int32_t find(self, const char *name, Py_ssize_t size, uint64_t hash) noexcept
    cdef int32_t number(self, const char *, Py_ssize_t size, uint64_t hash, bint grow) except -2
    cdef int number_all(self, const char *, const int64_t *, int, bint, int32_t *) except -1


cdef str decode_name(const char *name, Py_ssize_t size)
