// A strided copy of elements that are `width` bytes wide. Each work item moves up to RUN of them along one axis.
#include "axes.cl"

typedef struct {
    int items, width;
    int source_offset, target_offset;
    int run_size, run_source_stride, run_target_stride;  // Of the axis that the runs lie along.
} Copy;

// All loads come before the first store, so that they wait for memory together.
#define MOVE_RUN(type)                                                                             \
    {                                                                                              \
        type run[RUN];                                                                             \
        UNROLLED for (int i = 0; i < RUN; i++)                                                     \
            if (i < count) run[i] = ((global const type *)source)[from + i * c.run_source_stride]; \
        UNROLLED for (int i = 0; i < RUN; i++)                                                     \
            if (i < count) ((global type *)target)[to + i * c.run_target_stride] = run[i];         \
    }

kernel void copy(TENSOR(const uint4, source), TENSOR(uint4, target), const Copy c, const Axes axes) {
    LOCATE(source), LOCATE(target);
    const int item = get_global_id(0);
    if (item >= c.items) return;
    const Offsets at = offsets_of(item, axes);
    const int from = c.source_offset + at.of[0], to = c.target_offset + at.of[1], count = c.run_size - at.of[2];
    if (c.width == 16) MOVE_RUN(uint4)
    else if (c.width == 8) MOVE_RUN(uint2)
    else if (c.width == 4) MOVE_RUN(uint)
    else if (c.width == 2) MOVE_RUN(ushort)
    else MOVE_RUN(uchar)
}
