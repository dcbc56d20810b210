// Macros and index arithmetic for every kernel. `arguments.py` packs the structures.

#define INLINE static inline __attribute__((always_inline))
#define UNROLLED _Pragma("unroll")
#define JOIN(a, b) JOIN_EXPANDED(a, b)
#define JOIN_EXPANDED(a, b) a##b
#define QUAD(type) JOIN(type, 4)
#define CONVERT4(type) JOIN(convert_, QUAD(type))

// A tensor is passed as a buffer and an offset in bytes. A kernel begins by applying the offset with LOCATE.
#define TENSOR(type, name) global type *restrict name, const ulong name##_offset
#define LOCATE(name) (name = (global void *)((global char *)name + name##_offset))

// The tuner may define WORDS_0, WORDS_1 and so on as the contents of a kernel's structures, which makes them constants.
// A compound literal would be shorter, but crashes Mesa's compiler.
#ifdef WORDS_0
#define COMPILED_IN(type, name, number)                                                \
    do {                                                                               \
        union { uint words[sizeof(type) / 4]; type value; } fixed;                     \
        const uint words[] = {WORDS_##number};                                         \
        UNROLLED for (int i = 0; i < sizeof(type) / 4; i++) fixed.words[i] = words[i]; \
        name = fixed.value;                                                            \
    } while (0)
#else
#define COMPILED_IN(type, name, number)
#endif

// The first `count` of four adjacent elements. `whole` promises that all four exist and are aligned.
#define LOAD4(type, from, count, whole)           \
    ((whole) ? *(global const QUAD(type) *)(from) \
             : (QUAD(type))((from)[0], (from)[(count) > 1], (from)[(count) > 2 ? 2 : 0], (from)[(count) > 3 ? 3 : 0]))

#define STORE4(type, value, to, count, whole)      \
    do {                                           \
        if (whole) {                               \
            *(global QUAD(type) *)(to) = (value);  \
        } else {                                   \
            (to)[0] = (value).s0;                  \
            if ((count) > 1) (to)[1] = (value).s1; \
            if ((count) > 2) (to)[2] = (value).s2; \
            if ((count) > 3) (to)[3] = (value).s3; \
        }                                          \
    } while (0)

// Unlike max and min, these give NaN if either operand is NaN.
#define LARGER(a, b) ((a) > (b) || (a) != (a) ? (a) : (b))
#define SMALLER(a, b) ((a) < (b) || (a) != (a) ? (a) : (b))

// Divides numbers from 0 to 2^31 - 1 by multiplying, since GPUs have no instruction for it.
typedef struct {
    int value;
    uint multiplier, shift;
} Divisor;

INLINE int quotient(int n, Divisor d) { return (mul_hi((uint)n, d.multiplier) + n) >> d.shift; }

// Splits the fastest-changing coordinate off `index`.
INLINE int split_off(int *index, Divisor size) {
    const int whole = *index;
    *index = quotient(whole, size);
    return whole - *index * size.value;
}

// OpenCL's division may be 2.5 units off in the last place. One Newton step rounds it correctly.
INLINE float divide(float a, float b) {
    const float rough = a / b, refined = rough + fma(-rough, b, a) / b;
    return isfinite(refined) && rough != 0 ? refined : rough;
}
