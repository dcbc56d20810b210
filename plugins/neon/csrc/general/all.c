/* The kernels of api/general.h. */

#include "arithmetic.c"
#include "copy.c"
#include "integer_arithmetic.c"

static const struct general_kernels general_kernels = {
    .copy = copy,
    .arithmetic = arithmetic,
    .integer_arithmetic = integer_arithmetic,
};
