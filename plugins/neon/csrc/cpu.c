/* Finds the instruction sets that this CPU has. */

#if defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>
#endif

#include "api.h"

extern struct kernel_set ferrule_neon_i8mm_kernels, ferrule_neon_dot_kernels, ferrule_neon_kernels, ferrule_plain_kernels;
extern struct kernel_set ferrule_avx512_vnni_kernels, ferrule_avx512_kernels, ferrule_avx2_kernels;

/* An extension for integers leaves the other kernels as they are, so those are compiled only once. */
static inline const struct kernel_set *extending(struct kernel_set *set, const struct kernel_set *base) {
    set->general = base->general, set->floats = base->floats;
    return set;
}

int ferrule_kernel_sets(const struct kernel_set **sets) {
    int count = 0;
#if defined(__aarch64__)
#if defined(__linux__)
    int dot = (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0;
    if (dot && getauxval(AT_HWCAP2) & HWCAP2_I8MM)
        sets[count++] = extending(&ferrule_neon_i8mm_kernels, &ferrule_neon_kernels);
    if (dot)
        sets[count++] = extending(&ferrule_neon_dot_kernels, &ferrule_neon_kernels);
#endif
    sets[count++] = &ferrule_neon_kernels; /* Every AArch64 CPU has it. */
#elif defined(__x86_64__)
    int avx512 = __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
    if (avx512 && __builtin_cpu_supports("avx512vnni"))
        sets[count++] = extending(&ferrule_avx512_vnni_kernels, &ferrule_avx512_kernels);
    if (avx512)
        sets[count++] = &ferrule_avx512_kernels;
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        sets[count++] = &ferrule_avx2_kernels;
#endif
    sets[count++] = &ferrule_plain_kernels;
    return count;
}
