# The textbook forward-backward algorithm, with a log-sum-exp in every cell. It costs K^2
# exponentials a step and cannot underflow, so it settles what the scaled recursions gave up on.


cdef real log_sum_exp(const real *a, const real *b, int vectors) noexcept nogil:
    """log sum_j exp(a[j] + b[j])"""
    cdef vec peak = vsplat(-INFINITY), total = vsplat(0), term
    cdef int j
    for j in range(vectors):
        peak = vmax(peak, vadd(vload(a + j * LANES), vload(b + j * LANES)))
    peak = vmax_across(peak)
    if vfirst(peak) == -INFINITY:
        return -INFINITY
    for j in range(vectors):
        term = vadd(vload(a + j * LANES), vload(b + j * LANES))
        total = vadd(total, vexp(vsub(term, peak)))
    return vfirst(peak) + log(vfirst(vsum_across(total)))


cdef void log_step(real *out, const real *row, const void *matrix, Py_ssize_t stride,
                   int K) noexcept nogil:
    """out[i] = log sum_j exp(matrix[i, j] + row[j])"""
    cdef int vectors = vectors_for(K), i
    vstore(out + (vectors - 1) * LANES, vsplat(-INFINITY))
    for i in range(K):
        out[i] = log_sum_exp(<const real *> matrix + i * stride, row, vectors)


cdef bint log_forward(Worker *worker, Sequence *sequence, const Posterior *p,
                      int K) noexcept nogil:
    """alpha[t, j] = emissions[t, j] + log sum_i exp(alpha[t-1, i] + transitions[i, j])

    Each row is recentred, so that precision does not fade along the sequence.
    """
    cdef int vectors = vectors_for(K), width = vectors * LANES
    cdef Py_ssize_t t
    cdef real *alpha = p.alpha
    cdef real shift

    sequence.log_z = 0
    copy_row(alpha, <const real *> p.tables.start, vectors)
    for t in range(sequence.length):
        alpha = p.alpha + t * width
        if t > 0:
            log_step(alpha, alpha - width, p.tables.incoming, p.tables.stride, K)
        add_rows(alpha, alpha, p.ahead + t * width, vectors)
        shift = recentre(alpha, vectors)
        sequence.log_z += shift
        if not check_shift(p.tables, sequence, t, shift) or should_stop(worker, 32 * token_work(K)):
            return False
    shift = log_sum_exp(alpha, <const real *> p.tables.end, vectors)
    sequence.log_z += shift
    return check_shift(p.tables, sequence, sequence.length - 1, shift)


cdef bint log_backward(Worker *worker, const Sequence *sequence, const Posterior *p,
                       int K) noexcept nogil:
    """beta[t-1, i] = log sum_j exp(transitions[i, j] + emissions[t, j] + beta[t, j])"""
    cdef int vectors = vectors_for(K), width = vectors * LANES
    cdef Py_ssize_t last = sequence.length - 1, t
    cdef real *beta
    cdef vec total

    for t in range(last, -1, -1):
        beta = p.beta + t * width
        if t == last:
            copy_row(beta, <const real *> p.tables.end, vectors)
        else:
            log_step(beta, p.ahead + (t + 1) * width, p.tables.outgoing, p.tables.stride, K)
        total = vsplat(log_sum_exp(p.alpha + t * width, beta, vectors))
        lower_row(beta, total, vectors)
        if t < last:
            lower_row(p.ahead + (t + 1) * width, total, vectors)
        add_rows(p.ahead + t * width, p.ahead + t * width, beta, vectors)
        if should_stop(worker, 32 * token_work(K)):
            return False
    return True


cdef void count_pairs(Worker *worker, const Sequence *sequence, const Posterior *p,
                      int K) noexcept nogil:
    cdef Py_ssize_t t
    cdef int i
    for t in range(1, sequence.length):
        for i in range(K):
            pair_row(p, t, i, vectors_for(K))
            add_to_counts(worker.counts + i * K, p.row, sequence.weight, K)
        if should_stop(worker, 32 * token_work(K)):
            return


cdef void solve_in_log_space(const Job *job, const Tables *tables, Worker *worker,
                             Sequence *sequence) noexcept nogil:
    cdef int K = job.chain.num_tags, width = vectors_for(K) * LANES
    cdef Py_ssize_t cells = sequence.length * width
    cdef real *memory = <real *> scratch(worker, (3 * cells + SCRATCH_ROWS * width) * sizeof(real))
    if not memory:
        return
    cdef Posterior p = Posterior(alpha=memory, beta=memory + cells, ahead=memory + 2 * cells,
                                 tables=tables, in_log_space=True, noise=0, row=memory + 3 * cells)

    if not (read_emissions_less_peaks(job, sequence, p.ahead)
            and log_forward(worker, sequence, &p, K)):
        return
    sequence.status = SOLVED
    if wants_posterior(job, worker) and log_backward(worker, sequence, &p, K):
        if job.marginals:
            write_marginals(job, sequence, &p)
        if worker.counts:
            count_pairs(worker, sequence, &p, K)
        write_derived(job, worker, sequence, &p)


cdef void sum_paths_in_log_space(const Job *job, const Tables *tables, Worker *worker,
                                 Sequence **group, int size) noexcept nogil:
    cdef uint64_t mode = flush_denormals()
    cdef int s
    for s in range(size):
        if not worker.stopped:
            solve_in_log_space(job, tables, worker, group[s])
    restore_denormals(mode)
