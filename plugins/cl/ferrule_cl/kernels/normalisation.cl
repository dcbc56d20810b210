// Layer normalisation of rows. The factors and the offsets may be absent.
#include "lines.cl"

typedef struct {
    float epsilon;
    int centred;
} Normalisation;

#define FOR_EACH_ELEMENT(i) _Pragma("unroll 4") for (int i = share.sharer; i < share.size; i += lines.sharers)

kernel void normalisation(TENSOR(const float, input), TENSOR(const float, factors), TENSOR(const float, offsets),
                          TENSOR(float, output), local float *scratch, const Lines lines, const Normalisation n) {
    LOCATE(input), LOCATE(factors), LOCATE(offsets), LOCATE(output);
    const Share share = my_share(lines);
    input += share.start, output += share.start;

    float sum = 0, squares = 0;
    FOR_EACH_ELEMENT(i) sum += input[i];
    COMBINE_SHARES(sum, ADD, share, lines, scratch);
    const float mean = n.centred ? divide(sum, lines.size) : 0;
    FOR_EACH_ELEMENT(i) squares += (input[i] - mean) * (input[i] - mean);
    COMBINE_SHARES(squares, ADD, share, lines, scratch);
    const float scale = rsqrt(squares / lines.size + n.epsilon);
    FOR_EACH_ELEMENT(i) output[i] = (input[i] - mean) * scale * (factors ? factors[i] : 1) + (offsets ? offsets[i] : 0);
}
