"""Bytes that are appended to, in a bytearray that NumPy can take over without a copy."""

cimport cython
from cpython.bytearray cimport PyByteArray_AsString, PyByteArray_Resize
from cpython.bytes cimport PyBytes_AsStringAndSize
from cpython.exc cimport PyErr_Clear


@cython.final
cdef class Growing:
    def __cinit__(self):
        self.adopt(bytearray(), 0)

    cdef int adopt(self, bytearray storage, Py_ssize_t size) except -1:
        """Go on from the first `size` bytes of `storage`."""
        self.storage, self.size = storage, size
        return self.resize(len(storage))  # so that `data` is never NULL, which memcpy forbids

    cdef int resize(self, Py_ssize_t capacity) except -1:
        PyByteArray_Resize(self.storage, capacity)
        self.data = PyByteArray_AsString(self.storage)
        self.capacity = capacity
        return 0

    cdef int append_as_bytes(self, object text) except -1:
        """The rare cases of append_text: bytes, or a str whose lone surrogate has set an error."""
        cdef Py_ssize_t size = 0
        cdef char *data = NULL
        PyErr_Clear()
        if isinstance(text, str):
            text = str.encode(text, "utf-8", "surrogatepass")
        PyBytes_AsStringAndSize(text, &data, &size)
        return self.append(data, size)

    cdef bytearray take(self):
        """Hand the bytes over, and start again."""
        self.resize(self.size)
        taken = self.storage
        self.adopt(bytearray(), 0)
        return taken
