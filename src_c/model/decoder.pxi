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
        self.features = self.input_features(features)
        self.weights = <const double *> self.input(weights, FLOAT64, len(features.tags))

    def decode(self, bounds, attributes, values):
        """The best labels and the float64 emissions of what an Encoder gave.

        None if there is something to report: a failure, or attributes that are all unknown.
        """
        cdef Buffers held = Buffers()
        cdef Tokens tokens
        tokens.bounds = <const int64_t *> held.input(bounds, BYTE, sizeof(int64_t))
        cdef Py_ssize_t length = held.length // sizeof(int64_t) - 1, t
        cdef int64_t entries = tokens.bounds[length], unknown = 0
        tokens.attributes = <const int32_t *> held.input(attributes, BYTE, entries * 4)
        tokens.values = <const double *> held.input(values or None, BYTE, entries * 8)
        while unknown < entries and tokens.attributes[unknown] < 0:
            unknown += 1
        if unknown == entries:
            return None

        cdef Solver solver = Solver(self.parameters, True)
        cdef double score
        cdef Task task
        emissions = bytearray(length * self.features.num_tags * sizeof(double))

        memset(&task, 0, sizeof(task))
        task.operation = VITERBI
        task.span = length
        task.job.chain = self.parameters.chain
        task.job.is_double = task.job.packed = True
        task.job.emissions = held.input(emissions, BYTE, 0)
        task.job.row_stride = self.features.num_tags
        task.job.values = &score
        task.job.paths = <int64_t *> held.zeros(length * sizeof(int64_t))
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
