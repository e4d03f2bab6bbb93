# Solving with a lower triangular matrix L of `size` rows, which lie end to end.

cdef enum:
    # Rows that share a pass over x. Their number is whole vectors of float64 on any processor.
    BAND = 8


cdef inline void find_band(const real **rows, const real *lower, Py_ssize_t top,
                           Py_ssize_t size) noexcept nogil:
    """The rows from `top` on. A band that passes the end has the last row again."""
    cdef Py_ssize_t k, i
    for k in range(BAND):
        i = min(top + k, size - 1)
        rows[k] = lower + i * (i + 1) // 2


cdef void solve_lower(const void *lower, Py_ssize_t size, void *vector) noexcept nogil:
    """x = L^-1 x"""
    cdef real *x = <real *> vector
    cdef const real *rows[BAND]
    cdef vec[BAND] known
    cdef real rest
    cdef Py_ssize_t zeros = 0, band, top, j, k
    while zeros < size and x[zeros] == 0:
        zeros += 1
    for band in range((size - zeros + BAND - 1) // BAND):
        top = zeros + band * BAND
        find_band(rows, <const real *> lower, top, size)
        for k in range(BAND):
            known[k] = vsplat(0)
        for j in range((top - zeros) // LANES):
            for k in range(BAND):
                known[k] = vfma(vload(rows[k] + zeros + j * LANES), vload(x + zeros + j * LANES),
                                known[k])
        for k in range(min(<Py_ssize_t> BAND, size - top)):
            rest = x[top + k] - vfirst(vsum_across(known[k]))
            for j in range(top, top + k):
                rest -= rows[k][j] * x[j]
            x[top + k] = rest * (1 / rows[k][top + k])  # the division need not wait for `rest`


cdef void solve_upper(const void *lower, Py_ssize_t size, void *vector) noexcept nogil:
    """x = (L^T)^-1 x"""
    cdef real *x = <real *> vector
    cdef const real *rows[BAND]
    cdef vec[BAND] found
    cdef vec rest
    cdef Py_ssize_t band, top, j, k
    for band in range((size + BAND - 1) // BAND - 1, -1, -1):
        top = band * BAND
        find_band(rows, <const real *> lower, top, size)
        for k in range(min(<Py_ssize_t> BAND, size - top) - 1, -1, -1):
            x[top + k] *= 1 / rows[k][top + k]
            for j in range(top, top + k):
                x[j] -= rows[k][j] * x[top + k]
        for k in range(BAND):
            found[k] = vsplat(-x[top + k] if top + k < size else 0)
        for j in range(top // LANES):
            rest = vload(x + j * LANES)
            for k in range(BAND):
                rest = vfma(vload(rows[k] + j * LANES), found[k], rest)
            vstore(x + j * LANES, rest)
