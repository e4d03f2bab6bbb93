# The forward-backward algorithm on scaled probabilities, for a group of sequences in lockstep.
#
# With E = exp(transitions - their maximum) and F[t] = exp(emissions[t] - their peak), a step of
# the group is one small matrix product and a rescale.
#
# Scaling alone is not exact: a tag can underflow now and matter later. So every forward step adds
# `floor` to every tag, which is more than underflow can have taken from it. The computed Z is then
# an upper bound, and the share of it that came from the floors is
#
#     doubt = floor * sum_t scale[t] * sum_j beta[t, j]
#
# because beta[t, j] is what a unit of alpha[t, j] contributes to Z. No probability is off by more
# than that. A sequence whose doubt is not far below rounding error stays PENDING.

cdef enum:
    # Backward steps between corrections of the drift that rounding gives sum(alpha beta).
    RENORMALISE_EVERY = 8


cdef struct Trellis:
    Group group
    Grid alpha
    Grid beta
    Grid factors                # F, which the backward pass turns into Posterior.ahead
    real *scales                # (T,) for each sequence, scales_stride apart
    Py_ssize_t scales_stride
    real *doubt                 # one vector for each sequence, to be summed and times the floor


cdef inline real underflow_floor(int K) noexcept nogil:
    # alpha < 4, so E and F lose at most 4 K TINY each, and the K + 1 products TINY each.
    return 10 * K * TINY


cdef inline bint is_moderate(double weight) noexcept nogil:
    """Whether sums of this weight neither overflow nor underflow."""
    return sizeof(real) == sizeof(double) or weight == 0 or 1e-20 < fabs(weight) < 1e20


cdef inline bint read_factors(const Job *job, Sequence *sequence, real *rows,
                              int vectors) noexcept nogil:
    """F[t] = exp(emissions[t] - peak[t]). Returns whether each row is valid and allows some tag."""
    cdef bint is_valid = read_emissions(job, sequence, rows, INFINITY, vectors)
    cdef Py_ssize_t length = sequence.length, t
    cdef double *peaks = sequence.peaks
    cdef vec peak, lowest = vsplat(0)
    for t in range(length):
        peak = row_max(rows + t * vectors * LANES, vectors)
        peaks[t] = vfirst(peak)
        lowest = vmin(lowest, peak)
        lower_row(rows + t * vectors * LANES, peak, vectors)
    exp_rows(rows, length * vectors)
    return is_valid and vfirst(lowest) > -INFINITY


cdef inline void forward(Trellis trellis, Transitions transitions, const real *start,
                         Worker *worker, int vectors) noexcept nogil:
    """alpha[t, j] = scale[t] (F[t, j] sum_i alpha[t-1, i] E[i, j] + floor)"""
    cdef vec floor = vsplat(underflow_floor(transitions.num_tags)), peak, scale
    cdef int active = trellis.group.size, s
    cdef Py_ssize_t t
    cdef real *alpha

    for s in range(active):
        copy_row(row_of(trellis.alpha, s, 0), start, vectors)
    for t in range(trellis.group.length[0]):
        while trellis.group.length[active - 1] <= t:
            active -= 1
        if t > 0:
            step_forward(transitions, trellis.alpha, t, active)
        for s in range(active):
            alpha = row_of(trellis.alpha, s, t)
            peak = multiply_add(alpha, row_of(trellis.factors, s, t), floor, vectors)
            scale = vrescaler(peak)  # a power of two, so it adds no rounding
            scale_row(alpha, scale, vectors)
            trellis.scales[s * trellis.scales_stride + t] = vfirst(scale)
        if should_stop(worker, active * token_work(transitions.num_tags)):
            return


cdef inline void backward(Trellis trellis, Transitions transitions, Worker *worker,
                          int vectors) noexcept nogil:
    """ahead[t, j] = F[t, j] scale[t] beta[t, j],  beta[t-1, i] = sum_j E[i, j] ahead[t, j]

    The last row of each beta is given.
    """
    cdef Grid ahead = trellis.factors
    cdef int active = 0, s
    cdef Py_ssize_t t
    cdef real *beta
    cdef real drift
    cdef vec scale

    for t in range(trellis.group.length[0] - 1, -1, -1):
        while active < trellis.group.size and trellis.group.length[active] > t:
            active += 1
        for s in range(active):
            beta = row_of(trellis.beta, s, t)
            if t % RENORMALISE_EVERY == 0:
                drift = row_dot(row_of(trellis.alpha, s, t), beta, vectors)
                scale_row(beta, vsplat(1 / drift), vectors)
            scale = vsplat(trellis.scales[s * trellis.scales_stride + t])
            multiply_and_tally(row_of(ahead, s, t), beta, scale, trellis.doubt + s * LANES, vectors)
        if t > 0:
            step_back(transitions, trellis.beta, ahead, t, active)
        if should_stop(worker, active * token_work(transitions.num_tags)):
            return


cdef inline double close_forward(Trellis trellis, int s, Transitions transitions,
                                 const Prepared *chain, int vectors) noexcept nogil:
    """Apply the end scores, seed beta and the doubt, and return log Z less the peaks."""
    cdef Py_ssize_t last = trellis.group.length[s] - 1, t
    cdef real total = row_dot(row_of(trellis.alpha, s, last), chain.end, vectors)
    cdef int64_t doublings = 0
    for t in range(last + 1):
        doublings += exponent_of(trellis.scales[s * trellis.scales_stride + t])
    copy_row(row_of(trellis.beta, s, last), chain.end, vectors)
    scale_row(row_of(trellis.beta, s, last), vsplat(1 / total), vectors)
    vstore(trellis.doubt + s * LANES, vsplat(1 / total))  # the end factors can underflow too
    return (log(total) - doublings * M_LN2 + chain.start_shift + chain.end_shift
            + last * transitions.shift)


cdef inline void forward_backward(const Job *job, const Prepared *chain, Worker *worker,
                                  Sequence **sequences, int size, int vectors) noexcept nogil:
    cdef Transitions transitions = transitions_for(job, chain, sequences)
    cdef Py_ssize_t scales_stride = odd_lines(sequences[0].length), width = vectors * LANES
    cdef size_t own_room = room_for_transitions(transitions, job, vectors)
    cdef bint in_lockstep = has_group_tangents(job)
    cdef Trellis trellis
    cdef real *room = open_group(
        &trellis.group, worker, sequences, size, vectors, 3 + in_lockstep * TANGENT_GRIDS,
        own_room + size * (scales_stride + LANES) + SCRATCH_ROWS * width
        + (0 if in_lockstep else room_for_statistic(job, sequences[0].length, False)))
    if not (room and open_transitions(&transitions, room, FACTORS, job, worker)):
        return
    worker.sparse_groups += has_sparse_steps(transitions, vectors)
    trellis.scales = transitions.room + own_room
    trellis.alpha, trellis.beta = grid_of(trellis.group, 0), grid_of(trellis.group, 1)
    trellis.factors, trellis.scales_stride = grid_of(trellis.group, 2), scales_stride
    trellis.doubt = trellis.scales + size * scales_stride
    cdef real *spare = trellis.doubt + size * LANES
    cdef bint[LARGEST_GROUP] is_ordinary
    cdef int s

    for s in range(size):
        is_ordinary[s] = (read_factors(job, sequences[s], row_of(trellis.factors, s, 0), vectors)
                          and is_moderate(sequences[s].weight))
    forward(trellis, transitions, chain.start, worker, vectors)
    if worker.stopped:
        return
    for s in range(size):
        sequences[s].log_z = close_forward(trellis, s, transitions, chain, vectors)
    if job.out.statistic != NOTHING or chain.may_underflow or job.batch.edges:
        backward(trellis, transitions, worker, vectors)

    cdef Posterior[LARGEST_GROUP] posteriors
    cdef real doubt
    for s in range(size):
        doubt = 2 * underflow_floor(transitions.num_tags) * vfirst(
            vsum_across(vload(trellis.doubt + s * LANES)))
        posteriors[s] = Posterior(job, worker, sequences[s], transitions, vectors,
                                  alpha=row_of(trellis.alpha, s, 0),
                                  beta=row_of(trellis.beta, s, 0),
                                  ahead=row_of(trellis.factors, s, 0), in_log_space=False,
                                  noise=doubt, row=spare, room=spare + SCRATCH_ROWS * width)
        if is_ordinary[s] and doubt < EPSILON / 16 and not worker.stopped:  # NaN fails too
            sequences[s].status = SOLVED
            if not in_lockstep:
                write_statistic(&posteriors[s])
    if in_lockstep and not worker.stopped:
        write_group_tangents(posteriors, trellis.group)
    if job.out.statistic == EXPECTED_COUNTS and not needs_pairs(job, False):
        count_steps(transitions, job, worker, trellis.alpha, trellis.factors, size)


cdef void sum_paths(const Job *job, const void *prepared, Worker *worker, Sequence **sequences,
                    int size) noexcept nogil:
    cdef const Prepared *chain = <const Prepared *> prepared
    if chain.swamps_emissions:
        return
    # With a constant row width the compiler unrolls the row loops and keeps rows in registers.
    cdef int vectors = vectors_for(job.chain.num_tags)
    cdef uint64_t mode = flush_denormals()
    if vectors == 1:
        forward_backward(job, chain, worker, sequences, size, 1)
    elif vectors == 2:
        forward_backward(job, chain, worker, sequences, size, 2)
    elif vectors == 3:
        forward_backward(job, chain, worker, sequences, size, 3)
    else:
        forward_backward(job, chain, worker, sequences, size, vectors)
    restore_denormals(mode)
