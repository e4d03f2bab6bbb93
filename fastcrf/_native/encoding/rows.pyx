"""A sequence of tokens on its way from a file to templates.

Making a string of each cell, and a tuple of each row, takes as long as tagging them does.
"""

cimport cython
from libc.string cimport memset

from fastcrf._native.encoding.vocabulary cimport decode_name


@cython.final
cdef class Rows:
    """It reads like a list of strings or, if it has several columns, of tuples of them."""

    def __cinit__(self, Py_ssize_t count, Py_ssize_t width):
        if not (0 <= count < 1 << 40 and 0 < width < 1 << 16):
            raise ValueError(f"there cannot be {count} rows of {width} cells")
        self.memory, self.count, self.width = Growing(), count, width
        memset(self.memory.extend(count * width * sizeof(Cell)), 0, count * width * sizeof(Cell))

    def __len__(self):
        return self.count

    def __iter__(self):
        return map(self.__getitem__, range(self.count))

    def __getitem__(self, Py_ssize_t token):
        if not 0 <= token < self.count:
            raise IndexError("there is no such token")
        cdef const Cell *cells = self.cells_of(token)
        texts = [decode_name(self.memory.data + cells[i].start, cells[i].size)
                 for i in range(self.width)]
        return tuple(texts) if self.width > 1 else texts[0]
