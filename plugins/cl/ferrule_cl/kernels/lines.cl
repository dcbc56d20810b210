// Lines along the middle axis of a tensor of shape [outer, size, inner]. Several work items share each line.
#include "common.cl"

typedef struct {
    int count, size;
    Divisor inner;
    int sharers;  // Work items for each line: a power of two.
    int spacing;  // Between their local ids.
} Lines;

typedef struct {
    int line, sharer;
    int start, size;  // The line's first element, and its length: zero for work items beyond the last line.
} Share;

INLINE Share my_share(Lines lines) {
    const int id = get_local_id(0), lines_in_group = get_local_size(0) / lines.sharers;
    const int line = get_group_id(0) * lines_in_group + (lines.spacing == 1 ? id / lines.sharers : id % lines.spacing);
    int outer = min(line, lines.count - 1);
    const int inner = split_off(&outer, lines.inner);
    const Share share = {line, id / lines.spacing % lines.sharers, outer * lines.size * lines.inner.value + inner,
                         line < lines.count ? lines.size : 0};
    return share;
}

// Gives each of a line's work items the combination of all their values. The whole work-group must call it.
#define COMBINE_SHARES(value, combine, share, lines, scratch)                                              \
    do {                                                                                                   \
        const int id = get_local_id(0);                                                                    \
        scratch[id] = value;                                                                               \
        barrier(CLK_LOCAL_MEM_FENCE);                                                                      \
        for (int gap = lines.sharers / 2; gap; gap /= 2) {                                                 \
            if (share.sharer < gap) scratch[id] = combine(scratch[id], scratch[id + gap * lines.spacing]); \
            barrier(CLK_LOCAL_MEM_FENCE);                                                                  \
        }                                                                                                  \
        value = scratch[id - share.sharer * lines.spacing];                                                \
        barrier(CLK_LOCAL_MEM_FENCE);                                                                      \
    } while (0)

#define ADD(a, b) ((a) + (b))
#define MULTIPLY(a, b) ((a) * (b))
