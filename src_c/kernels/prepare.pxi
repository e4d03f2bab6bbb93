# A chain's scores, laid out for the recursions in one Form:
#
#     SCORES     as they are, padded with -inf
#     FACTORS    exp(scores - shift), padded with 0; the shift is their maximum

# While every score is within this of its shift, no tag's probability can underflow far enough to
# matter, and the forward pass needs no backward pass to vouch for it.
cdef double SAFE_SPREAD = 20
# Where scores this large decide between paths, float64 has rounded away the ordinary ones.
cdef double CAREFUL_LIMIT = 1e10


cdef struct Prepared:
    real *start
    real *end
    Dense matrix
    bint is_sparse              # as FACTORS: steps are faster by the next two
    Sparse forward
    Sparse backward
    double start_shift
    double end_shift
    double step_shift
    double highest_score
    bint may_underflow          # as FACTORS: some score is further than SAFE_SPREAD below its shift
    bint swamps_emissions       # some score is past CAREFUL_LIMIT


cdef size_t prepared_size(int K) noexcept nogil:
    return (sizeof(Prepared) + CACHE_LINE + (2 * K + 4) * odd_lines(K) * sizeof(real)
            + 2 * most_sums(K) * sizeof(short_sum))


cdef void prepare(const Chain *chain, Form form, void *memory) noexcept nogil:
    cdef int K = chain.num_tags
    cdef Py_ssize_t stride = odd_lines(K)
    cdef Prepared *prepared = <Prepared *> memory
    cdef real *rows = <real *> align(prepared + 1)
    cdef uint64_t mode = flush_denormals()

    prepared.start, prepared.end = rows, rows + stride
    prepared.matrix = Dense(best_move=rows + 2 * stride, worst_move=rows + 3 * stride,
                            outgoing=rows + 4 * stride, incoming=rows + (4 + K) * stride,
                            stride=stride)
    prepared.highest_score = -INFINITY
    prepared.may_underflow = prepared.swamps_emissions = False
    prepared.start_shift = fill_rows(prepared, form, prepared.start, chain.start, 1, K)
    prepared.end_shift = fill_rows(prepared, form, prepared.end, chain.end, 1, K)
    prepared.step_shift = fill_rows(prepared, form, prepared.matrix.outgoing, chain.transitions, K,
                                    K)
    transpose(&prepared.matrix, K, 0 if form == FACTORS else -INFINITY)
    prepared.is_sparse = form == FACTORS and not chain.is_fleeting and prepare_sparse(prepared, K)
    restore_denormals(mode)
    if form == SCORES:
        find_extreme_moves(&prepared.matrix, K)


cdef bint prepare_sparse(Prepared *prepared, int K) noexcept nogil:
    """Write the sums of sparse steps behind the matrices. Returns whether they are worth it."""
    cdef Dense m = prepared.matrix
    cdef real factor_of_zero = vfirst(vexp(vsplat(<real> min(-prepared.step_shift, 0))))
    prepared.forward.sums = <short_sum *> (m.incoming + K * m.stride)
    prepared.backward.sums = prepared.forward.sums + most_sums(K)
    return (write_sparse(&prepared.forward, m.incoming, m.outgoing, m.stride, K, factor_of_zero) and
            write_sparse(&prepared.backward, m.outgoing, m.incoming, m.stride, K, factor_of_zero))


cdef double fill_rows(Prepared *prepared, Form form, real *out, const double *scores, int rows,
                      int K) noexcept nogil:
    """Store the scores in that form, take note of their range, and return their shift."""
    cdef double peak = highest(scores, rows * K)
    cdef double shift = peak if form == FACTORS and peak > -INFINITY else 0
    cdef int far_below = 0, i, j
    for i in range(rows):
        pad_row(out, -INFINITY, vectors_for(K))
        for j in range(K):
            out[j] = <real> (scores[i * K + j] - shift)
            far_below += out[j] <= <real> -SAFE_SPREAD
        if form == FACTORS:
            exp_rows(out, vectors_for(K))
        out += odd_lines(K)
    prepared.highest_score = max(prepared.highest_score, peak)
    prepared.may_underflow |= far_below > 0
    prepared.swamps_emissions |= max(peak, -shift) >= CAREFUL_LIMIT
    return shift


cdef double highest(const double *scores, size_t count) noexcept nogil:
    """With several running maxima, so that each comparison need not wait for the last."""
    cdef double[4] peak = [-INFINITY, -INFINITY, -INFINITY, -INFINITY]
    cdef size_t i, lane
    for i in range((count + 3) // 4):
        for lane in range(4):
            peak[lane] = max(peak[lane], scores[min(4 * i + lane, count - 1)])
    return max(peak[0], peak[1], peak[2], peak[3])


cdef bint check_shift(const Job *job, const Prepared *chain, Sequence *sequence, Py_ssize_t t,
                      double shift) noexcept nogil:
    """For the careful kernels: fail the sequence if its best score moved too far at token t."""
    if not chain.swamps_emissions and fabs(shift) < CAREFUL_LIMIT:
        return True
    # Far below a peak near the largest float, a finite score would have turned into -inf.
    cdef double peak = max(sequence.peaks[t], sequence.edge_peaks[t] if job.batch.edges else 0)
    fail(sequence, NO_PATH if shift == -INFINITY and peak < 1e290 else OVERFLOW, t)
    return False
