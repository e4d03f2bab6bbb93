cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport int32_t, int64_t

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
    cdef bint skips_false       # for a caller that only wants scores, to which False adds nothing
    cdef object interpret
    cdef Growing bounds         # int64: token t has the entries from bounds[t] to bounds[t + 1]
    cdef Growing attributes     # int32
    cdef Growing values         # float64; empty while every value is 1
    cdef readonly Py_ssize_t tokens
    cdef readonly bint has_vectors

    # Attributes wait here until they are looked up. The name that is being read follows theirs.
    cdef Growing names
    cdef int64_t ends[LOOKAHEAD + 1]        # in `names`: 0, then the end of each waiting name
    cdef double waiting_values[LOOKAHEAD]
    cdef Py_ssize_t num_waiting
    cdef object add_vector

    cdef Tokens view(self) noexcept
    cdef void clear(self) noexcept
    cdef int add_sequence(self, object tokens) except -1
    cdef int add_token(self, object token) except -1
    cdef int add_dict(self, object mapping, object prefix, int depth) except -1
    cdef int add_other_value(self, object value, int depth) except -1
    cdef int add_names(self, object items, object prefix) except -1
    cdef int pass_on(self, object name, object vector) except -1
    cdef char *start_name(self, object prefix) except NULL
    cdef bytes take_name(self)
    cdef int look_up(self) except -1
    cdef int32_t *add_entries(self, const double *values, Py_ssize_t count) except NULL

    cdef inline int end_token(self) except -1:
        cdef int64_t entries = self.attributes.size // sizeof(int32_t) + self.num_waiting
        self.tokens += 1
        if self.tokens % TOKENS_BETWEEN_SIGNALS == 0:
            PyErr_CheckSignals()
        return self.bounds.append(&entries, sizeof(int64_t))

    cdef inline int end_attribute(self, double value) except -1:
        """Add the attribute whose name was written to `names` since the last."""
        self.waiting_values[self.num_waiting] = value
        self.num_waiting += 1
        self.ends[self.num_waiting] = self.names.size
        return self.look_up() if self.num_waiting == LOOKAHEAD else 0
