# The one door through which arrays reach C. It checks each one's type and size.

cdef extern from "Python.h":
    const int PY_LITTLE_ENDIAN

cdef enum:
    MAX_BUFFERS = 24

# Kinds of number. An Item is one of these plus its size in bytes.
cdef enum:
    SIGNED = 16
    UNSIGNED = 32
    FLOATING = 48

cdef enum Item:
    INT32 = SIGNED + 4
    INT64 = SIGNED + 8
    BYTE = UNSIGNED + 1         # also a boolean
    UINT16 = UNSIGNED + 2
    UINT32 = UNSIGNED + 4
    FLOAT32 = FLOATING + 4
    FLOAT64 = FLOATING + 8


cdef inline int item_of(const Py_buffer *view) noexcept:
    """From a format of the struct module; 0 for what C cannot read as a plain number."""
    cdef const char *format = view.format
    if format[0] in b"@=" or format[0] == (c"<" if PY_LITTLE_ENDIAN else c">"):
        format += 1
    if format[0] in b"fd":
        return FLOATING + view.itemsize
    if format[0] in b"bhilq":
        return SIGNED + view.itemsize
    return UNSIGNED + view.itemsize if format[0] in b"?BHILQ" else 0


cdef str item_name(int item):
    return f"{['other', 'int', 'uint', 'float'][item // 16]}{8 * (item % 16) or ''}"


cdef class Buffers:
    """Keeps the memory of contiguous arrays in place for as long as it lives.

    Each method takes the least number of items that the caller will touch. None gives NULL.
    """

    cdef Py_buffer views[MAX_BUFFERS]
    cdef int count
    cdef Py_ssize_t length      # the items of the array that was taken last

    cdef const void *input(self, object array, Item item, int64_t least) except? NULL:
        return NULL if array is None else self.hold(array, item, least, 0)

    cdef void *output(self, object array, Item item, int64_t least) except? NULL:
        if array is None:
            return NULL
        return self.hold(array, item, least, PyBUF_WRITABLE)

    cdef void *zeros(self, Py_ssize_t size) except? NULL:
        """New memory of so many bytes."""
        return self.output(bytearray(size), BYTE, size)

    cdef void *hold(self, object array, Item item, int64_t least, int flags) except? NULL:
        assert self.count < MAX_BUFFERS
        cdef Py_buffer *view = &self.views[self.count]
        PyObject_GetBuffer(array, view, flags | PyBUF_FORMAT | PyBUF_ND)
        cdef int found = item_of(view)
        if found != <int> item:
            PyBuffer_Release(view)
            # NumPy's indices have 32 bits on a 32-bit system, and its default integers had on
            # Windows. A copy serves for an input, but results written to one would be lost.
            if found == INT32 and item == INT64 and not flags & PyBUF_WRITABLE:
                return self.hold(array.astype("int64"), item, least, flags)
            raise TypeError(f"expected an array of {item_name(item)}, got {item_name(found)}")
        self.count += 1
        self.length = view.len // view.itemsize
        if self.length < least:
            raise ValueError(f"expected an array of at least {least} items, got {self.length}")
        return view.buf

    cdef Tokens input_tokens(self, object tokens, int64_t least) except *:
        cdef const int64_t *bounds = <const int64_t *> self.input(tokens.bounds, INT64, least + 1)
        cdef int64_t entries = bounds[self.length - 1]
        return Tokens(bounds, <const int32_t *> self.input(tokens.attributes, INT32, entries),
                      <const double *> self.input(tokens.values, FLOAT64, entries))

    cdef Features input_features(self, object features) except *:
        cdef const int64_t *bounds = <const int64_t *> self.input(features.bounds, INT64, 1)
        cdef int64_t count = bounds[self.length - 1]
        return Features(bounds, <const uint16_t *> self.input(features.tags, UINT16, count),
                        features.num_tags)

    def __dealloc__(self):
        for i in range(self.count):
            PyBuffer_Release(&self.views[i])
