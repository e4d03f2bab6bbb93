# Results for each pair of tags at each step of one sequence: kept by step in the caller's `pairs`,
# or summed over the steps into the counts, or both.
#
# A step is begun, given each vector of each row in order, and ended.

cdef enum:
    # Bytes ahead at which the caller's array is prefetched: enough to cover a miss.
    WRITE_AHEAD = 2048


cdef struct Pairs:
    int num_tags
    int width
    real *sums                  # K rows of what has not been added to the counts yet
    int steps                   # that are in the sums
    real *spare                 # a Square, for steps that cannot go straight to the caller's array
    real *step                  # where the step in hand goes
    real weight                 # that it takes on the way there


cdef inline size_t room_for_pairs(int K) noexcept nogil:
    return K * vectors_for(K) * LANES + square_size(K)


cdef inline Pairs open_pairs(real *room, int K) noexcept nogil:
    cdef int width = vectors_for(K) * LANES
    memset(room, 0, room_for_pairs(K) * sizeof(real))
    return Pairs(K, width, sums=room, steps=0, spare=room + K * width, step=NULL, weight=1)


cdef inline void begin_step(Pairs *pairs, const Job *job, const Sequence *sequence,
                            Py_ssize_t t) noexcept nogil:
    pairs.step = pairs.spare
    if job.out.pairs and writes_directly(job) and not job.batch.contexts:
        pairs.step = <real *> job.out.pairs + first_pair(job, sequence, t)
        pairs.weight = <real> sequence.weight


cdef inline void put_pairs(Pairs pairs, int i, int j, vec values) noexcept nogil:
    """Those from tag i to the tags from j on."""
    cdef int at = i * pairs.num_tags + j, left = pairs.num_tags * pairs.num_tags - at
    cdef real *sums = pairs.sums + i * pairs.width + j
    PREFETCH(pairs.step + at + WRITE_AHEAD // sizeof(real))
    vstore(sums, vadd(vload(sums), values))
    values = vmul(values, vsplat(pairs.weight))
    if likely(left >= LANES):
        vstore(pairs.step + at, values)
    else:
        vstore_head(pairs.step + at, values, left)


cdef inline void end_step(Pairs *pairs, const Job *job, const Sequence *sequence,
                          Py_ssize_t t, bint is_last) noexcept nogil:
    cdef int K = pairs.num_tags, i
    cdef double *counts = part_of(job.out.counts, K, sequence).transitions
    if job.out.pairs and pairs.step == pairs.spare:
        write_weighted(job, sequence, job.out.pairs, first_pair(job, sequence, t), pairs.spare,
                       K * K)
    pairs.steps += 1
    if counts and (is_last or pairs.steps == STEPS_PER_PRODUCT):  # sums as long as a product's
        for i in range(K):
            add_to_counts(counts + i * K, pairs.sums + i * pairs.width, sequence.weight, K)
        memset(pairs.sums, 0, K * pairs.width * sizeof(real))
        pairs.steps = 0
