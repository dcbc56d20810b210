// Activation functions. ACTIVATION is an expression of `x` and the parameters `f`.
#include "common.cl"

typedef struct {
    float alpha, beta, lowest, highest;
    int gated;
} Activation;

// One form for none, relu, clip, hard sigmoid and hard swish, so that they share a program. NaN passes through.
INLINE float clamped_line(float x, Activation f) {
    float y = x * f.alpha + f.beta;
    y = y < f.lowest ? f.lowest : y;
    y = y > f.highest ? f.highest : y;
    return f.gated ? x * y : y;
}

INLINE float activate(float x, Activation f) { return ACTIVATION; }

INLINE float4 activate4(float4 x, Activation f) {
    return (float4)(activate(x.s0, f), activate(x.s1, f), activate(x.s2, f), activate(x.s3, f));
}
