# Transitions that differ at each step: the chain's own plus the caller's `edges`. Only
# transitions.pxi calls these, and only for one sequence at a time, since no step is shared.
#
# Like a token's emissions, a step's edges are taken less their peak:
#
#     SCORES     E[t] = E + (edges[t] - peak[t])
#     FACTORS    E[t] = E exp(edges[t] - peak[t])
#
# A product of two factors of at most 1 loses no more to underflow than one of them, so the
# recursions' proof of exactness holds.


# A Square for each step of one sequence. Step 0 has none, and its place holds the chain's own E.
cdef struct Edges:
    real *squares
    Py_ssize_t stride           # from one step to the next
    real *column                # room for one row


cdef inline size_t room_for_edges(int K, Py_ssize_t length) noexcept nogil:
    return length * square_size(K) + vectors_for(K) * LANES


cdef inline const real *edges_from(Edges edges, Py_ssize_t t, int i, int K) noexcept nogil:
    return edges.squares + t * edges.stride + i * K


cdef const real *edges_into(Edges edges, Py_ssize_t t, int j, int K) noexcept nogil:
    """As SCORES. The row lasts until the next call."""
    cdef int i
    pad_row(edges.column, -INFINITY, vectors_for(K))
    for i in range(K):
        edges.column[i] = edges_from(edges, t, i, K)[j]
    return edges.column


cdef bint read_edges(Edges edges, const Dense *matrix, Form form, const Job *job, Worker *worker,
                     Sequence *sequence) noexcept nogil:
    """Fill the squares and the sequence's edge_peaks. Returns False for NaN, +inf or a stop."""
    cdef int K = job.chain.num_tags, count = K * K, last = (count - 1) // LANES * LANES, i
    cdef const real *own = edges.squares
    cdef const real *source
    cdef const real *upcoming
    cdef real *out
    cdef Py_ssize_t t
    cdef vec peak

    sequence.edge_peaks[0] = 0
    memset(edges.squares, 0, edges.stride * sizeof(real))
    for i in range(K):
        copy_row(edges.squares + i * K, matrix.outgoing + i * matrix.stride, vectors_for(K))
    for t in range(1, sequence.length):
        out = edges.squares + t * edges.stride
        source = as_reals(job, job.batch.edges, first_edge(job, sequence, t), count, out)
        if not find_peak(&peak, source, count) or should_stop(worker, 16 * token_work(K)):
            return False
        if vfirst(peak) == -INFINITY:
            peak = vsplat(0)
        sequence.edge_peaks[t] = vfirst(peak)
        # The next step's edges come from main memory while these are worked on.
        upcoming = source + (first_edge(job, sequence, min(t + 1, sequence.length - 1))
                             - first_edge(job, sequence, t)) * is_batch_precision(job)
        for i from 0 <= i < last by LANES:
            PREFETCH(upcoming + i)
            vstore(out + i, with_edges(vload(own + i), vsub(vload(source + i), peak), form))
        vstore(out + last, with_edges(
            vload(own + last), vsub(vload_head(source + last, count - last, peak), peak), form))
        vstore(out + last + LANES, vsplat(0))
    return True


cdef inline vec with_edges(vec own, vec edges, Form form) noexcept nogil:
    return vmul(own, vexp(edges)) if form == FACTORS else vadd(own, edges)


cdef inline bint find_peak(vec *peak, const real *values, int count) noexcept nogil:
    """Returns whether all the values are below +inf, which NaN is not."""
    cdef int last = (count - 1) // LANES * LANES, i
    cdef vec highest = vload_head(values + last, count - last, vsplat(-INFINITY))
    cdef unsigned below = vless_bits(highest, vsplat(INFINITY))
    for i from 0 <= i < last by LANES:
        highest = vmax(highest, vload(values + i))
        below &= vless_bits(vload(values + i), vsplat(INFINITY))
    peak[0] = vmax_across(highest)
    return below == ALL_LANES


cdef void edge_step_forward(Edges edges, Py_ssize_t t, real *out, const real *x,
                            int K) noexcept nogil:
    """out[j] = sum_i x[i] E[t, i, j]"""
    sum_product(out, x, 0, 1, edges_from(edges, t, 0, K), K, K, vectors_for(K))


cdef void edge_step_back(Edges edges, Py_ssize_t t, real *out, const real *x, int K) noexcept nogil:
    """out[i] = sum_j E[t, i, j] x[j]"""
    cdef int vectors = vectors_for(K), i
    pad_row(out, 0, vectors)
    for i in range(K):
        out[i] = row_dot(edges_from(edges, t, i, K), x, vectors)


cdef void edge_best_step(Edges edges, Py_ssize_t t, real *out, real *total, const real *x,
                         int K) noexcept nogil:
    """out[j] = max_i (x[i] + E[t, i, j]),  total[j] += out[j]"""
    max_plus(out, total, x, 0, 1, edges_from(edges, t, 0, K), K, K, vectors_for(K))
