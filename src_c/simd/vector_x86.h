/* SSE2, AVX2 with FMA, and AVX-512F. See vector.h for the contract. */
#include <immintrin.h>

#define JOIN_(a, b, c) a##b##c
#define JOIN(a, b, c) JOIN_(a, b, c)

#if defined(FASTCRF_AVX512)
#define WIDTH 512
#define PREFIX _mm512_
#elif defined(FASTCRF_AVX2)
#define WIDTH 256
#define PREFIX _mm256_
#else
#define WIDTH 128
#define PREFIX _mm_
#endif

#define LANES (WIDTH / FASTCRF_BITS)
#define REGISTERS (WIDTH == 512 ? 32 : 16)

/* X86(add) is _mm256_add_ps, _mm_add_pd and so on. */
#define X86(name) JOIN(PREFIX, name, BY_PRECISION(_ps, _pd))
#define X86_INT(name) JOIN(PREFIX, name, BY_PRECISION(_epi32, _epi64))
#define AS_INT JOIN(PREFIX, BY_PRECISION(castps_si, castpd_si), WIDTH)
#define AS_REAL X86(JOIN(cast, si, WIDTH))

typedef BY_PRECISION(JOIN(__, m, WIDTH), JOIN(__m, WIDTH, d)) vec;

INLINE vec vload(const real *p) { return X86(loadu)(p); }
INLINE void vstore(real *p, vec v) { X86(storeu)(p, v); }
INLINE vec vsplat(real x) { return X86(set1)(x); }
INLINE real vfirst(vec v) { return JOIN(PREFIX, cvt, BY_PRECISION(ss_f32, sd_f64))(v); }
INLINE vec vadd(vec a, vec b) { return X86(add)(a, b); }
INLINE vec vsub(vec a, vec b) { return X86(sub)(a, b); }
INLINE vec vmul(vec a, vec b) { return X86(mul)(a, b); }
INLINE vec vdiv(vec a, vec b) { return X86(div)(a, b); }
INLINE vec vmin(vec a, vec b) { return X86(min)(a, b); }
INLINE vec vmax(vec a, vec b) { return X86(max)(a, b); }

INLINE vec vfma(vec a, vec b, vec c) {
#if WIDTH == 128
    return vadd(vmul(a, b), c);
#else
    return X86(fmadd)(a, b, c);
#endif
}

INLINE vec vlow_bits_to_exponent(vec v) { return AS_REAL(X86_INT(slli)(AS_INT(v), MANTISSA_BITS)); }

/* Inverting the exponent's bits turns 2^e into 2^(1 - e). */
INLINE vec vrescaler(vec v) {
    return AS_REAL(JOIN(PREFIX, andnot_si, WIDTH)(AS_INT(v), AS_INT(vsplat(INFINITY))));
}

/* Exchange neighbouring runs of `bits` bits. */
INLINE vec vswap(vec v, int bits) {
#if WIDTH == 512
    if (bits == 256) return AS_REAL(_mm512_shuffle_i32x4(AS_INT(v), AS_INT(v), 0x4E));
    if (bits == 128) return AS_REAL(_mm512_shuffle_i32x4(AS_INT(v), AS_INT(v), 0xB1));
#elif WIDTH == 256
    if (bits == 128) return X86(permute2f128)(v, v, 1);
#endif
#if FASTCRF_BITS == 32
    return bits == 64 ? X86(shuffle)(v, v, 0x4E) : X86(shuffle)(v, v, 0xB1);
#else
    return X86(shuffle)(v, v, 0x55 & ((1 << LANES) - 1));
#endif
}

INLINE vec vmax_across(vec v) {
    UNROLL for (int bits = WIDTH / 2; bits >= FASTCRF_BITS; bits /= 2) v = vmax(v, vswap(v, bits));
    return v;
}

INLINE vec vsum_across(vec v) {
    UNROLL for (int bits = WIDTH / 2; bits >= FASTCRF_BITS; bits /= 2) v = vadd(v, vswap(v, bits));
    return v;
}

#if WIDTH == 512
INLINE vec vzip(vec a, vec b, int high) {
    __m512i from = BY_PRECISION(
        _mm512_setr_epi32(0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23),
        _mm512_setr_epi64(0, 8, 1, 9, 2, 10, 3, 11));
    __m512i half = BY_PRECISION(_mm512_set1_epi32, _mm512_set1_epi64)(high * LANES / 2);
    return X86(permutex2var)(a, X86_INT(add)(from, half), b);
}
#elif WIDTH == 256
INLINE vec vzip(vec a, vec b, int high) {
    vec x = X86(unpacklo)(a, b), y = X86(unpackhi)(a, b); /* within each 128 bits */
    return high ? X86(permute2f128)(x, y, 0x31) : X86(permute2f128)(x, y, 0x20);
}
#else
INLINE vec vzip(vec a, vec b, int high) { return high ? X86(unpackhi)(a, b) : X86(unpacklo)(a, b); }
#endif
INLINE vec vzip_low(vec a, vec b) { return vzip(a, b, 0); }
INLINE vec vzip_high(vec a, vec b) { return vzip(a, b, 1); }

#if WIDTH == 512

#define COMPARE JOIN(PREFIX, cmp, BY_PRECISION(_ps_mask, _pd_mask))

INLINE unsigned vequal_bits(vec a, vec b) { return COMPARE(a, b, _CMP_EQ_OQ); }
INLINE unsigned vless_bits(vec a, vec b) { return COMPARE(a, b, _CMP_LT_OQ); }
INLINE vec vzero_below(vec v, vec key, vec bound) {
    return X86(maskz_mov)(~vless_bits(key, bound), v);
}
INLINE vec vload_head(const real *p, int n, vec fill) {
    return X86(mask_loadu)(fill, (1u << n) - 1, p);
}
INLINE void vstore_head(real *p, vec v, int n) { X86(mask_storeu)(p, (1u << n) - 1, v); }

#else

#if WIDTH == 256
INLINE vec vequal(vec a, vec b) { return X86(cmp)(a, b, _CMP_EQ_OQ); }
INLINE vec vless(vec a, vec b) { return X86(cmp)(a, b, _CMP_LT_OQ); }
#else
INLINE vec vequal(vec a, vec b) { return X86(cmpeq)(a, b); }
INLINE vec vless(vec a, vec b) { return X86(cmplt)(a, b); }
#endif

INLINE unsigned vequal_bits(vec a, vec b) { return X86(movemask)(vequal(a, b)); }
INLINE unsigned vless_bits(vec a, vec b) { return X86(movemask)(vless(a, b)); }
INLINE vec vzero_below(vec v, vec key, vec bound) { return X86(andnot)(vless(key, bound), v); }

INLINE vec vload_head(const real *p, int n, vec fill) {
#if WIDTH == 256
    static const real lane[8] = {0, 1, 2, 3, 4, 5, 6, 7};
    vec wanted = vless(vload(lane), vsplat((real)n));
    return X86(or)(X86(maskload)(p, AS_INT(wanted)), X86(andnot)(wanted, fill));
#elif FASTCRF_BITS == 32
    real f = vfirst(fill);
    return n == 4 ? vload(p) : _mm_setr_ps(p[0], n > 1 ? p[1] : f, n > 2 ? p[2] : f, f);
#else
    return n == 2 ? vload(p) : _mm_loadl_pd(fill, p);
#endif
}

/* AVX2's masked store is microcoded on AMD, so write pieces of 16, 8 and 4 bytes. */
INLINE void vstore_head(real *p, vec v, int n) {
    if (n == LANES) {
        vstore(p, v);
        return;
    }
    char *out = (char *)p;
    int bytes = n * (int)sizeof(real);
#if WIDTH == 256
    __m128i rest = _mm256_castsi256_si128(AS_INT(v));
    if (bytes & 16) {
        _mm_storeu_si128((__m128i *)out, rest);
        rest = _mm256_extracti128_si256(AS_INT(v), 1);
        out += 16;
    }
#else
    __m128i rest = AS_INT(v);
#endif
    if (bytes & 8) {
        _mm_storel_epi64((__m128i *)out, rest);
        rest = _mm_srli_si128(rest, 8);
        out += 8;
    }
    if (bytes & 4) _mm_store_ss((float *)out, _mm_castsi128_ps(rest));
}

#endif

INLINE uint64_t flush_denormals(void) {
    unsigned mode = _mm_getcsr();
    _mm_setcsr(0x9FC0); /* flush to zero, denormals are zero, round to nearest, no traps */
    return mode;
}

INLINE void restore_denormals(uint64_t mode) { _mm_setcsr((unsigned)mode); }
