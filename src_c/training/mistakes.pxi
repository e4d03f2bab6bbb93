# The algorithms that learn from Viterbi's mistakes. When the best path has d > 0 wrong tags,
#
#     delta  = the features of the true path - those of the best path
#     margin = the score of the best path - that of the true path
#
# and each rule moves the weights along delta in its own way.


cdef class MistakeKernel(OnlineKernel):
    """`memory` has a number for each weight, for the rule's own use."""

    cdef double *memory
    cdef readonly int64_t visits    # of sequences, while learning
    cdef int64_t *path
    cdef double *residuals      # (tokens, width): 1 at a missed tag, -1 at a wrong one, or 0
    cdef double *delta          # 0 except at the `changed` slots
    cdef uint8_t *is_changed
    cdef int64_t *changed
    cdef Py_ssize_t num_changed

    def __cinit__(self, table, memory, *options):
        self.memory = <double *> self.output(memory, FLOAT64, self.size)
        self.path = <int64_t *> self.zeros(table.longest * sizeof(int64_t))
        self.residuals = <double *> self.shard.task.job.marginals
        self.delta = <double *> self.zeros(self.size * sizeof(double))
        self.is_changed = <uint8_t *> self.zeros(self.size)
        self.changed = <int64_t *> self.zeros(self.size * sizeof(int64_t))

    cdef double loss(self, double margin, Py_ssize_t errors, Py_ssize_t length) noexcept nogil:
        return 0

    cdef void update(self, double loss, double sample_weight) noexcept nogil:
        pass

    cdef double visit(self, Solver solver, const Block *block, Task *task,
                      Py_ssize_t index) noexcept nogil:
        cdef Py_ssize_t errors = 0, t, i
        cdef double best, loss
        self.visits += self.learns
        emit(solver, True, block, self.weights, <void *> task.job.emissions)
        task.operation, task.job.marginals = VITERBI, NULL
        task.job.paths, task.job.num_paths = self.path, 1
        solver.solve(task, index, index + 1)
        for t in range(block.tokens):
            errors += self.path[t] != task.tags[t]
        if errors == 0 or solver.failed or solver.worker.stopped:
            return 0

        best = task.job.values[index]
        task.operation, task.job.paths = SCORE, NULL
        solver.solve(task, index, index + 1)
        loss = self.loss(best - task.job.values[index], errors, block.tokens)
        if self.learns and not solver.failed:
            self.compare_states(&solver.worker, block, task.tags)
            self.add_moves(task.tags, block.tokens, task.job.chain.num_tags, 1)
            self.add_moves(self.path, block.tokens, task.job.chain.num_tags, -1)
            self.update(loss, task.weights[index])
            for i in range(self.num_changed):
                self.delta[self.changed[i]] = self.is_changed[self.changed[i]] = 0
            self.num_changed = 0
            self.set_chain(1)
        return task.weights[index] * loss

    cdef inline void add(self, Py_ssize_t slot, double amount) noexcept nogil:
        if self.is_feature[slot]:
            self.delta[slot] += amount
            if not self.is_changed[slot]:
                self.is_changed[slot] = True
                self.changed[self.num_changed] = slot
                self.num_changed += 1

    cdef void compare_states(self, Worker *worker, const Block *b,
                             const int64_t *truth) noexcept nogil:
        cdef Py_ssize_t t, i, right, wrong
        memset(self.residuals, 0, b.tokens * b.width * sizeof(double))
        for t in range(b.tokens):
            right, wrong = truth[t], self.path[t]
            if right == wrong:
                continue
            if should_stop(worker, 64 * (b.row_bounds[t + 1] - b.row_bounds[t] + b.columns)):
                return
            self.residuals[t * b.width + right], self.residuals[t * b.width + wrong] = 1, -1
            for i in range(b.row_bounds[t], b.row_bounds[t + 1]):
                self.add(b.rows[i] + right, value_at(b.row_values, i))
                self.add(b.rows[i] + wrong, -value_at(b.row_values, i))
            for i in range(b.columns):
                self.add(i * b.width + right, value_at(b.dense, t * b.columns + i))
                self.add(i * b.width + wrong, -value_at(b.dense, t * b.columns + i))
        for i in range(b.pairs):
            if self.residuals[b.cells[i]]:
                self.add(b.slots[i], self.residuals[b.cells[i]] * value_at(b.pair_values, i))

    cdef void add_moves(self, const int64_t *tags, Py_ssize_t length, Py_ssize_t K,
                        double sign) noexcept nogil:
        cdef Py_ssize_t previous = K, t  # row K of the chain is the start, and row K + 1 the end
        for t in range(length):
            self.add(self.chain_start + previous * K + tags[t], sign)
            previous = tags[t]
        self.add(self.chain_start + (K + 1) * K + previous, sign)

    cdef void step_and_average(self, double step) noexcept nogil:
        """w += step delta. The mean of w over time is then w - memory / (visits + 1)."""
        cdef Py_ssize_t i, slot
        for i in range(self.num_changed):
            slot = self.changed[i]
            self.weights[slot] += step * self.delta[slot]
            self.memory[slot] += self.visits * step * self.delta[slot]


@cython.final
cdef class Perceptron(MistakeKernel):
    """w += delta (Collins 2002)"""

    cdef double loss(self, double margin, Py_ssize_t errors, Py_ssize_t length) noexcept nogil:
        return <double> errors / length

    cdef void update(self, double loss, double sample_weight) noexcept nogil:
        self.step_and_average(sample_weight)


@cython.final
cdef class PassiveAggressive(MistakeKernel):
    """w += min(cap, loss / (|delta|^2 + slack)) delta (Crammer et al. 2006)"""

    cdef double cap
    cdef double slack
    cdef bint error_sensitive

    def __cinit__(self, table, memory, double cap, double slack, bint error_sensitive):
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


@cython.final
cdef class Arow(MistakeKernel):
    """Adaptive regularisation of weights (Crammer, Kulesza and Dredze 2009).

    With each weight's variance v in `memory`,

        w += v delta loss / (gamma + sum v delta^2),  and then  1 / v += delta^2 / gamma
    """

    cdef double gamma

    def __cinit__(self, table, memory, double gamma):
        self.gamma = gamma

    cdef double loss(self, double margin, Py_ssize_t errors, Py_ssize_t length) noexcept nogil:
        return margin + errors

    cdef void update(self, double loss, double sample_weight) noexcept nogil:
        cdef double *variance = self.memory
        cdef double doubt = self.gamma, change
        cdef Py_ssize_t i, slot
        for i in range(self.num_changed):
            slot = self.changed[i]
            doubt += variance[slot] * self.delta[slot] * self.delta[slot]
        for i in range(self.num_changed):
            slot = self.changed[i]
            change = self.delta[slot]
            self.weights[slot] += loss / doubt * variance[slot] * change
            variance[slot] = 1 / (1 / variance[slot] + change * change / self.gamma)
