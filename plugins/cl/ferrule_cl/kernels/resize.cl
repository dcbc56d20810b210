// Resamples the two middle axes of a tensor of shape [outer, height, width, packs].
// `samples` has an entry for each output row, then one for each output column.
#include "lanes.cl"

typedef struct {
    int index;
    float weight;  // Of the next index. Negative along an axis that keeps its size.
} Sample;

typedef struct {
    int items, height, width;
    Divisor output_height, output_width, packs;
} Resize;

#if LINEAR
INLINE Packed blend(Packed first, Packed next, float weight) {
    return weight < 0 ? first : first * (1 - weight) + next * weight;
}
#endif

kernel void resize(TENSOR(const Packed, input), TENSOR(const Sample, samples), TENSOR(Packed, output), const Resize r) {
    LOCATE(input), LOCATE(samples), LOCATE(output);
    const int item = get_global_id(0);
    if (item >= r.items) return;
    int outer = item;
    const int pack = split_off(&outer, r.packs);
    const Sample x = samples[r.output_height.value + split_off(&outer, r.output_width)];
    const Sample y = samples[split_off(&outer, r.output_height)];
    input += ((outer * r.height + y.index) * r.width + x.index) * r.packs.value + pack;
#if LINEAR
    const int right = x.index + 1 < r.width ? r.packs.value : 0;
    const int down = y.index + 1 < r.height ? r.width * r.packs.value : 0;
    const Packed first = blend(input[0], input[down], y.weight);
    output[item] = blend(first, blend(input[right], input[down + right], y.weight), x.weight);
#else
    output[item] = *input;
#endif
}
