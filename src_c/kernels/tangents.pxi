# How the marginals change as the scores move in a direction. That is the Hessian of log Z times the
# direction, and as the Hessian is symmetric, it is also the backward pass of the marginals.
#
# The direction has a number for each score: v[t, j] for the emissions, start and end, and
# w[t, i, j] for the steps. Let V be their sum along a path, less its mean over all paths. A
# probability then changes by itself times the mean of V over its own paths. Given the tag at token
# t, the parts of V up to t and after it are independent, with the means
#
#     past[t, j]     = v[t, j] + sum_i p(y_t-1 = i | y_t = j) (past[t-1, i] + w[t, i, j])
#     future[t-1, i] = sum_j p(y_t = j | y_t-1 = i) (w[t, i, j] + v[t, j] + future[t, j])
#
# and so
#
#     d p(y_t = j)            = p (past[t, j] + future[t, j])
#     d p(y_t-1 = i, y_t = j) = p (past[t-1, i] + w[t, i, j] + v[t, j] + future[t, j])
#
# Each row of `past` is centred on 0 as it is made, by lowering v[t]. That takes the mean off V, and
# no large sum has to cancel at the end of a long sequence. Centring `past + future` in turn only
# removes rounding errors.


# How large a direction is, in two measures that are summed over a sequence.
cdef struct Extent:
    vec reach                   # the lanes' sum bounds V on any path, however unlikely
    vec typical                 # the lanes' sum is the size of `past` on likely paths


cdef inline bint outweighs_noise(Extent extent, const Posterior *p) noexcept nogil:
    """Whether underflow is below the tangents' rounding, though the direction may magnify it.

    It does for a loss such as -log p with a tiny p. The same bound keeps products from overflowing.
    """
    cdef double K = p.transitions.num_tags, probabilities = p.sequence.length * K * K
    cdef double reach = vfirst(vsum_across(extent.reach))
    cdef double typical = vfirst(vsum_across(extent.typical))
    cdef double error = p.noise * probabilities * (reach + 1)
    return reach == 0 or error < EPSILON / 16 * typical and error < 1.0 / 16


cdef inline vec add_magnitudes(vec total, const real *values, Py_ssize_t vectors) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(vectors):
        total = vadd(total, vabs(vload(values + j * LANES)))
    return total


cdef inline Extent no_extent() noexcept nogil:
    cdef Extent extent
    extent.reach = extent.typical = vsplat(0)
    return extent


cdef inline void read_token_direction(const Job *job, const Sequence *sequence, Py_ssize_t t,
                                      real *v, Extent *extent) noexcept nogil:
    """Fill the row v[t], with 0 in its padding, and add it to the reach."""
    cdef int K = job.chain.num_tags, j
    cdef Counts chain
    if job.direction.emissions:
        copy_head(v, as_reals(job, job.direction.emissions, sequence.rows[t] * K, K, v), K)
    else:
        memset(v, 0, vectors_for(K) * LANES * sizeof(real))
    if job.direction.chain.start and t in (0, sequence.length - 1):
        chain = part_of(job.direction.chain, K, sequence)
        for j in range(K):
            v[j] += ((chain.start[j] if t == 0 else 0)
                     + (chain.end[j] if t == sequence.length - 1 else 0))
    extent.reach = add_magnitudes(extent.reach, v, vectors_for(K))


cdef void read_step_direction(const Job *job, const Sequence *sequence, Py_ssize_t t, real *w,
                              const real *shared) noexcept nogil:
    """Fill the Square w[t], if it is more than the `shared` one that it starts as."""
    cdef int count = job.chain.num_tags * job.chain.num_tags
    if job.direction.edges:
        copy_head(w, as_reals(job, job.direction.edges, sequence.rows[t] * count, count, w), count)
        add_rows(w, w, shared, vectors_for(count))


cdef inline void write_token_tangent(const Job *job, const Sequence *sequence, Py_ssize_t t,
                                     const real *row) noexcept nogil:
    cdef int K = job.chain.num_tags
    write_weighted(job, sequence, job.out.marginals, sequence.rows[t] * job.batch.row_stride,
                   row, K)
    if t == 0:
        add_to_counts(part_of(job.out.counts, K, sequence).start, row, sequence.weight, K)
    if t == sequence.length - 1:
        add_to_counts(part_of(job.out.counts, K, sequence).end, row, sequence.weight, K)


# For one sequence, from its pair marginals: in any direction, with any transitions, in either space


cdef struct Tangents:
    real *v                     # (T,) rows
    real *past                  # (T,) rows
    real *w                     # a Square, for the step in hand
    real *shared_w              # a Square: the part of w that every step has


cdef inline size_t room_for_tangents(int K, Py_ssize_t length) noexcept nogil:
    return 2 * length * vectors_for(K) * LANES + 2 * square_size(K) + room_for_pairs(K)


cdef inline vec weighted_mean(const real *values, const real *weights, int vectors) noexcept nogil:
    """Over the weights' own sum, as its rounding error would be magnified by large values."""
    cdef vec total = vsplat(0), weight = vsplat(0)
    cdef int j
    for j in range(vectors):
        total = vfma(vload(weights + j * LANES), vload(values + j * LANES), total)
        weight = vadd(weight, vload(weights + j * LANES))
    return ratio(vsum_across(total), vsum_across(weight))


cdef Extent find_past(const Posterior *p, Tangents d) noexcept nogil:
    cdef int K = p.transitions.num_tags, vectors = p.vectors, width = vectors * LANES, i, j
    cdef Extent extent = no_extent()
    cdef real *marginals = p.row + width
    cdef real *past
    cdef vec before, pair, mean
    cdef Py_ssize_t t

    for t in range(p.sequence.length):
        past = d.past + t * width
        memset(past, 0, width * sizeof(real))
        read_token_direction(p.job, p.sequence, t, d.v + t * width, &extent)
        if t == 0:
            token_row(p, 0)
            copy_row(marginals, p.row, vectors)
        else:
            read_step_direction(p.job, p.sequence, t, d.w, d.shared_w)
            extent.reach = add_magnitudes(extent.reach, d.w, vectors_for(K * K))
            memset(marginals, 0, width * sizeof(real))
        for i in range(K if t else 0):
            pair_row(p, t, i)
            before = vsplat(past[i - width])
            for j from 0 <= j < width by LANES:
                pair = vload(p.row + j)
                vstore(marginals + j, vadd(vload(marginals + j), pair))
                vstore(past + j, vfma(pair, vadd(before, vload(d.w + i * K + j)), vload(past + j)))
        for j from 0 <= j < width by LANES:
            mean = vadd(ratio(vload(past + j), vload(marginals + j)), vload(d.v + t * width + j))
            extent.typical = vfma(vabs(mean), vload(marginals + j), extent.typical)
            vstore(past + j, mean)
        mean = weighted_mean(past, marginals, vectors)
        lower_row(past, mean, vectors)
        lower_row(d.v + t * width, mean, vectors)
        if should_stop(p.worker, 32 * token_work(K)):
            break
    return extent


cdef void find_future(const Posterior *p, Tangents d, Pairs pairs) noexcept nogil:
    """And write the tangents on the way."""
    cdef int K = p.transitions.num_tags, vectors = p.vectors, width = vectors * LANES, i, j
    cdef real *future = p.row + width
    cdef real *onward = p.row + 2 * width   # v[t] + future[t]
    cdef real *after = p.row + 3 * width    # and w[t, i] with it
    cdef real *past
    cdef vec mean, before
    cdef Py_ssize_t t

    memset(future, 0, width * sizeof(real))
    for t in range(p.sequence.length - 1, -1, -1):
        past = d.past + t * width
        token_row(p, t)
        add_rows(past, past, future, vectors)
        mean = weighted_mean(past, p.row, vectors)
        for j from 0 <= j < width by LANES:
            vstore(p.row + j, vmul(vload(p.row + j), vsub(vload(past + j), mean)))
        write_token_tangent(p.job, p.sequence, t, p.row)
        if t == 0 or should_stop(p.worker, 32 * token_work(K)):
            break

        add_rows(onward, d.v + t * width, future, vectors)
        lower_row(onward, mean, vectors)
        read_step_direction(p.job, p.sequence, t, d.w, d.shared_w)
        begin_step(&pairs, p.job, p.sequence, t)
        for i in range(K):
            pair_row(p, t, i)
            add_rows(after, d.w + i * K, onward, vectors)
            future[i] = vfirst(weighted_mean(after, p.row, vectors))
            before = vsplat(past[i - width])
            for j from 0 <= j < width by LANES:
                put_pairs(pairs, i, j, vmul(vload(p.row + j), vadd(before, vload(after + j))))
        end_step(&pairs, p.job, p.sequence, t, t == 1)


cdef void write_tangents(const Posterior *p) noexcept nogil:
    """Or leave the sequence PENDING."""
    cdef int K = p.transitions.num_tags, i
    cdef size_t rows = p.sequence.length * p.vectors * LANES, square = square_size(K)
    cdef Tangents d = Tangents(v=p.room, past=p.room + rows, w=p.room + 2 * rows,
                               shared_w=p.room + 2 * rows + square)
    cdef const double *shared = part_of(p.job.direction.chain, K, p.sequence).transitions
    memset(d.w, 0, 2 * square * sizeof(real))
    for i in range(K * K if shared else 0):
        d.w[i] = d.shared_w[i] = <real> shared[i]
    if outweighs_noise(find_past(p, d), p) or p.in_log_space:
        find_future(p, d, open_pairs(d.shared_w + square, K))
    else:
        p.sequence.status = PENDING
