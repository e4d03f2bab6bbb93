cdef class Call(Buffers):
    """One operation on one batch. Threads may run disjoint ranges of it. See Task and Job."""

    cdef Parameters parameters
    cdef Task task
    cdef volatile bint cancelled

    def __cinit__(self, Operation operation, Parameters parameters not None, emissions,
                  Py_ssize_t span, first_rows, lengths, mask, tags, candidates, values, *,
                  weights=None, marginals=None, pairs=None, bint entropy=False, paths=None,
                  uniforms=None, Py_ssize_t num_paths=1):
        self.parameters = parameters
        self.task.operation = operation
        self.task.span = span

        cdef Job *job = &self.task.job
        job.chain = parameters.chain
        if not emissions.flags.c_contiguous:
            job.interleaved = len(emissions)
            emissions = emissions.swapaxes(0, 1)
        job.emissions = self.hold(emissions)
        job.is_double = self.views[0].itemsize == sizeof(double)
        job.row_stride = job.chain.num_tags
        job.values = <double *> self.hold(values)
        job.marginals = self.hold(marginals)
        job.pairs = self.hold(pairs)
        job.entropy = entropy
        job.paths = <int64_t *> self.hold(paths)
        job.uniforms = <const double *> self.hold(uniforms)
        job.num_paths = num_paths
        job.path_stride = span
        job.packed = first_rows is not None

        self.task.first_rows = <const int64_t *> self.hold(first_rows)
        self.task.lengths = <const int64_t *> self.hold(lengths)
        self.task.mask = <const uint8_t *> self.hold(mask)
        self.task.tags = <const int64_t *> self.hold(tags)
        self.task.candidates = <const uint8_t *> self.hold(candidates)
        self.task.weights = <const double *> self.hold(weights)

    def run(self, Py_ssize_t first, Py_ssize_t last, counts, bint checks_signals):
        """Solve sequences first to last - 1, adding to this thread's counts if there are any.

        Returns (sequence, row, kind) for the first failure of each kind. A failed sequence's
        value is NaN, or -inf for a partition with no path.
        """
        cdef Solver solver = Solver(self.parameters, checks_signals)
        cdef Buffers held
        if counts is not None:
            held = Buffers()
            solver.worker.counts = <double *> held.hold(counts)
        solver.cancelled = &self.cancelled
        with nogil:
            solver.solve(&self.task, first, last)
        return solver.finish()

    def cancel(self):
        """Make every `run` return soon."""
        self.cancelled = True
