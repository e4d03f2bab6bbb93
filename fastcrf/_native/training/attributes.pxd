from libc.stdint cimport int64_t, uint32_t

from blocks cimport Block


cdef class CompiledAttributes:
    cdef readonly int width
    cdef const int64_t[::1] token_bounds    # of the blocks
    cdef readonly int64_t[::1] row_bounds, pair_bounds
    cdef uint32_t[::1] rows, cells, slots
    cdef tuple values                       # of the rows, the pairs and the dense columns
    cdef tuple rounded_values               # the same, in the precision in use
    cdef Py_ssize_t item_size
    cdef Block whole                        # as if all were one block

    cdef int use_precision(self, bint is_double) except -1
    cdef Block block(self, Py_ssize_t index) noexcept nogil


cdef inline void *advance(const void *array, Py_ssize_t bytes) noexcept nogil:
    return <char *> array + bytes if array else NULL
