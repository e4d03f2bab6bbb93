# Arithmetic on rows. A `vec` that is passed or returned holds one number in every lane.


cdef inline int vectors_for(int num_tags) noexcept nogil:
    return (num_tags + LANES - 1) // LANES


cdef inline size_t square_size(int K) noexcept nogil:
    """With room for the padding of its last row."""
    return (vectors_for(K * K) + 1) * LANES


cdef inline vec ratio(vec a, vec b) noexcept nogil:
    """a / b, for a b that is not negative; 0 where b is 0."""
    return vzero_below(vdiv(a, b), b, vsplat(TINY))


cdef inline void pad_row(real *row, real padding, int vectors) noexcept nogil:
    """Before the K values are written."""
    vstore(row + (vectors - 1) * LANES, vsplat(padding))


cdef inline void copy_row(real *out, const real *row, int vectors) noexcept nogil:
    cdef int j
    for j in range(vectors):
        vstore(out + j * LANES, vload(row + j * LANES))


cdef inline void copy_head(real *out, const real *values, int count) noexcept nogil:
    """Read just `count` values, and pad them with 0 to whole vectors."""
    cdef int last = (count - 1) // LANES * LANES
    copy_row(out, values, last // LANES)
    vstore(out + last, vload_head(values + last, count - last, vsplat(0)))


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


cdef inline void exp_rows(real *rows, Py_ssize_t vectors) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(vectors):
        vstore(rows + j * LANES, vexp(vload(rows + j * LANES)))


cdef inline vec multiply_add(real *row, const real *factors, vec term, int vectors) noexcept nogil:
    """row[j] = row[j] factors[j] + term. Returns the new maximum."""
    cdef vec peak = term, value
    cdef int j
    for j in range(vectors):
        value = vfma(vload(row + j * LANES), vload(factors + j * LANES), term)
        peak = vmax(peak, value) if j else value
        vstore(row + j * LANES, value)
    return vmax_across(peak)


cdef inline void multiply_and_tally(real *row, const real *factors, vec scale, real *tally,
                                    int vectors) noexcept nogil:
    """row[j] *= scale factors[j], and each scale factors[j] is added to a lane of `tally`."""
    cdef vec total = vload(tally), factor
    cdef int j
    for j in range(vectors):
        factor = vmul(vload(factors + j * LANES), scale)
        total = vadd(total, factor)
        vstore(row + j * LANES, vmul(factor, vload(row + j * LANES)))
    vstore(tally, total)


cdef inline vec row_max(const real *row, int vectors) noexcept nogil:
    cdef vec peak = vload(row)
    cdef int j
    for j in range(1, vectors):
        peak = vmax(peak, vload(row + j * LANES))
    return vmax_across(peak)


cdef inline vec max_of_sums(const real *a, const real *b, int vectors) noexcept nogil:
    """max_j (a[j] + b[j])"""
    cdef vec peak = vsplat(-INFINITY)
    cdef int j
    for j in range(vectors):
        peak = vmax(peak, vadd(vload(a + j * LANES), vload(b + j * LANES)))
    return vmax_across(peak)


cdef inline int first_reaching(const real *a, const real *b, vec target,
                               int vectors) noexcept nogil:
    """The lowest j with a[j] + b[j] == target. There must be one."""
    cdef uint64_t found = 0
    cdef int chunk = 64 // LANES, first = 0, j
    while True:  # 64 tags at a time: a branch per vector would be mispredicted
        for j in range(min(chunk, vectors - first)):
            found |= <uint64_t> vequal_bits(
                vadd(vload(a + (first + j) * LANES), vload(b + (first + j) * LANES)), target
            ) << (j * LANES)
        if first + chunk >= vectors or found:
            return first * LANES + lowest_bit(found)
        first += chunk


cdef real log_sum_exp(const real *a, const real *b, int vectors) noexcept nogil:
    """log sum_j exp(a[j] + b[j])"""
    cdef vec peak = max_of_sums(a, b, vectors), total = vsplat(0), term
    cdef int j
    if vfirst(peak) == -INFINITY:
        return -INFINITY
    for j in range(vectors):
        term = vadd(vload(a + j * LANES), vload(b + j * LANES))
        total = vadd(total, vexp(vsub(term, peak)))
    return vfirst(peak) + log(vfirst(vsum_across(total)))


cdef inline real row_dot(const real *a, const real *b, int vectors) noexcept nogil:
    cdef vec total = vmul(vload(a), vload(b))
    cdef int j
    for j in range(1, vectors):
        total = vfma(vload(a + j * LANES), vload(b + j * LANES), total)
    return vfirst(vsum_across(total))


cdef double row_sum(const real *row, int K) noexcept nogil:
    cdef double total = 0
    cdef int j
    for j in range(K):
        total += row[j]
    return total


cdef void add_to_counts(double *counts, const real *row, double weight, int K) noexcept nogil:
    cdef int j
    for j in range(K):
        counts[j] += weight * row[j]


cdef real recentre(real *row, int vectors) noexcept nogil:
    """Subtract the row's maximum and return it. A row of -inf stays as it is."""
    cdef vec peak = row_max(row, vectors)
    if vfirst(peak) > -INFINITY:
        lower_row(row, peak, vectors)
    return vfirst(peak)
