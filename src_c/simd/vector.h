/* Vectors of `real`, as wide as the instruction set allows.
 *
 * The build sets FASTCRF_BITS (32 or 64) and at most one of FASTCRF_AVX2, FASTCRF_AVX512 and
 * FASTCRF_NEON. Each back end defines `vec`, LANES, REGISTERS and the same operations:
 *
 *   vload(p), vstore(p, v)       LANES values at any alignment
 *   vload_head(p, n, fill)       the first n values, 1 <= n <= LANES, then `fill`; reads no more
 *   vstore_head(p, v, n)         the first n lanes; writes no more
 *   vsplat(x), vfirst(v)         scalar to vector and back
 *   vadd, vsub, vmul, vdiv, vmin, vmax, vfma(a, b, c) = a b + c
 *   vmax_across, vsum_across     the reduction, in every lane
 *   vzip_low, vzip_high          the two halves of a[0], b[0], a[1], b[1], ...
 *   vequal_bits, vless_bits      one bit per lane; NaN compares false
 *   vzero_below(v, key, bound)   v, but 0 where key < bound
 *   vrescaler(v)                 the power of two that brings a positive v into [2, 4)
 *   vlow_bits_to_exponent(v)     the bit pattern, shifted left past the mantissa
 *
 * and flush_denormals() / restore_denormals(mode), which hold for the calling thread.
 */
#ifndef FASTCRF_VECTOR_H
#define FASTCRF_VECTOR_H

#include <float.h>
#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "compiler.h"

/* The recursions are specialised by passing them constants, so `cdef inline` must be binding. */
#undef CYTHON_INLINE
#define CYTHON_INLINE FORCED_INLINE

#if FASTCRF_BITS == 32
typedef float real;
typedef uint32_t real_bits;
#define BY_PRECISION(single, twice) single
#else
typedef double real;
typedef uint64_t real_bits;
#define BY_PRECISION(single, twice) twice
#endif

#define MANTISSA_BITS BY_PRECISION(23, 52)
#define EXPONENT_BIAS BY_PRECISION(127, 1023)
#define TINY BY_PRECISION(FLT_MIN, DBL_MIN)
#define EPSILON BY_PRECISION(FLT_EPSILON, DBL_EPSILON)

#if defined(FASTCRF_NEON)
#include "vector_neon.h"
#elif defined(__x86_64__) || defined(_M_X64)
#include "vector_x86.h"
#else
#include "vector_scalar.h"
#endif

#define ALL_LANES ((1u << LANES) - 1)

/* log2 of a power of two. */
INLINE int exponent_of(real power) {
    real_bits bits;
    memcpy(&bits, &power, sizeof bits);
    return (int)(bits >> MANTISSA_BITS) - EXPONENT_BIAS;
}

INLINE vec vabs(vec x) { return vmax(x, vsub(vsplat(0), x)); }

/* exp(x) for x <= 0, to about one ulp. exp(0) is 1, and a result below TINY is 0.
 *
 * x = n ln 2 + r with |r| <= ln 2 / 2, so exp(x) = 2^n exp(r). The polynomial is 1 + r + r^2 q(r),
 * where q interpolates (exp(r) - 1 - r) / r^2 at the Chebyshev nodes.
 */
INLINE vec vexp(vec x) {
#if FASTCRF_BITS == 32
    static const real terms[] = {
        0.001392617611993558f, 0.008363173074513711f, 0.041666554662050534f, 0.1666657702559799f,
        0.5f, 1.0f, 1.0f};
    const real lowest = -88.0f, ln2_high = 0.693359375f, ln2_low = -2.1219444005469057e-4f;
#else
    static const real terms[] = {
        2.5100375832561234e-08, 2.7620075879983367e-07, 2.7557268480310024e-06,
        2.4801521322368692e-05, 0.00019841269863040545, 0.0013888888917196719,
        0.008333333333330065, 0.041666666666624164, 0.16666666666666669, 0.5000000000000001,
        1.0, 1.0};
    const real lowest = -709.0, ln2_high = 0.693145751953125, ln2_low = 1.4286068203094173e-06;
#endif
    /* Adding this rounds to an integer, and leaves n + bias in the low bits. */
    const vec rounder = vsplat((real)(3ull << (MANTISSA_BITS - 1)) + EXPONENT_BIAS);
    x = vmax(x, vsplat(lowest)); /* there n + bias is 0, the bit pattern of zero */
    vec biased = vfma(x, vsplat((real)1.4426950408889634), rounder);
    vec n = vsub(biased, rounder);
    vec r = vfma(n, vsplat(-ln2_low), vfma(n, vsplat(-ln2_high), x));
    vec sum = vsplat(terms[0]);
    UNROLL for (size_t i = 1; i < sizeof terms / sizeof *terms; i++)
        sum = vfma(sum, r, vsplat(terms[i]));
    return vmul(sum, vlow_bits_to_exponent(biased));
}

#endif
