# The expected transitions of a group:
#
#     counts[i, j] += weight sum_t alpha[t-1, i] E[i, j] ahead[t, j]
#
# Only transitions.pxi calls these, but for flush_counts, which the scheduler calls.

cdef enum:
    # Steps in one product: their rows should stay in the cache.
    STEPS_PER_PRODUCT = 128
    # Sequences with fewer steps are moved together first, since each product goes over all counts.
    JOIN_BELOW = 32
    # Steps that are summed as `real` before they move to float64.
    FLUSH_EVERY = 2048


# Steps of one weight, with a row of each kind for each step, end to end.
cdef struct Steps:
    real *alpha
    real *ahead
    Py_ssize_t count
    double weight


cdef inline bint counts_only_wanted(const Job *job) noexcept nogil:
    """Whether a dot product for each wanted count beats one matrix product for all of them."""
    cdef Py_ssize_t K = job.chain.num_tags
    return job.out.counts.wanted != NULL and 4 * job.out.counts.num_wanted + 24 * K < K * K


cdef inline size_t room_for_wanted(const Job *job, int vectors) noexcept nogil:
    return 2 * vectors * LANES * odd_lines(STEPS_PER_PRODUCT) if counts_only_wanted(job) else 0


cdef void count_group(const Dense *matrix, const Job *job, Worker *worker, Sequence **sequences,
                      int size, Grid alpha, Grid ahead, real *room) noexcept nogil:
    """Of the SOLVED sequences. It overwrites their rows."""
    cdef Steps steps = Steps(NULL, NULL, 0, 0), more
    cdef size_t width = alpha.vectors * LANES, row_bytes = width * sizeof(real)
    cdef Job alone
    cdef int s
    for s in range(size):
        if sequences[s].status != SOLVED:
            continue
        more = Steps(row_of(alpha, s, 0), row_of(ahead, s, 1), sequences[s].length - 1,
                     sequences[s].weight)
        if job.out.counts.is_separate:
            alone = job[0]
            alone.out.counts = part_of(job.out.counts, job.chain.num_tags, sequences[s])
            count_in_parts(matrix, &alone, worker, more, room)
            flush_counts(&alone, worker)
        elif steps.count and more.count < JOIN_BELOW and more.weight == steps.weight:
            memmove(steps.alpha + steps.count * width, more.alpha, more.count * row_bytes)
            memmove(steps.ahead + steps.count * width, more.ahead, more.count * row_bytes)
            steps.count += more.count
        else:
            count_in_parts(matrix, job, worker, steps, room)
            steps = more
    count_in_parts(matrix, job, worker, steps, room)


cdef void count_in_parts(const Dense *matrix, const Job *job, Worker *worker, Steps steps,
                         real *room) noexcept nogil:
    """The counts wait in the worker, where those of many groups gather, until `flush_counts`."""
    cdef int K = job.chain.num_tags, vectors = vectors_for(K)
    cdef Py_ssize_t left = steps.count
    cdef Waiting *waiting = &worker.waiting[sizeof(real) == sizeof(double)]
    if not waiting.memory:
        waiting.memory = malloc(K * matrix.stride * sizeof(real) + CACHE_LINE)
    if not waiting.memory:
        worker.stopped = worker.out_of_memory = True
        return
    cdef real *sums = <real *> align(waiting.memory)
    while left > 0:
        steps.count = min(<Py_ssize_t> STEPS_PER_PRODUCT, left)
        if should_stop(worker, steps.count * token_work(K)):
            return
        if waiting.steps == 0:
            clear_sums(matrix, job, sums)
        if counts_only_wanted(job):
            count_wanted(job, sums, steps, room)
        else:
            add_outer_products(sums, matrix.outgoing, matrix.stride, steps.weight, steps.alpha,
                               steps.ahead, vectors * LANES, steps.count, K, vectors)
        waiting.steps += steps.count
        if waiting.steps >= FLUSH_EVERY:
            flush_counts(job, worker)
        steps.alpha += steps.count * vectors * LANES
        steps.ahead += steps.count * vectors * LANES
        left -= steps.count


cdef void clear_sums(const Dense *matrix, const Job *job, real *sums) noexcept nogil:
    """They are a matrix, or else a list for the wanted counts and then a list of their E[i, j].

    Those two fit into the matrix's memory as long as well under half of the counts are wanted.
    """
    cdef Counts counts = job.out.counts
    cdef Py_ssize_t size = odd_lines(counts.num_wanted), n
    if not counts_only_wanted(job):
        memset(sums, 0, job.chain.num_tags * matrix.stride * sizeof(real))
        return
    memset(sums, 0, 2 * size * sizeof(real))
    for n in range(counts.num_wanted):
        sums[size + n] = matrix.outgoing[cell_of(counts, n, matrix.stride)]


cdef inline Py_ssize_t cell_of(Counts counts, Py_ssize_t n, Py_ssize_t stride) noexcept nogil:
    """Where wanted count number n is in a matrix."""
    return counts.wanted[2 * n] * stride + counts.wanted[2 * n + 1]


cdef void count_wanted(const Job *job, real *sums, Steps steps, real *room) noexcept nogil:
    cdef Counts counts = job.out.counts
    cdef int vectors = vectors_for(job.chain.num_tags)
    cdef Py_ssize_t stride = odd_lines(steps.count)
    cdef real *alpha = room
    cdef real *ahead = room + vectors * LANES * stride
    transpose_rows(alpha, stride, steps.alpha, <int> steps.count, vectors)
    transpose_rows(ahead, stride, steps.ahead, <int> steps.count, vectors)
    add_dot_products(sums, sums + odd_lines(counts.num_wanted), steps.weight, counts.wanted,
                     counts.num_wanted, alpha, ahead, stride, vectors_for(<int> steps.count))


cdef void flush_counts(const Job *job, Worker *worker) noexcept nogil:
    cdef Counts counts = job.out.counts
    cdef int K = job.chain.num_tags, n
    cdef Waiting *waiting = &worker.waiting[sizeof(real) == sizeof(double)]
    cdef real *sums = <real *> align(waiting.memory)
    if waiting.steps and counts_only_wanted(job):
        for n in range(counts.num_wanted):
            counts.transitions[cell_of(counts, n, K)] += sums[n]
    elif waiting.steps:
        for n in range(K):
            add_to_counts(counts.transitions + n * K, sums + n * odd_lines(K), 1, K)
    waiting.steps = 0
