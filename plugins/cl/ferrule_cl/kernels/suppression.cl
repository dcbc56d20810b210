// Non-maximum suppression. A work-group takes one class of one image, and picks one box in each round.
// `standing` holds the scores, with minus infinity for the boxes that are out.
#include "best.cl"

INLINE float4 ordered(float4 box) { return (float4)(fmin(box.lo, box.hi), fmax(box.lo, box.hi)); }

INLINE float area(float2 low, float2 high) {
#pragma OPENCL FP_CONTRACT OFF
    const float2 sides = fmax(high - low, 0.0f);
    return sides.s0 * sides.s1;
}

INLINE bool overlapping(float4 a, float4 b, float tolerated) {
    const float shared = area(fmax(a.lo, b.lo), fmin(a.hi, b.hi));
    return divide(shared, area(a.lo, a.hi) + area(b.lo, b.hi) - shared) > tolerated;
}

kernel void suppression(TENSOR(const float4, boxes), TENSOR(const float, scores), TENSOR(const float, overlap),
                        TENSOR(long, output), TENSOR(float, standing), local Candidate *scratch, const Lines lines,
                        const int classes, const int limit) {
    LOCATE(boxes), LOCATE(scores), LOCATE(overlap), LOCATE(output), LOCATE(standing);
    const Share share = my_share(lines);
    const ElementType floats = {4, false, true};
    boxes += share.line / classes * share.size, scores += share.start, standing += share.start;
    output += share.line * limit;
    for (int i = share.sharer; i < limit; i += lines.sharers) output[i] = -1;

    int picked = -1, count = 0;
    do {
        Candidate best = NOBODY;
        for (int i = share.sharer; i < share.size; i += lines.sharers) {
            if (picked < 0) standing[i] = scores[i];
            if (!(standing[i] > -INFINITY)) continue;
            if (picked >= 0 && (i == picked || overlapping(ordered(boxes[picked]), ordered(boxes[i]), *overlap)))
                standing[i] = -INFINITY;
            else
                best = better(best, (Candidate)(key_at(standing, i, floats), -i));
        }
        COMBINE_SHARES(best, better, share, lines, scratch);
        picked = best.s0 == LONG_MIN ? -1 : -best.s1;
        if (share.sharer == count % lines.sharers) output[count] = picked;
    } while (++count < limit && picked >= 0);
}
