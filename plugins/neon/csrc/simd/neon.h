/* AArch64 NEON. Every instruction set's header defines the same names; this one explains them.
 * The operators + - * / and comparisons work on vectors as they are. */

#include <arm_neon.h>

#define LANES 4
typedef float32x4_t vec;
typedef int32x4_t ivec; /* Also the type of comparisons: 0 or -1. */

/* Register tiles: the most vectors in a row, and the rows that fit for each number of vectors. */
#define PANEL_VECTORS 3
#define TILE_ROWS(vectors) ((vectors) == 3 ? 7 : 8)
#define LEAN_TILES 4

INLINE vec vec_splat(float value) { return vdupq_n_f32(value); }
INLINE vec vec_load(const float *from) { return vld1q_f32(from); }
INLINE void vec_store(float *to, vec x) { vst1q_f32(to, x); }

/* Fills a vector with copies of 2 or 4 floats. */
INLINE vec vec_repeat(const float *from, const int count) {
    return count == 4 ? vld1q_f32(from) : vcombine_f32(vld1_f32(from), vld1_f32(from));
}

/* These touch only the first `count` elements, from 1 to LANES. The other lanes load as zero. */
INLINE vec vec_load_part(const float *from, long count) {
    if (count == LANES)
        return vld1q_f32(from);
    vec x = vld1q_lane_f32(from, vdupq_n_f32(0), 0);
    if (count > 1)
        x = vld1q_lane_f32(from + 1, x, 1);
    return count > 2 ? vld1q_lane_f32(from + 2, x, 2) : x;
}

INLINE void vec_store_part(float *to, vec x, long count) {
    if (count == LANES) {
        vst1q_f32(to, x);
        return;
    }
    vst1q_lane_f32(to, x, 0);
    if (count > 1)
        vst1q_lane_f32(to + 1, x, 1);
    if (count > 2)
        vst1q_lane_f32(to + 2, x, 2);
}

INLINE vec vec_load_half(const uint16_t *from) { return vcvt_f32_f16(vreinterpret_f16_u16(vld1_u16(from))); }
INLINE void vec_store_half(uint16_t *to, vec x) { vst1_u16(to, vreinterpret_u16_f16(vcvt_f16_f32(x))); }

/* a * b + c */
INLINE vec vec_fma(vec a, vec b, vec c) { return vfmaq_f32(c, a, b); }
INLINE vec vec_sqrt(vec x) { return vsqrtq_f32(x); }
/* Halves go to even. */
INLINE vec vec_round(vec x) { return vrndnq_f32(x); }
/* A NaN in a or b gives NaN. */
INLINE vec vec_max(vec a, vec b) { return vmaxq_f32(a, b); }
/* A NaN in x stays. */
INLINE vec vec_at_least(vec x, vec bound) { return vmaxq_f32(x, bound); }
INLINE vec vec_at_most(vec x, vec bound) { return vminq_f32(x, bound); }

/* The even or odd lanes of a, then of b; and the low or high halves of a and b, interleaved. */
INLINE vec vec_even(vec a, vec b) { return vuzp1q_f32(a, b); }
INLINE vec vec_odd(vec a, vec b) { return vuzp2q_f32(a, b); }
INLINE vec vec_zip_low(vec a, vec b) { return vzip1q_f32(a, b); }
INLINE vec vec_zip_high(vec a, vec b) { return vzip2q_f32(a, b); }

/* Consecutive floats that one load brings, and that each multiply a whole vector. */
#define SCALARS 4
typedef float32x4_t scalars;

INLINE scalars scalars_load(const float *from) { return vld1q_f32(from); }

INLINE vec vec_fma_scalar(vec a, scalars b, const int index, vec c) {
    switch (index) {
    case 0: return vfmaq_laneq_f32(c, a, b, 0);
    case 1: return vfmaq_laneq_f32(c, a, b, 1);
    case 2: return vfmaq_laneq_f32(c, a, b, 2);
    default: return vfmaq_laneq_f32(c, a, b, 3);
    }
}

#include "neon_integers.h"
