/* All kernels as one unit, compiled once for each instruction set with SIMD_HEADER, SET_NAME and KERNEL_SET defined.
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

/* Copies `count` elements, quickly if they are all `lanes`. */
INLINE void copy_lanes(void *to, const void *from, long count, const int lanes, const int element_bytes) {
    if (count == lanes)
        memcpy(to, from, lanes * element_bytes);
    else
        memcpy(to, from, count * element_bytes);
}

#include SIMD_HEADER

#ifdef QUAD_SIGN
#define HAS_QUADS true
#else
#define HAS_QUADS false
#define QUAD_SIGN 0
#define ivec_dot_quads(a, b, index, c) (c)
#endif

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
#include "kernels/quantised_pooling.c"
#include "kernels/reduce.c"
#include "kernels/resize.c"
#include "kernels/softmax.c"
#include "kernels/wide_convolution.c"
#include "kernels/winograd.c"
#include "kernels/winograd_lean.c"

#include "kernels/byte_convolution.c"

const struct kernel_set KERNEL_SET = {
    .name = SET_NAME,
    .lanes = LANES,
    .panel_vectors = PANEL_VECTORS,
    .tile_rows = {0, TILE_ROWS(1), TILE_ROWS(2), TILE_ROWS(3), TILE_ROWS(4)},
    .lean_tiles = LEAN_TILES,
    .has_quads = HAS_QUADS,
    .signed_quads = QUAD_SIGN != 0,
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
    .byte_convolution = byte_convolution,
    .byte_depthwise = byte_depthwise,
    .wide_convolution = wide_convolution,
    .wide_depthwise = wide_depthwise,
    .quantised_pooling = quantised_pooling,
    .quantised_arithmetic = quantised_arithmetic,
};
