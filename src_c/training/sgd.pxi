# Stochastic gradient descent with an L2 penalty, in the manner of Pegasos (Shalev-Shwartz, Singer
# and Srebro 2007):
#
#     eta = 1 / (1 / eta_0 + lambda t)
#     w <- (1 - eta lambda) w,  and then  w <- w - eta gradient(w)
#
# Within a pass w is `scale` times the table, so that shrinking it is one multiplication.


@cython.final
cdef class GradientDescent(OnlineKernel):
    cdef double first_rate
    cdef double penalty         # lambda
    cdef int64_t updates        # t
    cdef double scale
    cdef double *counts         # the chain's gradient
    cdef const int64_t *no_rows     # zeros, as the row bounds of any block

    def __cinit__(self, table, double first_rate, double penalty):
        self.first_rate, self.penalty, self.scale = first_rate, penalty, 1
        self.counts = <double *> self.zeros(self.chain_size * sizeof(double))
        self.no_rows = <int64_t *> self.zeros((table.longest + 1) * sizeof(int64_t))

    cdef double visit(self, Solver solver, const Block *block, Task *task,
                      Py_ssize_t index) noexcept nogil:
        cdef double rate = 1 / (1 / self.first_rate + self.penalty * self.updates)
        cdef double *emissions = <double *> task.job.emissions
        cdef Py_ssize_t i
        if self.learns:
            self.updates += 1
            self.scale *= 1 - rate * self.penalty
            if fabs(self.scale) < 1e-9:  # before dividing by it loses the weights' range
                self.end_pass()
            self.set_chain(self.scale)
            memset(self.counts, 0, self.chain_size * sizeof(double))
            solver.worker.counts = self.counts
        else:
            task.job.marginals = NULL

        emit(solver, True, block, self.weights, emissions)
        for i in range(block.tokens * block.width):
            emissions[i] *= self.scale
        solver.solve(task, index, index + 1)
        if self.learns and not (solver.failed or solver.worker.stopped):
            self.descend(solver, block, <double *> task.job.marginals, task.job.chain.num_tags,
                         -rate / self.scale)
        return task.weights[index] * task.job.values[index]

    cdef void descend(self, Solver solver, const Block *block, double *residuals, int K,
                      double step) noexcept nogil:
        """table += step * gradient, where there are features."""
        cdef Block b = block[0]
        cdef double *weights = self.weights
        cdef Py_ssize_t t, i
        for i in range(b.tokens * b.width):
            residuals[i] *= step
        for t in range(b.tokens):
            for i in range(b.row_bounds[t], b.row_bounds[t + 1]):
                add_where(weights + b.rows[i], self.is_feature + b.rows[i],
                          residuals + t * b.width, value_at(b.row_values, i), K)
        add_where(weights + self.chain_start, self.is_feature + self.chain_start, self.counts, step,
                  self.chain_size)
        # Pairs and dense columns lead to features alone, so the batch kernel serves for them.
        b.row_bounds = self.no_rows
        scatter(solver, True, &b, residuals, weights)

    cdef void end_pass(self) noexcept nogil:
        cdef double scale = self.scale
        cdef Py_ssize_t i
        for i in range(self.size):
            self.weights[i] *= scale
        self.scale = 1


cdef inline void add_where(double *out, const double *mask, const double *amounts, double factor,
                           Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(count):
        out[j] += factor * amounts[j] * mask[j]
