/* Finds the instruction sets that this CPU has. */

#include "api.h"

extern const struct kernel_set ferrule_neon_kernels, ferrule_avx512_kernels, ferrule_avx2_kernels;
extern const struct kernel_set ferrule_plain_kernels;

int ferrule_kernel_sets(const struct kernel_set **sets) {
    int count = 0;
#if defined(__aarch64__)
    sets[count++] = &ferrule_neon_kernels; /* Every AArch64 CPU has it. */
#elif defined(__x86_64__)
    if (__builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl"))
        sets[count++] = &ferrule_avx512_kernels;
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        sets[count++] = &ferrule_avx2_kernels;
#endif
    sets[count++] = &ferrule_plain_kernels;
    return count;
}
