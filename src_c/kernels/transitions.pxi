# The seam between the recursions and the transitions. No later file knows how those are stored.
#
# Step t leads from token t - 1 to token t, and E[i, j] is its prepared score or factor from tag i
# to tag j. Each function knows which step of which sequence it serves, though the one kind of
# transitions that there is, in dense.pxi, does not ask. Another kind is a file beside that one, its
# part in prepare.pxi, a choice in transitions_for, and a case in each function that it speeds up or
# changes.


# The transitions of one group.
cdef struct Transitions:
    const Dense *matrix
    Sequence **sequences
    int num_tags
    double shift                # as FACTORS: what was taken off every score


cdef inline Transitions transitions_for(const Job *job, const Prepared *chain,
                                        Sequence **sequences) noexcept nogil:
    return Transitions(&chain.matrix, sequences, job.chain.num_tags, chain.step_shift)


# A step of the first `active` sequences of the group


cdef inline void step_forward(Transitions transitions, Grid alpha, Py_ssize_t t,
                              int active) noexcept nogil:
    """alpha[t, j] = sum_i alpha[t-1, i] E[i, j]"""
    cdef const Dense *matrix = transitions.matrix
    sum_product(row_of(alpha, 0, t), row_of(alpha, 0, t - 1), alpha.stride, active,
                matrix.outgoing, matrix.stride, transitions.num_tags, alpha.vectors)


cdef inline void step_back(Transitions transitions, Grid beta, Grid ahead, Py_ssize_t t,
                           int active) noexcept nogil:
    """beta[t-1, i] = sum_j E[i, j] ahead[t, j]"""
    cdef const Dense *matrix = transitions.matrix
    sum_product(row_of(beta, 0, t - 1), row_of(ahead, 0, t), beta.stride, active,
                matrix.incoming, matrix.stride, transitions.num_tags, beta.vectors)


cdef inline void best_step(Transitions transitions, Grid arriving, Grid best, Py_ssize_t t,
                           int active, Worker *worker) noexcept nogil:
    """arriving[t, j] = max_i (best[t-1, i] + E[i, j]),  best[t, j] += arriving[t, j]"""
    cdef const Dense *matrix = transitions.matrix
    cdef int K = transitions.num_tags, s = 0
    if best.vectors * LANES >= SKIP_FROM:
        while s < active and step_over_contenders(matrix, row_of(arriving, s, t),
                                                  row_of(best, s, t), K):
            s += 1
        worker.pruned_steps += s
    max_plus(row_of(arriving, s, t), row_of(best, s, t), row_of(best, s, t - 1), best.stride,
             active - s, matrix.outgoing, matrix.stride, K, best.vectors)


# A step of one sequence


cdef inline const real *steps_from(Transitions transitions, const Sequence *sequence, Py_ssize_t t,
                                   int i) noexcept nogil:
    """The row E[i, :]"""
    return transitions.matrix.outgoing + i * transitions.matrix.stride


cdef inline const real *steps_into(Transitions transitions, const Sequence *sequence, Py_ssize_t t,
                                   int j) noexcept nogil:
    """The row E[:, j]"""
    return transitions.matrix.incoming + j * transitions.matrix.stride


cdef inline double step_score(const Job *job, const Sequence *sequence, Py_ssize_t t, int i,
                              int j) noexcept nogil:
    """The score from i to j exactly as it was given."""
    return job.chain.transitions[i * job.chain.num_tags + j]


# Counts


cdef inline double *counts_from(const Job *job, const Sequence *sequence, Py_ssize_t t,
                                int i) noexcept nogil:
    """The K counts to which the steps from tag i add."""
    return job.out.counts.transitions + i * job.chain.num_tags


cdef inline size_t room_for_counts(Transitions transitions) noexcept nogil:
    return transitions.num_tags * transitions.matrix.stride


cdef inline void count_steps(Transitions transitions, const Job *job, Worker *worker, Grid alpha,
                             Grid ahead, int size, real *room) noexcept nogil:
    """counts[i, j] += weight sum_t alpha[t-1, i] E[i, j] ahead[t, j], for each SOLVED sequence."""
    add_pair_products(transitions.matrix, job, worker, transitions.sequences, size, alpha, ahead,
                      room)
