// Convolution as a product of patches and weights, tiled in registers. The grid's second axis is the group.
//
// A team of work items makes one tile of the output, and each of them ROWS pixels by COLUMNS quads of filters.
// The teams of a work-group lie across filters, down pixels and, in slices, along the terms of the sum.
// Neighbours share operands through the cache; local memory serves only to add up the slices.
#include "patches.cl"

#define FOR_EACH_COLUMN(c) UNROLLED for (int c = 0; c < COLUMNS; c++)

#if TENSOR_CORES
#include "product_tensor.cl"
#else
#include "product_portable.cl"
#endif

#define TEAM (TEAM_DOWN * TEAM_ACROSS)

typedef struct {
    int pixels, steps;
    int filters, padded_filters;  // In one group.
    int across_bits, down_bits, slices;
    Divisor groups_across;  // Work-groups that it takes to cover the filters.
} Tiling;

// A work item's part: row r is pixel `pixel + r * TEAM_DOWN`, and column c starts at `filter + c * filter_step`.
typedef struct {
    int pixel, filter, filter_step, slice, lane;
} Part;

INLINE Part my_part(Tiling t) {
    const int lane = get_local_id(0) % TEAM, team = get_local_id(0) / TEAM;
    const int across = team & ((1 << t.across_bits) - 1), down = (team >> t.across_bits) & ((1 << t.down_bits) - 1);
    int group_down = get_group_id(0);
    const int group_across = split_off(&group_down, t.groups_across);
    const Part part = {
        ((group_down << t.down_bits) + down) * ROWS * TEAM_DOWN + lane / TEAM_ACROSS,
        (((group_across * COLUMNS << t.across_bits) + across) * TEAM_ACROSS + lane % TEAM_ACROSS) * 4,
        4 * TEAM_ACROSS << t.across_bits,
        team >> (t.across_bits + t.down_bits),
        lane,
    };
    return part;
}

typedef struct {
    QUAD(T) values[ROWS];
    Weight4 weights[COLUMNS][WEIGHT_QUADS];
} Operands;

INLINE void fetch(Operands *operands, int step, const Corner corners[ROWS], Source source,
                  global const Weight4 *weights, Part part, Tiling t) {
    FOR_EACH_COLUMN(c) {
        const uint filter = min(part.filter + c * part.filter_step, t.padded_filters - 4);
        UNROLLED for (int i = 0; i < WEIGHT_QUADS; i++)
            operands->weights[c][i] = weights[weight_index(step, filter, i, part.lane, t.padded_filters)];
    }
    gather(operands->values, corners, (step * TEAM_ACROSS + part.lane % TEAM_ACROSS) * 4, source);
}

// Slices share out the quads of a tile for finishing.
INLINE bool is_mine(int r, int c, Part part, Tiling t) { return ((r * COLUMNS + c) & (t.slices - 1)) == part.slice; }

INLINE void add_slices(Sum4 sums[ROWS][COLUMNS], local Sum4 *scratch, Part part, Tiling t) {
    const int id = get_local_id(0), size = get_local_size(0), slice_size = TEAM << (t.across_bits + t.down_bits);
    if (t.slices > 1) FOR_EACH_ROW(r) FOR_EACH_COLUMN(c) scratch[(r * COLUMNS + c) * size + id] = sums[r][c];
    barrier(CLK_LOCAL_MEM_FENCE);  // Outside any branch, where some compilers get it wrong.
    if (t.slices == 1) return;
    FOR_EACH_ROW(r) FOR_EACH_COLUMN(c) {
        if (!is_mine(r, c, part, t)) continue;
        sums[r][c] = 0;
#pragma unroll 2
        for (int other = id & (slice_size - 1); other < size; other += slice_size)
            sums[r][c] += scratch[(r * COLUMNS + c) * size + other];
    }
}

#if TENSOR_CORES
// Splitting an infinity gives NaN, so sums that come out non-finite are redone with plain arithmetic.
INLINE float4 plain_sums(int pixel, int filter, Source source, global const float4 *weights, Tiling t) {
    Corner corners[ROWS];
    FOR_EACH_ROW(r) corners[r] = corner_of(pixel, source.window);
    float4 sums = 0, values[ROWS];
#pragma unroll 1
    for (int term = 0; term < source.patches.terms; term += 4) {
        gather(values, corners, term, source);
        sums += (float4)(dot(values[0], weights_of(weights, term, filter, t.padded_filters)),
                         dot(values[0], weights_of(weights, term, filter + 1, t.padded_filters)),
                         dot(values[0], weights_of(weights, term, filter + 2, t.padded_filters)),
                         dot(values[0], weights_of(weights, term, filter + 3, t.padded_filters)));
    }
    return sums;
}
#endif

kernel void convolution(TENSOR(const T, input), TENSOR(const Weight4, weights), TENSOR(const Bias4, bias),
                        TENSOR(const float, extra), TENSOR(const float4, depthwise), TENSOR(T, output),
                        local Sum4 *scratch, const Window w, const Patches patches, const Tiling t, const Epilogue e) {
    LOCATE(input), LOCATE(weights), LOCATE(bias), LOCATE(extra), LOCATE(depthwise), LOCATE(output);
    const int group = get_global_id(1), channels = get_global_size(1) * t.filters;
    const Part part = my_part(t);
    const Source source = {input, depthwise, group * patches.depth.value, w, patches, e};
    const bool whole = FILTERS_ALIGNED;
    weights += group * t.steps * TEAM_ACROSS * t.padded_filters;

    Corner corners[ROWS];
    Sum4 sums[ROWS][COLUMNS];
    FOR_EACH_ROW(r) {
        const int pixel = min(part.pixel + r * TEAM_DOWN, t.pixels - 1);
        corners[r] = corner_of(pixel, w);
        FOR_EACH_COLUMN(c) {
            const int filter = part.filter + c * part.filter_step;
            const bool starts = part.slice == 0 && filter < t.filters;
            const int offset = pixel * channels + group * t.filters + filter;
            sums[r][c] = first_sums(starts ? extra : 0, offset, t.filters - filter, whole);
        }
    }

    // Each step's loads are in flight while the step before it is multiplied.
    Operands next;
    fetch(&next, part.slice, corners, source, weights, part, t);
    for (int step = part.slice; step < t.steps; step += t.slices) {
        Operands now = next;
        fetch(&next, min(step + t.slices, t.steps - 1), corners, source, weights, part, t);
        multiply(sums, now.values, now.weights, e);
    }
#if SLICED
    add_slices(sums, scratch, part, t);
#endif

    uint non_finite = 0;
    FOR_EACH_COLUMN(c) {
        const int filter = part.filter + c * part.filter_step, packed_filter = group * t.padded_filters + filter;
        if (filter >= t.filters) continue;
        const Bias4 biases = bias[packed_filter / 4];
        FOR_EACH_ROW(r) {
            const int pixel = part.pixel + r * TEAM_DOWN;
            if (pixel >= t.pixels || !is_mine(r, c, part, t)) continue;
            const QUAD(T) result = finish(sums[r][c], biases, extra, packed_filter, e);
            STORE4(T, result, output + (pixel * channels + group * t.filters + filter), t.filters - filter, whole);
#if TENSOR_CORES
            if (!isfinite(sums[r][c].s0 + sums[r][c].s1 + sums[r][c].s2 + sums[r][c].s3)) non_finite |= 1u << (r * COLUMNS + c);
#endif
        }
    }
#if TENSOR_CORES
    while (non_finite) {
        const int quad = 31 - clz(non_finite);
        non_finite ^= 1u << quad;
        const int pixel = part.pixel + quad / COLUMNS * TEAM_DOWN, filter = part.filter + quad % COLUMNS * part.filter_step;
        const int offset = pixel * channels + group * t.filters + filter, packed_filter = group * t.padded_filters + filter;
        const float4 sum = first_sums(extra, offset, t.filters - filter, whole) + plain_sums(pixel, filter, source, weights, t);
        const float4 result = finish(sum, bias[packed_filter / 4], extra, packed_filter, e);
        STORE4(T, result, output + offset, t.filters - filter, whole);
    }
#endif
}
