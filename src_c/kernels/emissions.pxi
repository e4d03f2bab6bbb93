# Moving rows between the caller's arrays and padded ones.
#
# The float64 kernels also redo the float32 sequences that the float32 kernels gave up on, so they
# read and write both types.


cdef inline bint is_batch_precision(const Job *job) noexcept nogil:
    """Whether the caller's arrays hold `real`."""
    return sizeof(real) == sizeof(float) or job.batch.is_double


cdef inline bint writes_directly(const Job *job) noexcept nogil:
    """Whether results can go to the caller's arrays as they are, and not by write_weighted."""
    return is_batch_precision(job) and not job.among_candidates


cdef inline double item(const Job *job, const void *array, Py_ssize_t at) noexcept nogil:
    return (<const double *> array)[at] if job.batch.is_double else (<const float *> array)[at]


cdef inline void add_to_item(const Job *job, void *array, Py_ssize_t at,
                             double term) noexcept nogil:
    if job.batch.is_double:
        (<double *> array)[at] += term
    else:
        (<float *> array)[at] += <float> term


cdef inline const real *as_reals(const Job *job, const void *array, Py_ssize_t offset, int count,
                                 real *room) noexcept nogil:
    """Some items of a caller's array: where they are if they have the type, or else in `room`."""
    cdef int i
    if is_batch_precision(job):
        return <const real *> array + offset
    for i in range(count):
        room[i] = (<const float *> array)[offset + i]
    return room


cdef inline double emission(const Job *job, const Sequence *sequence, Py_ssize_t t,
                            Py_ssize_t tag) noexcept nogil:
    return item(job, job.batch.emissions,
                sequence.offset + sequence.rows[t] * sequence.stride + tag)


cdef inline Py_ssize_t first_pair(const Job *job, const Sequence *sequence,
                                  Py_ssize_t t) noexcept nogil:
    """Where the K x K results for the step into token t start."""
    cdef Py_ssize_t row = sequence.rows[t]
    return job.batch.edge_stride * (job.batch.contexts[row] if job.batch.contexts else row)


cdef inline Py_ssize_t first_edge(const Job *job, const Sequence *sequence,
                                  Py_ssize_t t) noexcept nogil:
    """Where the K x K edges into token t start."""
    if not job.batch.edges_interleaved:
        return first_pair(job, sequence, t)
    return job.batch.edge_stride * (
        (sequence.rows[t] - sequence.first_row) * job.batch.edges_interleaved + sequence.index)


cdef inline double edge(const Job *job, const Sequence *sequence, Py_ssize_t t, int i,
                        int j) noexcept nogil:
    return item(job, job.batch.edges, first_edge(job, sequence, t) + i * job.chain.num_tags + j)


cdef inline bint are_below_infinity(const Job *job, const void *array, Py_ssize_t offset,
                                    int count) noexcept nogil:
    cdef int found = 0, i
    for i in range(count):
        found += not item(job, array, offset + i) < INFINITY
    return found == 0


cdef bint check_scores(const Job *job, Sequence *sequence) noexcept nogil:
    """Fail the sequence at its first NaN or +inf, if it has one."""
    cdef int K = job.chain.num_tags
    cdef Py_ssize_t t
    for t in range(sequence.length):
        if not are_below_infinity(job, job.batch.emissions,
                                  sequence.offset + sequence.rows[t] * sequence.stride, K):
            fail(sequence, BAD_EMISSION, t)
            return False
        if job.batch.edges and t > 0 and not are_below_infinity(
                job, job.batch.edges, first_edge(job, sequence, t), K * K):
            fail(sequence, BAD_EDGE, t)
            return False
    return True


cdef inline bint read_emissions(const Job *job, const Sequence *sequence, real *out, real limit,
                                int vectors) noexcept nogil:
    """Copy the rows to `out`, with -inf in the padding and for tags that are no candidate.

    Returns whether every emission is below `limit`, which NaN is not.
    """
    cdef int K = job.chain.num_tags, width = vectors * LANES, last = width - LANES, j
    cdef Py_ssize_t t, offset = sequence.offset, stride = sequence.stride
    cdef const Py_ssize_t *rows = sequence.rows
    cdef const void *emissions = job.batch.emissions
    cdef const real *source
    cdef real *row = out
    cdef unsigned below = ALL_LANES
    cdef vec values

    for t in range(sequence.length):
        source = as_reals(job, emissions, offset + rows[t] * stride, K, row)
        for j in range(vectors - 1):
            values = vload(source + j * LANES)
            below &= vless_bits(values, vsplat(limit))
            vstore(row + j * LANES, values)
        values = vload_head(source + last, K - last, vsplat(-INFINITY))
        below &= vless_bits(values, vsplat(limit))
        vstore(row + last, values)
        row += width
    if job.among_candidates:
        keep_candidates(job, sequence, out, width)
    return below == ALL_LANES


cdef void keep_candidates(const Job *job, const Sequence *sequence, real *out,
                          int width) noexcept nogil:
    cdef int K = job.chain.num_tags, j
    cdef Py_ssize_t t
    cdef const uint8_t *candidates
    for t in range(sequence.length):
        candidates = job.batch.candidates + sequence.rows[t] * K
        for j in range(K):
            out[t * width + j] = out[t * width + j] if candidates[j] else <real> -INFINITY


cdef bint read_emissions_less_peaks(const Job *job, Sequence *sequence, real *out) noexcept nogil:
    """Read the rows and shift each to a maximum of 0, or else fail the sequence."""
    cdef int vectors = vectors_for(job.chain.num_tags), width = vectors * LANES
    cdef Py_ssize_t t
    if not (read_emissions(job, sequence, out, INFINITY, vectors) or check_scores(job, sequence)):
        return False
    for t in range(sequence.length):
        sequence.peaks[t] = recentre(out + t * width, vectors)
    return True


cdef inline void write_weighted(const Job *job, const Sequence *sequence, void *array,
                                Py_ssize_t offset, const real *values, int count) noexcept nogil:
    """Store some values, padded to whole vectors, in a caller's array, times the sequence's weight.

    A sum among candidates adds them to what the sum over all paths left there, and the tokens of a
    context add up its pairs.
    """
    cdef int last = (count - 1) // LANES * LANES, i
    cdef bint adds = job.among_candidates or (job.batch.contexts and array == job.out.pairs)
    cdef real *out = <real *> array + offset
    cdef float *singles = <float *> array + offset
    cdef vec weight = vsplat(sequence.weight), earlier = vsplat(0)
    if not is_batch_precision(job):
        for i in range(count):
            singles[i] = <float> (values[i] * sequence.weight + (singles[i] if adds else 0))
        return
    for i from 0 <= i < last by LANES:
        if adds:
            earlier = vload(out + i)
        vstore(out + i, vadd(vmul(vload(values + i), weight), earlier))
    if adds:
        earlier = vload_head(out + last, count - last, earlier)
    vstore_head(out + last, vadd(vmul(vload(values + last), weight), earlier), count - last)
