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
    # Tokens per product for the expected transitions: their rows should stay in the L1 cache.
    OUTER_BLOCK = 128
    # Tokens whose expected transitions are summed as `real` before they move to float64.
    FLUSH_EVERY = 2048


# Sequence s has its rows at s * stride in each array. Lengths never increase with s.
cdef struct Trellis:
    int size
    Py_ssize_t length[GROUP]
    Py_ssize_t stride
    real *alpha
    real *beta
    real *factors               # F, which the backward pass turns into Posterior.ahead
    real *scales                # (T,) for each sequence, scales_stride apart
    Py_ssize_t scales_stride
    real *doubt                 # one vector for each sequence, to be summed and times the floor


cdef inline real underflow_floor(int K) noexcept nogil:
    # alpha < 4, so E and F lose at most 4 K TINY each, and the K + 1 products TINY each.
    return 10 * K * TINY


cdef inline bint is_moderate(double weight) noexcept nogil:
    """Whether sums of this weight neither overflow nor underflow."""
    return sizeof(real) == sizeof(double) or weight == 0 or 1e-20 < fabs(weight) < 1e20


cdef inline bint exponentiate(real *rows, double *peaks, Py_ssize_t length,
                              int vectors) noexcept nogil:
    """F[t] = exp(emissions[t] - peak[t]), in place. Returns whether every row allows some tag."""
    cdef Py_ssize_t t, j
    cdef vec peak, lowest = vsplat(0)
    for t in range(length):
        peak = row_max(rows + t * vectors * LANES, vectors)
        peaks[t] = vfirst(peak)
        lowest = vmin(lowest, peak)
        lower_row(rows + t * vectors * LANES, peak, vectors)
    for j in range(length * vectors):
        vstore(rows + j * LANES, vexp(vload(rows + j * LANES)))
    return vfirst(lowest) > -INFINITY


cdef inline void forward(Trellis g, const Tables *tables, Worker *worker, int K,
                         int vectors) noexcept nogil:
    """alpha[t, j] = scale[t] (F[t, j] sum_i alpha[t-1, i] E[i, j] + floor)"""
    cdef vec floor = vsplat(underflow_floor(K)), value, peak, scale
    cdef int active = g.size, s, j
    cdef Py_ssize_t width = vectors * LANES, t, at
    cdef const real *outgoing = <const real *> tables.outgoing

    for s in range(g.size):
        copy_row(g.alpha + s * g.stride, <const real *> tables.start, vectors)
    for t in range(g.length[0]):
        while g.length[active - 1] <= t:
            active -= 1
        if t > 0:
            sum_product(g.alpha + t * width, g.alpha + (t - 1) * width, g.stride, active,
                        outgoing, tables.stride, K, vectors)
        for s in range(active):
            peak = floor
            for j in range(vectors):
                at = s * g.stride + t * width + j * LANES
                value = vfma(vload(g.alpha + at), vload(g.factors + at), floor)
                peak = vmax(peak, value) if j else value
                vstore(g.alpha + at, value)
            scale = vrescaler(vmax_across(peak))  # a power of two, so it adds no rounding
            scale_row(g.alpha + s * g.stride + t * width, scale, vectors)
            g.scales[s * g.scales_stride + t] = vfirst(scale)
        if should_stop(worker, active * token_work(K)):
            return


cdef inline void backward(Trellis g, const Tables *tables, Worker *worker, int K,
                          int vectors) noexcept nogil:
    """ahead[t, j] = F[t, j] scale[t] beta[t, j],  beta[t-1, i] = sum_j E[i, j] ahead[t, j]

    The last row of each beta is given.
    """
    cdef vec scale, value, doubt
    cdef int active = 0, s, j
    cdef Py_ssize_t width = vectors * LANES, t, at
    cdef const real *incoming = <const real *> tables.incoming

    for t in range(g.length[0] - 1, -1, -1):
        while active < g.size and g.length[active] > t:
            active += 1
        for s in range(active):
            at = s * g.stride + t * width
            if t % RENORMALISE_EVERY == 0:
                scale_row(g.beta + at, vsplat(1 / row_dot(g.alpha + at, g.beta + at, vectors)),
                          vectors)
            scale = vsplat(g.scales[s * g.scales_stride + t])
            doubt = vload(g.doubt + s * LANES)
            for j in range(vectors):
                value = vmul(vload(g.beta + at + j * LANES), scale)
                doubt = vadd(doubt, value)
                vstore(g.factors + at + j * LANES, vmul(value, vload(g.factors + at + j * LANES)))
            vstore(g.doubt + s * LANES, doubt)
        if t > 0:
            sum_product(g.beta + (t - 1) * width, g.factors + t * width, g.stride, active,
                        incoming, tables.stride, K, vectors)
        if should_stop(worker, active * token_work(K)):
            return


cdef double close_forward(const Trellis *g, int s, const Tables *tables, int K) noexcept nogil:
    """Apply the end scores, seed beta and the doubt, and return log Z less the peaks."""
    cdef int vectors = vectors_for(K)
    cdef Py_ssize_t length = g.length[s], last = s * g.stride + (length - 1) * vectors * LANES, t
    cdef real total = row_dot(g.alpha + last, <const real *> tables.end, vectors)
    cdef int64_t doublings = 0
    for t in range(length):
        doublings += exponent_of(g.scales[s * g.scales_stride + t])
    copy_row(g.beta + last, <const real *> tables.end, vectors)
    scale_row(g.beta + last, vsplat(1 / total), vectors)
    vstore(g.doubt + s * LANES, vsplat(1 / total))  # the end factors can underflow too
    return (log(total) - doublings * M_LN2 + tables.start_shift + tables.end_shift
            + (length - 1) * tables.transition_shift)


cdef inline void store_marginals(const Job *job, const Sequence *sequence, Posterior p,
                                 int vectors) noexcept nogil:
    """write_marginals, straight from registers."""
    cdef int K = job.chain.num_tags, j
    cdef Py_ssize_t t, at, row_stride = job.row_stride
    cdef const Py_ssize_t *rows = sequence.rows
    cdef real *marginals = <real *> job.marginals
    cdef real *out
    cdef vec weight = vsplat(sequence.weight), value
    p.in_log_space = False
    for t in range(sequence.length):
        out = marginals + rows[t] * row_stride
        for j in range(vectors):
            at = (t * vectors + j) * LANES
            value = vmul(probability(&p, vload(p.alpha + at), vload(p.beta + at)), weight)
            if j < vectors - 1:
                vstore(out + j * LANES, value)
            else:
                vstore_head(out + j * LANES, value, K - j * LANES)


# Expected transitions on their way to Worker.counts, laid out like Tables.outgoing.
cdef struct Tally:
    real *sums
    Py_ssize_t tokens


cdef void flush(Tally *tally, const Tables *tables, Worker *worker, int K) noexcept nogil:
    cdef int i
    if tally.tokens:
        for i in range(K):
            add_to_counts(worker.counts + i * K, tally.sums + i * tables.stride, 1, K)
    tally.tokens = 0


cdef void count_transitions(Tally *tally, Worker *worker, const Sequence *sequence,
                            const Posterior *p, int K) noexcept nogil:
    """counts[i, j] += weight E[i, j] sum_t alpha[t-1, i] ahead[t, j]"""
    cdef int vectors = vectors_for(K), width = vectors * LANES
    cdef Py_ssize_t t = 1, steps
    while t < sequence.length and not should_stop(worker, OUTER_BLOCK * token_work(K)):
        if tally.tokens == 0:
            memset(tally.sums, 0, K * p.tables.stride * sizeof(real))
        steps = min(<Py_ssize_t> OUTER_BLOCK, sequence.length - t)
        add_outer_products(tally.sums, <const real *> p.tables.outgoing, p.tables.stride,
                           sequence.weight, p.alpha + (t - 1) * width, p.ahead + t * width, width,
                           steps, K, vectors)
        t += steps
        tally.tokens += steps
        if tally.tokens >= FLUSH_EVERY:
            flush(tally, p.tables, worker, K)


cdef inline void forward_backward(const Job *job, const Tables *tables, Worker *worker,
                                  Sequence **group, int size, int vectors) noexcept nogil:
    cdef int K = job.chain.num_tags, width = vectors * LANES, s
    cdef bint[GROUP] readable
    cdef Trellis g
    cdef Tally tally
    cdef Posterior p

    g.size = size
    g.stride = odd_lines(group[0].length * width * sizeof(real)) // sizeof(real)
    g.scales_stride = odd_lines(group[0].length * sizeof(real)) // sizeof(real)
    g.alpha = <real *> scratch(worker, sizeof(real) * (
        size * (3 * g.stride + g.scales_stride + LANES) + SCRATCH_ROWS * width
        + (K * tables.stride if worker.counts else 0)))
    if not g.alpha:
        return
    g.beta = g.alpha + size * g.stride
    g.factors = g.beta + size * g.stride
    g.scales = g.factors + size * g.stride
    g.doubt = g.scales + size * g.scales_stride
    p.row = g.doubt + size * LANES
    tally = Tally(p.row + SCRATCH_ROWS * width, 0)

    for s in range(size):
        g.length[s] = group[s].length
        readable[s] = read_emissions(job, group[s], g.factors + s * g.stride, INFINITY, vectors)
        readable[s] &= exponentiate(g.factors + s * g.stride, group[s].peaks, g.length[s], vectors)
        readable[s] &= is_moderate(group[s].weight)
    forward(g, tables, worker, K, vectors)
    if worker.stopped:
        return
    for s in range(size):
        group[s].log_z = close_forward(&g, s, tables, K)
    # Asked only now: kept across the forward pass, it slows rows of three vectors by up to 7%.
    cdef bint wanted = wants_posterior(job, worker)
    if wanted or not tables.tame:
        backward(g, tables, worker, K, vectors)

    p.tables = tables
    p.in_log_space = False
    for s in range(size):
        p.noise = 2 * underflow_floor(K) * vfirst(vsum_across(vload(g.doubt + s * LANES)))
        if worker.stopped or not (readable[s] and p.noise < EPSILON / 16):  # NaN fails too
            continue
        group[s].status = SOLVED
        if not wanted:
            continue
        p.alpha = g.alpha + s * g.stride
        p.beta = g.beta + s * g.stride
        p.ahead = g.factors + s * g.stride
        if job.marginals and is_native(job) and not job.add_marginals:
            store_marginals(job, group[s], p, vectors)
        elif job.marginals:
            write_marginals(job, group[s], &p)
        if worker.counts:
            count_transitions(&tally, worker, group[s], &p, K)
        write_derived(job, worker, group[s], &p)
    flush(&tally, tables, worker, K)


cdef void sum_paths(const Job *job, const Tables *tables, Worker *worker, Sequence **group,
                    int size) noexcept nogil:
    if not tables.usable:
        return
    # With a constant row width the compiler unrolls the row loops and keeps rows in registers.
    cdef int vectors = vectors_for(job.chain.num_tags)
    cdef uint64_t mode = flush_denormals()
    if vectors == 1:
        forward_backward(job, tables, worker, group, size, 1)
    elif vectors == 2:
        forward_backward(job, tables, worker, group, size, 2)
    elif vectors == 3:
        forward_backward(job, tables, worker, group, size, 3)
    else:
        forward_backward(job, tables, worker, group, size, vectors)
    restore_denormals(mode)
