/* What compilers spell differently. */
#ifndef FASTCRF_COMPILER_H
#define FASTCRF_COMPILER_H

#include <stdint.h>

#if defined(_MSC_VER)
#include <intrin.h>
#define FORCED_INLINE __forceinline
#define NOINLINE static __declspec(noinline)
#define UNROLL
#if defined(_M_X64) || defined(_M_IX86)
#define PREFETCH(p) _mm_prefetch((const char *)(p), _MM_HINT_T0)
#else
#define PREFETCH(p) __prefetch(p)
#endif
#else
#define NOINLINE static __attribute__((noinline, unused))
#define PREFETCH(p) __builtin_prefetch(p)
#if defined(FASTCRF_SANITIZE)
/* Instrumenting each specialised copy of a loop takes minutes, and checks the same accesses. */
#define FORCED_INLINE inline
#define UNROLL
#else
#define FORCED_INLINE inline __attribute__((always_inline))
#define UNROLL _Pragma("GCC unroll 16")
#endif
#endif

#define INLINE static FORCED_INLINE

/* The position of the lowest set bit; `bits` is not 0. */
INLINE int lowest_bit(uint64_t bits) {
#if defined(_MSC_VER) && !defined(_WIN64)
    unsigned long position;
    if (_BitScanForward(&position, (uint32_t)bits)) return (int)position;
    _BitScanForward(&position, (uint32_t)(bits >> 32));
    return 32 + (int)position;
#elif defined(_MSC_VER)
    unsigned long position;
    _BitScanForward64(&position, bits);
    return (int)position;
#else
    return __builtin_ctzll(bits);
#endif
}

#endif
