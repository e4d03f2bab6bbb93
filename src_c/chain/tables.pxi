# A chain's parameters, laid out for the recursions.

# While every score is within this of its table's highest, no tag's probability can underflow far
# enough to matter, and the forward pass needs no backward pass to vouch for it.
cdef double TAME_RANGE = 20
# Where scores this large decide between paths, float64 has rounded away the ordinary ones.
cdef double CAREFUL_LIMIT = 1e10


cdef inline real score_limit() noexcept nogil:
    """The largest score that fast Viterbi handles. Past it, rounding would hide real gaps."""
    return 256 if sizeof(real) == sizeof(float) else 1e7


cdef double highest(const double *scores, Py_ssize_t count) noexcept nogil:
    """In independent chains, which the compiler may turn into vectors."""
    cdef double[32] peak
    cdef Py_ssize_t chains = min(count, 32), first = chains, i
    memcpy(peak, scores, chains * sizeof(double))
    while first < count:
        for i in range(min(chains, count - first)):
            peak[i] = max(peak[i], scores[first + i])
        first += chains
    for i in range(1, chains):
        peak[0] = max(peak[0], peak[i])
    return peak[0]


cdef void fill_table(Tables *tables, real *table, const double *scores, int rows, int K,
                     double *shift) noexcept nogil:
    """Pad the scores' rows. With `shift`, store exp(scores - shift) for the highest score."""
    cdef int vectors = vectors_for(K), i, j
    cdef double peak = highest(scores, rows * K), offset = 0
    cdef int far_below = 0
    cdef real *row
    if shift:
        shift[0] = offset = peak if peak > -INFINITY else 0
    for i in range(rows):
        row = table + i * tables.stride
        vstore(row + (vectors - 1) * LANES, vsplat(-INFINITY))
        for j in range(K):
            row[j] = <real> (scores[i * K + j] - offset)
            far_below += row[j] <= <real> -TAME_RANGE
        if shift:
            for j in range(vectors):
                vstore(row + j * LANES, vexp(vload(row + j * LANES)))
    if shift:
        tables.tame &= far_below == 0
        tables.usable &= fabs(offset) < CAREFUL_LIMIT
    else:
        tables.tame &= peak < score_limit()
        tables.usable &= peak < CAREFUL_LIMIT


cdef void transpose(Tables *tables, int K, real padding) noexcept nogil:
    cdef const real *outgoing = <const real *> tables.outgoing
    cdef real *incoming = <real *> tables.incoming
    cdef Py_ssize_t stride = tables.stride, band, i, j
    for j in range(K):
        vstore(incoming + j * stride + (vectors_for(K) - 1) * LANES, vsplat(padding))
    for band in range(0, K, 16):  # the lines of 16 rows stay in cache while j sweeps along them
        for j in range(K):
            for i in range(band, min(band + 16, K)):
                incoming[j * stride + i] = outgoing[i * stride + j]


cdef void prepare(const Chain *chain, Tables *tables, bint exponentiate) noexcept nogil:
    cdef int K = chain.num_tags
    cdef uint64_t mode = flush_denormals()
    tables.tame = tables.usable = True
    fill_table(tables, <real *> tables.start, chain.start, 1, K,
               &tables.start_shift if exponentiate else NULL)
    fill_table(tables, <real *> tables.end, chain.end, 1, K,
               &tables.end_shift if exponentiate else NULL)
    fill_table(tables, <real *> tables.outgoing, chain.transitions, K, K,
               &tables.transition_shift if exponentiate else NULL)
    transpose(tables, K, 0 if exponentiate else -INFINITY)
    restore_denormals(mode)


cdef void prepare_factors(const Chain *chain, Tables *tables) noexcept nogil:
    """exp(scores - their maximum), padded with 0. Tame: all within TAME_RANGE."""
    prepare(chain, tables, True)


cdef void prepare_scores(const Chain *chain, Tables *tables) noexcept nogil:
    """The scores as they are, padded with -inf. Tame: all below score_limit()."""
    cdef const real *column
    cdef vec best, worst
    cdef int i, j
    prepare(chain, tables, False)
    for i in range(vectors_for(chain.num_tags)):
        column = <const real *> tables.incoming + i * LANES
        best = worst = vload(column)
        for j in range(1, chain.num_tags):
            best = vmax(best, vload(column + j * tables.stride))
            worst = vmin(worst, vload(column + j * tables.stride))
        vstore(<real *> tables.best_move + i * LANES, best)
        vstore(<real *> tables.worst_move + i * LANES, worst)


cdef bint check_shift(const Tables *tables, Sequence *sequence, Py_ssize_t t,
                      double shift) noexcept nogil:
    """For the careful kernels: fail the sequence if its best score moved too far at token t."""
    if tables.usable and fabs(shift) < CAREFUL_LIMIT:
        return True
    # Far below a peak near the largest float, a finite emission would have turned into -inf.
    fail(sequence, NO_PATH if shift == -INFINITY and sequence.peaks[t] < 1e290 else OVERFLOW, t)
    return False
