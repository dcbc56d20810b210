// The inner product of floats on tensor cores.
//
// Tensor cores multiply tf32, which keeps 11 bits. So each float is split into a tf32 head and a tail. One tf32
// product gives head x head, and one bf16 product gives both cross terms, which restores float32 accuracy.
// With TF32 OPERANDS, the cross terms are left out.
// Weights are [steps][filters / 16][2][lane][4], as the instructions want them.
#include "warp.cl"

#define WEIGHT_QUADS 2

INLINE int weight_index(int step, int filter, int part, int lane, int filters) {
    return step * filters * 4 + filter / 16 * 64 + part * 32 + lane;
}

// The weights of one filter for four adjacent terms.
INLINE float4 weights_of(global const float4 *weights, int term, int filter, int filters) {
    return weights[weight_index(term / 16, filter, filter / 2 % 2, lane_of(term, filter), filters)];
}

// Four terms. Each of `pairs` holds two bf16: a value or its head, and its tail.
typedef struct {
    uint4 heads, pairs;
} Split;

INLINE uint pair_of(float upper, float lower) {
    uint pair;
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(upper), "f"(lower));
    return pair;
}

INLINE uint4 pairs_of(float4 upper, float4 lower) {
    return (uint4)(pair_of(upper.s0, lower.s0), pair_of(upper.s1, lower.s1), pair_of(upper.s2, lower.s2),
                   pair_of(upper.s3, lower.s3));
}

// Veltkamp's splitting rounds the head to 11 bits. Tails sit in opposite halves for data and weights, so that each
// meets the other's leading part.
INLINE Split split(float4 x, bool is_weight) {
    const float4 heads = fma(x, (float4)-8192, x * 8193), tails = x - heads;
    const Split result = {as_uint4(heads), is_weight ? pairs_of(tails, heads) : pairs_of(x, tails)};
    return result;
}

#define OF_BF16 "m16n8k16.row.col.f32.bf16.bf16.f32"
#define OF_TF32 "m16n8k8.row.col.f32.tf32.tf32.f32"

// Two filters of an upper and a lower row. It starts from zero: tensor cores truncate, so long sums would drift.
INLINE float4 step_product(Split upper, Split lower, Split weights) {
    float sums[4] = {0, 0, 0, 0};
#if OPERANDS == EXACT
    MMA(OF_BF16, sums, upper.pairs.lo, lower.pairs.lo, weights.pairs.lo);
    MMA(OF_BF16, sums, upper.pairs.hi, lower.pairs.hi, weights.pairs.hi);
#endif
    MMA(OF_TF32, sums, upper.heads.lo, lower.heads.lo, weights.heads.lo);
    MMA(OF_TF32, sums, upper.heads.hi, lower.heads.hi, weights.heads.hi);
    return (float4)(sums[0], sums[1], sums[2], sums[3]);
}

INLINE void multiply(float4 sums[ROWS][COLUMNS], float4 values[ROWS], float4 weights[COLUMNS][WEIGHT_QUADS],
                     Epilogue e) {
    Split rows[ROWS];
    FOR_EACH_ROW(r) rows[r] = split(values[r], false);
    FOR_EACH_COLUMN(c) {
        const Split left = split(weights[c][0], true), right = split(weights[c][1], true);
        UNROLLED for (int r = 0; r < ROWS; r += 2) {
            const float4 a = step_product(rows[r], rows[r + 1], left), b = step_product(rows[r], rows[r + 1], right);
            sums[r][c] += (float4)(a.lo, b.lo);
            sums[r + 1][c] += (float4)(a.hi, b.hi);
        }
    }
}
