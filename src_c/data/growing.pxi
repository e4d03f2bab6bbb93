cdef enum:
    STRIDE = 32                 # bytes that `append_padded` reads, however short the text


@cython.final
cdef class Growing:
    """Bytes that are appended to, in a bytearray that NumPy can take over without a copy."""

    cdef bytearray storage
    cdef char *data
    cdef Py_ssize_t size
    cdef Py_ssize_t capacity

    def __cinit__(self):
        self.storage = bytearray()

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

    cdef inline int append_padded(self, const char *text, Py_ssize_t size) except -1:
        """`append`, where STRIDE bytes may be read from the start of the text.

        Most texts are short, and a copy of fixed size needs no call and no branch on theirs.
        """
        if size > STRIDE:
            return self.append(text, size)
        memcpy(self.extend(STRIDE), text, STRIDE)
        self.size -= STRIDE - size
        return 0

    cdef bytearray take(self):
        """Hand the bytes over, and start again."""
        self.resize(self.size)
        taken, self.storage = self.storage, bytearray()
        self.size = self.capacity = 0
        return taken
