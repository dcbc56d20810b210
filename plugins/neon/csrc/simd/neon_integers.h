/* The integer half of neon.h. */

typedef uint8x16_t bvec; /* A vector of bytes. */

#include "unmasked.h"

/* The nearest integers, with halves going to even. */
INLINE ivec vec_to_integers(vec x) { return vcvtnq_s32_f32(x); }

/* Likewise for any floats, if they are to be saturated to 16 bits. NaN counts as the lowest. */
INLINE ivec vec_to_steps(vec x) { return vcvtnq_s32_f32(vmaxnmq_f32(x, vec_splat(-0x1p20f))); }

/* Unsigned bytes as lanes, and each lane's lowest byte. */
INLINE ivec ivec_load_bytes(const uint8_t *from, long count) {
    uint32_t bytes = 0;
    copy_lanes(&bytes, from, count, LANES, 1);
    return vreinterpretq_s32_u32(vmovl_u16(vget_low_u16(vmovl_u8(vcreate_u8(bytes)))));
}

INLINE void ivec_store_bytes(uint8_t *to, ivec x, long count) {
    uint8x8_t bytes = vqtbl1_u8(vreinterpretq_u8_s32(x), vcreate_u8(0x0c080400));
    uint32_t word = vget_lane_u32(vreinterpret_u32_u8(bytes), 0);
    copy_lanes(to, &word, count, LANES, 1);
}

INLINE bvec bvec_max(bvec a, bvec b) { return vmaxq_u8(a, b); }
INLINE bvec bvec_min(bvec a, bvec b) { return vminq_u8(a, b); }

/* Spreads bytes over four vectors: of every 16 bytes, each vector takes four that are neighbours. */
INLINE void bvec_spread(bvec x, ivec spread[4]) {
    UNROLL for (int i = 0; i < 4; i++) {
        uint32x4_t picks = (uint32x4_t){0, 1, 2, 3} + (0xffffff00 + 4 * i);
        spread[i] = (ivec)vqtbl1q_u8(x, (bvec)picks);
    }
}

/* Two saturating steps gather them again: to signed 16-bit halves, and from there to unsigned bytes. */
INLINE ivec halves_gather(ivec a, ivec b) { return (ivec)vqmovn_high_s32(vqmovn_s32(a), b); }
INLINE ivec halves_add(ivec a, ivec b) { return (ivec)vqaddq_s16((int16x8_t)a, (int16x8_t)b); }
INLINE bvec bvec_gather(ivec a, ivec b) { return vqmovun_high_s16(vqmovun_s16((int16x8_t)a), (int16x8_t)b); }

/* Puts bytes in order that were gathered from four consecutive vectors. */
INLINE bvec bvec_in_order(bvec x) { return x; }

/* Each byte picks one of the 256 in a table. */
INLINE bvec bvec_look_up(const bvec table[16], bvec x) {
    bvec result = vqtbl4q_u8((uint8x16x4_t){{table[0], table[1], table[2], table[3]}}, x);
    UNROLL for (int i = 4; i < 16; i += 4)
        result = vqtbx4q_u8(result, (uint8x16x4_t){{table[i], table[i + 1], table[i + 2], table[i + 3]}}, x - (uint8_t)(16 * i));
    return result;
}

/* Dot products. A lane holds LANE_OPERANDS of them: four bytes, or two bytes that are widened to 16 bits.
 * Weights are signed. Values are signed if SIGNED_VALUES, and else not.
 *
 * bvec_interleave spreads that many vectors of bytes, so that each lane has an operand from each.
 * ivec_dot adds each lane's products to its sum; ivec_dot_scalar takes the values from one lane of `scalars`. */

#define INTEGER_VECTORS 4

#ifdef __ARM_FEATURE_DOTPROD
#define LANE_OPERANDS 4
#define SIGNED_VALUES true

INLINE void bvec_interleave(const bvec x[4], ivec spread[4]) {
    uint16x8_t low[2], high[2];
    UNROLL for (int i = 0; i < 2; i++)
        low[i] = (uint16x8_t)vzip1q_u8(x[2 * i], x[2 * i + 1]), high[i] = (uint16x8_t)vzip2q_u8(x[2 * i], x[2 * i + 1]);
    spread[0] = (ivec)vzip1q_u16(low[0], low[1]), spread[1] = (ivec)vzip2q_u16(low[0], low[1]);
    spread[2] = (ivec)vzip1q_u16(high[0], high[1]), spread[3] = (ivec)vzip2q_u16(high[0], high[1]);
}

/* Volatile, so that gcc keeps a kernel's order, in which the loads come early and few sums need a copy. */
INLINE ivec ivec_dot(ivec weights, ivec values, ivec sums) {
    __asm__ volatile("sdot %0.4s, %1.16b, %2.16b" : "+w"(sums) : "w"(weights), "w"(values));
    return sums;
}

INLINE ivec ivec_dot_scalar(ivec weights, scalars values, const int index, ivec sums) {
    __asm__ volatile("sdot %0.4s, %1.16b, %2.4b[%3]" : "+w"(sums) : "w"(weights), "w"(values), "i"(index));
    return sums;
}
#else
#define LANE_OPERANDS 2
#define SIGNED_VALUES false
#define SPLIT_PAIRS true /* A vector has the first operands of all its lanes, and then the second. */

INLINE void bvec_interleave(const bvec x[2], ivec spread[4]) {
    bvec low = (bvec)vzip1q_u32((uint32x4_t)x[0], (uint32x4_t)x[1]), high = (bvec)vzip2q_u32((uint32x4_t)x[0], (uint32x4_t)x[1]);
    spread[0] = (ivec)vmovl_u8(vget_low_u8(low)), spread[1] = (ivec)vmovl_high_u8(low);
    spread[2] = (ivec)vmovl_u8(vget_low_u8(high)), spread[3] = (ivec)vmovl_high_u8(high);
}

/* With the intrinsics, gcc copies the low halves of vectors to registers of their own. */
INLINE ivec ivec_dot(ivec weights, ivec values, ivec sums) {
    __asm__("smlal %0.4s, %1.4h, %2.4h\n\tsmlal2 %0.4s, %1.8h, %2.8h" : "+&w"(sums) : "w"(weights), "w"(values));
    return sums;
}

/* A pair takes two passes, so that other work can lie between them. `index` counts the passes. */
#define DOT_PASSES 2

INLINE ivec ivec_dot_scalar(ivec weights, scalars values, const int index, ivec sums) {
    if (index % 2)
        __asm__ volatile("smlal2 %0.4s, %1.8h, %2.h[%3]" : "+w"(sums) : "w"(weights), "x"(values), "i"(index));
    else
        __asm__ volatile("smlal %0.4s, %1.4h, %2.h[%3]" : "+w"(sums) : "w"(weights), "x"(values), "i"(index));
    return sums;
}
#endif

#ifdef __ARM_FEATURE_MATMUL_INT8
/* A square holds the sums of two rows and two columns. Its operands hold eight bytes for each row or column. */
#define HAS_SQUARES true
#define INTEGER_ROWS(vectors) ((vectors) == 4 ? 6 : 8)

INLINE ivec ivec_load_rows(const uint8_t *first, const uint8_t *second) {
    return (ivec)vcombine_u8(vld1_u8(first), vld1_u8(second));
}

INLINE ivec ivec_dot_square(ivec weights, ivec rows, ivec square) {
    __asm__ volatile("smmla %0.4s, %1.16b, %2.16b" : "+w"(square) : "w"(rows), "w"(weights));
    return square;
}

/* Turns two rows of four sums into two squares, or back. */
INLINE void ivec_swap_squares(ivec *a, ivec *b) {
    int64x2_t first = (int64x2_t)*a, second = (int64x2_t)*b;
    *a = (ivec)vzip1q_s64(first, second), *b = (ivec)vzip2q_s64(first, second);
}

/* bfloat16 operands take the place of two bytes, and the sums are the bits of floats. Not every CPU of the set has them. */
#include <sys/auxv.h>
#define HAS_BFLOAT16 true

INLINE bool cpu_has_bfloat16(void) { return getauxval(AT_HWCAP2) & HWCAP2_BF16; }

/* Rounds two vectors into one. */
INLINE ivec bfloat16_gather(vec a, vec b) { return (ivec)vcvtq_high_bf16_f32(vcvtq_low_bf16_f32(a), b); }

/* Like ivec_dot_square here, and like ivec_dot on a set without squares. */
INLINE ivec bfloat16_dot(ivec weights, ivec rows, ivec square) {
    __asm__ volatile("bfmmla %0.4s, %1.8h, %2.8h" : "+w"(square) : "w"(rows), "w"(weights));
    return square;
}
#else
#define INTEGER_ROWS(vectors) ((vectors) == 4 ? 5 : (vectors) == 3 ? 6 : 8)
#endif
