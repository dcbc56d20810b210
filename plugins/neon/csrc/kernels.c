/* All kernels as one unit, compiled once for each instruction set with SIMD_HEADER and KERNEL_SET defined.
 *
 * An INLINE function's `const int` parameters are constants in each caller, so its loops unroll and its arrays stay
 * in registers. */

#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "api.h"

#define INLINE static inline __attribute__((always_inline))
#define UNROLL _Pragma("GCC unroll 36")
#define NO_UNROLL _Pragma("GCC unroll 1")

#include SIMD_HEADER

#include "kernels/blocks.h"
#include "kernels/vector.h"

#include "kernels/activation.h"
#include "kernels/storage.h"

#include "kernels/product.h"

#include "kernels/arithmetic.c"
#include "kernels/convert.c"
#include "kernels/convolution.c"
#include "kernels/copy.c"
#include "kernels/depthwise.c"
#include "kernels/integer_arithmetic.c"
#include "kernels/mat_mul.c"
#include "kernels/pooling.c"
#include "kernels/quantised_convolution.c"
#include "kernels/quantised_pooling.c"
#include "kernels/reduce.c"
#include "kernels/resize.c"
#include "kernels/softmax.c"
#include "kernels/winograd.c"
#include "kernels/winograd_lean.c"

const struct kernel_set KERNEL_SET = {
    .name = SIMD_NAME,
    .lanes = LANES,
    .panel_vectors = PANEL_VECTORS,
    .tile_rows = {0, TILE_ROWS(1), TILE_ROWS(2), TILE_ROWS(3), TILE_ROWS(4)},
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
    .copy = copy,
    .convert = convert,
    .arithmetic = arithmetic,
    .integer_arithmetic = integer_arithmetic,
    .quantised_convolution = quantised_convolution,
    .quantised_depthwise = quantised_depthwise,
    .quantised_pooling = quantised_pooling,
    .quantised_multiply = quantised_multiply,
};
