// Depthwise convolution of NHWC images. Each work item makes four channels of ROWS adjacent pixels.
#include "depthwise_sums.cl"

typedef struct {
    int items, pixels, channels;
    Divisor quads;  // In one pixel.
} Depthwise;

kernel void depthwise(TENSOR(const T, input), TENSOR(const Weight4, weights), TENSOR(const Bias4, bias),
                      TENSOR(const float, extra), TENSOR(T, output), Window w, Depthwise d, Epilogue e) {
    LOCATE(input), LOCATE(weights), LOCATE(bias), LOCATE(extra), LOCATE(output);
    COMPILED_IN(Window, w, 0);
    COMPILED_IN(Depthwise, d, 1);
    COMPILED_IN(Epilogue, e, 2);
    int tile = get_global_id(0);
    if (tile >= d.items) return;
    const int channel = 4 * split_off(&tile, d.quads), count = d.channels - channel;

    Corner corners[ROWS];
    Sum4 sums[ROWS];
    FOR_EACH_ROW(r) {
        const int pixel = min(tile * ROWS + r, d.pixels - 1);
        corners[r] = corner_of(pixel, w);
        sums[r] = first_sums(extra, pixel * d.channels + channel, count, CHANNELS_ALIGNED);
    }
    add_depthwise(sums, corners, channel, d.channels, input, weights, w, e);
    FOR_EACH_ROW(r) {
        const int pixel = tile * ROWS + r;
        const QUAD(T) result = finish(sums[r], bias[channel / 4], extra, channel, e);
        if (pixel < d.pixels) STORE4(T, result, output + pixel * d.channels + channel, count, CHANNELS_ALIGNED);
    }
}
