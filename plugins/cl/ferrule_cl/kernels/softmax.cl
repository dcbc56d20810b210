// Softmax along each line.
#include "lines.cl"

#define FOR_EACH_ELEMENT(i) for (int i = share.sharer; i < share.size; i += lines.sharers)

kernel void softmax(TENSOR(const float, input), TENSOR(float, output), local float *scratch, const Lines lines) {
    LOCATE(input), LOCATE(output);
    const Share share = my_share(lines);
    const int stride = lines.inner.value;
    input += share.start;
    output += share.start;

    float largest = -INFINITY, sum = 0;
    FOR_EACH_ELEMENT(i) largest = fmax(largest, input[i * stride]);
    COMBINE_SHARES(largest, fmax, share, lines, scratch);
    FOR_EACH_ELEMENT(i) sum += exp(input[i * stride] - largest);
    COMBINE_SHARES(sum, ADD, share, lines, scratch);
    FOR_EACH_ELEMENT(i) output[i * stride] = exp(input[i * stride] - largest) / sum;
}
