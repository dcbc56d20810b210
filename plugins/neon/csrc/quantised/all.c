/* The kernels of api/quantised.h. */

#include "arithmetic.c"
#include "byte_convolution.c"
#include "convert.c"
#include "pooling.c"
#include "wide_convolution.c"

static const struct quantised_kernels quantised_kernels = {
    .has_quads = HAS_QUADS,
    .signed_quads = QUAD_SIGN != 0,
    .byte_convolution = byte_convolution,
    .byte_depthwise = byte_depthwise,
    .wide_convolution = wide_convolution,
    .wide_depthwise = wide_depthwise,
    .quantised_pooling = quantised_pooling,
    .quantised_arithmetic = quantised_arithmetic,
    .convert = convert,
};
