cimport cython

from fastcrf._native.encoding.growing cimport Growing


cdef struct Cell:
    # Some UTF-8, within a longer text.
    Py_ssize_t start, size
    bint is_ascii


@cython.final
cdef class Rows:
    cdef Growing memory         # each token's cells in turn, and then their text
    cdef Py_ssize_t count, width

    cdef inline Cell *cells_of(self, Py_ssize_t token) noexcept:
        return <Cell *> self.memory.data + token * self.width
