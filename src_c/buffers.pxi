cdef enum:
    MAX_BUFFERS = 24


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

    cdef Tokens hold_tokens(self, object tokens) except *:
        return Tokens(<const int64_t *> self.hold(tokens.bounds),
                      <const int32_t *> self.hold(tokens.attributes),
                      <const double *> self.hold(tokens.values))

    cdef Features hold_features(self, object features) except *:
        return Features(<const int64_t *> self.hold(features.bounds),
                        <const uint16_t *> self.hold(features.tags), features.num_tags)

    def __dealloc__(self):
        for i in range(self.count):
            PyBuffer_Release(&self.views[i])
