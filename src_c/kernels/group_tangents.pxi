# The tangents of tangents.pxi for a whole group, where the direction moves the emissions alone.
# That is the backward pass of the marginals, and it is several times faster this way.
#
# With w = 0, each sum over the pair marginals is one of the group's own steps. Write g for
# ahead / beta, the factor that a token's emissions and scale contribute:
#
#     d alpha[t]  = alpha[t] past[t]   = g[t] (d alpha[t-1] E) + alpha[t] v[t]
#     d ahead[t]                       = ahead[t] (v[t] + future[t])
#     d beta[t-1] = beta[t-1] future[t-1] = E d ahead[t]

cdef enum:
    TANGENT_GRIDS = 3


cdef struct GroupTangents:
    Grid alpha
    Grid beta
    Grid ahead                  # at first, v


cdef inline bint has_group_tangents(const Job *job) noexcept nogil:
    return job.out.statistic == TANGENTS and not (
        job.batch.edges or job.out.pairs or job.direction.edges or job.direction.chain.transitions)


cdef inline void centre_past(const Posterior *p, Py_ssize_t t, real *d_alpha, real *v,
                             Extent *extent) noexcept nogil:
    """Finish d alpha[t], which holds d alpha[t-1] E."""
    cdef int width = p.vectors * LANES, j
    cdef const real *alpha = p.alpha + t * width
    cdef const real *beta = p.beta + t * width
    cdef const real *ahead = p.ahead + t * width
    cdef vec mean = vsplat(0), typical = extent.typical, value
    for j from 0 <= j < width by LANES:
        value = vfma(ratio(vload(ahead + j), vload(beta + j)), vload(d_alpha + j),
                     vmul(vload(alpha + j), vload(v + j)))
        vstore(d_alpha + j, value)
        value = vmul(value, vload(beta + j))
        mean, typical = vadd(mean, value), vadd(typical, vabs(value))
    mean, extent.typical = vsum_across(mean), typical
    for j from 0 <= j < width by LANES:
        vstore(d_alpha + j, vsub(vload(d_alpha + j), vmul(mean, vload(alpha + j))))
        vstore(v + j, vsub(vload(v + j), mean))


cdef inline void centre_future(const Posterior *p, Py_ssize_t t, const real *d_alpha,
                               const real *d_beta, real *v) noexcept nogil:
    """Turn v[t] into d ahead[t], and leave d p(y_t) in p.row."""
    cdef int width = p.vectors * LANES, j
    cdef const real *alpha = p.alpha + t * width
    cdef const real *beta = p.beta + t * width
    cdef const real *ahead = p.ahead + t * width
    cdef vec mean = vsplat(row_dot(alpha, d_beta, p.vectors)), noise = vsplat(p.noise)
    cdef vec future, marginal, tangent
    for j from 0 <= j < width by LANES:
        future = vsub(ratio(vload(d_beta + j), vload(beta + j)), mean)
        vstore(v + j, vmul(vload(ahead + j), vadd(vload(v + j), future)))
        marginal = vmul(vload(alpha + j), vload(beta + j))
        tangent = vfma(vload(d_alpha + j), vload(beta + j), vmul(marginal, future))
        vstore(p.row + j, vzero_below(tangent, marginal, noise))


cdef void write_group_tangents(const Posterior *posteriors, Group group) noexcept nogil:
    """For the SOLVED sequences, but those that it leaves PENDING.

    The group's grids are alpha, beta and ahead, and then the TANGENT_GRIDS.
    """
    cdef const Job *job = posteriors.job
    cdef Worker *worker = posteriors.worker
    cdef Transitions transitions = posteriors.transitions
    cdef GroupTangents d = GroupTangents(grid_of(group, 3), grid_of(group, 4), grid_of(group, 5))
    cdef size_t row_bytes = posteriors.vectors * LANES * sizeof(real)
    cdef Extent[LARGEST_GROUP] extents
    cdef int active = group.size, s
    cdef Py_ssize_t t

    for s in range(group.size):
        extents[s] = no_extent()
        memset(row_of(d.alpha, s, 0), 0, row_bytes)
        memset(row_of(d.beta, s, group.length[s] - 1), 0, row_bytes)
    for t in range(group.length[0]):
        while group.length[active - 1] <= t:
            active -= 1
        if t > 0:
            step_forward(transitions, d.alpha, t, active)
        for s in range(active):
            read_token_direction(job, posteriors[s].sequence, t, row_of(d.ahead, s, t), &extents[s])
            centre_past(&posteriors[s], t, row_of(d.alpha, s, t), row_of(d.ahead, s, t),
                        &extents[s])
        if should_stop(worker, active * token_work(transitions.num_tags)):
            return
    for s in range(group.size):
        if not outweighs_noise(extents[s], &posteriors[s]):
            posteriors[s].sequence.status = PENDING

    for t in range(group.length[0] - 1, -1, -1):
        while active < group.size and group.length[active] > t:
            active += 1
        for s in range(active):
            centre_future(&posteriors[s], t, row_of(d.alpha, s, t), row_of(d.beta, s, t),
                          row_of(d.ahead, s, t))
            if posteriors[s].sequence.status == SOLVED:
                write_token_tangent(job, posteriors[s].sequence, t, posteriors[s].row)
        if t > 0:
            step_back(transitions, d.beta, d.ahead, t, active)
        if should_stop(worker, active * token_work(transitions.num_tags)):
            return
    count_steps(transitions, job, worker, d.alpha, grid_of(group, 2), group.size)
    count_steps(transitions, job, worker, grid_of(group, 0), d.ahead, group.size)
