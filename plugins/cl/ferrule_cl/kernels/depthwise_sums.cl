// The sums of a depthwise convolution, whose weights are [taps][channels rounded up to four].
#include "weighted.cl"
#include "window.cl"

// Adds to four channels of ROWS pixels. CHANNELS_ALIGNED says that their number is a multiple of four.
INLINE void add_depthwise(Sum4 sums[ROWS], const Corner corners[ROWS], int channel, int channels,
                          global const T *input, global const Weight4 *weights, Window w, Epilogue e) {
    FOR_EACH_TAP(w, row, column) {
        const int tap = row * w.kernel_width + column;
        const Sum4 weight = CONVERT4(SUM)(weights[tap * ((channels + 3) / 4) + channel / 4]);
        FOR_EACH_ROW(r) {
            const uint offset = (corner_offset(corners[r], w) + tap_offset(row, column, w)) * channels + channel;
            QUAD(T) values = padding(e);
            if (tap_is_inside(corners[r], row, column, w))
                values = LOAD4(T, input + offset, channels - channel, CHANNELS_ALIGNED);
            sums[r] += summable(values, e) * weight;
        }
    }
}
