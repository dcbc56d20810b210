/* The plain twin of neon_integers.h. */

typedef uint8_t bvec __attribute__((vector_size(16)));

#include "unmasked.h"

INLINE ivec vec_to_integers(vec x) { return __builtin_convertvector(vec_round(x), ivec); }

static vec within_steps(vec x) { EACH_LANE(x[lane] > 0x1p20f ? 0x1p20f : x[lane] > -0x1p20f ? x[lane] : -0x1p20f); }
INLINE ivec vec_to_steps(vec x) { return vec_to_integers(within_steps(x)); }

static ivec ivec_load_bytes(const uint8_t *from, long count) {
    ivec x = {0};
    for (long lane = 0; lane < count; lane++)
        x[lane] = from[lane];
    return x;
}

static void ivec_store_bytes(uint8_t *to, ivec x, long count) {
    for (long lane = 0; lane < count; lane++)
        to[lane] = x[lane];
}

#define EACH_BYTE(value) \
    bvec result = {0}; \
    for (int i = 0; i < 16; i++) \
        result[i] = value; \
    return result

INLINE bvec bvec_max(bvec a, bvec b) { return a ^ ((a ^ b) & (bvec)(b > a)); }
INLINE bvec bvec_min(bvec a, bvec b) { return a ^ ((a ^ b) & (bvec)(b < a)); }
INLINE bvec bvec_in_order(bvec x) { return x; }
static bvec bvec_look_up(const bvec table[16], bvec x) { EACH_BYTE(((const uint8_t *)table)[x[i]]); }

static void bvec_spread(bvec x, ivec spread[4]) {
    int32_t lanes[16];
    for (int i = 0; i < 16; i++)
        lanes[i] = x[i];
    memcpy(spread, lanes, sizeof lanes);
}

typedef int16_t shorts __attribute__((vector_size(16)));

INLINE int32_t saturated(int32_t value, int32_t lowest, int32_t highest) { return value < lowest ? lowest : value > highest ? highest : value; }

/* It leaves room for any zero point to be added. */
static __attribute__((noinline)) ivec halves_gather(ivec a, ivec b) {
    shorts result = {0};
    for (int i = 0; i < 8; i++)
        result[i] = saturated(i < 4 ? a[i] : b[i - 4], -1024, 1024);
    return (ivec)result;
}

INLINE ivec halves_add(ivec a, ivec b) { return (ivec)((shorts)a + (shorts)b); }
static __attribute__((noinline)) bvec bvec_gather(ivec a, ivec b) { EACH_BYTE(saturated(((shorts)(i < 8 ? a : b))[i % 8], 0, 255)); }

#define INTEGER_VECTORS 2
#define INTEGER_ROWS(vectors) 4
#define LANE_OPERANDS 2
#define SIGNED_VALUES false

static void bvec_interleave(const bvec x[2], ivec spread[4]) {
    int32_t lanes[16];
    for (int i = 0; i < 16; i++)
        lanes[i] = x[0][i] | x[1][i] << 16;
    memcpy(spread, lanes, sizeof lanes);
}

INLINE ivec ivec_dot(ivec weights, ivec values, ivec sums) {
    typedef uint32_t wrapping __attribute__((vector_size(16)));
    ivec products = (((weights & 0xffff) ^ 0x8000) - 0x8000) * (values & 0xffff) + (weights >> 16) * (values >> 16);
    return (ivec)((wrapping)sums + (wrapping)products);
}

INLINE ivec ivec_dot_scalar(ivec weights, scalars values, const int index, ivec sums) { return ivec_dot(weights, (ivec)values, sums); }
