"""Stochastic gradient descent with an L2 penalty, in the manner of Pegasos.

See Shalev-Shwartz, Singer and Srebro (2007):

    eta = 1 / (1 / eta_0 + lambda t)
    w <- (1 - eta lambda) w,  and then  w <- w - eta gradient(w)

Within a pass w is `scale` times the stored values, so that shrinking it is one multiplication.
"""

from libc.math cimport fabs
from libc.stdint cimport int64_t
from libc.string cimport memset

from fastcrf._native.chain.operations cimport find_losses
from fastcrf._native.training.online cimport *
from job cimport EXPECTED_COUNTS, Counts

import numpy as np


cdef class GradientDescent(Learner):
    cdef double first_rate          # eta_0
    cdef double penalty             # lambda
    cdef int64_t updates            # t
    cdef double scale
    cdef double[::1] chain_gradient
    cdef Counts counts              # its three parts
    cdef const int64_t[::1] no_rows     # zeros, as the row bounds of any block

    def __cinit__(self, OnlineWeights weights, double first_rate, double penalty):
        self.first_rate, self.penalty, self.scale = first_rate, penalty, 1
        self.chain_gradient = np.zeros(len(weights.scores))
        self.counts = Counts(&self.chain_gradient[0],
                             &self.chain_gradient[weights.first_start - weights.first_transition],
                             &self.chain_gradient[weights.first_end - weights.first_transition],
                             NULL, 0, False, 0)
        self.no_rows = np.zeros(np.max(self.shard.sequences.lengths) + 1, np.int64)

    cdef double visit(self, Scheduler scheduler, const Block *block, Job *job,
                      Py_ssize_t index) noexcept nogil:
        cdef double rate = 1 / (1 / self.first_rate + self.penalty * self.updates)
        if self.learns:
            self.updates += 1
            self.scale *= 1 - rate * self.penalty
            if fabs(self.scale) < 1e-9:  # before dividing by it loses the weights' range
                self.end_pass()
            self.weights.set_chain(self.scale)
            memset(&self.chain_gradient[0], 0, len(self.chain_gradient) * sizeof(double))
            job.out.statistic, job.out.counts = EXPECTED_COUNTS, self.counts

        self.shard.attributes.emit(scheduler, block, &self.weights.values[0])
        multiply(<double *> self.shard.attributes.scores, self.scale, block.tokens * block.width)
        scheduler.run(find_losses, job, index, index + 1)
        scheduler.flush_counts(job)
        if self.learns and not (scheduler.has_failed or scheduler.worker.stopped):
            self.descend(scheduler, block[0], job.chain.num_tags, -rate / self.scale)
        return job.batch.sample_weights[index] * job.out.values[index]

    cdef void descend(self, Scheduler scheduler, Block b, int K, double step) noexcept nogil:
        """values += step * gradient, where there are features."""
        cdef double *values = &self.weights.values[0]
        cdef const double *is_feature = &self.weights.is_feature[0]
        cdef double *residuals = <double *> self.shard.attributes.residuals
        cdef Py_ssize_t chain = self.weights.first_transition, t, i
        multiply(residuals, step, b.tokens * b.width)
        for t in range(b.tokens):
            for i in range(b.row_bounds[t], b.row_bounds[t + 1]):
                add_where(values + b.rows[i], is_feature + b.rows[i], residuals + t * b.width,
                          value_at(b.row_values, i), K)
        add_where(values + chain, is_feature + chain, &self.chain_gradient[0], step,
                  len(self.chain_gradient))
        # Pairs and dense columns lead to features alone, so the batch kernel serves for them.
        b.row_bounds = &self.no_rows[0]
        self.shard.attributes.scatter(scheduler, &b, values)

    cdef void end_pass(self) noexcept nogil:
        multiply(&self.weights.values[0], self.scale, len(self.weights.values))
        self.scale = 1


cdef inline void multiply(double *values, double factor, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        values[i] *= factor


cdef inline void add_where(double *out, const double *mask, const double *amounts, double factor,
                           Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(count):
        out[j] += factor * amounts[j] * mask[j]
