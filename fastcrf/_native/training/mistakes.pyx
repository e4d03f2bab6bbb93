"""The algorithms that learn from Viterbi's mistakes. When the best path has some wrong tags,

    delta  = the features of the true path - those of the best path
    margin = the score of the best path - that of the true path

and each rule moves the weights along delta in its own way.
"""

from libc.math cimport sqrt
from libc.stdint cimport int64_t, uint8_t
from libc.string cimport memset

from fastcrf._native.chain.operations cimport find_best_path, find_scores
from fastcrf._native.training.online cimport *
from job cimport Worker, should_stop

import numpy as np


cdef class MistakeLearner(Learner):
    cdef readonly double[::1] memory    # a number for each slot, for the rule's own use
    cdef readonly int64_t visits        # of sequences, while learning
    cdef int64_t[::1] path
    cdef double[::1] delta              # 0 except at the `changed` slots
    cdef uint8_t[::1] is_changed
    cdef int64_t[::1] changed
    cdef Py_ssize_t num_changed

    def __cinit__(self, *_):
        size = len(self.weights.values)
        self.memory, self.delta = np.zeros(size), np.zeros(size)
        self.is_changed, self.changed = np.zeros(size, np.uint8), np.zeros(size, np.int64)
        self.path = np.zeros(np.max(self.shard.sequences.lengths), np.int64)

    cdef double loss(self, double margin, Py_ssize_t errors, Py_ssize_t length) noexcept nogil:
        return 0

    cdef void update(self, double loss, double sample_weight) noexcept nogil:
        pass

    cdef double visit(self, Scheduler scheduler, const Block *block, Job *job,
                      Py_ssize_t index) noexcept nogil:
        cdef const int64_t *truth = job.batch.tags
        cdef Py_ssize_t errors = 0, t, i
        cdef double best, loss
        self.visits += self.learns
        self.shard.attributes.emit(scheduler, block, &self.weights.values[0])
        job.out.paths, job.out.num_paths = &self.path[0], 1
        scheduler.run(find_best_path, job, index, index + 1)
        for t in range(block.tokens):
            errors += self.path[t] != truth[t]
        if errors == 0 or scheduler.has_failed or scheduler.worker.stopped:
            return 0

        best = job.out.values[index]
        scheduler.run(find_scores, job, index, index + 1)
        loss = self.loss(best - job.out.values[index], errors, block.tokens)
        if self.learns and not scheduler.has_failed:
            self.compare_states(&scheduler.worker, block, truth)
            self.add_steps(truth, block.tokens, job.chain.num_tags, 1)
            self.add_steps(&self.path[0], block.tokens, job.chain.num_tags, -1)
            self.update(loss, job.batch.sample_weights[index])
            for i in range(self.num_changed):
                self.delta[self.changed[i]] = self.is_changed[self.changed[i]] = 0
            self.num_changed = 0
            self.weights.set_chain(1)
        return job.batch.sample_weights[index] * loss

    cdef inline void add(self, Py_ssize_t slot, double amount) noexcept nogil:
        if self.weights.is_feature[slot]:
            self.delta[slot] += amount
            if not self.is_changed[slot]:
                self.is_changed[slot] = True
                self.changed[self.num_changed] = slot
                self.num_changed += 1

    cdef void compare_states(self, Worker *worker, const Block *b,
                             const int64_t *truth) noexcept nogil:
        # 1 if missed, -1 if wrong, or 0
        cdef double *residuals = <double *> self.shard.attributes.residuals
        cdef Py_ssize_t t, i, right, wrong
        cdef double value
        memset(residuals, 0, b.tokens * b.width * sizeof(double))
        for t in range(b.tokens):
            right, wrong = truth[t], self.path[t]
            if right == wrong:
                continue
            if should_stop(worker, 64 * (b.row_bounds[t + 1] - b.row_bounds[t] + b.columns)):
                return
            residuals[t * b.width + right], residuals[t * b.width + wrong] = 1, -1
            for i in range(b.row_bounds[t], b.row_bounds[t + 1]):
                self.add(b.rows[i] + right, value_at(b.row_values, i))
                self.add(b.rows[i] + wrong, -value_at(b.row_values, i))
            for i in range(b.columns):
                value = self.shard.attributes.dense_value(b, t * b.columns + i)
                self.add(i * b.width + right, value)
                self.add(i * b.width + wrong, -value)
        for i in range(b.pairs):
            if residuals[b.cells[i]]:
                self.add(b.slots[i], residuals[b.cells[i]] * value_at(b.pair_values, i))

    cdef void add_steps(self, const int64_t *tags, Py_ssize_t length, Py_ssize_t K,
                        double sign) noexcept nogil:
        cdef Py_ssize_t t
        self.add(self.weights.first_start + tags[0], sign)
        for t in range(1, length):
            self.add(self.weights.first_transition + tags[t - 1] * K + tags[t], sign)
        self.add(self.weights.first_end + tags[length - 1], sign)

    cdef void step_and_average(self, double step) noexcept nogil:
        """w += step delta. The mean of w over time is then w - memory / (visits + 1)."""
        cdef Py_ssize_t i, slot
        for i in range(self.num_changed):
            slot = self.changed[i]
            self.weights.values[slot] += step * self.delta[slot]
            self.memory[slot] += self.visits * step * self.delta[slot]


cdef class Perceptron(MistakeLearner):
    """w += delta (Collins 2002)"""

    cdef double loss(self, double margin, Py_ssize_t errors, Py_ssize_t length) noexcept nogil:
        return <double> errors / length

    cdef void update(self, double loss, double sample_weight) noexcept nogil:
        self.step_and_average(sample_weight)


cdef class PassiveAggressive(MistakeLearner):
    """w += min(cap, loss / (|delta|^2 + slack)) delta (Crammer et al. 2006)"""

    cdef double cap
    cdef double slack
    cdef bint error_sensitive

    def __cinit__(self, weights, double cap, double slack, bint error_sensitive):
        self.cap, self.slack, self.error_sensitive = cap, slack, error_sensitive

    cdef double loss(self, double margin, Py_ssize_t errors, Py_ssize_t length) noexcept nogil:
        return margin + (sqrt(<double> errors) if self.error_sensitive else 1)

    cdef void update(self, double loss, double sample_weight) noexcept nogil:
        cdef double square = 0
        cdef Py_ssize_t i
        for i in range(self.num_changed):
            square += self.delta[self.changed[i]] * self.delta[self.changed[i]]
        if square > 0:  # or else no feature tells the two paths apart
            self.step_and_average(min(self.cap, loss / (square + self.slack)))


cdef class Arow(MistakeLearner):
    """Adaptive regularisation of weights (Crammer, Kulesza and Dredze 2009).

    With each weight's variance v in `memory`,

        w += v delta loss / (gamma + sum v delta^2),  and then  1 / v += delta^2 / gamma
    """

    cdef double gamma

    def __cinit__(self, weights, double variance, double gamma):
        self.gamma, self.memory[:] = gamma, variance

    cdef double loss(self, double margin, Py_ssize_t errors, Py_ssize_t length) noexcept nogil:
        return margin + errors

    cdef void update(self, double loss, double sample_weight) noexcept nogil:
        cdef double *variance = &self.memory[0]
        cdef double denominator = self.gamma, change
        cdef Py_ssize_t i, slot
        for i in range(self.num_changed):
            slot = self.changed[i]
            denominator += variance[slot] * self.delta[slot] * self.delta[slot]
        for i in range(self.num_changed):
            slot = self.changed[i]
            change = self.delta[slot]
            self.weights.values[slot] += loss / denominator * variance[slot] * change
            variance[slot] = 1 / (1 / variance[slot] + change * change / self.gamma)
