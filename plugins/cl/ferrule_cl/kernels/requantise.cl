// The last step of every quantised layer, by the rule of `ferrule.graph.quantised`.
#include "common.cl"

typedef struct {
    int zero_point, lowest, highest;
} Requantiser;

// Rounds half to even, adds the zero point and saturates. NaN becomes the lowest value.
INLINE int to_stored(float steps, Requantiser r) {
    const float lowest = r.lowest - r.zero_point, highest = r.highest - r.zero_point;
    return (int)fmin(fmax(rint(steps), lowest), highest) + r.zero_point;
}

INLINE int requantise(long sum, float multiplier, Requantiser r) { return to_stored((float)sum * multiplier, r); }
