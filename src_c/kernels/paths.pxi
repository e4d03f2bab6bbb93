# The one path in a sequence's `tags`: its score, and its part in the loss.


cdef inline double entry_score(const Job *job, const Sequence *sequence,
                               Py_ssize_t t) noexcept nogil:
    """The chain's own score of the path's step into token t, or of its start."""
    if t == 0:
        return job.chain.start[sequence.tags[0]]
    return job.chain.transitions[sequence.tags[t - 1] * job.chain.num_tags + sequence.tags[t]]


cdef inline double path_edge(const Job *job, const Sequence *sequence, Py_ssize_t t) noexcept nogil:
    if t == 0 or not job.batch.edges:
        return 0
    return edge(job, sequence, t, sequence.tags[t - 1], sequence.tags[t])


cdef inline double path_score(const Job *job, const Sequence *sequence,
                              bint less_peaks) noexcept nogil:
    """start[y_1] + sum emissions[t, y_t] + sum transitions[y_t-1, y_t] + end[y_T], and its edges"""
    cdef double emitted = 0, moved = 0
    cdef Py_ssize_t t
    for t in range(sequence.length):
        moved += entry_score(job, sequence, t)
        emitted += (emission(job, sequence, t, sequence.tags[t])
                    - (sequence.peaks[t] if less_peaks else 0))
    for t in range(sequence.length if job.batch.edges else 0):
        moved += path_edge(job, sequence, t) - (sequence.edge_peaks[t] if less_peaks else 0)
    return emitted + moved + job.chain.end[sequence.tags[sequence.length - 1]]


cdef void explain_score(const Job *job, Sequence *sequence) noexcept nogil:
    """Fail a sequence whose path has no finite score, at the token that is to blame."""
    cdef const int *tags = sequence.tags
    cdef Py_ssize_t last = sequence.length - 1, t
    for t in range(sequence.length):
        if -INFINITY in (entry_score(job, sequence, t), path_edge(job, sequence, t),
                         emission(job, sequence, t, tags[t]),
                         job.chain.end[tags[t]] if t == last else 0):
            fail(sequence, FORBIDDEN_TAGS, t)
            return
    fail(sequence, OVERFLOW, last)


cdef void score_tags(const Job *job, Sequence *sequence) noexcept nogil:
    if not check_scores(job, sequence):
        return
    sequence.status = SOLVED
    job.out.values[sequence.index] = path_score(job, sequence, False)
    if not isfinite(job.out.values[sequence.index]):
        explain_score(job, sequence)
    elif job.out.statistic == EXPECTED_COUNTS:
        count_tags(job, sequence, sequence.weight)


cdef void subtract_tags(const Job *job, Sequence *sequence) noexcept nogil:
    """loss = log Z - score, and gradient = expected counts - observed counts."""
    cdef double loss = sequence.log_z - path_score(job, sequence, True)
    if not isfinite(loss):
        explain_score(job, sequence)
        return
    job.out.values[sequence.index] = max(loss, 0)
    if job.out.statistic == EXPECTED_COUNTS:
        count_tags(job, sequence, -sequence.weight)


cdef void count_tags(const Job *job, const Sequence *sequence, double weight) noexcept nogil:
    """Add the weight to the output for each score on the path."""
    cdef Py_ssize_t K = job.chain.num_tags, t
    cdef Counts counts = part_of(job.out.counts, K, sequence)
    cdef const int *tags = sequence.tags
    for t in range(sequence.length):
        add_to_item(job, job.out.marginals, sequence.rows[t] * job.batch.row_stride + tags[t],
                    weight)
    counts.start[tags[0]] += weight
    for t in range(1, sequence.length):
        counts.transitions[tags[t - 1] * K + tags[t]] += weight
    counts.end[tags[sequence.length - 1]] += weight
    for t in range(1, sequence.length if job.out.pairs else 0):
        add_to_item(job, job.out.pairs, first_pair(job, sequence, t) + tags[t - 1] * K + tags[t],
                    weight)


cdef void write_path(const Job *job, const Sequence *sequence, Py_ssize_t rank) noexcept nogil:
    cdef Py_ssize_t offset = path_offset(job, sequence, rank), length = sequence.length, t
    for t in range(length):
        job.out.paths[offset + sequence.rows[t]] = sequence.tags[t]
