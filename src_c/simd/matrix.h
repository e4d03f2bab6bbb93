/* Register-blocked matrix products, over (+, x) and over (max, +).
 *
 *   out[r, :] = sum or max over i < inner of  left[r, i] (x or +) right[i, :]
 *
 * Rows of `out` and `right` are whole vectors. Strides count reals. Every cell is reduced in the
 * order of i, so its bits do not depend on the tile that it falls in.
 */
#ifndef FASTCRF_MATRIX_H
#define FASTCRF_MATRIX_H

#include "vector.h"

typedef enum { SUM_PRODUCT, MAX_PLUS, ADD, ADD_GATED } product_kind;

typedef struct {
    real *out;
    ptrdiff_t out_stride;
    const real *left;
    ptrdiff_t left_stride, left_step; /* left[r, i] is at r * left_stride + i * left_step */
    const real *right;
    ptrdiff_t right_stride;
    ptrdiff_t inner;
    const real *gate; /* ADD_GATED only: out += weight * gate * product, cell by cell */
    real weight;
    real *total; /* MAX_PLUS only: total += out */
    const int *chosen; /* if not NULL, i runs over these `inner` values alone */
    int is_left_cold; /* whether its rows lie end to end, and come from main memory */
} product;

#define TILE_ROWS 4
#define TILE_VECTORS 8
/* A tile walks down a column of `right`, in strides that hardware prefetchers follow badly. */
#define PREFETCH_ROWS 12
/* How early a cold `left` is asked for: enough to cover a miss, and not to be evicted again. */
#define TILES_AHEAD 2

/* The widest tile whose sums and operands stay in registers. (max, +) needs one more of those. */
INLINE int tile_width(product_kind kind, int rows) {
    if (rows == 1) return TILE_VECTORS;
    if (rows == 2 || REGISTERS > 16) return 4;
    return rows == 4 && kind == MAX_PLUS ? 2 : 3;
}

/* x + y, to the same bits. On AMD, additions and maxima share two pipes while the two for
 * multiply-adds stand idle, so this raises the rate of (max, +), if there are cells enough to
 * hide its longer latency. */
INLINE vec vadd_beside_max(vec x, vec y, vec one, int cells) {
#if defined(FASTCRF_AVX2) || defined(FASTCRF_AVX512)
    if (cells >= 4) return vfma(x, one, y);
#endif
    return vadd(x, y);
}

/* `kind`, `rows` and `vectors` are constants wherever this is inlined. */
INLINE void tile(product_kind kind, const product *p, ptrdiff_t row, int rows, ptrdiff_t column,
                 int vectors, int prefetch) {
    const int *chosen = p->chosen;
    const real *left = p->left + row * p->left_stride + (chosen ? *chosen * p->left_step : 0);
    const real *right = p->right + column + (chosen ? *chosen * p->right_stride : 0);
    const ptrdiff_t left_stride = p->left_stride, out_stride = p->out_stride;
    const real *next_left = left + TILES_AHEAD * rows * left_stride;
    static const volatile real opaque_one = 1;
    const vec one = vsplat(kind == MAX_PLUS ? opaque_one : 1);
    vec cell[TILE_ROWS][TILE_VECTORS];

    UNROLL for (int r = 0; r < rows; r++) {
        vec x = vsplat(left[r * left_stride]);
        UNROLL for (int v = 0; v < vectors; v++) {
            vec y = vload(right + v * LANES);
            cell[r][v] = kind == MAX_PLUS ? vadd(x, y) : vmul(x, y);
        }
    }
    for (ptrdiff_t i = p->inner - 1; i > 0; i--) {
        vec y[TILE_VECTORS];
        ptrdiff_t onward = chosen ? (chosen++, chosen[0] - chosen[-1]) : 1;
        left += onward * p->left_step;
        right += onward * p->right_stride;
        if (prefetch) {
            UNROLL for (int v = 0; v < vectors; v += 64 / sizeof(vec))
                PREFETCH(right + PREFETCH_ROWS * p->right_stride + (v + 1) * LANES - 1);
        }
        /* Its rows are read side by side, which the hardware does not see as one stream. */
        if (p->is_left_cold) PREFETCH(next_left += rows);
        UNROLL for (int v = 0; v < vectors; v++) y[v] = vload(right + v * LANES);
        UNROLL for (int r = 0; r < rows; r++) {
            vec x = vsplat(left[r * left_stride]);
            UNROLL for (int v = 0; v < vectors; v++)
                cell[r][v] = kind == MAX_PLUS ? vmax(cell[r][v], vadd_beside_max(x, y[v], one, rows * vectors))
                                              : vfma(x, y[v], cell[r][v]);
        }
    }

    real *out = p->out, *total = p->total;
    const real *gate = p->gate;
    const vec weight = vsplat(p->weight);
    UNROLL for (int r = 0; r < rows; r++) {
        UNROLL for (int v = 0; v < vectors; v++) {
            ptrdiff_t at = (row + r) * out_stride + column + v * LANES;
            if (kind == ADD) cell[r][v] = vadd(cell[r][v], vload(out + at));
            if (kind == ADD_GATED)
                cell[r][v] = vfma(vmul(cell[r][v], vload(gate + at)), weight, vload(out + at));
            if (kind == MAX_PLUS) vstore(total + at, vadd(cell[r][v], vload(total + at)));
            vstore(out + at, cell[r][v]);
        }
    }
}

/* `rows` rows of the result, from left to right. */
INLINE void strip(product_kind kind, const product *p, ptrdiff_t row, int rows, int vectors) {
    const int widest = tile_width(kind, rows);
    int done = 0;
    /* A tile of one vector waits on its own sums, so 3 + 1 is split as 2 + 2. */
    for (; vectors - done >= widest && !(widest == 3 && vectors - done == 4); done += widest)
        tile(kind, p, row, rows, done * LANES, widest, vectors > 3 && rows > 1 && kind < ADD);
    if (widest == 3 && vectors - done == 4) {
        tile(kind, p, row, rows, done * LANES, 2, 0);
        done += 2;
    }
#define LAST_TILE(n) \
    if (n < widest && vectors - done == n) tile(kind, p, row, rows, done * LANES, n, 0);
    LAST_TILE(1) LAST_TILE(2) LAST_TILE(3) LAST_TILE(4) LAST_TILE(5) LAST_TILE(6) LAST_TILE(7)
#undef LAST_TILE
}

INLINE void multiply(product_kind kind, const product *p, ptrdiff_t rows, int vectors) {
    ptrdiff_t row = 0;
    for (; rows - row >= TILE_ROWS; row += TILE_ROWS) strip(kind, p, row, TILE_ROWS, vectors);
    if (rows - row == 1) strip(kind, p, row, 1, vectors);
    if (rows - row == 2) strip(kind, p, row, 2, vectors);
    if (rows - row == 3) strip(kind, p, row, 3, vectors);
}

/* out[r, j] = sum_i x[r, i] matrix[i, j] */
INLINE void sum_product(real *out, const real *x, ptrdiff_t stride, ptrdiff_t rows,
                        const real *matrix, ptrdiff_t matrix_stride, int inner, int vectors) {
    const product p = {out, stride, x, stride, 1, matrix, matrix_stride, inner, NULL, 0};
    multiply(SUM_PRODUCT, &p, rows, vectors);
}

/* out[r, j] = max_i x[r, i] + matrix[i, j], and total[r, j] += out[r, j] */
INLINE void max_plus(real *out, real *total, const real *x, ptrdiff_t stride, ptrdiff_t rows,
                     const real *matrix, ptrdiff_t matrix_stride, int inner, int vectors) {
    const product p = {out, stride, x, stride, 1, matrix, matrix_stride, inner, NULL, 0, total};
    multiply(MAX_PLUS, &p, rows, vectors);
}

/* The same for one row, over the `count` chosen values of i */
NOINLINE void max_plus_chosen(real *out, real *total, const real *x, const int *chosen, int count,
                              const real *matrix, ptrdiff_t matrix_stride, int vectors) {
    const product p = {out, 0, x, 0, 1, matrix, matrix_stride, count, NULL, 0, total, chosen};
    strip(MAX_PLUS, &p, 0, 1, vectors);
}

/* out[i, j] += weight gate[i, j] sum_t x[t, i] y[t, j], for i < rows and t < steps */
NOINLINE void add_outer_products(real *out, const real *gate, ptrdiff_t out_stride, real weight,
                                 const real *x, const real *y, ptrdiff_t stride, ptrdiff_t steps,
                                 int rows, int vectors) {
    const product p = {out, out_stride, x, 1, stride, y, stride, steps, gate, weight};
    multiply(ADD_GATED, &p, rows, vectors);
}

/* out = x weights, for x of `rows` by `columns` and the other two with rows of `vectors` vectors */
NOINLINE void matrix_product(real *out, const real *x, const real *weights, ptrdiff_t rows,
                             int columns, int vectors) {
    const ptrdiff_t width = vectors * LANES;
    /* In float64, x is mostly a copy that was just made, and asking for it again costs a third. */
    const product p = {out, width, x, columns, 1, weights, width, columns,
                       .is_left_cold = sizeof(real) == sizeof(float)};
    multiply(SUM_PRODUCT, &p, rows, vectors);
}

/* out += x' y, shaped likewise, a few rows at a time so that y's stay in the L1 cache */
NOINLINE void add_transposed_product(real *out, const real *x, const real *y, ptrdiff_t rows,
                                     int columns, int vectors) {
    const ptrdiff_t width = vectors * LANES, few = 64;
    for (ptrdiff_t row = 0; row < rows; row += few) {
        const product p = {out, width, x + row * columns, 1, columns, y + row * width, width,
                           rows - row < few ? rows - row : few};
        multiply(ADD, &p, columns, vectors);
    }
}

#endif
