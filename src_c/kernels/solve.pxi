# The way in: picks the recursion for a group.


cdef void solve(Algorithm algorithm, bint is_careful, const Job *job, const void *prepared,
                Worker *worker, Sequence **sequences, int size) noexcept nogil:
    cdef const Prepared *chain = <const Prepared *> prepared
    cdef int vectors = vectors_for(job.chain.num_tags)
    cdef uint64_t mode = flush_denormals()
    if is_careful and sizeof(real) == sizeof(double):
        if algorithm == SUM_PATHS:
            sum_in_log_space(job, chain, worker, sequences[0])
        else:
            nbest(job, chain, worker, sequences[0])
    # With a constant row width the compiler unrolls the row loops and keeps rows in registers.
    elif vectors == 1:
        solve_fast(algorithm, job, chain, worker, sequences, size, 1)
    elif vectors == 2:
        solve_fast(algorithm, job, chain, worker, sequences, size, 2)
    elif vectors == 3:
        solve_fast(algorithm, job, chain, worker, sequences, size, 3)
    else:
        solve_fast(algorithm, job, chain, worker, sequences, size, vectors)
    restore_denormals(mode)


cdef inline void solve_fast(Algorithm algorithm, const Job *job, const Prepared *chain,
                            Worker *worker, Sequence **sequences, int size,
                            int vectors) noexcept nogil:
    if algorithm == SUM_PATHS and not chain.swamps_emissions:
        forward_backward(job, chain, worker, sequences, size, vectors)
    elif algorithm == BEST_PATHS and chain.highest_score < score_limit():
        viterbi(job, chain, worker, sequences, size, vectors)
