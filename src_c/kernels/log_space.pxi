# The textbook forward-backward algorithm, with a log-sum-exp in every cell. It costs K^2
# exponentials a step and cannot underflow, so it settles what the scaled recursions gave up on.
#
# At the start, p.ahead holds the emissions.


cdef bint log_forward(const Posterior *p, const Prepared *chain) noexcept nogil:
    """alpha[t, j] = emissions[t, j] + log sum_i exp(alpha[t-1, i] + transitions[i, j])

    Each row is recentred, so that precision does not fade along the sequence.
    """
    cdef int K = p.transitions.num_tags, vectors = p.vectors, width = vectors * LANES, j
    cdef Sequence *sequence = p.sequence
    cdef Py_ssize_t t
    cdef real *alpha = p.alpha
    cdef real shift

    sequence.log_z = 0
    copy_row(alpha, chain.start, vectors)
    for t in range(sequence.length):
        alpha = p.alpha + t * width
        if t > 0:
            pad_row(alpha, -INFINITY, vectors)
            for j in range(K):
                alpha[j] = log_sum_exp(alpha - width, steps_into(p.transitions, t, j), vectors)
        add_rows(alpha, alpha, p.ahead + t * width, vectors)
        shift = recentre(alpha, vectors)
        sequence.log_z += shift
        if (not check_shift(p.job, chain, sequence, t, shift)
                or should_stop(p.worker, 32 * token_work(K))):
            return False
    shift = log_sum_exp(alpha, chain.end, vectors)
    sequence.log_z += shift
    return check_shift(p.job, chain, sequence, sequence.length - 1, shift)


cdef bint log_backward(const Posterior *p, const Prepared *chain) noexcept nogil:
    """ahead[t, j] = emissions[t, j] + beta[t, j]

    beta[t-1, i] = log sum_j exp(transitions[i, j] + ahead[t, j])
    """
    cdef int K = p.transitions.num_tags, vectors = p.vectors, width = vectors * LANES, i
    cdef Py_ssize_t last = p.sequence.length - 1, t
    cdef real *beta
    cdef real *ahead
    cdef vec total

    copy_row(p.beta + last * width, chain.end, vectors)
    for t in range(last, -1, -1):
        beta, ahead = p.beta + t * width, p.ahead + t * width
        if t < last:
            pad_row(beta, -INFINITY, vectors)
            for i in range(K):
                beta[i] = log_sum_exp(steps_from(p.transitions, t + 1, i), ahead + width, vectors)
        total = vsplat(log_sum_exp(p.alpha + t * width, beta, vectors))
        lower_row(beta, total, vectors)
        if t < last:
            lower_row(ahead + width, total, vectors)
        add_rows(ahead, ahead, beta, vectors)
        if should_stop(p.worker, 32 * token_work(K)):
            return False
    return True


cdef void sum_in_log_space(const Job *job, const Prepared *chain, Worker *worker,
                           Sequence *sequence) noexcept nogil:
    cdef Transitions transitions = transitions_for(job, chain, &sequence)
    cdef int vectors = vectors_for(job.chain.num_tags)
    cdef size_t rows = SCRATCH_ROWS * vectors * LANES
    cdef size_t own_room = room_for_transitions(transitions, job, vectors)
    cdef Group group
    cdef real *room = open_group(&group, worker, &sequence, 1, vectors, 3,
                                 own_room + rows + room_for_statistic(job, sequence.length, True))
    if not (room and open_transitions(&transitions, room, SCORES, job, worker)):
        return
    cdef Posterior p = Posterior(job, worker, sequence, transitions, vectors,
                                 alpha=grid_of(group, 0).cells, beta=grid_of(group, 1).cells,
                                 ahead=grid_of(group, 2).cells, in_log_space=True, noise=0,
                                 row=room + own_room, room=room + own_room + rows)
    if not (read_emissions_less_peaks(job, sequence, p.ahead) and log_forward(&p, chain)):
        return
    sequence.status = SOLVED
    if job.out.statistic != NOTHING and log_backward(&p, chain):
        write_statistic(&p)


cdef void sum_paths_in_log_space(const Job *job, const void *prepared, Worker *worker,
                                 Sequence **sequences, int size) noexcept nogil:
    cdef uint64_t mode = flush_denormals()
    cdef int s
    for s in range(size):
        if not worker.stopped:
            sum_in_log_space(job, <const Prepared *> prepared, worker, sequences[s])
    restore_denormals(mode)
