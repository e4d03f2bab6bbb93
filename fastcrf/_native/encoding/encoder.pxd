cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport int64_t

from fastcrf._native.encoding.growing cimport Growing
from fastcrf._native.encoding.vocabulary cimport LOOKAHEAD, Vocabulary
from fastcrf._native.tokens cimport Tokens


cdef enum:
    # Ctrl-C is noticed after so many tokens, and after each look-up of names.
    TOKENS_BETWEEN_SIGNALS = 64


@cython.final
cdef class Encoder:
    cdef Vocabulary vocabulary
    cdef bint grow
    cdef object interpret
    cdef Growing bounds         # int64: token t has the entries from bounds[t] to bounds[t + 1]
    cdef Growing attributes     # int32
    cdef Growing values         # float64; empty while every value is 1
    cdef int64_t entries
    cdef readonly Py_ssize_t tokens

    cdef Growing name           # the keys that lead to the current value
    cdef Growing names
    cdef Py_ssize_t ends[LOOKAHEAD + 1]     # in `names`: 0, then the end of each waiting name
    cdef int num_waiting
    cdef object add_vector

    cdef Tokens view(self) noexcept
    cdef int add_token(self, object token) except -1
    cdef int add_dict(self, object mapping, int depth) except -1
    cdef int add_item(self, object value, int depth) except -1
    cdef int add_other_item(self, object value, int depth) except -1
    cdef bint add_names(self, object items) except -1
    cdef int add_attribute(self, object suffix, double value) except -1
    cdef int look_up(self) except -1

    cdef inline int end_token(self) except -1:
        self.tokens += 1
        if self.tokens % TOKENS_BETWEEN_SIGNALS == 0:
            PyErr_CheckSignals()
        return self.bounds.append(&self.entries, sizeof(int64_t))

    cdef inline int end_attribute(self, double value) except -1:
        """Add the attribute whose name was written to `names` since the last."""
        self.num_waiting += 1
        self.ends[self.num_waiting] = self.names.size
        self.add_value(value)
        if self.num_waiting == LOOKAHEAD:
            self.look_up()
            PyErr_CheckSignals()
        return 0

    cdef inline int add_value(self, double value) except -1:
        cdef double one = 1
        if value != 1 or self.values.size:
            while self.values.size < self.entries * <int64_t> sizeof(double):
                self.values.append(&one, sizeof(double))
            self.values.append(&value, sizeof(double))
        self.entries += 1
        return 0
