from libc.stdint cimport int64_t

from fastcrf._native.chain.prepared cimport PreparedChain
from job cimport NUM_STATUSES, Algorithm, Batch, Form, Job, Sequence, Worker


cdef enum:
    # Sequences that are sorted by length together before they are cut into groups.
    WINDOW = 64

# The kernels of an algorithm, in the order in which they are tried.
cdef enum Tier:
    FAST_FLOAT32, FAST_FLOAT64, CAREFUL, NUM_TIERS

# Computes a job's outputs for the sequences in the scheduler's window.
ctypedef void (*Operation)(Scheduler, const Job *) noexcept nogil


cdef class Scheduler:
    cdef PreparedChain chain
    cdef Worker worker
    cdef Sequence window[WINDOW]
    cdef int window_size
    cdef bint has_failed
    cdef public bint checks_signals
    cdef volatile bint is_cancelled
    cdef object error                           # from a signal handler
    cdef const void *forms[2][2]                # the chain's, once this thread has asked for them
    cdef void *token_memory
    cdef Py_ssize_t token_capacity
    cdef Py_ssize_t failed_sequence[<int> NUM_STATUSES]     # the first, or -1
    cdef Py_ssize_t failed_row[<int> NUM_STATUSES]
    cdef int64_t answered[<int> NUM_TIERS]

    cdef void run(self, Operation, const Job *, Py_ssize_t first, Py_ssize_t last) noexcept nogil
    cdef void flush_counts(self, const Job *) noexcept nogil
    cdef void solve(self, const Job *, Algorithm, Tier first) noexcept nogil
    cdef Py_ssize_t fill_window(self, const Job *, Py_ssize_t first, Py_ssize_t last) noexcept nogil
    cdef void run_kernel(self, const Job *, Algorithm, Tier) noexcept nogil
    cdef const void *prepared(self, bint is_double, Form) noexcept nogil
    cpdef list finish(self)


cdef inline Py_ssize_t num_rows(const Batch *batch, Py_ssize_t index) noexcept nogil:
    """Of a sequence, before any token is removed."""
    return batch.lengths[index] if batch.lengths else batch.span
