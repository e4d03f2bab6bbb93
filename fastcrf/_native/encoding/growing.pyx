"""Bytes that are appended to, in a bytearray that NumPy can take over without a copy."""

cimport cython
from cpython.bytearray cimport PyByteArray_AsString, PyByteArray_Resize
from cpython.bytes cimport PyBytes_AsStringAndSize
from cpython.pyport cimport PY_SSIZE_T_MAX
from libc.stdint cimport uint32_t


cdef extern from "Python.h":
    Py_ssize_t PyUnicode_GetLength(object text) except -1
    void *PyUnicode_AsUCS4(object text, uint32_t *out, Py_ssize_t room, bint add_nul) except NULL


@cython.final
cdef class Growing:
    def __cinit__(self):
        self.adopt(bytearray(), 0)

    cdef int adopt(self, bytearray storage, Py_ssize_t size) except -1:
        """Go on from the first `size` bytes of `storage`."""
        self.storage, self.size, self.capacity = storage, size, len(storage) - PADDING
        self.data = PyByteArray_AsString(storage)  # never NULL, which memcpy forbids
        return 0

    cdef int resize(self, Py_ssize_t capacity) except -1:
        PyByteArray_Resize(self.storage, capacity + PADDING)
        self.data = PyByteArray_AsString(self.storage)
        self.capacity = capacity
        return 0

    cdef char *write_other(self, char *end, object text) except NULL:
        """The rare cases of `write`: bytes, a str that cannot be read in place, or no room."""
        cdef Py_ssize_t length = 0
        cdef char *data = NULL
        self.end_at(end)
        if type(text) is bytes or not isinstance(text, str):
            PyBytes_AsStringAndSize(text, &data, &length)
            end = self.extend(length + 1)
            memcpy(end, data, length)
            return end + length
        # The copy is encoded where it lies: at four bytes a character, it is never overtaken.
        length = PyUnicode_GetLength(text)
        if length > PY_SSIZE_T_MAX // 8:
            raise MemoryError
        end = self.extend(4 * length + 3)
        cdef uint32_t *copy = <uint32_t *> (end + -<size_t> end % 4)
        PyUnicode_AsUCS4(text, copy, length, False)
        return write_utf8(end, Characters(copy, length, 4, False))

    cdef bytearray take(self):
        """Hand the bytes over, and start again."""
        taken = self.storage
        PyByteArray_Resize(taken, self.size)
        self.adopt(bytearray(), 0)
        return taken
