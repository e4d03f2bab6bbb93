# Moving rows between the caller's arrays and padded ones.
#
# The float64 kernels also redo the float32 sequences that the float32 kernels gave up on, so they
# read and write both types.


cdef inline bint is_batch_precision(const Job *job) noexcept nogil:
    """Whether the caller's arrays hold `real`."""
    return sizeof(real) == sizeof(float) or job.batch.is_double


cdef inline double emission(const Job *job, const Sequence *sequence, Py_ssize_t t,
                            Py_ssize_t tag) noexcept nogil:
    cdef Py_ssize_t at = sequence.offset + sequence.rows[t] * sequence.stride + tag
    if job.batch.is_double:
        return (<const double *> job.batch.emissions)[at]
    return (<const float *> job.batch.emissions)[at]


cdef bint check_emissions(const Job *job, Sequence *sequence) noexcept nogil:
    """Fail the sequence at its first NaN or +inf, if it has one."""
    cdef Py_ssize_t t, tag
    for t in range(sequence.length):
        for tag in range(job.chain.num_tags):
            if not emission(job, sequence, t, tag) < INFINITY:
                fail(sequence, BAD_EMISSION, t)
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
    cdef const real *emissions = <const real *> job.batch.emissions
    cdef const real *source
    cdef real *row = out
    cdef bint is_real = is_batch_precision(job)
    cdef unsigned below = ALL_LANES
    cdef vec values

    for t in range(sequence.length):
        if is_real:
            source = emissions + (offset + rows[t] * stride)
        else:
            for j in range(K):
                row[j] = emission(job, sequence, t, j)
            source = row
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
    if not (read_emissions(job, sequence, out, INFINITY, vectors)
            or check_emissions(job, sequence)):
        return False
    for t in range(sequence.length):
        sequence.peaks[t] = recentre(out + t * width, vectors)
    return True


cdef void write_row(const Job *job, void *array, Py_ssize_t offset, const real *row,
                    bint add) noexcept nogil:
    """Store K values in an array of the caller's type, or add them to it."""
    cdef int j
    cdef float *singles = <float *> array + offset
    cdef double *doubles = <double *> array + offset
    if job.batch.is_double:
        for j in range(job.chain.num_tags):
            doubles[j] = row[j] + doubles[j] if add else row[j]
    else:
        for j in range(job.chain.num_tags):
            singles[j] = <float> (row[j] + singles[j] if add else row[j])
