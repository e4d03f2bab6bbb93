# Results for each pair of tags at each step of one sequence: kept by step in the caller's `pairs`,
# or summed over the steps into the counts, or both.


cdef struct Pairs:
    real *step                  # a Square, for the caller to fill before each `keep_pairs`
    real *sums                  # a Square of what has not been added to the counts yet
    int steps                   # that are in the sums


cdef inline size_t room_for_pairs(int K) noexcept nogil:
    return 2 * square_size(K)


cdef inline Pairs open_pairs(real *room, int K) noexcept nogil:
    memset(room, 0, room_for_pairs(K) * sizeof(real))
    return Pairs(room, room + square_size(K), 0)


cdef void keep_pairs(Pairs *pairs, const Job *job, const Sequence *sequence,
                     Py_ssize_t t) noexcept nogil:
    """Of the step into token t."""
    cdef int K = job.chain.num_tags
    if job.out.pairs:
        write_weighted(job, sequence, job.out.pairs, sequence.rows[t] * K * K, pairs.step, K * K)
    if job.out.counts.transitions:
        add_rows(pairs.sums, pairs.sums, pairs.step, vectors_for(K * K))
        pairs.steps += 1
        if pairs.steps == STEPS_PER_PRODUCT:  # a sum as long as the matrix products make
            flush_pairs(pairs, job, sequence)


cdef void flush_pairs(Pairs *pairs, const Job *job, const Sequence *sequence) noexcept nogil:
    """After the last step."""
    cdef int K = job.chain.num_tags
    if pairs.steps:
        add_to_counts(part_of(job.out.counts, K, sequence).transitions, pairs.sums, sequence.weight,
                      K * K)
        memset(pairs.sums, 0, K * K * sizeof(real))
    pairs.steps = 0
