/* What compilers spell differently. */
#ifndef FASTCRF_COMPILER_H
#define FASTCRF_COMPILER_H

#if defined(_MSC_VER)
#include <intrin.h>
#define FORCED_INLINE __forceinline
#define NOINLINE static __declspec(noinline)
#define UNROLL
#if defined(_M_X64)
#define PREFETCH(p) _mm_prefetch((const char *)(p), _MM_HINT_T0)
#else
#define PREFETCH(p) __prefetch(p)
#endif
#else
#define FORCED_INLINE inline __attribute__((always_inline))
#define NOINLINE static __attribute__((noinline, unused))
#define UNROLL _Pragma("GCC unroll 16")
#define PREFETCH(p) __builtin_prefetch(p)
#endif

#define INLINE static FORCED_INLINE

#endif
