cdef class Call(Buffers):
    """One operation on one batch. Threads may run disjoint ranges of it. See Task and Job."""

    cdef Parameters parameters
    cdef Task task
    cdef Py_ssize_t size        # B
    cdef volatile bint cancelled

    def __cinit__(self, Operation operation, Parameters parameters not None, emissions,
                  Py_ssize_t span, first_rows, lengths, mask, tags, candidates, values, *,
                  weights=None, marginals=None, pairs=None, bint entropy=False, paths=None,
                  uniforms=None, Py_ssize_t num_paths=1, spans=None):
        cdef int64_t K = parameters.chain.num_tags, size = len(values)
        cdef int64_t rows = size * span if first_rows is None else span
        self.parameters, self.size = parameters, size
        self.task.operation = operation
        self.task.span = span

        cdef Job *job = &self.task.job
        job.chain = parameters.chain
        job.is_double = emissions.itemsize == 8
        cdef Item real = FLOAT64 if job.is_double else FLOAT32
        if not emissions.flags.c_contiguous:
            job.interleaved = size
            emissions = emissions.swapaxes(0, 1)
        job.emissions = self.input(emissions, real, rows * K)
        job.row_stride = K
        job.values = <double *> self.output(values, FLOAT64,
                                            size * (num_paths if operation == NBEST else 1))
        job.marginals = self.output(marginals, real, rows * K)
        job.pairs = self.output(pairs, real, rows * K * K)
        job.entropy = entropy
        job.paths = <int64_t *> self.output(paths, INT64, num_paths * rows)
        job.uniforms = <const double *> self.input(uniforms, FLOAT64, num_paths * rows)
        job.num_paths = num_paths
        job.path_stride = span
        job.packed = first_rows is not None
        if spans is not None:
            types, joined, probabilities = spans
            job.spans = Spans(<const int32_t *> self.input(types, INT32, K),
                              <const uint8_t *> self.input(joined, BYTE, K * K),
                              <double *> self.output(probabilities, FLOAT64, rows))

        self.task.first_rows = <const int64_t *> self.input(first_rows, INT64, size)
        self.task.lengths = <const int64_t *> self.input(lengths, INT64, size)
        self.task.mask = <const uint8_t *> self.input(mask, BYTE, rows)
        self.task.tags = <const int64_t *> self.input(tags, INT64, rows)
        self.task.candidates = <const uint8_t *> self.input(candidates, BYTE, rows * K)
        self.task.weights = <const double *> self.input(weights, FLOAT64, size)

    def run(self, Py_ssize_t first, Py_ssize_t last, counts, bint checks_signals):
        """Solve sequences first to last - 1, adding to this thread's counts if there are any.

        Returns (sequence, row, kind) for the first failure of each kind. A failed sequence's
        value is NaN, or -inf for a partition with no path.
        """
        cdef Solver solver = Solver(self.parameters, checks_signals)
        cdef Buffers held
        assert 0 <= first <= last <= self.size
        if counts is not None:
            held = Buffers()
            solver.count_into(held, counts)
        solver.cancelled = &self.cancelled
        with nogil:
            solver.solve(&self.task, first, last)
        return solver.finish()

    def cancel(self):
        """Make every `run` return soon."""
        self.cancelled = True
