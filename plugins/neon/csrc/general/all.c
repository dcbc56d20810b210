/* The kernels of api/general.h. */

#include "arithmetic.c"
#include "copy.c"

#include "functions.h"
#include "types.h"

#include "accumulation.c"
#include "elementwise.c"
#include "fourier.c"
#include "indexing.c"
#include "ordering.c"
#include "sequences.c"

static const struct general_kernels general_kernels = {
    .copy = copy,
    .arithmetic = arithmetic,
    .typed_arithmetic = typed_arithmetic,
    .choose = choose,
    .rescale = rescale,
    .map_elements = map_elements,
    .typed_reduce = typed_reduce,
    .cumulative = cumulative,
    .plain_product = plain_product,
    .fourier = fourier,
    .arg_reduce = arg_reduce,
    .arg_sort = arg_sort,
    .suppress_boxes = suppress_boxes,
    .gather_slices = gather_slices,
    .scatter_slices = scatter_slices,
    .count_non_zero = count_non_zero,
    .list_non_zero = list_non_zero,
    .iota = iota,
    .draw_key = draw_key,
    .draw_numbers = draw_numbers,
};
