// The inner product on tensor cores with operands rounded to fp16, and sums in float32.
// Weights are halves, as [steps][filters / 16][lane][2][4]. A Weight4 holds the bits of eight.
#include "warp.cl"

#define WEIGHT_QUADS 1
#define OF_FP16 "m16n8k16.row.col.f32.f16.f16.f32"

INLINE int weight_index(int step, int filter, int part, int lane, int filters) {
    return step * filters * 2 + filter / 16 * 32 + lane;
}

// The weights of one filter for four adjacent terms.
INLINE float4 weights_of(global const float4 *weights, int term, int filter, int filters) {
    const int index = weight_index(term / 16, filter, 0, lane_of(term, filter), filters);
    return vload_half4(filter / 2 % 2, (global const half *)(weights + index));
}

INLINE uint halves_of(float2 x) {
    uint pair;
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(x.s1), "f"(x.s0));
    return pair;
}

// Adds to two filters of an upper and a lower row.
INLINE float4 accumulated(float2 upper_sums, float2 lower_sums, uint2 upper, uint2 lower, uint2 weights) {
    float sums[4] = {upper_sums.s0, upper_sums.s1, lower_sums.s0, lower_sums.s1};
    MMA(OF_FP16, sums, upper, lower, weights);
    return (float4)(sums[0], sums[1], sums[2], sums[3]);
}

INLINE void multiply(float4 sums[ROWS][COLUMNS], float4 values[ROWS], float4 weights[COLUMNS][WEIGHT_QUADS],
                     Epilogue e) {
    uint2 rows[ROWS];
    FOR_EACH_ROW(r) rows[r] = (uint2)(halves_of(values[r].lo), halves_of(values[r].hi));
    FOR_EACH_COLUMN(c) {
        const uint4 both = as_uint4(weights[c][0]);
        UNROLLED for (int r = 0; r < ROWS; r += 2) {
            const float4 a = accumulated(sums[r][c].lo, sums[r + 1][c].lo, rows[r], rows[r + 1], both.lo);
            const float4 b = accumulated(sums[r][c].hi, sums[r + 1][c].hi, rows[r], rows[r + 1], both.hi);
            sums[r][c] = (float4)(a.lo, b.lo);
            sums[r + 1][c] = (float4)(a.hi, b.hi);
        }
    }
}
