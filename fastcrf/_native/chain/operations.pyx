"""A function for each operation of the layer, and below them what each does to a window.

Python passes a `Call`, then the arrays to fill. `values` has a number for each sequence, which must
start as that of an empty one. The functions that end in `_and_gradients` then take:

    weights                     of each value in the sum that is differentiated, or None
    direction                   None, or a fastcrf.chain.autodiff.Direction: the results are then
                                the rates at which the gradients change along it
    by_token, by_edge           to fill with the gradients; the second is None if it is not wanted
    transitions, start, end     float64 zeros to add their gradients to, or else (B, ...) arrays of
                                the emissions' dtype, to fill with each sequence's own
"""

from cpython.buffer cimport PyBUF_WRITABLE
from libc.math cimport INFINITY, NAN, isfinite
from libc.stdlib cimport calloc, free
from libc.string cimport memcpy, memset

from fastcrf._native.arrays cimport point_at, read_from, reals, write_to
from fastcrf._native.chain.scheduler cimport *
from job cimport *


cdef enum:
    # Bytes of sequences' own counts that stay in the cache while the kernels add to them.
    CACHED_COUNTS = 1 << 17


cdef class Call(Scheduler):
    """Sequences first to last - 1 of a fastcrf.chain.batch.Batch, with one thread's scheduler.

    The two are one object because making a second would show in the time of a short call.
    """

    cdef Job job
    cdef object batch           # which holds the arrays
    cdef Py_ssize_t first, last
    cdef int64_t size, rows, cells

    def __cinit__(self, chain, batch, Py_ssize_t first, Py_ssize_t last):
        cdef Batch *b = &self.job.batch
        self.job.chain, self.job.out.num_paths = self.chain.scores, 1
        self.batch, self.first, self.last, self.size = batch, first, last, batch.size
        assert 0 <= first <= last <= self.size
        b.span, b.row_stride = batch.span, self.job.chain.num_tags
        read_from(&b.first_rows, batch.first_rows, self.size)
        self.rows = b.span if b.first_rows else self.size * b.span
        self.cells = self.rows * b.row_stride

        b.is_double = batch.emissions.itemsize == sizeof(double)
        b.emissions = self.in_either_order(batch.emissions, 1, &b.interleaved)
        b.edge_stride = b.row_stride * b.row_stride
        if batch.contexts is not None:
            read_from(&b.contexts, batch.contexts, self.rows)
            b.num_contexts = len(batch.edges)
            b.edges = reals(batch.edges, b.is_double, b.num_contexts * b.edge_stride, 0)
        elif batch.edges is not None:
            b.edges = self.in_either_order(batch.edges, b.row_stride, &b.edges_interleaved)
        read_from(&b.lengths, batch.lengths, self.size)
        read_from(&b.mask, batch.mask, self.rows)
        read_from(&b.tags, batch.tags, self.rows)
        read_from(&b.candidates, batch.candidates, self.cells)

    cdef void *per_emission(self, array, int64_t each, int flags=PyBUF_WRITABLE) except? NULL:
        return reals(array, self.job.batch.is_double, self.cells * each, flags)

    cdef void *in_either_order(self, array, int64_t each, Py_ssize_t *interleaved) except? NULL:
        """Scores that lie in memory batch-first or time-first."""
        if not array.flags.c_contiguous:
            array, interleaved[0] = array.swapaxes(0, 1), self.size
        return self.per_emission(array, each, 0)

    cdef set_paths(self, paths, Py_ssize_t n):
        self.job.out.num_paths = n
        write_to(&self.job.out.paths, paths, n * self.rows)

    cdef set_counts(self, Counts *counts, transitions, start, end, int flags):
        cdef int64_t K = self.job.chain.num_tags
        counts.is_separate = start is not None and start.ndim == 2
        cdef int64_t copies = self.size if counts.is_separate else 1
        point_at(&counts.transitions, transitions, copies * K * K, flags)
        point_at(&counts.start, start, copies * K, flags)
        point_at(&counts.end, end, copies * K, flags)

    cdef differentiate(self, Operation operation, values, tuple arrays):
        cdef int K = self.job.chain.num_tags
        weights, direction, by_token, by_edge, transitions, start, end = arrays
        read_from(&self.job.batch.sample_weights, weights, self.size)
        self.job.out.marginals = self.per_emission(by_token, 1)
        self.job.out.pairs = self.per_emission(by_edge, K)
        if direction is not None:
            self.job.direction.emissions = self.per_emission(direction.emissions, 1, 0)
            self.job.direction.edges = self.per_emission(direction.edges, K, 0)
            self.set_counts(&self.job.direction.chain, direction.transitions, direction.start,
                            direction.end, 0)
        cdef Statistic statistic = EXPECTED_COUNTS if direction is None else TANGENTS
        if start.ndim == 1:
            self.set_counts(&self.job.out.counts, transitions, start, end, PyBUF_WRITABLE)
            self.perform(operation, statistic, values)
        else:
            self.count_separately(operation, statistic, values, transitions, start, end)

    cdef perform(self, Operation operation, Statistic statistic, values, Py_ssize_t each=1):
        self.job.out.statistic = statistic
        write_to(&self.job.out.values, values, self.size * each)
        with nogil:
            self.run(operation, &self.job, self.first, self.last)
            self.flush_counts(&self.job)

    cdef count_separately(self, Operation operation, Statistic statistic, values, transitions,
                          start, end):
        """Counts are summed in float64, so the sequences take turns in room for a few groups."""
        cdef bint is_double = self.job.batch.is_double
        cdef Py_ssize_t K = self.job.chain.num_tags, first = self.first, last
        cdef void *by_transition = reals(transitions, is_double, self.size * K * K, PyBUF_WRITABLE)
        cdef void *by_start = reals(start, is_double, self.size * K, PyBUF_WRITABLE)
        cdef void *by_end = reals(end, is_double, self.size * K, PyBUF_WRITABLE)
        self.job.out.statistic = statistic
        write_to(&self.job.out.values, values, self.size)

        cdef Py_ssize_t table_bytes = (K + 2) * K * sizeof(double)
        cdef Py_ssize_t groups = max(CACHED_COUNTS // (GROUP * table_bytes), 1)
        cdef Py_ssize_t turn = max(min(groups * GROUP, self.last - first), 1)
        cdef double *sums = <double *> calloc(turn, table_bytes)
        if not sums:
            raise MemoryError("no memory for each sequence's counts")
        cdef Counts *counts = &self.job.out.counts
        with nogil:
            while first < self.last and not self.worker.stopped:
                last = min(first + turn, self.last)
                counts[0] = Counts(sums, sums + turn * K * K, sums + turn * (K + 1) * K, NULL, 0,
                                   True, first)
                self.run(operation, &self.job, first, last)
                move_sums(counts.transitions, by_transition, first * K * K, last * K * K, is_double)
                move_sums(counts.start, by_start, first * K, last * K, is_double)
                move_sums(counts.end, by_end, first * K, last * K, is_double)
                first = last
        free(sums)


def score(Call call, values):
    call.perform(find_scores, NOTHING, values)


def score_and_gradients(Call call, values, *arrays):
    call.differentiate(find_scores, values, arrays)


def log_partition(Call call, values):
    call.perform(find_log_z, NOTHING, values)


def log_z_and_gradients(Call call, values, *arrays):
    call.differentiate(find_log_z, values, arrays)


def loss(Call call, values):
    call.perform(find_losses, NOTHING, values)


def loss_and_gradients(Call call, values, *arrays):
    call.differentiate(find_losses, values, arrays)


def marginals(Call call, values, out):
    call.job.out.marginals = call.per_emission(out, 1)
    call.perform(find_log_z, MARGINALS, values)


def pair_marginals(Call call, values, out):
    call.job.out.pairs = call.per_emission(out, call.job.chain.num_tags)
    call.perform(find_log_z, PAIR_MARGINALS, values)


def entropy(Call call, values):
    call.perform(find_entropies, ENTROPY, values)


def span_probabilities(Call call, values, types, joined, out):
    cdef int K = call.job.chain.num_tags
    read_from(&call.job.out.spans.types, types, K)
    read_from(&call.job.out.spans.joined, joined, K * K)
    write_to(&call.job.out.spans.probabilities, out, call.rows)
    call.perform(find_log_z, SPANS, values)


def sample(Call call, values, Py_ssize_t n, uniforms, paths):
    read_from(&call.job.out.uniforms, uniforms, n * call.rows)
    call.set_paths(paths, n)
    call.perform(find_samples, SAMPLES, values)


def viterbi(Call call, values, paths):
    call.set_paths(paths, 1)
    call.perform(find_best_path, NOTHING, values)


def nbest(Call call, values, Py_ssize_t n, paths):
    call.set_paths(paths, n)
    call.perform(find_best_paths, NOTHING, values, n)


cdef void find_scores(Scheduler scheduler, const Job *job) noexcept nogil:
    """Of the given tags, or the log of the sum over the paths through the candidates."""
    cdef int s
    blank_outputs(scheduler, job, True)
    if job.batch.candidates:
        sum_over_candidates(scheduler, job)
        write_log_z(scheduler, job)
    else:
        for s in range(scheduler.window_size):
            if scheduler.window[s].length and not scheduler.worker.stopped:
                scheduler.chain.isa.kernels[1].score_tags(job, &scheduler.window[s])
    mark_failures(scheduler, job, NAN)


cdef void find_log_z(Scheduler scheduler, const Job *job) noexcept nogil:
    """And the job's Statistic. A sequence that fails gets NaN, or -inf if it has no path."""
    blank_outputs(scheduler, job, False)
    scheduler.solve(job, SUM_PATHS, FAST_FLOAT32)
    write_log_z(scheduler, job)
    mark_failures(scheduler, job, -INFINITY)


cdef void find_losses(Scheduler scheduler, const Job *job) noexcept nogil:
    """log Z - score, or NaN on failure. EXPECTED_COUNTS become the gradient."""
    cdef int s
    blank_outputs(scheduler, job, False)
    scheduler.solve(job, SUM_PATHS, FAST_FLOAT32)
    if job.batch.candidates:
        subtract_candidates(scheduler, job)
    else:
        for s in range(scheduler.window_size):
            if has_result(&scheduler.window[s]):
                scheduler.chain.isa.kernels[1].subtract_tags(job, &scheduler.window[s])
    mark_failures(scheduler, job, NAN)


cdef void find_entropies(Scheduler scheduler, const Job *job) noexcept nogil:
    scheduler.solve(job, SUM_PATHS, FAST_FLOAT64)  # a small entropy needs that precision
    mark_failures(scheduler, job, NAN)


cdef void find_samples(Scheduler scheduler, const Job *job) noexcept nogil:
    blank_paths(scheduler, job, False)
    find_log_z(scheduler, job)


cdef void find_best_path(Scheduler scheduler, const Job *job) noexcept nogil:
    blank_paths(scheduler, job, False)
    scheduler.solve(job, BEST_PATHS, FAST_FLOAT32)


cdef void find_best_paths(Scheduler scheduler, const Job *job) noexcept nogil:
    blank_paths(scheduler, job, True)  # a sequence may have fewer
    scheduler.solve(job, BEST_PATHS, CAREFUL)


cdef void move_sums(double *sums, void *out, Py_ssize_t first, Py_ssize_t last,
                    bint is_double) noexcept nogil:
    """Set out[first:last] to the sums, and leave zeros in their place."""
    cdef Py_ssize_t i
    if is_double:
        memcpy(<double *> out + first, sums, (last - first) * sizeof(double))
    else:
        for i in range(last - first):
            (<float *> out)[first + i] = <float> sums[i]
    memset(sums, 0, (last - first) * sizeof(double))


cdef inline bint has_result(const Sequence *sequence) noexcept nogil:
    return sequence.status == SOLVED and sequence.length > 0


cdef void set_value(const Job *job, Sequence *sequence, double value) noexcept nogil:
    job.out.values[sequence.index] = value
    if not isfinite(value):
        fail(sequence, OVERFLOW, sequence.length - 1)


cdef void write_log_z(Scheduler scheduler, const Job *job) noexcept nogil:
    cdef Sequence *sequence
    cdef double peaks
    cdef Py_ssize_t s, t
    for s in range(scheduler.window_size):
        sequence, peaks = &scheduler.window[s], 0
        if has_result(sequence):
            for t in range(sequence.length):
                peaks += sequence.peaks[t] + (sequence.edge_peaks[t] if job.batch.edges else 0)
            set_value(job, sequence, sequence.log_z + peaks)


cdef void mark_failures(Scheduler scheduler, const Job *job, double without_path) noexcept nogil:
    cdef int s
    for s in range(scheduler.window_size):
        if scheduler.window[s].status != SOLVED:
            job.out.values[scheduler.window[s].index] = (
                without_path if scheduler.window[s].status == NO_PATH else NAN)


cdef void sum_over_candidates(Scheduler scheduler, const Job *job) noexcept nogil:
    cdef Job restricted = job[0]
    cdef bint[WINDOW] is_tried
    cdef int s
    restricted.among_candidates = True
    for s in range(scheduler.window_size):
        is_tried[s] = scheduler.window[s].status == PENDING
    scheduler.solve(&restricted, SUM_PATHS, FAST_FLOAT32)
    for s in range(scheduler.window_size):
        if is_tried[s] and scheduler.window[s].status == NO_PATH:
            scheduler.window[s].status = FORBIDDEN_TAGS


cdef void subtract_candidates(Scheduler scheduler, const Job *job) noexcept nogil:
    """The loss of partial labels: log Z less the same sum over the candidates alone."""
    cdef Sequence *sequence
    cdef Py_ssize_t s, t
    cdef double loss
    for s in range(scheduler.window_size):
        sequence = &scheduler.window[s]
        if has_result(sequence):  # put its first sum aside, and have the second subtracted
            job.out.values[sequence.index] = sequence.log_z
            memcpy(sequence.peaks + sequence.length, sequence.peaks,
                   sequence.length * sizeof(double))
            sequence.weight, sequence.status = -sequence.weight, PENDING
    sum_over_candidates(scheduler, job)
    for s in range(scheduler.window_size):
        sequence = &scheduler.window[s]
        if has_result(sequence):
            loss = job.out.values[sequence.index] - sequence.log_z
            for t in range(sequence.length):
                loss += sequence.peaks[sequence.length + t] - sequence.peaks[t]
            set_value(job, sequence, 0 if loss < 0 else loss)


cdef inline (Py_ssize_t, Py_ssize_t) filled_rows(const Sequence *sequence,
                                                 Py_ssize_t first_token) noexcept nogil:
    """The range of rows of the tokens from that one on, or an empty one if it would have holes."""
    cdef Py_ssize_t count = sequence.length - first_token
    if count > 0 and sequence.rows[sequence.length - 1] - sequence.rows[first_token] == count - 1:
        return sequence.rows[first_token], sequence.rows[first_token] + count
    return sequence.first_row, sequence.first_row


cdef inline Py_ssize_t end_row(const Batch *batch, const Sequence *sequence) noexcept nogil:
    """The one after its padding."""
    return sequence.first_row + (batch.lengths[sequence.index] if batch.first_rows else batch.span)


cdef void blank_outputs(Scheduler scheduler, const Job *job, bint all_rows) noexcept nogil:
    """Zero the marginals and pairs, at least wherever the kernels will write none."""
    cdef size_t item = sizeof(double) if job.batch.is_double else sizeof(float)
    cdef Py_ssize_t K = job.chain.num_tags, s, skipped
    cdef const Sequence *sequence
    for s in range(scheduler.window_size if job.out.statistic != NOTHING else 0):
        sequence = &scheduler.window[s]
        skipped = sequence.length if all_rows else 0
        blank_rows(job, sequence, job.out.marginals, job.batch.row_stride * item, skipped)
        if not job.batch.contexts:
            blank_rows(job, sequence, job.out.pairs, K * K * item, skipped + 1)


cdef inline void blank_rows(const Job *job, const Sequence *sequence, void *array, size_t row_size,
                            Py_ssize_t first_token) noexcept nogil:
    cdef Py_ssize_t first, last
    if array:
        first, last = filled_rows(sequence, first_token)
        memset(<char *> array + sequence.first_row * row_size, 0,
               (first - sequence.first_row) * row_size)
        memset(<char *> array + last * row_size, 0,
               (end_row(&job.batch, sequence) - last) * row_size)


cdef void blank_paths(Scheduler scheduler, const Job *job, bint all_rows) noexcept nogil:
    cdef Py_ssize_t s, first, last, rank, row
    cdef const Sequence *sequence
    cdef int64_t *path
    for s in range(scheduler.window_size):
        sequence = &scheduler.window[s]
        first, last = filled_rows(sequence, sequence.length if all_rows else 0)
        for rank in range(job.out.num_paths):
            path = job.out.paths + path_offset(job, sequence, rank)
            for row in range(sequence.first_row, first):
                path[row] = IGNORE
            for row in range(last, end_row(&job.batch, sequence)):
                path[row] = IGNORE
