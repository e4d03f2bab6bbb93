# The scalar work on one sequence: finding its kept tokens, and scoring its given tags.


cpdef enum Operation:
    SCORE               # of the tags, or summed over the candidates
    PARTITION           # log Z, and whatever else the job wants
    LOSS                # likewise; marginals and counts become the gradient
    VITERBI
    NBEST


# Sequence b has lengths[b] rows, or `span` without lengths, from first_rows[b] or b * span.
cdef struct Task:
    Operation operation
    Job job
    Py_ssize_t span
    const int64_t *first_rows
    const int64_t *lengths
    const uint8_t *mask         # (rows,)
    const int64_t *tags         # (rows,)
    const uint8_t *candidates   # (rows, K)
    const double *weights       # (B,)


cdef inline Py_ssize_t extent(const Task *task, Py_ssize_t index) noexcept nogil:
    return task.lengths[index] if task.lengths else task.span


cdef inline void place(const Task *task, Sequence *sequence) noexcept nogil:
    cdef Py_ssize_t index = sequence.index, row_stride = task.job.row_stride
    sequence.first_row = task.first_rows[index] if task.first_rows else index * task.span
    sequence.offset, sequence.stride = 0, row_stride
    if task.job.interleaved:
        sequence.stride *= task.job.interleaved
        sequence.offset = index * row_stride - sequence.first_row * sequence.stride


cdef void find_kept_tokens(const Task *task, Sequence *sequence) noexcept nogil:
    """Fill in the rows and tags that are neither masked off nor IGNORE."""
    cdef Py_ssize_t first = sequence.first_row, count = extent(task, sequence.index), kept = 0, row
    cdef Py_ssize_t *rows = sequence.rows
    cdef const uint8_t *mask = task.mask
    cdef const int64_t *tags = task.tags
    cdef int64_t tag, K = task.job.chain.num_tags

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
                fail(sequence, BAD_TAG, kept)
                kept = 0
                break
            sequence.tags[kept] = <int> tag
            kept += 1
    sequence.length = kept


cdef void blank_results(const Task *task, const Sequence *sequence) noexcept nogil:
    """Write the results of removed tokens, and of paths that may not exist."""
    cdef const Job *job = &task.job
    cdef Py_ssize_t first = sequence.first_row, rank, row
    cdef Py_ssize_t last = first + (extent(task, sequence.index) if job.packed else task.span)
    cdef size_t row_size = job.row_stride * (sizeof(double) if job.is_double else sizeof(float))
    cdef int64_t *path

    if task.operation == NBEST:
        for rank in range(job.num_paths):
            job.values[sequence.index * job.num_paths + rank] = -INFINITY if rank else 0
    else:
        job.values[sequence.index] = 0
        if sequence.length == extent(task, sequence.index):  # only padding was removed
            first += sequence.length
    if job.marginals:
        memset(<char *> job.marginals + first * row_size, 0, (last - first) * row_size)
    if job.paths:
        for rank in range(job.num_paths):
            path = job.paths + path_offset(job, sequence, rank)
            for row in range(first, last):
                path[row] = IGNORE


cdef void set_value(const Job *job, Sequence *sequence, double value) noexcept nogil:
    job.values[sequence.index] = value
    if not isfinite(value):
        fail(sequence, OVERFLOW, sequence.length - 1)


cdef double sum_of(const double *values, Py_ssize_t count) noexcept nogil:
    cdef double total = 0
    cdef Py_ssize_t i
    for i in range(count):
        total += values[i]
    return total


cdef void explain_score(const Job *job, Sequence *sequence) noexcept nogil:
    """Fail a sequence whose tags have no finite score, at the token that is to blame."""
    cdef const double *leaving = job.chain.start
    cdef Py_ssize_t last = sequence.length - 1, t
    cdef int tag
    for t in range(sequence.length):
        tag = sequence.tags[t]
        if -INFINITY in (leaving[tag], emission(job, sequence, t, tag),
                         job.chain.end[tag] if t == last else 0):
            fail(sequence, FORBIDDEN_TAGS, t)
            return
        leaving = job.chain.transitions + tag * job.chain.num_tags
    fail(sequence, OVERFLOW, last)


cdef void score_tags(const Job *job, Sequence *sequence) noexcept nogil:
    if not check_emissions(job, sequence):
        return
    sequence.status = SOLVED
    job.values[sequence.index] = path_score(job, sequence, False)
    if not isfinite(job.values[sequence.index]):
        explain_score(job, sequence)


cdef void subtract_tags(const Job *job, Sequence *sequence, double *counts) noexcept nogil:
    """loss = log Z - score, and gradient = expected counts - observed counts."""
    cdef Py_ssize_t K = job.chain.num_tags, previous = K, t  # row K of counts is the start
    cdef double loss = sequence.log_z - path_score(job, sequence, True), weight = sequence.weight
    cdef const int *tags = sequence.tags

    if not isfinite(loss):
        explain_score(job, sequence)
        return
    job.values[sequence.index] = max(loss, 0)
    if job.marginals:
        for t in range(sequence.length):
            add_marginal(job, sequence.rows[t], tags[t], -weight)
    if counts:
        for t in range(sequence.length):
            counts[previous * K + tags[t]] -= weight
            previous = tags[t]
        counts[(K + 1) * K + previous] -= weight
