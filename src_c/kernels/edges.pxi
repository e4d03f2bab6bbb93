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
#
# A model's edges follow from a token's attributes, so many tokens have the same: they share a
# context. Its E is worked out once, when a step first needs it, and kept until the run ends.


# Squares: the chain's own E, and then one for each step of a sequence, or for each context.
cdef struct Edges:
    real *squares
    Py_ssize_t stride           # from one to the next
    real *column                # room for one row
    const int32_t *contexts     # the batch's
    const Py_ssize_t *rows      # the sequence's


cdef inline size_t room_for_edges(const Job *job, Py_ssize_t length) noexcept nogil:
    cdef int K = job.chain.num_tags
    return vectors_for(K) * LANES + (0 if job.batch.contexts else length * square_size(K))


cdef inline Py_ssize_t square_number(Edges edges, Py_ssize_t t) noexcept nogil:
    return 1 + edges.contexts[edges.rows[t]] if edges.contexts else t


cdef inline const real *edges_from(Edges edges, Py_ssize_t t, int i, int K) noexcept nogil:
    return edges.squares + square_number(edges, t) * edges.stride + i * K


cdef const real *edges_into(Edges edges, Py_ssize_t t, int j, int K) noexcept nogil:
    """As SCORES. The row lasts until the next call."""
    cdef const real *square = edges_from(edges, t, 0, K)
    cdef int i
    pad_row(edges.column, -INFINITY, vectors_for(K))
    for i in range(K):
        edges.column[i] = square[i * K + j]
    return edges.column


cdef bint open_edges(Edges *edges, real *room, const Dense *matrix, Form form, const Job *job,
                     Worker *worker, Sequence *sequence) noexcept nogil:
    """Fill the squares and the sequence's edge_peaks. Returns False for NaN, +inf or a stop."""
    cdef int K = job.chain.num_tags
    cdef Py_ssize_t stride = square_size(K), count = 1 + job.batch.num_contexts, t, n
    cdef real *peaks = NULL     # of each context, or +inf until its square is filled
    edges[0] = Edges(room + vectors_for(K) * LANES, stride, room, job.batch.contexts, sequence.rows)
    if edges.contexts:
        edges.squares = take_room(worker, &worker.for_contexts, count * (stride + 1))
        if not edges.squares:
            return False
        peaks = edges.squares + count * stride
    if not peaks or worker.contexts_chain != matrix:
        worker.contexts_chain = matrix
        memset(edges.squares, 0, stride * sizeof(real))
        for n in range(K):
            copy_row(edges.squares + n * K, matrix.outgoing + n * matrix.stride, vectors_for(K))
        for n in range(count if peaks else 0):
            peaks[n] = INFINITY

    sequence.edge_peaks[0] = 0
    for t in range(1, sequence.length):
        n = square_number(edges[0], t)
        if peaks and peaks[n] < INFINITY:
            sequence.edge_peaks[t] = peaks[n]
        elif not fill_square(edges[0], t, form, job, sequence) or should_stop(
                worker, 16 * token_work(K)):
            return False
        elif peaks:
            peaks[n] = <real> sequence.edge_peaks[t]
    return True


cdef inline bint fill_square(Edges edges, Py_ssize_t t, Form form, const Job *job,
                             Sequence *sequence) noexcept nogil:
    """That of step t, and its peak. Returns False for NaN or +inf."""
    cdef int count = job.chain.num_tags * job.chain.num_tags, last = (count - 1) // LANES * LANES, i
    cdef const real *own = edges.squares
    cdef real *out = edges.squares + square_number(edges, t) * edges.stride
    cdef const real *source = as_reals(job, job.batch.edges, first_edge(job, sequence, t), count,
                                       out)
    cdef vec peak
    if not find_peak(&peak, source, count):
        return False
    if vfirst(peak) == -INFINITY:
        peak = vsplat(0)
    sequence.edge_peaks[t] = vfirst(peak)
    # The next step's edges come from main memory while these are worked on.
    cdef const real *upcoming = source + is_batch_precision(job) * (
        first_edge(job, sequence, min(t + 1, sequence.length - 1)) - first_edge(job, sequence, t))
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
    cdef const real *square = edges_from(edges, t, 0, K)
    cdef int vectors = vectors_for(K), i
    pad_row(out, 0, vectors)
    for i in range(K):
        out[i] = row_dot(square + i * K, x, vectors)


cdef void edge_best_step(Edges edges, Py_ssize_t t, real *out, real *total, const real *x,
                         int K) noexcept nogil:
    """out[j] = max_i (x[i] + E[t, i, j]),  total[j] += out[j]"""
    max_plus(out, total, x, 0, 1, edges_from(edges, t, 0, K), K, K, vectors_for(K))
