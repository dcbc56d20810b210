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

#ifdef ACTIVATION
INLINE float activate(float x, Activation f) { return ACTIVATION; }
#endif

// What a float convolution does to its sums: an activation, then a scale and a shift.
typedef struct {
    Activation activation;
    float scale, shift;
} Response;

#define RESPOND(function, x, response)                                                          \
    ((float4)(function((x).s0, (response).activation), function((x).s1, (response).activation), \
              function((x).s2, (response).activation), function((x).s3, (response).activation)) \
         * (response).scale + (response).shift)
