# The C vector primitives. `real` is float or double and `vec` holds LANES of them, by compiler
# flag; the headers in simd/ say what each function computes.

from libc.stdint cimport uint16_t, uint32_t, uint64_t


cdef extern from "<simd/vector.h>" nogil:
    ctypedef double real
    ctypedef struct vec:
        pass

    const int LANES
    const unsigned ALL_LANES
    const real TINY
    const real EPSILON

    vec vload(const real *p)
    void vstore(real *p, vec v)
    vec vload_head(const real *p, int n, vec fill)
    void vstore_head(real *p, vec v, int n)
    vec vsplat(real x)
    real vfirst(vec v)
    vec vadd(vec a, vec b)
    vec vsub(vec a, vec b)
    vec vmul(vec a, vec b)
    vec vdiv(vec a, vec b)
    vec vmin(vec a, vec b)
    vec vmax(vec a, vec b)
    vec vfma(vec a, vec b, vec c)
    vec vabs(vec x)
    vec vexp(vec x)
    vec vmax_across(vec v)
    vec vsum_across(vec v)
    unsigned vequal_bits(vec a, vec b)
    unsigned vless_bits(vec a, vec b)
    vec vzero_below(vec v, vec key, vec bound)
    vec vrescaler(vec v)

    bint likely(bint condition)     # Cython's own macro
    void PREFETCH(const void *address)
    int lowest_bit(uint64_t bits)
    int exponent_of(real power)
    uint64_t flush_denormals()
    void restore_denormals(uint64_t mode)


cdef extern from "<simd/matrix.h>" nogil:
    void sum_product(real *out, const real *x, Py_ssize_t stride, Py_ssize_t rows,
                     const real *matrix, Py_ssize_t matrix_stride, int inner, int vectors)
    void max_plus(real *out, real *total, const real *x, Py_ssize_t stride, Py_ssize_t rows,
                  const real *matrix, Py_ssize_t matrix_stride, int inner, int vectors)
    void max_plus_chosen(real *out, real *total, const real *x, const int *chosen, int count,
                         const real *matrix, Py_ssize_t matrix_stride, int vectors)
    void add_outer_products(real *out, const real *gate, Py_ssize_t out_stride, real weight,
                            const real *x, const real *y, Py_ssize_t stride, Py_ssize_t steps,
                            int rows, int vectors)
    void matrix_product(real *out, const real *x, const real *weights, Py_ssize_t rows,
                        int columns, int vectors)
    void add_transposed_product(real *out, const real *x, const real *y, Py_ssize_t rows,
                                int columns, int vectors)


cdef extern from "<simd/sparse.h>" nogil:
    enum:
        ABREAST, TERMS, PARTS
    ctypedef struct short_sum:
        uint16_t sources[TERMS]
        real coefficients[TERMS]
        real goes_on
        uint32_t target

    void rows_to_columns(real *columns, const real *rows, Py_ssize_t stride, int count, int vectors)
    void columns_to_rows(real *rows, Py_ssize_t stride, int count, const real *columns, int vectors)
    void work_out_sums(real *columns, const short_sum *sums, Py_ssize_t count)
    void transpose_rows(real *out, Py_ssize_t out_stride, const real *rows, int count, int vectors)
    void add_dot_products(real *out, const real *gate, real weight, const uint16_t *pairs,
                          Py_ssize_t count, const real *x, const real *y, Py_ssize_t stride,
                          int vectors)
