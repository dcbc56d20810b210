/* The twin of neon.h for every other CPU, in the compiler's generic vectors. */

#define LANES 4
typedef float vec __attribute__((vector_size(16)));
typedef int32_t ivec __attribute__((vector_size(16)));

#define PANEL_VECTORS 2
#define TILE_ROWS(vectors) 4
#define LEAN_TILES 2

#define EACH_LANE(value) \
    vec result = {0}; \
    for (int lane = 0; lane < LANES; lane++) \
        result[lane] = value; \
    return result

static float half_to_float(uint16_t bits) {
    int exponent = bits >> 10 & 31, fraction = bits & 1023;
    float size = exponent == 31 ? (fraction ? NAN : INFINITY)
                 : exponent     ? ldexpf(fraction + 1024, exponent - 25)
                                : ldexpf(fraction, -24);
    return bits >> 15 ? -size : size;
}

static uint16_t float_to_half(float value) {
    uint16_t sign = signbit(value) ? 0x8000 : 0;
    float size = fabsf(value);
    if (!(size < 65520))
        return sign | (isnan(value) ? 0x7e00 : 0x7c00);
    int exponent = size < 0x1p-14f ? -14 : ilogbf(size);
    return sign | (((exponent + 14) << 10) + (int)rintf(ldexpf(size, 10 - exponent)));
}

INLINE vec vec_splat(float value) { return (vec){value, value, value, value}; }
INLINE vec vec_load(const float *from) { return (vec){from[0], from[1], from[2], from[3]}; }
INLINE void vec_store(float *to, vec x) { memcpy(to, &x, sizeof x); }

INLINE vec vec_repeat(const float *from, const int count) { EACH_LANE(from[lane % count]); }
static vec vec_load_part(const float *from, long count) { EACH_LANE(lane < count ? from[lane] : 0); }
static void vec_store_part(float *to, vec x, long count) { memcpy(to, &x, count * sizeof(float)); }
static vec vec_load_half(const uint16_t *from) { EACH_LANE(half_to_float(from[lane])); }

static void vec_store_half(uint16_t *to, vec x) {
    for (int lane = 0; lane < LANES; lane++)
        to[lane] = float_to_half(x[lane]);
}

INLINE vec vec_fma(vec a, vec b, vec c) { return a * b + c; }
static vec vec_sqrt(vec x) { EACH_LANE(sqrtf(x[lane])); }
static vec vec_round(vec x) { EACH_LANE(rintf(x[lane])); }
static vec vec_max(vec a, vec b) { EACH_LANE(a[lane] > b[lane] || isnan(a[lane]) ? a[lane] : b[lane]); }
static vec vec_at_least(vec x, vec bound) { EACH_LANE(x[lane] < bound[lane] ? bound[lane] : x[lane]); }
static vec vec_at_most(vec x, vec bound) { EACH_LANE(x[lane] > bound[lane] ? bound[lane] : x[lane]); }

INLINE vec vec_even(vec a, vec b) { return (vec){a[0], a[2], b[0], b[2]}; }
INLINE vec vec_odd(vec a, vec b) { return (vec){a[1], a[3], b[1], b[3]}; }
INLINE vec vec_zip_low(vec a, vec b) { return (vec){a[0], b[0], a[1], b[1]}; }
INLINE vec vec_zip_high(vec a, vec b) { return (vec){a[2], b[2], a[3], b[3]}; }

#include "one_scalar.h"

#include "plain_integers.h"
