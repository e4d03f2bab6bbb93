# Transitions as one K x K matrix for every step. Only transitions.pxi and prepare.pxi call these.

cdef enum:
    # From this many tags on, looking for predecessors to skip costs much less than it can save.
    SKIP_FROM = 32
    # A step over chosen predecessors is this many times slower for each than a group's over all.
    SKIP_COST = 4
    MAX_CONTENDERS = MAX_TAGS // SKIP_COST + 1


cdef struct Dense:
    real *outgoing              # [from, to]
    real *incoming              # [to, from]
    Py_ssize_t stride           # of their rows
    real *best_move             # as SCORES only: each tag's highest outgoing transition
    real *worst_move            # and its lowest


cdef void transpose(const Dense *matrix, int K, real padding) noexcept nogil:
    """Fill `incoming` from `outgoing`."""
    cdef Py_ssize_t stride = matrix.stride, band, i, j
    for j in range(K):
        pad_row(matrix.incoming + j * stride, padding, vectors_for(K))
    for band in range(0, K, 16):  # the lines of 16 rows stay in cache while j sweeps along them
        for j in range(K):
            for i in range(band, min(band + 16, K)):
                matrix.incoming[j * stride + i] = matrix.outgoing[i * stride + j]


cdef void find_extreme_moves(const Dense *matrix, int K) noexcept nogil:
    cdef const real *column
    cdef vec best, worst
    cdef int i, j
    for i in range(vectors_for(K)):
        column = matrix.incoming + i * LANES
        best = worst = vload(column)
        for j in range(1, K):
            best = vmax(best, vload(column + j * matrix.stride))
            worst = vmin(worst, vload(column + j * matrix.stride))
        vstore(matrix.best_move + i * LANES, best)
        vstore(matrix.worst_move + i * LANES, worst)


cdef bint step_over_contenders(const Dense *matrix, real *arriving, real *best,
                               int K) noexcept nogil:
    """One row of best_step, from just the predecessors that could win, if they are few.

    Some tag reaches every successor with at least `bar`. A tag that stays below it even by its best
    move wins nowhere, so the result has the same bits. In a trained model that is nearly every tag.
    """
    cdef int vectors = vectors_for(K), most = K // SKIP_COST
    cdef int[MAX_CONTENDERS] contenders
    cdef int chunk = 64 // LANES, count = 0, first = 0, j
    cdef const real *previous = best - vectors * LANES
    cdef vec bar = max_of_sums(previous, matrix.worst_move, vectors), reach
    cdef uint64_t contending
    if vfirst(bar) == -INFINITY:
        return False
    while first < vectors:  # 64 tags at a time: a branch per vector would be mispredicted
        contending = 0
        for j in range(first, min(first + chunk, vectors)):
            reach = vadd(vload(previous + j * LANES), vload(matrix.best_move + j * LANES))
            contending |= <uint64_t> (ALL_LANES & ~vless_bits(reach, bar)) << ((j - first) * LANES)
        while contending and count <= most:
            contenders[count] = first * LANES + lowest_bit(contending)
            count += 1
            contending &= contending - 1
        first += chunk
        if count > most:
            return False
    max_plus_chosen(arriving, best, previous, contenders, count, matrix.outgoing, matrix.stride,
                    vectors)
    return True
