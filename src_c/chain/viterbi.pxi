# Viterbi, for a group of sequences in lockstep.
#
# Going forward only adds and takes maxima. Predecessors are found on the way back, for the winner
# alone, by redoing one column's additions and looking for the maximum that was stored.

cdef enum:
    # Steps between shifts of the scores back to 0: precision against a reduction per shift.
    RECENTRE_EVERY = 8
    # From this many tags on, looking for predecessors to skip costs much less than it can save.
    SKIP_FROM = 32
    # A step over chosen predecessors is this many times slower for each than a group's over all.
    SKIP_COST = 4


# Sequence s has its rows at s * stride in each array. Lengths never increase with s.
cdef struct Lattice:
    int size
    Py_ssize_t length[GROUP]
    Py_ssize_t stride
    real *arriving              # the best score into each tag, before its emission
    real *best                  # and after it, less some shift per row; at first, the emissions
    int *contenders             # room for a row of tags


cdef inline bint has_straggler(const real *best, int vectors) noexcept nogil:
    """Whether a tag is too far behind to be summed precisely, yet might still catch up.

    Between two looks a tag gains at most an emission and a transition a step, and one shift, each
    below the limit. So none can come back from a -10000 mask without being seen on its way.
    """
    cdef vec upper = vsplat(-score_limit())
    cdef vec lower = vsplat(-score_limit() * (2 * RECENTRE_EVERY + 4))
    cdef unsigned found = 0
    cdef int j
    for j in range(vectors):
        found |= (vless_bits(vload(best + j * LANES), upper)
                  & vless_bits(lower, vload(best + j * LANES)))
    return found != 0


cdef bint step_over_contenders(const Lattice *g, Py_ssize_t at, const Tables *tables,
                               int K) noexcept nogil:
    """Fill the row at `at` from just the predecessors that could win, if they are few.

    Some tag reaches every successor with at least `bar`. A tag that stays below it even by its best
    move wins nowhere, so the result has the same bits. In a trained model that is nearly every tag.
    """
    cdef int vectors = vectors_for(K), count = 0, j
    cdef const real *previous = g.best + at - vectors * LANES
    cdef const real *best_move = <const real *> tables.best_move
    cdef vec bar = best_total(previous, <const real *> tables.worst_move, vectors)
    cdef unsigned contending
    if vfirst(bar) == -INFINITY:
        return False
    for j in range(vectors):
        contending = ALL_LANES & ~vless_bits(
            vadd(vload(previous + j * LANES), vload(best_move + j * LANES)), bar)
        while contending:
            g.contenders[count] = j * LANES + lowest_bit(contending)
            count += 1
            contending &= contending - 1
        if count * SKIP_COST > K:
            return False
    max_plus_chosen(g.arriving + at, g.best + at, previous, g.contenders, count,
                    <const real *> tables.outgoing, tables.stride, vectors)
    return True


cdef inline void best_scores(Lattice g, const Tables *tables, Worker *worker, bint *precise, int K,
                             int vectors) noexcept nogil:
    """best[t, j] = emissions[t, j] + max_i (best[t-1, i] + transitions[i, j])"""
    cdef int active = g.size, done, s
    cdef Py_ssize_t width = vectors * LANES, t, at
    cdef const real *outgoing = <const real *> tables.outgoing
    cdef real *best

    for s in range(g.size):
        add_rows(g.best + s * g.stride, g.best + s * g.stride, <const real *> tables.start, vectors)
    for t in range(1, g.length[0]):
        while g.length[active - 1] <= t:
            active -= 1
        done, at = 0, t * width
        if width >= SKIP_FROM:
            while done < active and step_over_contenders(&g, at, tables, K):
                done, at = done + 1, at + g.stride
            worker.pruned_steps += done
        max_plus(g.arriving + at, g.best + at, g.best + at - width, g.stride, active - done,
                 outgoing, tables.stride, K, vectors)
        if t % RECENTRE_EVERY == 0:
            for s in range(active):
                best = g.best + s * g.stride + t * width
                # A shift no larger than the limit cannot hide a fall far below it.
                lower_row(best, vmax(row_max(best, vectors), vsplat(-score_limit())), vectors)
                precise[s] &= not has_straggler(best, vectors)
        if should_stop(worker, active * token_work(K)):
            return


cdef inline int first_reaching(const real *a, const real *b, vec target,
                               int vectors) noexcept nogil:
    """The lowest i with a[i] + b[i] == target."""
    cdef uint64_t found = 0
    cdef int chunk = 64 // LANES, first = 0, j
    while True:  # 64 tags at a time: a branch per vector would be mispredicted
        for j in range(min(chunk, vectors - first)):
            found |= <uint64_t> vequal_bits(
                vadd(vload(a + (first + j) * LANES), vload(b + (first + j) * LANES)), target
            ) << (j * LANES)
        if first + chunk >= vectors or found:
            return first * LANES + lowest_bit(found)  # the target is one of the sums
        first += chunk


cdef inline vec best_total(const real *a, const real *b, int vectors) noexcept nogil:
    """max_i (a[i] + b[i])"""
    cdef vec peak = vsplat(-INFINITY)
    cdef int j
    for j in range(vectors):
        peak = vmax(peak, vadd(vload(a + j * LANES), vload(b + j * LANES)))
    return vmax_across(peak)


cdef inline int predecessor(const Lattice *g, Py_ssize_t at, int tag, const real *incoming,
                            Py_ssize_t stride, int vectors) noexcept nogil:
    """argmax_i (best[t-1, i] + transitions[i, tag]), where row t is at `at`."""
    return first_reaching(g.best + at - vectors * LANES, incoming + tag * stride,
                          vsplat(g.arriving[at + tag]), vectors)


cdef inline void backtrack(Lattice g, const Tables *tables, Sequence **group,
                           int vectors) noexcept nogil:
    """Fill each sequence's tags."""
    cdef const real *incoming = <const real *> tables.incoming
    cdef const real *end = <const real *> tables.end
    cdef const real *last
    cdef Py_ssize_t width = vectors * LANES, stride = tables.stride, t
    cdef int active = 0, s
    cdef int *tags[GROUP]

    for s in range(g.size):
        last = g.best + s * g.stride + (g.length[s] - 1) * width
        tags[s] = group[s].tags
        tags[s][g.length[s] - 1] = first_reaching(last, end, best_total(last, end, vectors),
                                                  vectors)
    for t in range(g.length[0] - 1, 0, -1):
        while active < g.size and g.length[active] > t:
            active += 1
        for s in range(active):
            tags[s][t - 1] = predecessor(&g, s * g.stride + t * width, tags[s][t], incoming, stride,
                                         vectors)


cdef inline bint stays_in_range(const real *best, const Sequence *sequence, const Tables *tables,
                                int vectors) noexcept nogil:
    """Whether the path's scores were all small enough to be compared precisely."""
    cdef const int *tags = sequence.tags
    cdef Py_ssize_t t
    cdef bint above = (<const real *> tables.end)[tags[sequence.length - 1]] > -score_limit()
    for t in range(sequence.length):
        above &= best[t * vectors * LANES + tags[t]] > -score_limit()
    return above


cdef void write_path(const Job *job, const Sequence *sequence, Py_ssize_t rank) noexcept nogil:
    cdef Py_ssize_t offset = path_offset(job, sequence, rank), length = sequence.length, t
    cdef int64_t *paths = job.paths
    cdef const Py_ssize_t *rows = sequence.rows
    cdef const int *tags = sequence.tags
    for t in range(length):
        paths[offset + rows[t]] = tags[t]


cdef inline void viterbi(const Job *job, const Tables *tables, Worker *worker, Sequence **group,
                         int size, int vectors) noexcept nogil:
    cdef int s
    cdef bint[GROUP] precise
    cdef Lattice g

    g.size = size
    g.stride = odd_lines(group[0].length * vectors * LANES * sizeof(real)) // sizeof(real)
    g.best = <real *> scratch(worker, 2 * size * g.stride * sizeof(real)
                              + vectors * LANES * sizeof(int))
    if not g.best:
        return
    g.arriving = g.best + size * g.stride
    g.contenders = <int *> (g.arriving + size * g.stride)

    for s in range(size):
        g.length[s] = group[s].length
        precise[s] = read_emissions(job, group[s], g.best + s * g.stride, score_limit(), vectors)
        if not precise[s]:  # keep NaN away from the search for predecessors
            memset(g.best + s * g.stride, 0, g.stride * sizeof(real))
    best_scores(g, tables, worker, precise, job.chain.num_tags, vectors)
    if worker.stopped:
        return
    backtrack(g, tables, group, vectors)

    for s in range(size):
        if precise[s] and stays_in_range(g.best + s * g.stride, group[s], tables, vectors):
            group[s].status = SOLVED
            write_path(job, group[s], 0)
            job.values[group[s].index] = path_score(job, group[s], False)


cdef void best_path(const Job *job, const Tables *tables, Worker *worker, Sequence **group,
                    int size) noexcept nogil:
    if not tables.tame:
        return
    # With a constant row width the compiler unrolls the row loops and keeps rows in registers.
    cdef int vectors = vectors_for(job.chain.num_tags)
    cdef uint64_t mode = flush_denormals()
    if vectors == 1:
        viterbi(job, tables, worker, group, size, 1)
    elif vectors == 2:
        viterbi(job, tables, worker, group, size, 2)
    elif vectors == 3:
        viterbi(job, tables, worker, group, size, 3)
    else:
        viterbi(job, tables, worker, group, size, vectors)
    restore_denormals(mode)
