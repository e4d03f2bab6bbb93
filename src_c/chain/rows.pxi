# Moving rows between the caller's arrays and padded ones.
#
# The float64 kernels also redo the float32 sequences that the float32 kernels gave up on, so they
# read and write both types.


cdef inline int vectors_for(int num_tags) noexcept nogil:
    return (num_tags + LANES - 1) // LANES


cdef inline bint is_native(const Job *job) noexcept nogil:
    return sizeof(real) == sizeof(float) or job.is_double


cdef inline bint read_emissions(const Job *job, const Sequence *sequence, real *out, real limit,
                                int vectors) noexcept nogil:
    """Copy the kept rows to `out`, with -inf in the padding and for tags that are no candidate.

    Returns whether every emission is below `limit`, which NaN is not.
    """
    cdef int K = job.chain.num_tags, width = vectors * LANES, last = width - LANES, j
    cdef Py_ssize_t t, offset = sequence.offset, stride = sequence.stride
    cdef const Py_ssize_t *rows = sequence.rows
    cdef const real *emissions = <const real *> job.emissions
    cdef const real *source
    cdef real *row = out
    cdef bint native = is_native(job)
    cdef unsigned below = ALL_LANES
    cdef vec values

    for t in range(sequence.length):
        if native:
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
    if job.candidates:
        keep_candidates(job, sequence, out, width)
    return below == ALL_LANES


cdef void keep_candidates(const Job *job, const Sequence *sequence, real *out,
                          int width) noexcept nogil:
    cdef int K = job.chain.num_tags, j
    cdef Py_ssize_t t
    cdef const uint8_t *candidates
    for t in range(sequence.length):
        candidates = job.candidates + sequence.rows[t] * K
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
    if job.is_double:
        for j in range(job.chain.num_tags):
            doubles[j] = row[j] + doubles[j] if add else row[j]
    else:
        for j in range(job.chain.num_tags):
            singles[j] = <float> (row[j] + singles[j] if add else row[j])


cdef inline void copy_row(real *out, const real *row, int vectors) noexcept nogil:
    cdef int j
    for j in range(vectors):
        vstore(out + j * LANES, vload(row + j * LANES))


cdef inline void add_rows(real *out, const real *a, const real *b, int vectors) noexcept nogil:
    cdef int j
    for j in range(vectors):
        vstore(out + j * LANES, vadd(vload(a + j * LANES), vload(b + j * LANES)))


cdef inline void scale_row(real *row, vec scale, int vectors) noexcept nogil:
    cdef int j
    for j in range(vectors):
        vstore(row + j * LANES, vmul(vload(row + j * LANES), scale))


cdef inline void lower_row(real *row, vec shift, int vectors) noexcept nogil:
    cdef int j
    for j in range(vectors):
        vstore(row + j * LANES, vsub(vload(row + j * LANES), shift))


cdef inline vec row_max(const real *row, int vectors) noexcept nogil:
    cdef vec peak = vload(row)
    cdef int j
    for j in range(1, vectors):
        peak = vmax(peak, vload(row + j * LANES))
    return vmax_across(peak)


cdef inline real row_dot(const real *a, const real *b, int vectors) noexcept nogil:
    cdef vec total = vmul(vload(a), vload(b))
    cdef int j
    for j in range(1, vectors):
        total = vfma(vload(a + j * LANES), vload(b + j * LANES), total)
    return vfirst(vsum_across(total))


cdef real recentre(real *row, int vectors) noexcept nogil:
    """Subtract the row's maximum and return it. A row of -inf stays as it is."""
    cdef vec peak = row_max(row, vectors)
    if vfirst(peak) > -INFINITY:
        lower_row(row, peak, vectors)
    return vfirst(peak)
