/* The register that sets how a thread rounds, whether it flushes tiny numbers to zero, and which exceptions trap. */

#if defined(__x86_64__)
enum { DEFAULT_FLOAT_MODE = 0x1F80, FLOAT_STATUS_BITS = 0x3F };
static uint64_t float_mode(void) { return __builtin_ia32_stmxcsr() & ~FLOAT_STATUS_BITS; }
static void set_float_mode(uint64_t mode) { __builtin_ia32_ldmxcsr(mode); }
#elif defined(__aarch64__)
enum { DEFAULT_FLOAT_MODE = 0 };
static uint64_t float_mode(void) {
    uint64_t mode;
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
}
static void set_float_mode(uint64_t mode) { __asm__ volatile("msr fpcr, %0" : : "r"(mode)); }
#else
#include <fenv.h>
enum { DEFAULT_FLOAT_MODE = FE_TONEAREST };
static uint64_t float_mode(void) { return fegetround(); }
static void set_float_mode(uint64_t mode) { fesetround(mode); }
#endif
