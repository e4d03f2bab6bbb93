/* Which instruction sets this processor and its operating system can run. */
#ifndef FASTCRF_CPU_H
#define FASTCRF_CPU_H

#if defined(__x86_64__) || defined(_M_X64)

#if defined(_MSC_VER)
#include <intrin.h>
static void cpu_leaf(int leaf, unsigned out[4]) { __cpuidex((int *)out, leaf, 0); }
static unsigned saved_registers(void) { return (unsigned)_xgetbv(0); }
#else
#include <cpuid.h>
static void cpu_leaf(int leaf, unsigned out[4]) {
    __cpuid_count(leaf, 0, out[0], out[1], out[2], out[3]);
}
static unsigned saved_registers(void) {
    unsigned low, high;
    __asm__ volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
    return low;
}
#endif

static int has_all(unsigned bits, unsigned wanted) { return (bits & wanted) == wanted; }

static int cpu_has_avx2(void) {
    const unsigned fma = 1u << 12, xgetbv = 1u << 27, avx = 1u << 28, avx2 = 1u << 5, ymm = 0x06;
    unsigned highest[4], basic[4], extended[4];
    cpu_leaf(0, highest);
    if (highest[0] < 7) return 0;
    cpu_leaf(1, basic);
    cpu_leaf(7, extended);
    return has_all(basic[2], fma | xgetbv | avx) && has_all(extended[1], avx2) &&
           has_all(saved_registers(), ymm);
}

/* The kernels ask only for F, but MSVC has one switch for F, DQ, CD, BW and VL together. */
static int cpu_has_avx512(void) {
    const unsigned subsets = 1u << 16 | 1u << 17 | 1u << 28 | 1u << 30 | 1u << 31, zmm = 0xE0;
    unsigned extended[4];
    if (!cpu_has_avx2()) return 0;
    cpu_leaf(7, extended);
    return has_all(extended[1], subsets) && has_all(saved_registers(), zmm);
}

#else
static int cpu_has_avx2(void) { return 0; }
static int cpu_has_avx512(void) { return 0; }
#endif

static int cpu_has_neon(void) {
#if defined(__aarch64__)
    return 1;
#else
    return 0;
#endif
}

#endif
