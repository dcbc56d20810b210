/* The kernels of api/floats.h. */

#include "convolution.c"
#include "depthwise.c"
#include "mat_mul.c"
#include "pooling.c"
#include "reduce.c"
#include "resize.c"
#include "softmax.c"
#include "winograd.c"
#include "winograd_lean.c"

#include "attention.c"
#include "normalisation.c"

static const struct float_kernels float_kernels = {
    .lean_tiles = LEAN_TILES,
    .convolution = convolution,
    .winograd = winograd,
    .winograd_lean = winograd_lean,
    .depthwise = depthwise,
    .mat_mul = mat_mul,
    .pooling = pooling,
    .reduce = reduce,
    .softmax = softmax,
    .resize = resize,
    .normalisation = normalisation,
    .attention = attention,
};
