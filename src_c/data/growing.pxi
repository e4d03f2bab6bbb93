cdef extern from "Python.h":
    const char *PyUnicode_AsUTF8AndSize(object text, Py_ssize_t *size) noexcept


@cython.final
cdef class Growing:
    """Bytes that are appended to, in a bytearray that NumPy can take over without a copy."""

    cdef bytearray storage
    cdef char *data
    cdef Py_ssize_t size
    cdef Py_ssize_t capacity

    def __cinit__(self):
        self.start_again()

    cdef int start_again(self) except -1:
        self.storage, self.size = bytearray(), 0
        return self.resize(0)  # so that `data` is never NULL, which memcpy forbids

    cdef int resize(self, Py_ssize_t capacity) except -1:
        PyByteArray_Resize(self.storage, capacity)
        self.data = PyByteArray_AsString(self.storage)
        self.capacity = capacity
        return 0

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
        cdef const char *data
        if type(text) is str or isinstance(text, str):
            data = PyUnicode_AsUTF8AndSize(text, &size)
            if data:
                return self.append(data, size)
            PyErr_Clear()
        return self.append_as_bytes(text)

    cdef int append_as_bytes(self, object text) except -1:
        """Bytes, or a str with a lone surrogate. Apart, so that the common case is inlined."""
        cdef Py_ssize_t size = 0
        cdef char *data = NULL
        if isinstance(text, str):
            text = str.encode(text, "utf-8", "surrogatepass")
        PyBytes_AsStringAndSize(text, &data, &size)
        return self.append(data, size)

    cdef bytearray take(self):
        """Hand the bytes over, and start again."""
        self.resize(self.size)
        taken = self.storage
        self.start_again()
        return taken
