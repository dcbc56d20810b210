// Convolution as a product of patches and weights, tiled in registers. The grid's second axis is the group.
//
// A team of work items makes one tile of the output, and each of them ROWS pixels by COLUMNS quads of filters.
// The teams of a work-group lie across filters, down pixels and, in slices, along the terms of the sum.
// Neighbours share operands through the cache; local memory serves only to add up the slices.
#include "patches.cl"

#define FOR_EACH_COLUMN(c) UNROLLED for (int c = 0; c < COLUMNS; c++)

#define EXACT 0
#define TF32 1
#define FP16 2

#if OPERANDS == FP16
#include "product_half.cl"
#elif TENSOR_CORES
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
        .pixel = ((group_down << t.down_bits) + down) * ROWS * TEAM_DOWN + lane / TEAM_ACROSS,
        .filter = (((group_across * COLUMNS << t.across_bits) + across) * TEAM_ACROSS + lane % TEAM_ACROSS) * 4,
        .filter_step = 4 * TEAM_ACROSS << t.across_bits,
        .slice = team >> (t.across_bits + t.down_bits),
        .lane = lane,
    };
    return part;
}

// Four filters of one pixel in the output. Tiles overhang it, so they may not exist.
typedef struct {
    int pixel, filter, packed_filter, offset, count;
    bool exists;
} Place;

INLINE Place place_of(int r, int c, Part part, Tiling t) {
    const int pixel = part.pixel + r * TEAM_DOWN, filter = part.filter + c * part.filter_step;
    const uint group = get_group_id(1), groups = get_num_groups(1);
    const Place place = {
        .pixel = pixel,
        .filter = filter,
        .packed_filter = group * t.padded_filters + min(filter, t.padded_filters - 4),
        .offset = (pixel * groups + group) * t.filters + filter,
        .count = t.filters - filter,
        .exists = (pixel < t.pixels) & (filter < t.filters),
    };
    return place;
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

// Each step's loads are in flight while the step before it is multiplied.
INLINE void add_products(Sum4 sums[ROWS][COLUMNS], Source source, global const Weight4 *weights, Part part, Tiling t) {
    Corner corners[ROWS];
    FOR_EACH_ROW(r) corners[r] = corner_of(min(part.pixel + r * TEAM_DOWN, t.pixels - 1), source.window);
    Operands next;
    fetch(&next, part.slice, corners, source, weights, part, t);
    for (int step = part.slice; step < t.steps; step += t.slices) {
        Operands now = next;
        fetch(&next, min(step + t.slices, t.steps - 1), corners, source, weights, part, t);
        multiply(sums, now.values, now.weights, source.epilogue);
    }
}

// The sum over all slices of one quad of a work item's part. `scratch` is [quad][work item].
INLINE Sum4 sum_of_slices(local const Sum4 *scratch, int quad, Tiling t) {
    const int size = get_local_size(0), slice_size = TEAM << (t.across_bits + t.down_bits);
    Sum4 sum = 0;
#pragma unroll 2
    for (int id = get_local_id(0) & (slice_size - 1); id < size; id += slice_size) sum += scratch[quad * size + id];
    return sum;
}

// On tensor cores an infinite or huge operand turns into NaN, so non-finite sums are redone with plain arithmetic.
#if TENSOR_CORES
INLINE bool is_sound(float4 sums) { return isfinite(sums.s0 + sums.s1 + sums.s2 + sums.s3); }

INLINE float4 plain_products(Place place, Source source, global const float4 *weights, Tiling t) {
    Corner corners[ROWS];
    FOR_EACH_ROW(r) corners[r] = corner_of(place.pixel, source.window);
    float4 sums = 0, values[ROWS];
#pragma unroll 1
    for (int term = 0; term < source.patches.terms; term += 4) {
        gather(values, corners, term, source);
        sums += (float4)(dot(values[0], weights_of(weights, term, place.filter, t.padded_filters)),
                         dot(values[0], weights_of(weights, term, place.filter + 1, t.padded_filters)),
                         dot(values[0], weights_of(weights, term, place.filter + 2, t.padded_filters)),
                         dot(values[0], weights_of(weights, term, place.filter + 3, t.padded_filters)));
    }
    return sums;
}
#else
INLINE bool is_sound(Sum4 sums) { return true; }
#endif

kernel void convolution(TENSOR(const T, input), TENSOR(const Weight4, weights), TENSOR(const Bias4, bias),
                        TENSOR(const float, extra), TENSOR(const float4, depthwise), TENSOR(T, output),
                        local Sum4 *scratch, Window w, Patches patches, Tiling t, Epilogue e) {
    LOCATE(input), LOCATE(weights), LOCATE(bias), LOCATE(extra), LOCATE(depthwise), LOCATE(output);
    COMPILED_IN(Window, w, 0);
    COMPILED_IN(Patches, patches, 1);
    COMPILED_IN(Tiling, t, 2);
    COMPILED_IN(Epilogue, e, 3);
    const int group = get_group_id(1);
    const Part part = my_part(t);
    const Source source = {input, depthwise, group * patches.depth.value, w, patches, e};
    const bool sliced = SLICED && t.slices > 1;
    weights += weight_index(group * t.steps, 0, 0, 0, t.padded_filters);

    Sum4 sums[ROWS][COLUMNS];
    FOR_EACH_ROW(r) FOR_EACH_COLUMN(c) {
        const Place place = place_of(r, c, part, t);
        const bool starts = place.exists && part.slice == 0;
        sums[r][c] = first_sums(starts ? extra : 0, place.offset, place.count, FILTERS_ALIGNED);
    }
    add_products(sums, source, weights, part, t);

    uint unfinished = 0;  // A bit for each quad, which is number r * COLUMNS + c.
    if (sliced) {
        FOR_EACH_ROW(r) FOR_EACH_COLUMN(c)
            scratch[(r * COLUMNS + c) * get_local_size(0) + get_local_id(0)] = sums[r][c];
        for (int quad = part.slice; quad < ROWS * COLUMNS; quad += t.slices) unfinished |= 1u << quad;
    } else {
        FOR_EACH_COLUMN(c) {
            const Bias4 biases = bias[place_of(0, c, part, t).packed_filter / 4];
            FOR_EACH_ROW(r) {
                const Place place = place_of(r, c, part, t);
                const QUAD(T) result = finish(sums[r][c], biases, extra, place.packed_filter, e);
                if (place.exists) STORE4(T, result, output + place.offset, place.count, FILTERS_ALIGNED);
                unfinished |= (uint)!is_sound(sums[r][c]) << (r * COLUMNS + c);
            }
        }
    }
#if SLICED
    barrier(CLK_LOCAL_MEM_FENCE);  // Outside any branch, where some compilers get it wrong.
#endif

    while (unfinished) {
        const int quad = 31 - clz(unfinished);
        unfinished ^= 1u << quad;
        const Place place = place_of(quad / COLUMNS, quad % COLUMNS, part, t);
        if (!place.exists) continue;
        const Bias4 biases = bias[place.packed_filter / 4];
        Sum4 sum = sliced ? sum_of_slices(scratch, quad, t) : (Sum4)0;
#if TENSOR_CORES
        if (!sliced || !is_sound(sum)) {
            sum = first_sums(extra, place.offset, place.count, FILTERS_ALIGNED);
            sum += plain_products(place, source, weights, t);
        }
#endif
        const QUAD(T) result = finish(sum, biases, extra, place.packed_filter, e);
        STORE4(T, result, output + place.offset, place.count, FILTERS_ALIGNED);
    }
}
