# One thread's way through a range of sequences, a window at a time.

cdef extern from "<fenv.h>" nogil:
    ctypedef struct fenv_t:
        pass
    const fenv_t *FE_DFL_ENV
    int fegetenv(fenv_t *mode)
    int fesetenv(const fenv_t *mode)


cdef enum:
    # Sequences that are sorted by length together before they are cut into groups.
    WINDOW = 64
    # Limits on a window's tokens and a group's cells, so that long sequences go one at a time.
    WINDOW_TOKENS = 1 << 18
    GROUP_CELLS = 1 << 22
    # Multiply-adds between looks for Ctrl-C, some tens of milliseconds. A look takes the GIL.
    POLL_INTERVAL = 1 << 29

FAILURE_NAMES = {
    BAD_EMISSION: "bad emission",
    BAD_TAG: "bad tag",
    NO_PATH: "no path",
    FORBIDDEN_TAGS: "forbidden tags",
    OVERFLOW: "overflow",
}

cdef enum Rung:
    FAST_FLOAT32, FAST_FLOAT64, CAREFUL, NUM_RUNGS

# Over the life of the process. They change only under the GIL.
cdef int64_t total_answered[<int> NUM_RUNGS]
cdef int64_t total_pruned_steps = 0


def kernel_use():
    """How many sequences each kernel has answered, and how many Viterbi steps skipped tags.

    Every kernel gives the same answers, so only this shows a fast path that always falls back.
    """
    return {"float32": total_answered[<int> FAST_FLOAT32],
            "float64": total_answered[<int> FAST_FLOAT64],
            "careful": total_answered[<int> CAREFUL], "pruned steps": total_pruned_steps}


# Apart from `poll`, which would otherwise take the GIL at every return to release `error`. That
# crashes a thread that outlives the interpreter, as one may after Ctrl-C.
cdef void check_signals(Worker *worker) noexcept with gil:
    try:
        PyErr_CheckSignals()
    except BaseException as error:
        (<Solver> worker.owner).error = error
        worker.stopped = True


cdef void poll(Worker *worker) noexcept nogil:
    cdef fenv_t mode
    worker.work_until_poll = POLL_INTERVAL
    if (<Solver> worker.owner).cancelled and (<Solver> worker.owner).cancelled[0]:
        worker.stopped = True
    elif (<Solver> worker.owner).checks_signals and not worker.stopped:
        fegetenv(&mode)
        fesetenv(FE_DFL_ENV)  # signal handlers must not run with denormals flushed
        check_signals(worker)
        fesetenv(&mode)


@cython.final
cdef class Solver:
    """Solves tasks on one chain and keeps its memory between them. Not for two threads at once."""

    cdef Worker worker
    cdef Parameters parameters
    cdef const Tables *tables[2][2]
    cdef Sequence window[WINDOW]
    cdef int window_size
    cdef void *token_memory
    cdef Py_ssize_t token_capacity
    cdef bint failed
    cdef Py_ssize_t failed_sequence[<int> NUM_STATUSES]
    cdef Py_ssize_t failed_row[<int> NUM_STATUSES]
    cdef int64_t answered[<int> NUM_RUNGS]
    cdef const volatile bint *cancelled
    cdef bint checks_signals
    cdef object error

    def __cinit__(self, Parameters parameters not None, bint checks_signals):
        self.parameters = parameters
        self.checks_signals = checks_signals
        self.worker.poll = poll
        self.worker.owner = <void *> self
        self.worker.work_until_poll = POLL_INTERVAL
        for status in range(<int> NUM_STATUSES):
            self.failed_sequence[status] = -1

    def __dealloc__(self):
        free(self.worker.scratch)
        free(self.token_memory)

    cdef int count_into(self, Buffers held, counts) except -1:
        """Add the expected transitions, starts and ends to `counts`, which `held` is to keep."""
        cdef int K = self.parameters.chain.num_tags
        self.worker.counts = <double *> held.output(counts, FLOAT64, (K + 2) * K)
        return 0

    cdef void solve(self, const Task *task, Py_ssize_t first, Py_ssize_t last) noexcept nogil:
        cdef Py_ssize_t values_each = task.job.num_paths if task.operation == NBEST else 1
        cdef double no_path_value = -INFINITY if task.operation == PARTITION else NAN
        cdef const Sequence *sequence
        cdef int s
        while first < last and not self.worker.stopped:
            first = self.fill_window(task, first, last)
            self.solve_window(task)
            for s in range(self.window_size):
                sequence = &self.window[s]
                if sequence.status == SOLVED:
                    continue
                task.job.values[sequence.index * values_each] = (
                    no_path_value if sequence.status == NO_PATH else NAN)
                self.failed = True
                if self.failed_sequence[<int> sequence.status] < 0:
                    self.failed_sequence[<int> sequence.status] = sequence.index
                    self.failed_row[<int> sequence.status] = sequence.failed_row

    cdef list finish(self):
        """Raise what stopped the work, if anything did, or list the failures."""
        global total_pruned_steps
        cdef int status, rung
        for rung in range(<int> NUM_RUNGS):
            total_answered[rung] += self.answered[rung]
        total_pruned_steps += self.worker.pruned_steps
        if self.error is not None:
            try:
                raise self.error
            finally:
                self.error = None
        if self.worker.out_of_memory:
            raise MemoryError("no memory for the trellis of a sequence")
        if not self.failed:
            return []
        return [(self.failed_sequence[status], self.failed_row[status], FAILURE_NAMES[status])
                for status in FAILURE_NAMES
                if self.failed_sequence[status] >= 0]

    cdef Py_ssize_t fill_window(self, const Task *task, Py_ssize_t first,
                                Py_ssize_t last) noexcept nogil:
        """Take the next sequences into the window, and return the first that was left out."""
        cdef Py_ssize_t tokens = 0, end = first, index
        cdef Sequence *sequence

        self.window_size = 0
        while end < min(last, first + WINDOW) and tokens < WINDOW_TOKENS:
            tokens += extent(task, end)
            end += 1
        if tokens > self.token_capacity:
            free(self.token_memory)
            self.token_memory = malloc(tokens * (2 * sizeof(double) + sizeof(Py_ssize_t)
                                                 + sizeof(int)))
            self.token_capacity = tokens if self.token_memory else 0
            if not self.token_memory:
                self.worker.stopped = self.worker.out_of_memory = True
                return last
        cdef double *peaks = <double *> self.token_memory  # twice over, for subtract_candidates
        cdef Py_ssize_t *rows = <Py_ssize_t *> (peaks + 2 * tokens)
        cdef int *tags = <int *> (rows + tokens)

        for index in range(first, end):
            sequence = &self.window[index - first]
            sequence.index, sequence.status = index, PENDING
            sequence.rows, sequence.tags, sequence.peaks = rows, tags, peaks
            sequence.weight = task.weights[index] if task.weights else 1
            place(task, sequence)
            find_kept_tokens(task, sequence)
            blank_results(task, sequence)
            if sequence.length == 0 and sequence.status == PENDING:
                sequence.status = SOLVED
            rows += sequence.length
            tags += sequence.length
            peaks += 2 * sequence.length
        self.window_size = <int> (end - first)
        should_stop(&self.worker, (tokens + WINDOW) * 16 * task.job.chain.num_tags)
        return end

    cdef const Tables *table(self, bint is_double, Form form) noexcept nogil:
        if not self.tables[is_double][<int> form]:
            with gil:
                try:
                    self.tables[is_double][<int> form] = self.parameters.prepared(is_double, form)
                except MemoryError:
                    self.worker.stopped = self.worker.out_of_memory = True
        return self.tables[is_double][<int> form]

    cdef void run_kernel(self, const Job *job, Algorithm algorithm, Rung rung) noexcept nogil:
        """Give the pending sequences to one kernel, longest first, in groups."""
        cdef Sequence *pending[WINDOW]
        cdef int count = 0, done = 0, size, s, at
        cdef bint is_double = rung != FAST_FLOAT32, careful = rung == CAREFUL

        for s in range(self.window_size):
            if self.window[s].status == PENDING:
                at = count
                while at > 0 and pending[at - 1].length < self.window[s].length:
                    pending[at] = pending[at - 1]
                    at -= 1
                pending[at] = &self.window[s]
                count += 1
        if count == 0:
            return
        cdef const Kernels *kernels = self.parameters.isa.kernels[is_double]
        cdef Solve solve = (kernels.careful[<int> algorithm] if careful
                            else kernels.fast[<int> algorithm])
        cdef const Tables *tables = self.table(
            is_double, FACTORS if algorithm == SUM_PATHS and not careful else SCORES)
        while done < count and not self.worker.stopped:
            size = min(<int> GROUP, count - done)
            while size > 1 and size * pending[done].length * job.chain.num_tags > GROUP_CELLS:
                size //= 2
            solve(job, tables, &self.worker, pending + done, size)
            done += size
        for s in range(count):
            self.answered[<int> rung] += pending[s].status != PENDING

    cdef void run_kernels(self, const Job *job, Algorithm algorithm, bint skip_fast) noexcept nogil:
        if not skip_fast:
            if not (job.is_double or job.entropy):  # a small entropy needs float64
                self.run_kernel(job, algorithm, FAST_FLOAT32)
            self.run_kernel(job, algorithm, FAST_FLOAT64)
        self.run_kernel(job, algorithm, CAREFUL)

    cdef void sum_over_candidates(self, const Task *task) noexcept nogil:
        cdef Job job = task.job
        cdef bint[WINDOW] tried
        cdef int s
        job.candidates = task.candidates
        job.add_marginals = True
        for s in range(self.window_size):
            tried[s] = self.window[s].status == PENDING
        self.run_kernels(&job, SUM_PATHS, False)
        for s in range(self.window_size):
            if tried[s] and self.window[s].status == NO_PATH:
                self.window[s].status = FORBIDDEN_TAGS

    cdef void subtract_candidates(self, const Task *task) noexcept nogil:
        """The loss of partial labels: log Z less the same sum over the candidates alone."""
        cdef Sequence *sequence
        cdef Py_ssize_t t
        cdef double loss
        cdef int s
        for s in range(self.window_size):
            sequence = &self.window[s]
            if sequence.status == SOLVED and sequence.length:
                task.job.values[sequence.index] = sequence.log_z
                memcpy(sequence.peaks + sequence.length, sequence.peaks,
                       sequence.length * sizeof(double))
                sequence.weight = -sequence.weight
                sequence.status = PENDING
        self.sum_over_candidates(task)
        for s in range(self.window_size):
            sequence = &self.window[s]
            if sequence.status == SOLVED and sequence.length:
                loss = task.job.values[sequence.index] - sequence.log_z
                for t in range(sequence.length):
                    loss += sequence.peaks[sequence.length + t] - sequence.peaks[t]
                set_value(&task.job, sequence, 0 if loss < 0 else loss)

    cdef void solve_window(self, const Task *task) noexcept nogil:
        cdef const Job *job = &task.job
        cdef Sequence *sequence
        cdef int s

        if task.operation == VITERBI or task.operation == NBEST:
            self.run_kernels(job, BEST_PATHS, task.operation == NBEST)
            return
        if task.operation != SCORE:
            self.run_kernels(job, SUM_PATHS, False)
        elif task.candidates:
            self.sum_over_candidates(task)
        if task.operation == LOSS and task.candidates:
            self.subtract_candidates(task)
            return
        for s in range(self.window_size):
            sequence = &self.window[s]
            if sequence.length == 0 or self.worker.stopped:
                continue
            if task.operation == SCORE and task.tags:
                score_tags(job, sequence)
            elif sequence.status != SOLVED or job.entropy:
                continue
            elif task.operation == LOSS:
                subtract_tags(job, sequence, self.worker.counts)
            else:
                set_value(job, sequence, sequence.log_z + sum_of(sequence.peaks, sequence.length))
