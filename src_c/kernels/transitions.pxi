# The seam between the recursions and the transitions. No later file knows how those are stored.
#
# Step t leads from token t - 1 to token t, and E[i, j] is its prepared score or factor from tag i
# to tag j. Each function knows which step of which sequence it serves, though no kind of
# transitions asks so far. All have the matrix of dense.pxi, and some also the faster steps of
# sparse.pxi. Another kind is a file beside those, its part in prepare.pxi, a choice in
# transitions_for, and a case in each function that it speeds up or changes.


# The transitions of one group.
cdef struct Transitions:
    const Dense *matrix
    bint is_sparse              # steps are faster by the next two
    const Sparse *forward
    const Sparse *backward
    Sequence **sequences
    int num_tags
    double shift                # as FACTORS: what was taken off every score
    real *room                  # for sums over paths, which provide room_for_transitions


cdef inline Transitions transitions_for(const Job *job, const Prepared *chain,
                                        Sequence **sequences) noexcept nogil:
    return Transitions(&chain.matrix, chain.is_sparse, &chain.forward, &chain.backward, sequences,
                       job.chain.num_tags, chain.step_shift, NULL)


cdef int group_size(const void *prepared) noexcept nogil:
    return ABREAST if (<const Prepared *> prepared).is_sparse else GROUP


cdef inline bint has_sparse_steps(Transitions transitions, int vectors) noexcept nogil:
    """For a constant number of vectors that is too small, the compiler knows the answer."""
    return vectors * LANES >= SPARSE_FROM and transitions.is_sparse


cdef inline size_t room_for_transitions(Transitions transitions, const Job *job,
                                        int vectors) noexcept nogil:
    return max(room_for_columns(vectors) * has_sparse_steps(transitions, vectors),
               room_for_wanted(job, vectors))


# A step of the first `active` sequences of the group


cdef inline void step_forward(Transitions transitions, Grid alpha, Py_ssize_t t,
                              int active) noexcept nogil:
    """alpha[t, j] = sum_i alpha[t-1, i] E[i, j]"""
    cdef const Dense *matrix = transitions.matrix
    if has_sparse_steps(transitions, alpha.vectors):
        sparse_step(transitions.forward, row_of(alpha, 0, t), row_of(alpha, 0, t - 1), alpha.stride,
                    active, transitions.num_tags, transitions.room)
    else:
        sum_product(row_of(alpha, 0, t), row_of(alpha, 0, t - 1), alpha.stride, active,
                    matrix.outgoing, matrix.stride, transitions.num_tags, alpha.vectors)


cdef inline void step_back(Transitions transitions, Grid beta, Grid ahead, Py_ssize_t t,
                           int active) noexcept nogil:
    """beta[t-1, i] = sum_j E[i, j] ahead[t, j]"""
    cdef const Dense *matrix = transitions.matrix
    if has_sparse_steps(transitions, beta.vectors):
        sparse_step(transitions.backward, row_of(beta, 0, t - 1), row_of(ahead, 0, t), beta.stride,
                    active, transitions.num_tags, transitions.room)
    else:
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


cdef inline void count_steps(Transitions transitions, const Job *job, Worker *worker, Grid alpha,
                             Grid ahead, int size) noexcept nogil:
    """counts[i, j] += weight sum_t alpha[t-1, i] E[i, j] ahead[t, j], for each SOLVED sequence."""
    count_group(transitions.matrix, job, worker, transitions.sequences, size, alpha, ahead,
                transitions.room)
