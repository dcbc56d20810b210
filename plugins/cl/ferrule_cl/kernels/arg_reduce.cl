// The index of each line's first or last extreme. NaN counts as the extreme.
#include "best.cl"

typedef struct {
    ElementType type;
    int smallest, last;
} Extreme;

kernel void arg_reduce(TENSOR(const long, input), TENSOR(long, output), local Candidate *scratch, const Lines lines,
                       const Extreme e) {
    LOCATE(input), LOCATE(output);
    const Share share = my_share(lines);
    Candidate best = NOBODY;
    for (int i = share.sharer; i < share.size; i += lines.sharers) {
        const long key = key_at(input, share.start + i * lines.inner.value, e.type);
        const bool is_nan = e.type.is_float && key == LONG_MAX;
        best = better(best, (Candidate)(e.smallest && !is_nan ? ~key : key, e.last ? i : -i));
    }
    COMBINE_SHARES(best, better, share, lines, scratch);
    if (share.sharer == 0 && share.line < lines.count) output[share.line] = e.last ? best.s1 : -best.s1;
}
