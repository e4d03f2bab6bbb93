# The seam between the recursions and the transitions. No later file knows how those are stored.
#
# Step t leads from token t - 1 to token t, and E[i, j] is its prepared score or factor from tag i
# to tag j. Each function is told which step of which sequence it serves. There is one kind of
# transitions, in dense.pxi. Another is a file beside it, a case in each function here, and a choice
# in transitions_for.


# The transitions of one group.
cdef struct Transitions:
    const Dense *matrix
    int num_tags
    double shift                # as FACTORS: what was taken off every score


cdef inline Transitions transitions_for(const Job *job, const Prepared *chain) noexcept nogil:
    return Transitions(&chain.matrix, job.chain.num_tags, chain.step_shift)


# A step of the first `active` sequences of the group


cdef inline void step_forward(Transitions steps, Grid alpha, Py_ssize_t t,
                              int active) noexcept nogil:
    """alpha[t, j] = sum_i alpha[t-1, i] E[i, j]"""
    sum_product(row_of(alpha, 0, t), row_of(alpha, 0, t - 1), alpha.stride, active,
                steps.matrix.outgoing, steps.matrix.stride, steps.num_tags, alpha.vectors)


cdef inline void step_back(Transitions steps, Grid beta, Grid ahead, Py_ssize_t t,
                           int active) noexcept nogil:
    """beta[t-1, i] = sum_j E[i, j] ahead[t, j]"""
    sum_product(row_of(beta, 0, t - 1), row_of(ahead, 0, t), beta.stride, active,
                steps.matrix.incoming, steps.matrix.stride, steps.num_tags, beta.vectors)


cdef inline void best_step(Transitions steps, Grid arriving, Grid best, Py_ssize_t t, int active,
                           Worker *worker) noexcept nogil:
    """arriving[t, j] = max_i (best[t-1, i] + E[i, j]),  best[t, j] += arriving[t, j]"""
    cdef int s = 0
    if best.vectors * LANES >= SKIP_FROM:
        while s < active and step_over_contenders(steps.matrix, row_of(arriving, s, t),
                                                  row_of(best, s, t), steps.num_tags):
            s += 1
        worker.pruned_steps += s
    max_plus(row_of(arriving, s, t), row_of(best, s, t), row_of(best, s, t - 1), best.stride,
             active - s, steps.matrix.outgoing, steps.matrix.stride, steps.num_tags, best.vectors)


# A step of one sequence


cdef inline const real *steps_from(Transitions steps, const Sequence *sequence, Py_ssize_t t,
                                   int i) noexcept nogil:
    """The row E[i, :]"""
    return steps.matrix.outgoing + i * steps.matrix.stride


cdef inline const real *steps_into(Transitions steps, const Sequence *sequence, Py_ssize_t t,
                                   int j) noexcept nogil:
    """The row E[:, j]"""
    return steps.matrix.incoming + j * steps.matrix.stride


cdef inline double step_score(const Job *job, const Sequence *sequence, Py_ssize_t t, int i,
                              int j) noexcept nogil:
    """The score from i to j exactly as it was given."""
    return job.chain.transitions[i * job.chain.num_tags + j]


# Counts


cdef inline double *counts_from(const Job *job, const Sequence *sequence, Py_ssize_t t,
                                int i) noexcept nogil:
    """The K counts to which the steps from tag i add."""
    return job.out.counts.transitions + i * job.chain.num_tags


cdef inline size_t room_for_counts(Transitions steps) noexcept nogil:
    """The reals that PendingCounts needs."""
    return steps.num_tags * steps.matrix.stride


cdef inline void count_steps(Transitions steps, PendingCounts *pending, const Job *job,
                             Worker *worker, const Sequence *sequence, const real *alpha,
                             const real *ahead) noexcept nogil:
    """counts[i, j] += weight sum_t alpha[t-1, i] E[i, j] ahead[t, j], by finish_counts at last."""
    add_pair_products(pending, steps.matrix, job, worker, sequence, alpha, ahead)


cdef inline void finish_counts(Transitions steps, PendingCounts *pending,
                               const Job *job) noexcept nogil:
    flush_counts(pending, steps.matrix, job)
