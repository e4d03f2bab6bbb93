cdef enum:
    MAX_BUFFERS = 16


cdef class Buffers:
    """Keeps the memory of contiguous arrays in place for as long as it lives."""

    cdef Py_buffer views[MAX_BUFFERS]
    cdef int count

    cdef void *hold(self, object array) except? NULL:
        if array is None:
            return NULL
        assert self.count < MAX_BUFFERS
        PyObject_GetBuffer(array, &self.views[self.count], PyBUF_SIMPLE)
        self.count += 1
        return self.views[self.count - 1].buf

    def __dealloc__(self):
        for i in range(self.count):
            PyBuffer_Release(&self.views[i])
