from blocks cimport Block
from fastcrf._native.chain.prepared cimport PreparedChain
from fastcrf._native.chain.scheduler cimport Scheduler
from fastcrf._native.training.shard cimport ShardKernel
from job cimport Job


cdef class OnlineWeights:
    cdef ShardKernel shard
    cdef readonly double[::1] values
    cdef readonly double[::1] is_feature    # 1 or 0; the values of the latter stay 0
    cdef readonly Py_ssize_t first_transition, first_start, first_end, first_other
    cdef const double[::1] barriers         # the chain's slots: -inf if forbidden, and otherwise 0
    cdef double[::1] scores                 # their values plus `barriers`
    cdef PreparedChain chain                # which reads `scores`

    cdef void set_chain(self, double scale) noexcept nogil


cdef class Learner:
    cdef OnlineWeights weights
    cdef ShardKernel shard
    cdef bint learns

    cdef double visit(self, Scheduler, const Block *, Job *, Py_ssize_t index) noexcept nogil
    cdef void end_pass(self) noexcept nogil


cdef inline double value_at(const void *values, Py_ssize_t i) noexcept nogil:
    return (<const double *> values)[i] if values else 1
