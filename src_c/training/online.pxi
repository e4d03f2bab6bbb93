# What the online algorithms share: a pass over the sequences that changes the weights after each.
#
# The data is a float64 shard with one sequence in each block. The weights live in that shard's
# table, which here goes on with the (K + 2, K) scores of the chain.


cdef class OnlineKernel(Buffers):
    """fastcrf.training.table has the arrays. Subclasses say what to do with a sequence."""

    cdef ShardKernel shard
    cdef Parameters parameters  # which read `scores`
    cdef double *weights
    cdef const double *is_feature   # 1 or 0 for each weight; the latter stay 0
    cdef Py_ssize_t size
    cdef Py_ssize_t chain_start
    cdef Py_ssize_t chain_size
    cdef double *scores         # the chain's weights plus `barriers`
    cdef const double *barriers     # -inf where the constraints forbid, and otherwise 0
    cdef bint learns

    def __cinit__(self, table, *options):
        self.shard, self.parameters = table.shard.kernel, table.parameters
        self.chain_start, self.chain_size = table.chain_start, table.scores.size
        self.weights = <double *> self.output(table.weights, FLOAT64,
                                              self.chain_start + self.chain_size)
        self.size = len(table.weights)
        self.is_feature = <const double *> self.input(table.is_feature, FLOAT64, self.size)
        self.scores = <double *> self.output(table.scores, FLOAT64, self.chain_size)
        self.barriers = <const double *> self.input(table.barriers, FLOAT64, self.chain_size)

    def run(self, order, bint learns):
        """Visit the blocks in `order`, until one fails. Returns their loss, and any failures."""
        cdef Buffers held = Buffers()
        cdef const int64_t *indices = <const int64_t *> held.input(order, INT64, 0)
        cdef Py_ssize_t count = len(order), i
        cdef Solver solver = Solver(self.parameters, True)
        cdef double loss = 0
        cdef Block block
        cdef Task task
        self.learns = learns
        with nogil:
            self.set_chain(1)
            for i in range(count):
                self.select(indices[i], &block, &task)
                loss += self.visit(solver, &block, &task, indices[i])
                if solver.failed or should_stop(&solver.worker, 16 * self.chain_size):
                    break
            self.end_pass()
        return loss, solver.finish()

    cdef double visit(self, Solver solver, const Block *block, Task *task,
                      Py_ssize_t index) noexcept nogil:
        """Learn from one sequence, and return its loss."""
        return 0

    cdef void end_pass(self) noexcept nogil:
        pass

    cdef void select(self, Py_ssize_t index, Block *block, Task *task) noexcept nogil:
        self.shard.select(index, &self.parameters.chain, block, task)

    cdef void set_chain(self, double scale) noexcept nogil:
        """Bring the scores up to date, and the tables that were made from them."""
        cdef const double *weights = self.weights + self.chain_start
        cdef Py_ssize_t i
        for i in range(self.chain_size):
            self.scores[i] = scale * weights[i] + self.barriers[i]
        for i in range(2):
            if self.parameters.memory[1][i]:
                self.parameters.isa.kernels[1].prepare[i](&self.parameters.chain,
                                                          &self.parameters.tables[1][i])


cdef inline double value_at(const void *values, Py_ssize_t i) noexcept nogil:
    return (<const double *> values)[i] if values else 1
