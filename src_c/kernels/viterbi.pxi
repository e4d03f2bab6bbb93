# Viterbi, for up to GROUP sequences in lockstep: only sparse steps take more, and it has none.
#
# Going forward only adds and takes maxima. Predecessors are found on the way back, for the winner
# alone, by redoing one column's additions and looking for the maximum that was stored.

cdef enum:
    # Steps between shifts of the scores back to 0: precision against a reduction per shift.
    RECENTRE_EVERY = 8


cdef struct Lattice:
    Group group
    Grid arriving               # the best score into each tag, before its emission
    Grid best                   # and after it, less some shift per row; at first, the emissions


cdef inline real score_limit() noexcept nogil:
    """The largest score that fast Viterbi handles. Past it, rounding would hide real gaps."""
    return 256 if sizeof(real) == sizeof(float) else 1e7


cdef inline bint has_straggler(const real *best, int vectors) noexcept nogil:
    """Whether a tag is too far behind to be summed precisely, yet might still catch up.

    Between two looks a tag gains at most an emission and a transition a step, and one shift, each
    below the limit, and nothing from edges that are less their peak. So none can come back from a
    -10000 mask without being seen on its way.
    """
    cdef vec upper = vsplat(-score_limit())
    cdef vec lower = vsplat(-score_limit() * (2 * RECENTRE_EVERY + 4))
    cdef unsigned found = 0
    cdef int j
    for j in range(vectors):
        found |= (vless_bits(vload(best + j * LANES), upper)
                  & vless_bits(lower, vload(best + j * LANES)))
    return found != 0


cdef inline void best_scores(Lattice lattice, Transitions transitions, const real *start,
                             Worker *worker, bint *is_precise, int vectors) noexcept nogil:
    """best[t, j] = emissions[t, j] + max_i (best[t-1, i] + transitions[i, j])"""
    cdef int active = lattice.group.size, s
    cdef Py_ssize_t t
    cdef real *best

    for s in range(active):
        add_rows(row_of(lattice.best, s, 0), row_of(lattice.best, s, 0), start, vectors)
    for t in range(1, lattice.group.length[0]):
        while lattice.group.length[active - 1] <= t:
            active -= 1
        best_step(transitions, lattice.arriving, lattice.best, t, active, worker)
        if t % RECENTRE_EVERY == 0:
            for s in range(active):
                best = row_of(lattice.best, s, t)
                # A shift no larger than the limit cannot hide a fall far below it.
                lower_row(best, vmax(row_max(best, vectors), vsplat(-score_limit())), vectors)
                is_precise[s] &= not has_straggler(best, vectors)
        if should_stop(worker, active * token_work(transitions.num_tags)):
            return


cdef inline int predecessor(Lattice lattice, Transitions transitions, int s, Py_ssize_t t,
                            int tag) noexcept nogil:
    """argmax_i (best[t-1, i] + transitions[i, tag])"""
    return first_reaching(row_of(lattice.best, s, t - 1), steps_into(transitions, t, tag),
                          vsplat(row_of(lattice.arriving, s, t)[tag]), lattice.best.vectors)


cdef inline void backtrack(Lattice lattice, Transitions transitions, const real *end,
                           Sequence **sequences, int vectors) noexcept nogil:
    """Fill each sequence's tags."""
    cdef const real *best
    cdef Py_ssize_t t
    cdef int active = 0, s
    cdef int *tags[GROUP]

    for s in range(lattice.group.size):
        t = lattice.group.length[s] - 1
        best, tags[s] = row_of(lattice.best, s, t), sequences[s].tags
        tags[s][t] = first_reaching(best, end, max_of_sums(best, end, vectors), vectors)
    for t in range(lattice.group.length[0] - 1, 0, -1):
        while active < lattice.group.size and lattice.group.length[active] > t:
            active += 1
        for s in range(active):
            tags[s][t - 1] = predecessor(lattice, transitions, s, t, tags[s][t])


cdef inline real lowest_on_path(Grid best, int s, const Sequence *sequence,
                                const real *end) noexcept nogil:
    cdef real lowest = end[sequence.tags[sequence.length - 1]]
    cdef Py_ssize_t t
    for t in range(sequence.length):
        lowest = min(lowest, row_of(best, s, t)[sequence.tags[t]])
    return lowest


cdef inline void viterbi(const Job *job, const Prepared *chain, Worker *worker,
                         Sequence **sequences, int size, int vectors) noexcept nogil:
    cdef Transitions transitions = transitions_for(job, chain, sequences)
    cdef Lattice lattice
    cdef real *room = open_group(&lattice.group, worker, sequences, size, vectors, 2,
                                 room_for_transitions(transitions, job, vectors))
    if not (room and open_transitions(&transitions, room, SCORES, job, worker)):
        return
    lattice.best, lattice.arriving = grid_of(lattice.group, 0), grid_of(lattice.group, 1)
    cdef bint[GROUP] is_precise
    cdef Sequence *sequence
    cdef real *best
    cdef int s

    for s in range(size):
        best = row_of(lattice.best, s, 0)
        is_precise[s] = read_emissions(job, sequences[s], best, score_limit(), vectors)
        if not is_precise[s]:  # keep NaN away from the search for predecessors
            memset(best, 0, lattice.best.stride * sizeof(real))
    best_scores(lattice, transitions, chain.start, worker, is_precise, vectors)
    if worker.stopped:
        return
    backtrack(lattice, transitions, chain.end, sequences, vectors)

    for s in range(size):
        sequence = sequences[s]
        if is_precise[s] and lowest_on_path(lattice.best, s, sequence, chain.end) > -score_limit():
            sequence.status = SOLVED
            write_path(job, sequence, 0)
            job.out.values[sequence.index] = path_score(job, sequence, False)


cdef void best_path(const Job *job, const void *prepared, Worker *worker, Sequence **sequences,
                    int size) noexcept nogil:
    cdef const Prepared *chain = <const Prepared *> prepared
    if chain.highest_score >= score_limit():
        return
    # With a constant row width the compiler unrolls the row loops and keeps rows in registers.
    cdef int vectors = vectors_for(job.chain.num_tags)
    cdef uint64_t mode = flush_denormals()
    if vectors == 1:
        viterbi(job, chain, worker, sequences, size, 1)
    elif vectors == 2:
        viterbi(job, chain, worker, sequences, size, 2)
    elif vectors == 3:
        viterbi(job, chain, worker, sequences, size, 3)
    else:
        viterbi(job, chain, worker, sequences, size, vectors)
    restore_denormals(mode)
