cimport cython


cdef enum:
    MOST_ATOMS = 256


# Where a match starts, or -1 if there is none, and its size.
cdef struct Match:
    Py_ssize_t start, size


@cython.final
cdef class Regex:
    cdef bytes tables, repeats
    cdef bint at_start, at_end, overcounts

    cdef Match find(self, const char *text, Py_ssize_t size) noexcept
