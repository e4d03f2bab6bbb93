/* Products with sparse matrices.
 *
 * Elsewhere a vector holds some tags of one token. A sparse matrix would have to pick single lanes
 * out of it, so here rows are turned first: a vector then holds one tag of several tokens.
 */
#ifndef FASTCRF_SPARSE_H
#define FASTCRF_SPARSE_H

#include "vector.h"

/* A column is one number for each of the ABREAST sequences that take a step together. */
#define ABREAST 8
#define TERMS 4

/* columns[target] = the sum of coefficient * columns[source], plus the last sum if `goes_on` is 1.
 * Every sum has the same size, so that the loop over them has no branch to mispredict. */
typedef struct {
    uint16_t sources[TERMS];
    real coefficients[TERMS];
    real goes_on;
    uint32_t target;
} short_sum;

/* A column is a whole number of parts. */
#if LANES > ABREAST
typedef __m256 part;
#define PART(operation) _mm256_##operation##_ps
#define part_load PART(loadu)
#define part_store PART(storeu)
#define part_splat PART(set1)
#define part_mul PART(mul)
#define part_fma PART(fmadd)
#else
typedef vec part;
#define part_load vload
#define part_store vstore
#define part_splat vsplat
#define part_mul vmul
#define part_fma vfma
#endif
#define PART_LANES ((int)(sizeof(part) / sizeof(real)))
#define PARTS (ABREAST / PART_LANES)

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
    part total[PARTS];
    UNROLL for (int p = 0; p < PARTS; p++) total[p] = part_splat(0);
    for (const short_sum *sum = sums; sum < sums + count; sum++) {
        part own[PARTS];
        UNROLL for (int k = 0; k < TERMS; k++) {
            const part coefficient = part_splat(sum->coefficients[k]);
            UNROLL for (int p = 0; p < PARTS; p++) {
                part x = part_load(columns + (size_t)sum->sources[k] * ABREAST + p * PART_LANES);
                own[p] = k ? part_fma(x, coefficient, own[p]) : part_mul(x, coefficient);
            }
        }
        const part goes_on = part_splat(sum->goes_on);
        real *target = columns + (size_t)sum->target * ABREAST;
        UNROLL for (int p = 0; p < PARTS; p++) {
            total[p] = part_fma(total[p], goes_on, own[p]);
            part_store(target + p * PART_LANES, total[p]);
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

#endif
