// One pass of Stockham's transform of [lines, length] complex numbers. It joins `radix` transforms of length `done`.
#include "common.cl"

typedef struct {
    int items, spacing;  // The length over the radix.
    Divisor length, done, radix;
    float direction, scale;
} Pass;

kernel void fourier(TENSOR(const float2, input), TENSOR(float2, output), const Pass p) {
    LOCATE(input), LOCATE(output);
    const int item = get_global_id(0), joined = p.done.value * p.radix.value;
    if (item >= p.items) return;
    int line = item, transform = split_off(&line, p.length);
    const int low = split_off(&transform, p.done), frequency = split_off(&transform, p.radix) * p.done.value + low;
    input += line * p.length.value + transform * p.done.value + low;
    float2 sum = 0;
    for (uint i = 0, turn = 0; i < p.radix.value; i++, turn = (turn + frequency) % joined) {
        const float angle = divide(2.0f * turn, joined), cosine = cospi(angle), sine = p.direction * sinpi(angle);
        const float2 x = input[i * p.spacing];
        sum += (float2)(x.s0 * cosine - x.s1 * sine, x.s0 * sine + x.s1 * cosine);
    }
    output[item] = sum * p.scale;
}
