# The exact probability of a span: the sum over every path that has it, however its tags spell it.
#
# The posterior is a Markov chain:
#
#     p(y_t = j | y_t-1 = i) = p(y_t-1 = i, y_t = j) / p(y_t-1 = i)
#
# A path has the span if it enters it by a move that joins nothing, to a tag of the span's type;
# goes through it by moves that join; and leaves it by one that does not. So one row of
# probabilities, `mass`, is carried through the span, and each step keeps only those moves.


cdef void carry(real *mass, const Posterior *p, Py_ssize_t t, bint joining) noexcept nogil:
    """mass[j] = sum_i mass[i] p(y_t = j | y_t-1 = i), over the moves that join, or the others."""
    cdef int K = p.transitions.num_tags, i, j
    cdef real *carried = p.row + 2 * p.vectors * LANES
    cdef const uint8_t *joined
    cdef real marginal, share
    memset(carried, 0, K * sizeof(real))
    for i in range(K):
        if mass[i] == 0:
            continue
        pair_row(p, t, i)
        marginal = row_sum(p.row, K)
        share = mass[i] / marginal if marginal > 0 else 0
        joined = p.job.out.spans.joined + i * K
        for j in range(K):
            carried[j] += (joined[j] == joining) * share * p.row[j]
    copy_row(mass, carried, p.vectors)


cdef void enter_span(real *mass, const Posterior *p, Py_ssize_t t, int span_type) noexcept nogil:
    """mass[j] = p(y_t = j, and a span of this type starts at t)"""
    cdef int j
    token_row(p, max(t - 1, 0))
    copy_row(mass, p.row, p.vectors)
    if t > 0:
        carry(mass, p, t, False)
    for j in range(p.transitions.num_tags):
        mass[j] *= p.job.out.spans.types[j] == span_type


cdef void write_span_probabilities(const Posterior *p) noexcept nogil:
    cdef int K = p.transitions.num_tags
    cdef Spans spans = p.job.out.spans
    cdef const int *tags = p.sequence.tags
    cdef real *mass = p.row + p.vectors * LANES
    cdef Py_ssize_t last = p.sequence.length - 1, t
    cdef bint goes_on = False   # whether token t is in the span of the token before it
    for t in range(last + 1):
        if spans.types[tags[t]] < 0:
            continue
        if not goes_on:
            enter_span(mass, p, t, spans.types[tags[t]])
        goes_on = t < last and spans.joined[tags[t] * K + tags[t + 1]]
        if t < last:
            carry(mass, p, t + 1, goes_on)
        if not goes_on:
            spans.probabilities[p.sequence.rows[t]] = min(row_sum(mass, K), 1)
        if should_stop(p.worker, 32 * token_work(K)):
            return
