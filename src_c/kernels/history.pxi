# The two passes that L-BFGS makes over its history. Sizes are whole vectors.


cdef void project(const void *rows, Py_ssize_t stride, int count, const void *a, const void *b,
                  Py_ssize_t size, double *products) noexcept nogil:
    """products[2 r] += rows[r] . a, and products[2 r + 1] += rows[r] . b. `count` is even."""
    cdef const real *row
    cdef vec[4] total
    cdef vec x, y
    cdef Py_ssize_t r, i, k
    cdef uint64_t mode = flush_denormals()
    for r in range(0, count, 2):
        row = <const real *> rows + r * stride
        for k in range(4):
            total[k] = vsplat(0)
        for i in range(size // LANES):
            x, y = vload(<const real *> a + i * LANES), vload(<const real *> b + i * LANES)
            for k in range(2):
                total[2 * k] = vfma(vload(row + k * stride + i * LANES), x, total[2 * k])
                total[2 * k + 1] = vfma(vload(row + k * stride + i * LANES), y, total[2 * k + 1])
        for k in range(4):
            products[2 * r + k] += vfirst(vsum_across(total[k]))
    restore_denormals(mode)


cdef void combine(const void *rows, Py_ssize_t stride, int count, const void *coefficients,
                  Py_ssize_t size, void *out) noexcept nogil:
    """out = sum_r coefficients[r] rows[r]"""
    cdef uint64_t mode = flush_denormals()
    sum_product(<real *> out, <const real *> coefficients, 0, 1, <const real *> rows, stride, count,
                <int> (size // LANES))
    restore_denormals(mode)
