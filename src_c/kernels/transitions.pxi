# The seam between the recursions and the transitions. No later file knows how those are stored.
#
# Step t leads from token t - 1 to token t, and E[i, j] is its prepared score or factor from tag i
# to tag j. There are three kinds: the matrix of dense.pxi, the same with the faster steps of
# sparse.pxi, and a matrix for each step, in edges.pxi.


# The transitions of one group.
cdef struct Transitions:
    const Dense *matrix
    bint is_sparse              # steps are faster by the next two
    const Sparse *forward
    const Sparse *backward
    Edges edges                 # in place of the matrix, unless its squares are NULL
    Sequence **sequences
    int num_tags
    double shift                # as FACTORS: what was taken off every score
    real *room


cdef inline Transitions transitions_for(const Job *job, const Prepared *chain,
                                        Sequence **sequences) noexcept nogil:
    """They are ready once they have had their room, from open_transitions."""
    return Transitions(&chain.matrix, chain.is_sparse and not job.batch.edges, &chain.forward,
                       &chain.backward, Edges(NULL, 0, NULL, NULL, NULL), sequences,
                       job.chain.num_tags, chain.step_shift, NULL)


cdef int group_size(const Job *job, const void *prepared) noexcept nogil:
    if job.batch.edges:
        return 1
    return ABREAST if (<const Prepared *> prepared).is_sparse else GROUP


cdef inline bint has_sparse_steps(Transitions transitions, int vectors) noexcept nogil:
    """For a constant number of vectors that is too small, the compiler knows the answer."""
    return vectors * LANES >= SPARSE_FROM and transitions.is_sparse


cdef inline size_t room_for_transitions(Transitions transitions, const Job *job,
                                        int vectors) noexcept nogil:
    if job.batch.edges:
        return room_for_edges(job, transitions.sequences[0].length)
    return max(room_for_columns(vectors) * has_sparse_steps(transitions, vectors),
               room_for_wanted(job, vectors))


cdef inline bint open_transitions(Transitions *transitions, real *room, Form form, const Job *job,
                                  Worker *worker) noexcept nogil:
    """Returns False if the worker stops, or if an edge is invalid, which fails the sequence."""
    cdef Sequence *sequence = transitions.sequences[0]
    transitions.room = room
    if not job.batch.edges:
        return True
    if open_edges(&transitions.edges, room, transitions.matrix, form, job, worker, sequence):
        return True
    if not worker.stopped:
        check_scores(job, sequence)  # which finds the token to blame
    return False


# A step of the first `active` sequences of the group


cdef inline void step_forward(Transitions transitions, Grid alpha, Py_ssize_t t,
                              int active) noexcept nogil:
    """alpha[t, j] = sum_i alpha[t-1, i] E[i, j]"""
    cdef const Dense *matrix = transitions.matrix
    if transitions.edges.squares:
        edge_step_forward(transitions.edges, t, row_of(alpha, 0, t), row_of(alpha, 0, t - 1),
                          transitions.num_tags)
    elif has_sparse_steps(transitions, alpha.vectors):
        sparse_step(transitions.forward, row_of(alpha, 0, t), row_of(alpha, 0, t - 1), alpha.stride,
                    active, transitions.num_tags, transitions.room)
    else:
        sum_product(row_of(alpha, 0, t), row_of(alpha, 0, t - 1), alpha.stride, active,
                    matrix.outgoing, matrix.stride, transitions.num_tags, alpha.vectors)


cdef inline void step_back(Transitions transitions, Grid beta, Grid ahead, Py_ssize_t t,
                           int active) noexcept nogil:
    """beta[t-1, i] = sum_j E[i, j] ahead[t, j]"""
    cdef const Dense *matrix = transitions.matrix
    if transitions.edges.squares:
        edge_step_back(transitions.edges, t, row_of(beta, 0, t - 1), row_of(ahead, 0, t),
                       transitions.num_tags)
    elif has_sparse_steps(transitions, beta.vectors):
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
    if transitions.edges.squares:
        edge_best_step(transitions.edges, t, row_of(arriving, 0, t), row_of(best, 0, t),
                       row_of(best, 0, t - 1), K)
        return
    if best.vectors * LANES >= SKIP_FROM:
        while s < active and step_over_contenders(matrix, row_of(arriving, s, t),
                                                  row_of(best, s, t), K):
            s += 1
        worker.pruned_steps += s
    max_plus(row_of(arriving, s, t), row_of(best, s, t), row_of(best, s, t - 1), best.stride,
             active - s, matrix.outgoing, matrix.stride, K, best.vectors)


# A step of one sequence


cdef inline const real *steps_from(Transitions transitions, Py_ssize_t t, int i) noexcept nogil:
    """The row E[i, :], whose padding may be a Square's."""
    if transitions.edges.squares:
        return edges_from(transitions.edges, t, i, transitions.num_tags)
    return transitions.matrix.outgoing + i * transitions.matrix.stride


cdef inline const real *steps_into(Transitions transitions, Py_ssize_t t, int j) noexcept nogil:
    """The row E[:, j] as SCORES, until the next call."""
    if transitions.edges.squares:
        return edges_into(transitions.edges, t, j, transitions.num_tags)
    return transitions.matrix.incoming + j * transitions.matrix.stride


cdef inline double step_score(const Job *job, const Sequence *sequence, Py_ssize_t t, int i,
                              int j) noexcept nogil:
    """The score from i to j exactly as it was given, less the peak of any edges."""
    cdef double score = job.chain.transitions[i * job.chain.num_tags + j]
    if job.batch.edges:
        score += edge(job, sequence, t, i, j) - sequence.edge_peaks[t]
    return score


# Counts


cdef inline void count_steps(Transitions transitions, const Job *job, Worker *worker, Grid alpha,
                             Grid ahead, int size) noexcept nogil:
    """counts[i, j] += weight sum_t alpha[t-1, i] E[i, j] ahead[t, j], for each SOLVED sequence.

    This takes one E for all steps. With edges, pairs.pxi does the counting.
    """
    count_group(transitions.matrix, job, worker, transitions.sequences, size, alpha, ahead,
                transitions.room)
