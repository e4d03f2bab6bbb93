"""The Operations: each fills a job's outputs for the sequences in a scheduler's window.

The value of an empty sequence is left as it is.
"""

from libc.math cimport INFINITY, NAN, isfinite
from libc.string cimport memcpy, memset

from fastcrf._native.chain.scheduler cimport CAREFUL, FAST_FLOAT32, FAST_FLOAT64, WINDOW, num_rows
from job cimport *


cdef void find_scores(Scheduler work, const Job *job) noexcept nogil:
    """Of the given tags, or the log of the sum over the paths through the candidates."""
    cdef int s
    if job.batch.candidates:
        sum_over_candidates(work, job)
        write_log_z(work, job)
        return
    for s in range(work.window_size):
        if work.window[s].length and not work.worker.stopped:
            work.chain.isa.kernels[1].score_tags(job, &work.window[s])


cdef void find_log_z(Scheduler work, const Job *job) noexcept nogil:
    """And the job's Statistic. A sequence that fails gets NaN, or -inf if it has no path."""
    blank_marginals(work, job)
    work.solve(job, SUM_PATHS, FAST_FLOAT32)
    write_log_z(work, job)
    mark_failures(work, job, -INFINITY)


cdef void find_losses(Scheduler work, const Job *job) noexcept nogil:
    """log Z - score, or NaN on failure. EXPECTED_COUNTS become the gradient."""
    cdef int s
    blank_marginals(work, job)
    work.solve(job, SUM_PATHS, FAST_FLOAT32)
    if job.batch.candidates:
        subtract_candidates(work, job)
    else:
        for s in range(work.window_size):
            if has_result(&work.window[s]):
                work.chain.isa.kernels[1].subtract_tags(job, &work.window[s])
    mark_failures(work, job, NAN)


cdef void find_entropies(Scheduler work, const Job *job) noexcept nogil:
    work.solve(job, SUM_PATHS, FAST_FLOAT64)  # a small entropy needs that precision


cdef void find_samples(Scheduler work, const Job *job) noexcept nogil:
    blank_paths(work, job, False)
    find_log_z(work, job)


cdef void find_best_path(Scheduler work, const Job *job) noexcept nogil:
    blank_paths(work, job, False)
    work.solve(job, BEST_PATHS, FAST_FLOAT32)


cdef void find_best_paths(Scheduler work, const Job *job) noexcept nogil:
    blank_paths(work, job, True)  # a sequence may have fewer
    work.solve(job, BEST_PATHS, CAREFUL)


cdef inline bint has_result(const Sequence *sequence) noexcept nogil:
    return sequence.status == SOLVED and sequence.length > 0


cdef void set_value(const Job *job, Sequence *sequence, double value) noexcept nogil:
    job.out.values[sequence.index] = value
    if not isfinite(value):
        fail(sequence, OVERFLOW, sequence.length - 1)


cdef void write_log_z(Scheduler work, const Job *job) noexcept nogil:
    cdef Sequence *sequence
    cdef double peaks
    cdef Py_ssize_t s, t
    for s in range(work.window_size):
        sequence, peaks = &work.window[s], 0
        if has_result(sequence):
            for t in range(sequence.length):
                peaks += sequence.peaks[t]
            set_value(job, sequence, sequence.log_z + peaks)


cdef void mark_failures(Scheduler work, const Job *job, double without_path) noexcept nogil:
    cdef int s
    for s in range(work.window_size):
        if work.window[s].status != SOLVED:
            job.out.values[work.window[s].index] = (
                without_path if work.window[s].status == NO_PATH else NAN)


cdef void sum_over_candidates(Scheduler work, const Job *job) noexcept nogil:
    cdef Job restricted = job[0]
    cdef bint[WINDOW] is_tried
    cdef int s
    restricted.among_candidates = True
    for s in range(work.window_size):
        is_tried[s] = work.window[s].status == PENDING
    work.solve(&restricted, SUM_PATHS, FAST_FLOAT32)
    for s in range(work.window_size):
        if is_tried[s] and work.window[s].status == NO_PATH:
            work.window[s].status = FORBIDDEN_TAGS


cdef void subtract_candidates(Scheduler work, const Job *job) noexcept nogil:
    """The loss of partial labels: log Z less the same sum over the candidates alone."""
    cdef Sequence *sequence
    cdef Py_ssize_t s, t
    cdef double loss
    for s in range(work.window_size):
        sequence = &work.window[s]
        if has_result(sequence):  # put its first sum aside, and have the second subtracted
            job.out.values[sequence.index] = sequence.log_z
            memcpy(sequence.peaks + sequence.length, sequence.peaks,
                   sequence.length * sizeof(double))
            sequence.weight, sequence.status = -sequence.weight, PENDING
    sum_over_candidates(work, job)
    for s in range(work.window_size):
        sequence = &work.window[s]
        if has_result(sequence):
            loss = job.out.values[sequence.index] - sequence.log_z
            for t in range(sequence.length):
                loss += sequence.peaks[sequence.length + t] - sequence.peaks[t]
            set_value(job, sequence, 0 if loss < 0 else loss)


cdef inline (Py_ssize_t, Py_ssize_t) rows_to_blank(const Batch *batch, const Sequence *sequence,
                                                   bint all_rows) noexcept nogil:
    """A range of rows that has all of the sequence's padding and removed tokens."""
    cdef Py_ssize_t rows = num_rows(batch, sequence.index)
    cdef Py_ssize_t filled = rows if sequence.length == rows and not all_rows else 0
    return (sequence.first_row + filled,
            sequence.first_row + (rows if batch.first_rows else batch.span))


cdef void blank_marginals(Scheduler work, const Job *job) noexcept nogil:
    cdef size_t item = sizeof(double) if job.batch.is_double else sizeof(float)
    cdef Py_ssize_t row_size = job.batch.row_stride * item, s, first, last
    if job.out.statistic == MARGINALS or job.out.statistic == EXPECTED_COUNTS:
        for s in range(work.window_size):
            first, last = rows_to_blank(&job.batch, &work.window[s], False)
            memset(<char *> job.out.marginals + first * row_size, 0, (last - first) * row_size)


cdef void blank_paths(Scheduler work, const Job *job, bint all_rows) noexcept nogil:
    cdef Py_ssize_t s, first, last, rank, offset, row
    for s in range(work.window_size):
        first, last = rows_to_blank(&job.batch, &work.window[s], all_rows)
        for rank in range(job.out.num_paths):
            offset = path_offset(job, &work.window[s], rank)
            for row in range(first, last):
                job.out.paths[offset + row] = IGNORE
