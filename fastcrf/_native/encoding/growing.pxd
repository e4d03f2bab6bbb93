cimport cython
from libc.string cimport memcpy


cdef extern from "Python.h":
    const char *PyUnicode_AsUTF8AndSize(object text, Py_ssize_t *size) noexcept


@cython.final
cdef class Growing:
    cdef bytearray storage
    cdef char *data
    cdef Py_ssize_t size
    cdef Py_ssize_t capacity

    cdef int adopt(self, bytearray storage, Py_ssize_t size) except -1
    cdef int resize(self, Py_ssize_t capacity) except -1
    cdef int append_as_bytes(self, object text) except -1
    cdef bytearray take(self)

    cdef inline char *extend(self, Py_ssize_t size) except NULL:
        """Room for `size` more bytes. Earlier pointers into the data are void."""
        if self.size + size >= self.capacity:
            self.resize((self.size + size) * 3 // 2 + 256)
        self.size += size
        return self.data + self.size - size

    cdef inline int append(self, const void *source, Py_ssize_t size) except -1:
        memcpy(self.extend(size), source, size)
        return 0

    cdef inline int append_text(self, object text) except -1:
        """Append a str as UTF-8, or bytes as they are."""
        cdef Py_ssize_t size = 0
        cdef const char *data = NULL
        if type(text) is str or isinstance(text, str):
            data = PyUnicode_AsUTF8AndSize(text, &size)
        return self.append(data, size) if data else self.append_as_bytes(text)
