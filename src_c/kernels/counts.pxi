# The expected transitions of a group:
#
#     counts[i, j] += weight sum_t alpha[t-1, i] E[i, j] ahead[t, j]
#
# Only transitions.pxi calls these.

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
    cdef int s
    for s in range(size):
        if sequences[s].status != SOLVED:
            continue
        more = Steps(row_of(alpha, s, 0), row_of(ahead, s, 1), sequences[s].length - 1,
                     sequences[s].weight)
        if steps.count and more.count < JOIN_BELOW and more.weight == steps.weight:
            memmove(steps.alpha + steps.count * width, more.alpha, more.count * row_bytes)
            memmove(steps.ahead + steps.count * width, more.ahead, more.count * row_bytes)
            steps.count += more.count
        else:
            count_in_parts(matrix, job, worker, steps, room)
            steps = more
    count_in_parts(matrix, job, worker, steps, room)


cdef void count_in_parts(const Dense *matrix, const Job *job, Worker *worker, Steps steps,
                         real *room) noexcept nogil:
    cdef int K = job.chain.num_tags
    cdef Py_ssize_t left = steps.count
    while left > 0:
        steps.count = min(<Py_ssize_t> STEPS_PER_PRODUCT, left)
        if should_stop(worker, steps.count * token_work(K)):
            return
        if counts_only_wanted(job):
            count_wanted(matrix, job, steps, room)
        else:
            count_all(matrix, job, worker, steps)
        steps.alpha += steps.count * vectors_for(K) * LANES
        steps.ahead += steps.count * vectors_for(K) * LANES
        left -= steps.count


cdef void count_wanted(const Dense *matrix, const Job *job, Steps steps, real *room) noexcept nogil:
    cdef Counts counts = job.out.counts
    cdef int K = job.chain.num_tags, vectors = vectors_for(K), i, j
    cdef int step_vectors = vectors_for(<int> steps.count)
    cdef Py_ssize_t stride = odd_lines(steps.count), n
    cdef real *alpha = room
    cdef real *ahead = room + vectors * LANES * stride
    transpose_rows(alpha, stride, steps.alpha, <int> steps.count, vectors)
    transpose_rows(ahead, stride, steps.ahead, <int> steps.count, vectors)
    for n in range(counts.num_wanted):
        i, j = counts.wanted[2 * n], counts.wanted[2 * n + 1]
        counts.transitions[i * K + j] += steps.weight * matrix.outgoing[i * matrix.stride + j] * (
            row_dot(alpha + i * stride, ahead + j * stride, step_vectors))


cdef void count_all(const Dense *matrix, const Job *job, Worker *worker,
                    Steps steps) noexcept nogil:
    """The counts wait in the worker, where those of many groups gather, until `flush_counts`."""
    cdef int K = job.chain.num_tags, vectors = vectors_for(K)
    cdef Waiting *waiting = &worker.waiting[sizeof(real) == sizeof(double)]
    cdef size_t size = K * matrix.stride * sizeof(real)
    if not waiting.memory:
        waiting.memory = malloc(size + CACHE_LINE)
    if not waiting.memory:
        worker.stopped = worker.out_of_memory = True
        return
    if waiting.steps == 0:
        memset(align(waiting.memory), 0, size)
    add_outer_products(<real *> align(waiting.memory), matrix.outgoing, matrix.stride, steps.weight,
                       steps.alpha, steps.ahead, vectors * LANES, steps.count, K, vectors)
    waiting.steps += steps.count
    if waiting.steps >= FLUSH_EVERY:
        flush_counts(job, worker)


cdef void flush_counts(const Job *job, Worker *worker) noexcept nogil:
    cdef int K = job.chain.num_tags, i
    cdef Waiting *waiting = &worker.waiting[sizeof(real) == sizeof(double)]
    if waiting.steps:
        for i in range(K):
            add_to_counts(job.out.counts.transitions + i * K,
                          <real *> align(waiting.memory) + i * odd_lines(K), 1, K)
    waiting.steps = 0
