// Reduces each line by COMBINE, from NEUTRAL. The grid's second axis cuts lines into parts, with a result for each.
#include "lines.cl"

kernel void reduce(TENSOR(const T, input), TENSOR(T, output), local SUM *scratch, const Lines lines,
                   const int divisor) {
    LOCATE(input), LOCATE(output);
    const Share share = my_share(lines);
    const int part = get_global_id(1), step = get_global_size(1) * lines.sharers;
    SUM sum = NEUTRAL;
#pragma unroll 8
    for (int i = part * lines.sharers + share.sharer; i < share.size; i += step) {
        const SUM value = input[share.start + i * lines.inner.value];
        sum = COMBINE(sum, value);
    }
    COMBINE_SHARES(sum, COMBINE, share, lines, scratch);
    if (share.sharer == 0 && share.line < lines.count) output[part * lines.count + share.line] = FINISH;
}
