// Picks slices of [outer, slices, inner], which makes [outer, tuples, inner]. Elements are `width` bytes wide.
#include "coordinates.cl"

typedef struct {
    int items, width, slices;
    Divisor tuples, inner;
} Gather;

#define PICK(type) ((global type *)output)[item] = slice < 0 ? (type)0 : ((global const type *)input)[from]

kernel void gather(TENSOR(const uint4, input), TENSOR(const long, indices), TENSOR(uint4, output), const Gather g,
                   const Coordinates c, FAULTS) {
    LOCATE(input), LOCATE(indices), LOCATE(output);
    const int item = get_global_id(0);
    if (item >= g.items) return;
    int outer = item;
    const int inner = split_off(&outer, g.inner);
    const int slice = slice_of(indices, split_off(&outer, g.tuples), c, fault, launch_number);
    const int from = (outer * g.slices + slice) * g.inner.value + inner;
    if (g.width == 16) PICK(uint4);
    else if (g.width == 8) PICK(uint2);
    else if (g.width == 4) PICK(uint);
    else if (g.width == 2) PICK(ushort);
    else PICK(uchar);
}
