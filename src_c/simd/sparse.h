/* Products with sparse matrices.
 *
 * Elsewhere a vector holds some tags of one token. A sparse matrix would have to pick single lanes
 * out of it, so here rows are turned first: a vector then holds one tag of several tokens.
 */
#ifndef FASTCRF_SPARSE_H
#define FASTCRF_SPARSE_H

#include "vector.h"

/* A column is one number for each of the ABREAST sequences that take a step together. */
#define ABREAST (LANES > 8 ? LANES : 8)
#define PARTS (ABREAST / LANES) /* the vectors of a column */
#define TERMS 4

/* columns[target] = the sum of coefficient * columns[source], plus the last sum if `goes_on` is 1.
 * Every sum has the same size, so that the loop over them has no branch to mispredict. */
typedef struct {
    uint16_t sources[TERMS];
    real coefficients[TERMS];
    real goes_on;
    uint32_t target;
} short_sum;

/* Read `count` vectors as a matrix of `rows` rows, and transpose it. Both are powers of two.
 * Each round is a perfect shuffle, which moves the top bit of every index to the bottom. */
INLINE void transpose_vectors(vec *v, int count, int rows) {
    vec zipped[16];
    UNROLL for (int round = 0; round < lowest_bit(rows); round++) {
        UNROLL for (int i = 0; i < count / 2; i++) {
            zipped[2 * i] = vzip_low(v[i], v[count / 2 + i]);
            zipped[2 * i + 1] = vzip_high(v[i], v[count / 2 + i]);
        }
        UNROLL for (int i = 0; i < count; i++) v[i] = zipped[i];
    }
}

/* columns[j][s] = rows[s, j] for s < count, and 0 for the other s */
NOINLINE void rows_to_columns(real *columns, const real *rows, ptrdiff_t stride, int count,
                              int vectors) {
    vec v[ABREAST];
    for (int j = 0; j < vectors; j++, rows += LANES, columns += ABREAST * LANES) {
        UNROLL for (int s = 0; s < ABREAST; s++)
            v[s] = s < count ? vload(rows + s * stride) : vsplat(0);
        transpose_vectors(v, ABREAST, ABREAST);
        UNROLL for (int s = 0; s < ABREAST; s++) vstore(columns + s * LANES, v[s]);
    }
}

/* rows[s, j] = columns[j][s] for s < count */
NOINLINE void columns_to_rows(real *rows, ptrdiff_t stride, int count, const real *columns,
                              int vectors) {
    vec v[ABREAST];
    for (int j = 0; j < vectors; j++, rows += LANES, columns += ABREAST * LANES) {
        UNROLL for (int s = 0; s < ABREAST; s++) v[s] = vload(columns + s * LANES);
        transpose_vectors(v, ABREAST, LANES);
        UNROLL for (int s = 0; s < ABREAST; s++)
            if (s < count) vstore(rows + s * stride, v[s]);
    }
}

/* In order, since a sum may read the targets of earlier ones. */
NOINLINE void work_out_sums(real *columns, const short_sum *sums, ptrdiff_t count) {
    vec total[PARTS];
    UNROLL for (int p = 0; p < PARTS; p++) total[p] = vsplat(0);
    for (const short_sum *sum = sums; sum < sums + count; sum++) {
        vec own[PARTS];
        UNROLL for (int k = 0; k < TERMS; k++) {
            const vec coefficient = vsplat(sum->coefficients[k]);
            UNROLL for (int p = 0; p < PARTS; p++) {
                vec x = vload(columns + (size_t)sum->sources[k] * ABREAST + p * LANES);
                own[p] = k ? vfma(x, coefficient, own[p]) : vmul(x, coefficient);
            }
        }
        const vec goes_on = vsplat(sum->goes_on);
        real *target = columns + (size_t)sum->target * ABREAST;
        UNROLL for (int p = 0; p < PARTS; p++) {
            total[p] = vfma(total[p], goes_on, own[p]);
            vstore(target + p * LANES, total[p]);
        }
    }
}

/* out[j, t] = rows[t, j] for t < count, and 0 from there to the end of that vector */
NOINLINE void transpose_rows(real *out, ptrdiff_t out_stride, const real *rows, int count,
                             int vectors) {
    vec v[LANES];
    for (int first = 0; first < count; first += LANES) {
        for (int j = 0; j < vectors; j++) {
            const real *corner = rows + ((ptrdiff_t)first * vectors + j) * LANES;
            UNROLL for (int t = 0; t < LANES; t++)
                v[t] = first + t < count ? vload(corner + t * vectors * LANES) : vsplat(0);
            transpose_vectors(v, LANES, LANES);
            UNROLL for (int k = 0; k < LANES; k++)
                vstore(out + (j * LANES + k) * out_stride + first, v[k]);
        }
    }
}

/* Lane k of the result is the sum of the lanes of v[k]. Each round halves the number of vectors. */
INLINE vec sum_each(vec *v) {
    UNROLL for (int round = 1; round <= lowest_bit(LANES); round++) {
        const int half = LANES >> round;
        UNROLL for (int k = 0; k < half; k++)
            v[k] = vadd(vzip_low(v[k], v[half + k]), vzip_high(v[k], v[half + k]));
    }
    return v[0];
}

/* out[n] += weight gate[n] (x[i, :] . y[j, :]) for pair n = (i, j), with rows of `vectors` vectors.
 * `out` and `gate` are padded to whole vectors. */
NOINLINE void add_dot_products(real *out, const real *gate, real weight, const uint16_t *pairs,
                               ptrdiff_t count, const real *x, const real *y, ptrdiff_t stride,
                               int vectors) {
    for (ptrdiff_t first = 0; first < count; first += LANES) {
        vec totals[LANES];
        UNROLL for (int k = 0; k < LANES; k++) {
            const uint16_t *pair = pairs + 2 * (first + k < count ? first + k : first);
            const real *a = x + pair[0] * stride, *b = y + pair[1] * stride;
            totals[k] = vmul(vload(a), vload(b));
            for (int v = 1; v < vectors; v++)
                totals[k] = vfma(vload(a + v * LANES), vload(b + v * LANES), totals[k]);
        }
        const vec gated = vmul(sum_each(totals), vload(gate + first));
        vstore(out + first, vfma(gated, vsplat(weight), vload(out + first)));
    }
}

#endif
