# From one encoded sequence to its labels in one call: for a short one, NumPy's overheads would
# cost more than the arithmetic.

cdef enum:
    # Emission scores that repay handing the GIL to another thread.
    CELLS_WORTH_THE_GIL = 1 << 12


@cython.final
cdef class Decoder(Buffers):
    """A model's weights and chain. Any number of threads may use one."""

    cdef Parameters parameters
    cdef Features features
    cdef const double *weights
    cdef list labels

    def __cinit__(self, Parameters parameters not None, features, weights, list labels not None):
        self.parameters, self.labels = parameters, labels
        self.features = self.hold_features(features)
        self.weights = <const double *> self.hold(weights)

    def decode(self, bounds, attributes, values):
        """The best labels and the float64 emissions of what an Encoder gave; None on a failure."""
        cdef Buffers held = Buffers()
        cdef Tokens tokens = Tokens(<const int64_t *> held.hold(bounds),
                                    <const int32_t *> held.hold(attributes),
                                    <const double *> held.hold(values if values else None))
        cdef Py_ssize_t length = held.views[0].len // sizeof(int64_t) - 1, t
        cdef Solver solver = Solver(self.parameters, True)
        cdef double score
        cdef Task task
        emissions = bytearray(length * self.features.num_tags * sizeof(double))

        memset(&task, 0, sizeof(task))
        task.operation = VITERBI
        task.span = length
        task.job.chain = self.parameters.chain
        task.job.is_double = task.job.packed = True
        task.job.emissions = held.hold(emissions)
        task.job.row_stride = self.features.num_tags
        task.job.values = &score
        task.job.paths = <int64_t *> held.hold(bytearray(length * sizeof(int64_t)))
        task.job.num_paths = 1
        if length * self.features.num_tags < CELLS_WORTH_THE_GIL:
            self.run(solver, &task, &tokens)
        else:
            with nogil:
                self.run(solver, &task, &tokens)
        if solver.finish():
            return None
        return [self.labels[task.job.paths[t]] for t in range(length)], emissions

    cdef void run(self, Solver solver, const Task *task, const Tokens *tokens) noexcept nogil:
        cdef Py_ssize_t t
        for t in range(task.span):
            add_emissions(<double *> task.job.emissions + t * self.features.num_tags, tokens, t,
                          &self.features, self.weights)
        solver.solve(task, 0, 1)
