// Pooling of NHWC images. An NCHW tensor is a batch of images with one channel each.
// `factors` has one for each pixel of an output image: the requantising multiplier, or what a mean divides by.
#include "lanes.cl"
#include "requantise.cl"
#include "window.cl"

#define MODE_MAX 0
#define MODE_AVERAGE 1
#define MODE_L2 2

typedef struct {
    int items;
    Divisor packs;  // In one pixel.
    int zero_point, fraction_bits;
    Requantiser requantiser;
} Pooling;

INLINE long integer_root(long n) {
    long root = 0;
    for (long bit = 1L << 30; bit; bit >>= 1)
        if ((root + bit) * (root + bit) <= n) root += bit;
    return root;
}

INLINE SUM include(SUM sum, T value, Pooling p) {
    if (MODE == MODE_MAX) return LARGER(sum, (SUM)value);
    const SUM centred = QUANTISED ? (SUM)value - p.zero_point : value;
    return sum + (MODE == MODE_L2 ? centred * centred : centred);
}

INLINE T finish(SUM sum, float factor, Pooling p) {
#if QUANTISED
    if (MODE == MODE_MAX) return requantise((long)sum - p.zero_point, factor, p.requantiser);
    return requantise(MODE == MODE_L2 ? integer_root((long)sum << 2 * p.fraction_bits) : sum, factor, p.requantiser);
#elif MODE == MODE_MAX
    return sum;
#else
    return MODE == MODE_L2 ? sqrt(sum / factor) : sum / factor;
#endif
}

kernel void pooling(TENSOR(const Packed, input), TENSOR(const float, factors), TENSOR(Packed, output), Window w,
                    Pooling p) {
    LOCATE(input), LOCATE(factors), LOCATE(output);
    COMPILED_IN(Window, w, 0);
    COMPILED_IN(Pooling, p, 1);
    const int item = get_global_id(0);
    if (item >= p.items) return;
    int pixel = item;
    const int pack = split_off(&pixel, p.packs);
    const Corner corner = corner_of(pixel, w);
    const int within_image = pixel - corner.image * w.output_height.value * w.output_width.value;
    const float factor = QUANTISED || MODE != MODE_MAX ? factors[within_image] : 1;
    const T neutral = MODE == MODE_MAX ? LOWEST : p.zero_point;

    SUM sums[LANES];
    FOR_EACH_LANE(i) sums[i] = MODE == MODE_MAX ? LOWEST : 0;
    FOR_EACH_TAP(w, row, column) {
#if CLAMPED  // A maximum does not change if a tap in the padding reads the nearest pixel instead, which saves tests.
        const int y = clamp(corner.y + row, 0, w.height - 1), x = clamp(corner.x + column, 0, w.width - 1);
        const int row_start = (corner.image * w.height + y) * w.width * p.packs.value + pack;
        const Lanes values = {input[row_start + x * p.packs.value]};
#else
        const uint offset = (corner_offset(corner, w) + tap_offset(row, column, w)) * p.packs.value + pack;
        Lanes values = {(Packed)neutral};  // Mesa miscompiles the same choice of chars with ?:.
        if (tap_is_inside(corner, row, column, w)) values.packed = input[offset];
#endif
        FOR_EACH_LANE(i) sums[i] = include(sums[i], values.lane[i], p);
    }
    Lanes results;
    FOR_EACH_LANE(i) results.lane[i] = finish(sums[i], factor, p);
    output[item] = results.packed;
}
