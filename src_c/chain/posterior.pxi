# What follows from one sequence's forward and backward messages: pair marginals, entropy, samples.

cdef enum:
    SCRATCH_ROWS = 3


# Rows of one sequence, scaled so that
#
#     p(y_t = j)            = alpha[t, j] beta[t, j]
#     p(y_t-1 = i, y_t = j) = alpha[t-1, i] outgoing[i, j] ahead[t, j]
#
# In log space each is the logarithm, and the products are sums.
cdef struct Posterior:
    real *alpha
    real *beta
    real *ahead
    const Tables *tables
    bint in_log_space
    real noise                  # underflow may have added this much to a probability of 0
    real *row                   # room for SCRATCH_ROWS rows


cdef inline bint wants_posterior(const Job *job, const Worker *worker) noexcept nogil:
    return (job.marginals or job.pairs or job.paths or job.entropy or job.spans.probabilities
            or worker.counts)


cdef inline vec probability(const Posterior *p, vec a, vec b) noexcept nogil:
    """a times b, within [0, 1], and exactly 0 if it may be."""
    if p.in_log_space:
        return vexp(vmin(vadd(a, b), vsplat(0)))
    return vzero_below(vmin(vmul(a, b), vsplat(1)), vsplat(p.noise))


cdef void token_row(const Posterior *p, Py_ssize_t t, int vectors) noexcept nogil:
    """row[j] = p(y_t = j)"""
    cdef Py_ssize_t j, at
    for j in range(vectors):
        at = (t * vectors + j) * LANES
        vstore(p.row + j * LANES, probability(p, vload(p.alpha + at), vload(p.beta + at)))


cdef void pair_row(const Posterior *p, Py_ssize_t t, int i, int vectors) noexcept nogil:
    """row[j] = p(y_t-1 = i, y_t = j)"""
    cdef const real *outgoing = <const real *> p.tables.outgoing + i * p.tables.stride
    cdef const real *ahead = p.ahead + t * vectors * LANES
    cdef vec behind = vsplat(p.alpha[(t - 1) * vectors * LANES + i]), onward
    cdef int j
    for j in range(vectors):
        if p.in_log_space:
            onward = vadd(vload(outgoing + j * LANES), vload(ahead + j * LANES))
        else:
            onward = vmul(vload(outgoing + j * LANES), vload(ahead + j * LANES))
        vstore(p.row + j * LANES, probability(p, behind, onward))


cdef void add_to_counts(double *counts, const real *row, double weight, int K) noexcept nogil:
    cdef int j
    for j in range(K):
        counts[j] += weight * row[j]


cdef void count_edges(const Job *job, Worker *worker, const Sequence *sequence,
                      const Posterior *p) noexcept nogil:
    """The expected first and last tags."""
    cdef int K = job.chain.num_tags
    token_row(p, 0, vectors_for(K))
    add_to_counts(worker.counts + K * K, p.row, sequence.weight, K)
    token_row(p, sequence.length - 1, vectors_for(K))
    add_to_counts(worker.counts + K * K + K, p.row, sequence.weight, K)


cdef void write_marginals(const Job *job, const Sequence *sequence,
                          const Posterior *p) noexcept nogil:
    cdef int vectors = vectors_for(job.chain.num_tags)
    cdef Py_ssize_t t
    for t in range(sequence.length):
        token_row(p, t, vectors)
        scale_row(p.row, vsplat(sequence.weight), vectors)
        write_row(job, job.marginals, sequence.rows[t] * job.row_stride, p.row, job.add_marginals)


cdef void write_pairs(const Job *job, Worker *worker, const Sequence *sequence,
                      const Posterior *p) noexcept nogil:
    cdef Py_ssize_t K = job.chain.num_tags, t, i
    for t in range(1, sequence.length):
        for i in range(K):
            pair_row(p, t, i, vectors_for(K))
            write_row(job, job.pairs, (sequence.rows[t] * K + i) * K, p.row, False)
        if should_stop(worker, 8 * token_work(K)):
            return


cdef inline double logarithm(const Posterior *p, real value) noexcept nogil:
    return value if p.in_log_space else log(value)


cdef double entropy(const Job *job, Worker *worker, const Sequence *sequence,
                    const Posterior *p) noexcept nogil:
    """H = -E[log p(y_1)] - sum_t E[log p(y_t | y_t-1)], which large scores do not upset.

    p(y_t = j | y_t-1 = i) = outgoing[i, j] ahead[t, j] / beta[t-1, i]
    """
    cdef int K = job.chain.num_tags, vectors = vectors_for(K), i, j
    cdef Py_ssize_t t
    cdef real *log_ahead = p.row + vectors * LANES
    cdef double total = 0, log_beta

    token_row(p, 0, vectors)
    for j in range(K):
        if p.row[j] > 0:
            total -= p.row[j] * log(p.row[j])
    for t in range(1, sequence.length):
        for j in range(K):
            log_ahead[j] = logarithm(p, p.ahead[t * vectors * LANES + j])
        for i in range(K):
            pair_row(p, t, i, vectors)
            log_beta = logarithm(p, p.beta[(t - 1) * vectors * LANES + i])
            for j in range(K):
                if p.row[j] > 0:
                    total -= p.row[j] * (job.chain.transitions[i * K + j]
                                         - p.tables.transition_shift + log_ahead[j] - log_beta)
        if should_stop(worker, 32 * token_work(K)):
            break
    return max(total, 0)


cdef int draw(const real *weights, int K, double uniform) noexcept nogil:
    """Invert the running sum of the weights. A tag of weight 0 is never drawn."""
    cdef double total = 0
    cdef int j, tag = 0
    for j in range(K):
        total += weights[j]
    total *= uniform
    for j in range(K):
        if weights[j] > 0:
            tag = j
            total -= weights[j]
            if total < 0:
                break
    return tag


cdef void write_samples(const Job *job, Worker *worker, const Sequence *sequence,
                        const Posterior *p) noexcept nogil:
    """Draw y_1 from its marginal, then each y_t from p(y_t-1, y_t) at the y_t-1 just drawn."""
    cdef int K = job.chain.num_tags, vectors = vectors_for(K), tag = 0
    cdef Py_ssize_t rank, t, at
    cdef Posterior unrounded = p[0]
    unrounded.noise = 0  # `ahead` holds no floor, and a drawn tag must keep its successors
    for rank in range(job.num_paths):
        for t in range(sequence.length):
            if t == 0:
                token_row(p, 0, vectors)
            else:
                pair_row(&unrounded, t, tag, vectors)
            at = path_offset(job, sequence, rank) + sequence.rows[t]
            job.paths[at] = tag = draw(p.row, K, job.uniforms[at])
        if should_stop(worker, sequence.length * (64 * K + 256)):
            return


cdef void write_derived(const Job *job, Worker *worker, const Sequence *sequence,
                        const Posterior *p) noexcept nogil:
    """Everything that the job wants but the marginals and the expected transitions."""
    if worker.counts:
        count_edges(job, worker, sequence, p)
    if job.pairs:
        write_pairs(job, worker, sequence, p)
    if job.entropy:
        job.values[sequence.index] = entropy(job, worker, sequence, p)
    if job.paths:
        write_samples(job, worker, sequence, p)
    if job.spans.probabilities:
        write_span_probabilities(job, worker, sequence, p)
