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

#include "shared/blocks.h"
#include "shared/vector.h"

#include "shared/activation.h"
#include "shared/storage.h"

#include "general/all.c"
#include "floats/all.c"
#include "quantised/all.c"

struct kernel_set KERNEL_SET = {
    .name = SET_NAME,
    .lanes = LANES,
    .panel_vectors = PANEL_VECTORS,
    .tile_rows = {0, TILE_ROWS(1), TILE_ROWS(2), TILE_ROWS(3), TILE_ROWS(4)},
#ifndef ONLY_QUANTISED /* Such a set borrows the others from the set that it extends. */
    .general = general_kernels,
    .floats = float_kernels,
#endif
    .quantised = quantised_kernels,
};
