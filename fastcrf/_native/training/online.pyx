"""What the online algorithms share: a pass that changes the weights after each sequence."""

from libc.stdint cimport int64_t

from fastcrf._native.training.shard cimport aligned_zeros
from job cimport should_stop

import numpy as np


cdef class OnlineWeights:
    """By slot: the shard's, the transitions, the start, the end, and `others` that no token uses.

    The shard is float64, with a sequence in each block. The last three arrays say what is allowed.
    """

    def __init__(self, ShardKernel shard not None, others, transitions, start, end):
        K = len(start)
        self.shard = shard
        assert shard.is_double
        self.first_transition, self.first_start, self.first_end, self.first_other = np.cumsum(
            [shard.num_slots, K * K, K, K])
        self.values = aligned_zeros(self.first_other + others, np.float64)
        self.is_feature = aligned_zeros(len(self.values), np.float64)
        self.barriers = np.where(np.concatenate([transitions, start, end], None), 0, -np.inf)
        self.scores = scores = np.zeros(len(self.barriers))
        self.chain = PreparedChain(shard.isa, *np.split(scores, [K * K, K * K + K]))
        self.chain.scores.is_fleeting = True

    cdef void set_chain(self, double scale) noexcept nogil:
        """Bring the chain up to date with `scale` times the values."""
        cdef const double *values = &self.values[self.first_transition]
        cdef Py_ssize_t i
        for i in range(len(self.scores)):
            self.scores[i] = scale * values[i] + self.barriers[i]
        self.chain.prepare_again()


cdef class Learner:
    """Subclasses say what to do with a sequence."""

    def __cinit__(self, OnlineWeights weights not None, *subclass_arguments):
        self.weights, self.shard = weights, weights.shard

    def run(self, const int64_t[::1] order, bint learns):
        """Visit the blocks in `order`, until one fails. Returns their loss, and any failures."""
        cdef Scheduler scheduler = Scheduler(self.weights.chain)
        cdef double loss = 0
        cdef Py_ssize_t chain_work = 16 * len(self.weights.scores), i
        cdef Block block
        cdef Job job
        self.learns = learns
        with nogil:
            self.weights.set_chain(1)
            for i in range(len(order)):
                block = self.shard.attributes.block(order[i])
                job = self.shard.job_for(scheduler, order[i])
                loss += self.visit(scheduler, &block, &job, order[i])
                if scheduler.has_failed or should_stop(&scheduler.worker, chain_work):
                    break
            self.end_pass()
        return loss, scheduler.finish()

    cdef double visit(self, Scheduler scheduler, const Block *block, Job *job,
                      Py_ssize_t index) noexcept nogil:
        """Learn from one sequence, and return its loss."""
        return 0

    cdef void end_pass(self) noexcept nogil:
        pass
