/* The kernels of api/floats.h. */

#include "tiles.h"

#include "convolution.c"
#include "reduce.c"
#include "softmax.c"

#include "winograd_line.h"

#include "winograd_blocks.h"

#include "winograd_transforms.h"

#include "affine.c"
#include "attention.c"
#include "chain.c"
#include "depthwise.c"
#include "mat_mul.c"
#include "normalisation.c"
#include "pooling.c"
#include "resize.c"
#include "winograd.c"
#include "winograd_lean.c"
#include "winograd_rows.c"

static const struct float_kernels float_kernels = {
    .tall_rows = TALL_ROWS,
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
    .affine = affine,
    .attention = attention,
    .winograd_rows = winograd_rows,
    .chain = chain,
    .measure_chain = measure_chain,
};
