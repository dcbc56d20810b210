/* The kernels of api/quantised.h. */

#include "bytes.h"
#include "tiles.h"
#include "windows.h"

#include "convert.c"

#include "arithmetic.c"
#include "bfloat16.c"
#include "convolution.c"
#include "depthwise.c"
#include "dynamic.c"
#include "look_up.c"
#include "pooling.c"
#include "resize.c"
#include "softmax.c"
#include "wide_convolution.c"

static const struct quantised_kernels quantised_kernels = {
    .lane_operands = LANE_OPERANDS,
    .step_bytes = STEP_BYTES,
    .signed_values = SIGNED_VALUES,
#ifdef SPLIT_PAIRS
    .split_pairs = true,
#endif
    .panel_vectors = INTEGER_VECTORS,
    .tile_rows = {0, INTEGER_ROWS(1), INTEGER_ROWS(2), INTEGER_ROWS(3), INTEGER_ROWS(4)},
    .has_bfloat16 = has_bfloat16,
    .bfloat16_convolution = bfloat16_convolution,
    .integer_convolution = integer_convolution,
    .integer_depthwise = integer_depthwise,
    .wide_convolution = wide_convolution,
    .wide_depthwise = wide_depthwise,
    .byte_pooling = byte_pooling,
    .quantised_pooling = quantised_pooling,
    .byte_addition = byte_addition,
    .quantised_arithmetic = quantised_arithmetic,
    .look_up = look_up,
    .quantised_resize = quantised_resize,
    .quantised_softmax = quantised_softmax,
    .convert = convert,
    .find_extremes = find_extremes,
    .choose_grid = choose_grid,
    .quantise_to_grid = quantise_to_grid,
};
