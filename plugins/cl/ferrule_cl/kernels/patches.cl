// The left matrix of a convolution, which is never stored. It has a row for each output pixel, and a column,
// or term, for each tap and input channel. GATHER chooses how four adjacent terms are fetched.
#include "weighted.cl"
#include "window.cl"

#define GATHER_QUADS 0      // The depth is a multiple of four, so the terms are adjacent in memory.
#define GATHER_ELEMENTS 1   // Any depth, in NHWC or NCHW.
#define GATHER_DEPTHWISE 2  // The terms are the results of a depthwise convolution, computed here.
#define GATHER_PIXELS 3     // As with quads, but each output pixel reads only the input pixel at its own place.

typedef struct {
    int terms;
    Divisor depth, kernel_width;
    int image_stride, pixel_stride, channel_stride;
    Response depthwise_response;
} Patches;

typedef struct {
    global const T *input;
    global const float4 *depthwise;  // Its weights, followed by its bias.
    int first_channel;
    Window window;
    Patches patches;
    Epilogue epilogue;
} Source;

#if GATHER == GATHER_DEPTHWISE
#define CHANNELS_ALIGNED 1
#include "depthwise_sums.cl"

INLINE void gather(float4 values[ROWS], const Corner corners[ROWS], int term, Source s) {
    const Patches p = s.patches;
    const int channel = min(term, p.terms - 4), taps = s.window.kernel_height * s.window.kernel_width;
    FOR_EACH_ROW(r) values[r] = s.depthwise[(taps * p.terms + channel) / 4];
    add_depthwise(values, corners, channel, p.terms, s.input, s.depthwise, s.window, s.epilogue);
    FOR_EACH_ROW(r) values[r] = term < p.terms ? RESPOND(clamped_line, values[r], p.depthwise_response) : (float4)0;
}

#elif GATHER == GATHER_PIXELS

INLINE void gather(QUAD(T) values[ROWS], const Corner corners[ROWS], int term, Source s) {
    FOR_EACH_ROW(r) {
        const uint offset = corners[r].pixel * s.patches.pixel_stride + s.first_channel + term;
        values[r] = term < s.patches.terms ? *(global const QUAD(T) *)(s.input + offset) : (QUAD(T))padding(s.epilogue);
    }
}

#else

typedef struct {
    int row, column;
    uint offset;
    bool exists;
} Term;

INLINE Term term_of(int term, Source s) {
    const Patches p = s.patches;
    int row = term;
    const int channel = s.first_channel + split_off(&row, p.depth), column = split_off(&row, p.kernel_width);
    const uint offset = tap_offset(row, column, s.window) * p.pixel_stride + (uint)channel * p.channel_stride;
    const Term result = {row, column, offset, term < p.terms};
    return result;
}

INLINE bool is_stored(Term term, Corner corner, Source s) {
    return term.exists & tap_is_inside(corner, term.row, term.column, s.window);
}

INLINE global const T *address_of(Term term, Corner corner, Source s) {
    const uint pixel = (uint)corner.y * s.window.width + corner.x;
    return s.input + (corner.image * s.patches.image_stride + pixel * s.patches.pixel_stride + term.offset);
}

INLINE T element(Term term, Corner corner, Source s) {
    return is_stored(term, corner, s) ? *address_of(term, corner, s) : padding(s.epilogue);
}

// Terms `term` to `term + 3` of ROWS pixels.
INLINE void gather(QUAD(T) values[ROWS], const Corner corners[ROWS], int term, Source s) {
    const Term first = term_of(term, s);
#if GATHER == GATHER_QUADS
    FOR_EACH_ROW(r) {
        values[r] = padding(s.epilogue);
        if (is_stored(first, corners[r], s)) values[r] = *(global const QUAD(T) *)address_of(first, corners[r], s);
    }
#else
    const Term second = term_of(term + 1, s), third = term_of(term + 2, s), fourth = term_of(term + 3, s);
    FOR_EACH_ROW(r) {
        values[r] = (QUAD(T))(element(first, corners[r], s), element(second, corners[r], s),
                              element(third, corners[r], s), element(fourth, corners[r], s));
    }
#endif
}

#endif
