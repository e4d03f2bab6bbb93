/* One lane in standard C, for any other processor. See vector.h for the contract. */
#define LANES 1
#define REGISTERS 16

typedef real vec;
typedef union {
    real value;
    real_bits bits;
} real_view;

INLINE vec vload(const real *p) { return *p; }
INLINE void vstore(real *p, vec v) { *p = v; }
INLINE vec vload_head(const real *p, int n, vec fill) { return *p; }
INLINE void vstore_head(real *p, vec v, int n) { *p = v; }
INLINE vec vsplat(real x) { return x; }
INLINE real vfirst(vec v) { return v; }
INLINE vec vadd(vec a, vec b) { return a + b; }
INLINE vec vsub(vec a, vec b) { return a - b; }
INLINE vec vmul(vec a, vec b) { return a * b; }
INLINE vec vdiv(vec a, vec b) { return a / b; }
INLINE vec vmin(vec a, vec b) { return a < b ? a : b; }
INLINE vec vmax(vec a, vec b) { return a > b ? a : b; }
INLINE vec vfma(vec a, vec b, vec c) { return a * b + c; }
INLINE vec vmax_across(vec v) { return v; }
INLINE vec vsum_across(vec v) { return v; }
INLINE vec vzip_low(vec a, vec b) { return a; }
INLINE vec vzip_high(vec a, vec b) { return b; }
INLINE unsigned vequal_bits(vec a, vec b) { return a == b; }
INLINE unsigned vless_bits(vec a, vec b) { return a < b; }
INLINE vec vzero_below(vec v, vec key, vec bound) { return key < bound ? 0 : v; }

INLINE vec vlow_bits_to_exponent(vec v) {
    real_view view = {v};
    view.bits <<= MANTISSA_BITS;
    return view.value;
}

INLINE vec vrescaler(vec v) {
    real_view view = {v}, exponent = {INFINITY};
    view.bits = exponent.bits & ~view.bits;
    return view.value;
}

/* Standard C has no such switch. Denormals then cost time, but change no result that matters. */
INLINE uint64_t flush_denormals(void) { return 0; }
INLINE void restore_denormals(uint64_t mode) {}
