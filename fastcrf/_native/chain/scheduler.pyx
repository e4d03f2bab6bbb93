"""One thread's way through a range of sequences, a window at a time.

Each sequence goes to the fast kernel of its own precision, then to the fast float64 kernel, then to
the careful one, until one of them vouches for its answer. Shapes are the caller's to check. Scores
and tags are checked on the way, and reported rather than raised.
"""

from cpython.exc cimport PyErr_CheckSignals
from libc.stdlib cimport free, malloc

from job cimport *

import enum


cdef extern from "<fenv.h>" nogil:
    ctypedef struct fenv_t:
        pass
    const fenv_t *FE_DFL_ENV
    int fegetenv(fenv_t *mode)
    int fesetenv(const fenv_t *mode)

cdef enum:
    # Limits on a window's tokens and a group's cells, so that long sequences go one at a time.
    WINDOW_TOKENS = 1 << 18
    GROUP_CELLS = 1 << 22
    # Multiply-adds between looks for Ctrl-C, some tens of milliseconds. A look takes the GIL.
    POLL_INTERVAL = 1 << 29

Failure = enum.Enum("Failure", dict(BAD_EMISSION=BAD_EMISSION, BAD_EDGE=BAD_EDGE, BAD_TAG=BAD_TAG,
                                    NO_PATH=NO_PATH, FORBIDDEN_TAGS=FORBIDDEN_TAGS,
                                    OVERFLOW=OVERFLOW))

# Over the life of the process. They change only under the GIL.
cdef int64_t total_answered[<int> NUM_TIERS]
cdef int64_t total_pruned_steps = 0, total_sparse_groups = 0


def kernel_use():
    """How many sequences each kernel has answered, and how often each short cut was taken.

    Every kernel gives the same answers, so only this shows a fast path that always falls back.
    """
    tiers = zip(["float32", "float64", "careful"], total_answered)
    return dict(tiers) | {"pruned steps": total_pruned_steps, "sparse groups": total_sparse_groups}


cdef class Scheduler:
    """Runs jobs on one chain and keeps its memory between them. Not for two threads at once."""

    def __cinit__(self, PreparedChain chain not None, *subclass_arguments):
        self.chain, self.checks_signals = chain, True
        self.worker.poll, self.worker.owner = poll, <void *> self
        self.worker.work_until_poll = POLL_INTERVAL
        for status in range(<int> NUM_STATUSES):
            self.failed_sequence[status] = -1

    def __dealloc__(self):
        free(self.worker.for_group.memory)
        free(self.worker.for_contexts.memory)
        free(self.worker.waiting[0].memory)
        free(self.worker.waiting[1].memory)
        free(self.token_memory)

    def cancel(self):
        """From any thread: make the work return soon, with void results."""
        self.is_cancelled = True

    cdef void run(self, Operation operation, const Job *job, Py_ssize_t first,
                  Py_ssize_t last) noexcept nogil:
        """Apply an operation to sequences first to last - 1."""
        cdef const Sequence *sequence
        cdef int s, status
        self.worker.contexts_chain = NULL
        while first < last and not self.worker.stopped:
            first = self.fill_window(job, first, last)
            operation(self, job)
            for s in range(self.window_size):
                sequence, status = &self.window[s], self.window[s].status
                if status != SOLVED and self.failed_sequence[status] < 0:
                    self.failed_sequence[status] = sequence.index
                    self.failed_row[status], self.has_failed = sequence.failed_row, True

    cdef void flush_counts(self, const Job *job) noexcept nogil:
        """After the last run that adds to a job's counts."""
        self.chain.isa.kernels[0].flush_counts(job, &self.worker)
        self.chain.isa.kernels[1].flush_counts(job, &self.worker)

    cpdef list finish(self):
        """Raise what stopped the work, or list (sequence, row, Failure) for each kind's first."""
        global total_pruned_steps, total_sparse_groups
        for tier in range(<int> NUM_TIERS):
            total_answered[tier] += self.answered[tier]
        total_pruned_steps += self.worker.pruned_steps
        total_sparse_groups += self.worker.sparse_groups
        if self.error is not None:
            try:
                raise self.error
            finally:
                self.error = None
        if self.worker.out_of_memory:
            raise MemoryError("no memory for the trellis of a sequence")
        if not self.has_failed:
            return []
        return [(self.failed_sequence[kind.value], self.failed_row[kind.value], kind)
                for kind in Failure if self.failed_sequence[kind.value] >= 0]

    cdef Py_ssize_t fill_window(self, const Job *job, Py_ssize_t first,
                                Py_ssize_t last) noexcept nogil:
        """Take the next sequences into the window, and return the first that was left out."""
        cdef Py_ssize_t tokens = 0, end = first, index
        cdef size_t token_size = 3 * sizeof(double) + sizeof(Py_ssize_t) + sizeof(int)
        cdef Sequence *sequence

        self.window_size = 0
        while end < min(last, first + WINDOW) and tokens < WINDOW_TOKENS:
            tokens += num_rows(&job.batch, end)
            end += 1
        if tokens > self.token_capacity:
            free(self.token_memory)
            self.token_memory = malloc(tokens * token_size)
            self.token_capacity = tokens if self.token_memory else 0
            if not self.token_memory:
                self.worker.stopped = self.worker.out_of_memory = True
                return last
        cdef double *peaks = <double *> self.token_memory
        cdef Py_ssize_t *rows = <Py_ssize_t *> (peaks + 3 * tokens)
        cdef int *tags = <int *> (rows + tokens)

        for index in range(first, end):
            sequence = &self.window[index - first]
            sequence.rows, sequence.tags, sequence.peaks = rows, tags, peaks
            open_sequence(sequence, &job.batch, index)
            find_kept_tokens(sequence, &job.batch, job.chain.num_tags)
            rows += sequence.length
            tags += sequence.length
            sequence.edge_peaks = peaks + 2 * sequence.length
            peaks += 3 * sequence.length
        self.window_size = <int> (end - first)
        should_stop(&self.worker, (tokens + WINDOW) * 16 * job.chain.num_tags)
        return end

    cdef void solve(self, const Job *job, Algorithm algorithm, Tier first) noexcept nogil:
        """Settle the window's pending sequences, with the kernels from `first` on."""
        cdef int tier
        for tier in range(<int> first, <int> NUM_TIERS):
            if not (tier == FAST_FLOAT32 and job.batch.is_double):
                self.run_kernel(job, algorithm, <Tier> tier)

    cdef void run_kernel(self, const Job *job, Algorithm algorithm, Tier tier) noexcept nogil:
        """Give the pending sequences to one kernel, longest first, in groups."""
        cdef Sequence *pending[WINDOW]
        cdef int count = 0, done = 0, size, s, at
        cdef bint is_double = tier != FAST_FLOAT32, is_careful = tier == CAREFUL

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
        cdef const Kernels *kernels = self.chain.isa.kernels[is_double]
        cdef Solve kernel = (kernels.careful[<int> algorithm] if is_careful
                             else kernels.fast[<int> algorithm])
        cdef Form form = FACTORS if algorithm == SUM_PATHS and not is_careful else SCORES
        cdef const void *prepared = self.prepared(is_double, form)
        while done < count and not self.worker.stopped:
            size = min(kernels.group_size(job, prepared), count - done)
            while size > 1 and size * pending[done].length * job.chain.num_tags > GROUP_CELLS:
                size //= 2
            kernel(job, prepared, &self.worker, pending + done, size)
            done += size
        for s in range(count):
            self.answered[<int> tier] += pending[s].status != PENDING

    cdef const void *prepared(self, bint is_double, Form form) noexcept nogil:
        if not self.forms[is_double][<int> form]:
            with gil:
                try:
                    self.forms[is_double][<int> form] = self.chain.in_form(is_double, form)
                except MemoryError:
                    self.worker.stopped = self.worker.out_of_memory = True
        return self.forms[is_double][<int> form]


cdef void open_sequence(Sequence *sequence, const Batch *batch, Py_ssize_t index) noexcept nogil:
    sequence.index = index
    sequence.weight = batch.sample_weights[index] if batch.sample_weights else 1
    sequence.first_row = batch.first_rows[index] if batch.first_rows else index * batch.span
    sequence.offset, sequence.stride = 0, batch.row_stride
    if batch.interleaved:
        sequence.stride *= batch.interleaved
        sequence.offset = index * batch.row_stride - sequence.first_row * sequence.stride


cdef void find_kept_tokens(Sequence *sequence, const Batch *batch, int K) noexcept nogil:
    """Fill in the rows and tags that are neither masked off nor IGNORE, and set the status."""
    cdef Py_ssize_t first = sequence.first_row, count = num_rows(batch, sequence.index), kept = 0
    cdef Py_ssize_t *rows = sequence.rows
    cdef const uint8_t *mask = batch.mask
    cdef const int64_t *tags = batch.tags
    cdef Py_ssize_t row
    cdef int64_t tag

    if not (mask or tags):
        for row in range(count):
            rows[row] = first + row
        kept = count
    else:
        for row in range(first, first + count):
            tag = tags[row] if tags else 0
            if tag == IGNORE or (mask and not mask[row]):
                continue
            rows[kept] = row
            if not 0 <= tag < K:
                sequence.length = 0
                fail(sequence, BAD_TAG, kept)
                return
            sequence.tags[kept] = <int> tag
            kept += 1
    sequence.length, sequence.status = kept, PENDING if kept else SOLVED


# Apart from `poll`, which would otherwise take the GIL at every return to release `error`. That
# crashes a thread that outlives the interpreter, as one may after Ctrl-C.
cdef void check_signals(Worker *worker) noexcept with gil:
    try:
        PyErr_CheckSignals()
    except BaseException as error:
        (<Scheduler> worker.owner).error = error
        worker.stopped = True


cdef void poll(Worker *worker) noexcept nogil:
    cdef fenv_t mode
    worker.work_until_poll = POLL_INTERVAL
    worker.stopped |= (<Scheduler> worker.owner).is_cancelled
    if (<Scheduler> worker.owner).checks_signals and not worker.stopped:
        fegetenv(&mode)
        fesetenv(FE_DFL_ENV)  # signal handlers must not run with denormals flushed
        check_signals(worker)
        fesetenv(&mode)
