cimport cython
from libc.string cimport memcpy


cdef extern from "<characters.h>":
    ctypedef struct Characters:
        const void *data
        Py_ssize_t length
        int width
        bint is_ascii

    Characters characters_of(object text) noexcept
    char *write_utf8(char *out, Characters text) noexcept

cdef enum:
    # Bytes past the end that may be read after any `extend`, so that names can be read in blocks.
    PADDING = 16


@cython.final
cdef class Growing:
    cdef bytearray storage
    cdef char *data
    cdef Py_ssize_t size
    cdef Py_ssize_t capacity    # not counting the padding

    cdef int adopt(self, bytearray storage, Py_ssize_t size) except -1
    cdef int resize(self, Py_ssize_t capacity) except -1
    cdef char *write_other(self, char *end, object text) except NULL
    cdef bytearray take(self)

    cdef inline char *extend(self, Py_ssize_t size) except NULL:
        """Room for `size` more bytes. Earlier pointers into the data are void."""
        if self.size + size > self.capacity:
            self.resize((self.size + size) * 3 // 2 + 256)
        self.size += size
        return self.data + self.size - size

    cdef inline int append(self, const void *source, Py_ssize_t size) except -1:
        memcpy(self.extend(size), source, size)
        return 0

    cdef inline int append_text(self, object text) except -1:
        """Append a str as UTF-8, or bytes as they are."""
        self.end_at(self.write(self.end(), text))
        return 0

    # A text of several parts is written through a pointer to the end, which stays in a register.

    cdef inline char *end(self) noexcept:
        return self.data + self.size

    cdef inline char *write(self, char *end, object text) except NULL:
        """Returns the new end, which has room for one more byte. No Python code runs."""
        cdef Characters characters = characters_of(text)
        if characters.data and characters.length < (self.capacity - (end - self.data)) >> 2:
            return write_utf8(end, characters)
        return self.write_other(end, text)

    cdef inline void end_at(self, char *end) noexcept:
        self.size = end - self.data
