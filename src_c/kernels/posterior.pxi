# What follows from one sequence's forward and backward messages: a function for each Statistic.

cdef enum:
    SCRATCH_ROWS = 4


# Rows of one sequence, scaled so that
#
#     p(y_t = j)            = alpha[t, j] beta[t, j]
#     p(y_t-1 = i, y_t = j) = alpha[t-1, i] E[i, j] ahead[t, j]
#
# In log space each is the logarithm, and the products are sums.
cdef struct Posterior:
    const Job *job
    Worker *worker
    Sequence *sequence
    Transitions transitions
    int vectors
    real *alpha
    real *beta
    real *ahead
    bint in_log_space
    real noise                  # underflow may have added this much to a probability of 0
    real *row                   # room for SCRATCH_ROWS rows
    real *room                  # and room_for_statistic


cdef inline bint needs_pairs(const Job *job, bint in_log_space) noexcept nogil:
    """Expected transitions are otherwise a matrix product, which forward_backward.pxi asks for."""
    return job.out.statistic == PAIR_MARGINALS or (
        job.out.statistic == EXPECTED_COUNTS
        and (in_log_space or job.batch.edges != NULL or job.out.pairs != NULL))


cdef inline size_t room_for_statistic(const Job *job, Py_ssize_t length,
                                      bint in_log_space) noexcept nogil:
    if job.out.statistic == TANGENTS:
        return room_for_tangents(job.chain.num_tags, length)
    return room_for_pairs(job.chain.num_tags) if needs_pairs(job, in_log_space) else 0


cdef inline void write_statistic(const Posterior *p) noexcept nogil:
    cdef Statistic statistic = p.job.out.statistic
    if statistic == MARGINALS or statistic == EXPECTED_COUNTS:
        write_marginals(p[0])
    if needs_pairs(p.job, p.in_log_space):
        write_pairs(p)
    if statistic == EXPECTED_COUNTS:
        count_start_and_end(p)
    elif statistic == TANGENTS:
        write_tangents(p)
    elif statistic == ENTROPY:
        p.job.out.values[p.sequence.index] = entropy(p)
    elif statistic == SAMPLES:
        write_samples(p)
    elif statistic == SPANS:
        write_span_probabilities(p)


cdef inline vec probability(const Posterior *p, vec a, vec b) noexcept nogil:
    """a times b, within [0, 1], and exactly 0 if it may be."""
    if p.in_log_space:
        return vexp(vmin(vadd(a, b), vsplat(0)))
    cdef vec product = vmin(vmul(a, b), vsplat(1))
    return vzero_below(product, product, vsplat(p.noise))


cdef void token_row(const Posterior *p, Py_ssize_t t) noexcept nogil:
    """row[j] = p(y_t = j)"""
    cdef Py_ssize_t j, at
    for j in range(p.vectors):
        at = (t * p.vectors + j) * LANES
        vstore(p.row + j * LANES, probability(p, vload(p.alpha + at), vload(p.beta + at)))


cdef inline vec pair_probability(const Posterior *p, vec alpha, vec step, vec ahead) noexcept nogil:
    return probability(p, alpha, vadd(step, ahead) if p.in_log_space else vmul(step, ahead))


cdef void pair_row(const Posterior *p, Py_ssize_t t, int i) noexcept nogil:
    """row[j] = p(y_t-1 = i, y_t = j)"""
    cdef int width = p.vectors * LANES, j
    cdef const real *from_i = steps_from(p.transitions, t, i)
    cdef const real *ahead = p.ahead + t * width
    cdef vec behind = vsplat(p.alpha[(t - 1) * width + i])
    for j from 0 <= j < width by LANES:
        vstore(p.row + j, pair_probability(p, behind, vload(from_i + j), vload(ahead + j)))


cdef void count_start_and_end(const Posterior *p) noexcept nogil:
    cdef int K = p.transitions.num_tags
    cdef Counts counts = part_of(p.job.out.counts, K, p.sequence)
    token_row(p, 0)
    add_to_counts(counts.start, p.row, p.sequence.weight, K)
    token_row(p, p.sequence.length - 1)
    add_to_counts(counts.end, p.row, p.sequence.weight, K)


cdef inline void write_marginals(Posterior p) noexcept nogil:
    """Times the sequence's weight, and where possible straight from registers."""
    cdef bint is_direct = writes_directly(p.job)
    cdef int last = (p.vectors - 1) * LANES, tail = p.transitions.num_tags - last, j
    cdef Py_ssize_t length = p.sequence.length, row_stride = p.job.batch.row_stride, t
    cdef const Py_ssize_t *rows = p.sequence.rows
    cdef void *marginals = p.job.out.marginals
    cdef real *out
    cdef vec weight = vsplat(p.sequence.weight if is_direct else 1), value
    for t in range(length):
        out = <real *> marginals + rows[t] * row_stride if is_direct else p.row
        for j in range(p.vectors - 1):
            value = probability(&p, vload(p.alpha + j * LANES), vload(p.beta + j * LANES))
            vstore(out + j * LANES, vmul(value, weight))
        value = probability(&p, vload(p.alpha + last), vload(p.beta + last))
        vstore_head(out + last, vmul(value, weight), tail)
        if not is_direct:
            write_weighted(p.job, p.sequence, marginals, rows[t] * row_stride, out, last + tail)
        p.alpha += p.vectors * LANES
        p.beta += p.vectors * LANES


cdef void write_pairs(const Posterior *p) noexcept nogil:
    if p.in_log_space:  # as a constant, the inner loop need not ask
        write_pairs_from(p[0], True)
    else:
        write_pairs_from(p[0], False)


cdef inline void write_pairs_from(Posterior p, bint in_log_space) noexcept nogil:
    """Each pair_row, straight from registers."""
    p.in_log_space = in_log_space
    cdef int K = p.transitions.num_tags, width = p.vectors * LANES, i, j
    cdef Pairs pairs = open_pairs(p.room, K)
    cdef const real *from_i
    cdef const real *ahead
    cdef vec behind
    cdef Py_ssize_t t
    for t in range(1, p.sequence.length):
        begin_step(&pairs, p.job, p.sequence, t)
        for i in range(K):
            from_i, ahead = steps_from(p.transitions, t, i), p.ahead + t * width
            behind = vsplat(p.alpha[(t - 1) * width + i])
            for j from 0 <= j < width by LANES:
                put_pairs(pairs, i, j,
                          pair_probability(&p, behind, vload(from_i + j), vload(ahead + j)))
        end_step(&pairs, p.job, p.sequence, t, t == p.sequence.length - 1)
        if should_stop(p.worker, 32 * token_work(K)):
            return


cdef inline double logarithm(const Posterior *p, real value) noexcept nogil:
    return value if p.in_log_space else log(value)


cdef double entropy(const Posterior *p) noexcept nogil:
    """H = -E[log p(y_1)] - sum_t E[log p(y_t | y_t-1)], which large scores do not upset.

    p(y_t = j | y_t-1 = i) = E[i, j] ahead[t, j] / beta[t-1, i]
    """
    cdef int K = p.transitions.num_tags, width = p.vectors * LANES, i, j
    cdef Py_ssize_t t
    cdef Job job = p.job[0]     # a copy, so that the inner loop keeps its fields in registers
    cdef real *log_ahead = p.row + width
    cdef real *log_move = p.row + 2 * width
    cdef double total = 0, shift
    cdef vec terms, term, pair

    token_row(p, 0)
    for j in range(K):
        if p.row[j] > 0:
            total -= p.row[j] * log(p.row[j])
    for t in range(1, p.sequence.length):
        for j in range(K):
            log_ahead[j] = logarithm(p, p.ahead[t * width + j])
        terms = vsplat(0)
        for i in range(K):
            pair_row(p, t, i)
            shift = p.transitions.shift + logarithm(p, p.beta[(t - 1) * width + i])
            for j in range(K):
                log_move[j] = step_score(&job, p.sequence, t, i, j) - shift + log_ahead[j]
            for j from 0 <= j < width by LANES:  # 0 log 0 is 0
                pair = vload(p.row + j)
                term = vmul(pair, vload(log_move + j))
                terms = vadd(terms, vzero_below(term, pair, vsplat(TINY)))
        total -= vfirst(vsum_across(terms))
        if should_stop(p.worker, 32 * token_work(K)):
            break
    return max(total, 0)


cdef int draw(const real *weights, int K, double uniform) noexcept nogil:
    """Invert the running sum of the weights. A tag of weight 0 is never drawn."""
    cdef double remaining = row_sum(weights, K) * uniform
    cdef int j, tag = 0
    for j in range(K):
        if weights[j] > 0:
            tag = j
            remaining -= weights[j]
            if remaining < 0:
                break
    return tag


cdef void write_samples(const Posterior *p) noexcept nogil:
    """Draw y_1 from its marginal, then each y_t from p(y_t-1, y_t) at the y_t-1 just drawn."""
    cdef int K = p.transitions.num_tags, tag = 0
    cdef Py_ssize_t rank, t, at
    cdef Posterior unrounded = p[0]
    unrounded.noise = 0  # `ahead` holds no floor, and a drawn tag must keep its successors
    for rank in range(p.job.out.num_paths):
        for t in range(p.sequence.length):
            if t == 0:
                token_row(p, 0)
            else:
                pair_row(&unrounded, t, tag)
            at = path_offset(p.job, p.sequence, rank) + p.sequence.rows[t]
            p.job.out.paths[at] = tag = draw(p.row, K, p.job.out.uniforms[at])
        if should_stop(p.worker, p.sequence.length * (64 * K + 256)):
            return
