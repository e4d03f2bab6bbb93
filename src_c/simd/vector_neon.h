/* AArch64 NEON. See vector.h for the contract. */
#include <arm_neon.h>

#define LANES (128 / FASTCRF_BITS)
#define REGISTERS 32

#define NEON(name) BY_PRECISION(name##_f32, name##_f64)
#define NEON_INT(name) BY_PRECISION(name##_u32, name##_u64)
#define AS_INT BY_PRECISION(vreinterpretq_u32_f32, vreinterpretq_u64_f64)
#define AS_REAL BY_PRECISION(vreinterpretq_f32_u32, vreinterpretq_f64_u64)

typedef BY_PRECISION(float32x4_t, float64x2_t) vec;
typedef BY_PRECISION(uint32x4_t, uint64x2_t) vec_bits;

INLINE vec vload(const real *p) { return NEON(vld1q)(p); }
INLINE void vstore(real *p, vec v) { NEON(vst1q)(p, v); }
INLINE vec vsplat(real x) { return NEON(vdupq_n)(x); }
INLINE real vfirst(vec v) { return NEON(vgetq_lane)(v, 0); }
INLINE vec vadd(vec a, vec b) { return NEON(vaddq)(a, b); }
INLINE vec vsub(vec a, vec b) { return NEON(vsubq)(a, b); }
INLINE vec vmul(vec a, vec b) { return NEON(vmulq)(a, b); }
INLINE vec vdiv(vec a, vec b) { return NEON(vdivq)(a, b); }
INLINE vec vmin(vec a, vec b) { return NEON(vminq)(a, b); }
INLINE vec vmax(vec a, vec b) { return NEON(vmaxq)(a, b); }
INLINE vec vfma(vec a, vec b, vec c) { return NEON(vfmaq)(c, a, b); }
INLINE vec vmax_across(vec v) { return vsplat(NEON(vmaxvq)(v)); }
INLINE vec vsum_across(vec v) { return vsplat(NEON(vaddvq)(v)); }
INLINE vec vzip_low(vec a, vec b) { return NEON(vzip1q)(a, b); }
INLINE vec vzip_high(vec a, vec b) { return NEON(vzip2q)(a, b); }

INLINE vec vlow_bits_to_exponent(vec v) {
    return AS_REAL(NEON_INT(vshlq_n)(AS_INT(v), MANTISSA_BITS));
}

/* Inverting the exponent's bits turns 2^e into 2^(1 - e). */
INLINE vec vrescaler(vec v) { return AS_REAL(NEON_INT(vbicq)(AS_INT(vsplat(INFINITY)), AS_INT(v))); }

INLINE unsigned lane_bits(vec_bits is_set) {
    static const real_bits bit[4] = {1, 2, 4, 8};
    return (unsigned)NEON_INT(vaddvq)(NEON_INT(vandq)(is_set, NEON_INT(vld1q)(bit)));
}

INLINE unsigned vequal_bits(vec a, vec b) { return lane_bits(NEON(vceqq)(a, b)); }
INLINE unsigned vless_bits(vec a, vec b) { return lane_bits(NEON(vcltq)(a, b)); }
INLINE vec vzero_below(vec v, vec key, vec bound) {
    return AS_REAL(NEON_INT(vbicq)(AS_INT(v), NEON(vcltq)(key, bound)));
}

INLINE vec vload_head(const real *p, int n, vec fill) {
    if (n == LANES) return vload(p);
    fill = NEON(vld1q_lane)(p, fill, 0);
#if LANES == 4
    if (n > 1) fill = vld1q_lane_f32(p + 1, fill, 1);
    if (n > 2) fill = vld1q_lane_f32(p + 2, fill, 2);
#endif
    return fill;
}

INLINE void vstore_head(real *p, vec v, int n) {
    if (n == LANES) {
        vstore(p, v);
        return;
    }
    NEON(vst1q_lane)(p, v, 0);
#if LANES == 4
    if (n > 1) vst1q_lane_f32(p + 1, v, 1);
    if (n > 2) vst1q_lane_f32(p + 2, v, 2);
#endif
}

INLINE void restore_denormals(uint64_t mode) {
    __asm__ volatile("msr fpcr, %0" : : "r"(mode) : "memory");
}

INLINE uint64_t flush_denormals(void) {
    uint64_t mode;
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
    restore_denormals(mode | 1u << 24);
    return mode;
}
