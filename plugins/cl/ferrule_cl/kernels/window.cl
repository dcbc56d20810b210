// A window that slides over channels-last images.
#include "common.cl"

typedef struct {
    int height, width;
    Divisor output_height, output_width;
    int kernel_height, kernel_width;
    int stride_y, stride_x, dilation_y, dilation_x, top, left;
} Window;

// With the size of a square kernel compiled in as KERNEL_SIZE, loops unroll and their loads overlap.
#if KERNEL_SIZE
#define FOR_EACH_TAP(window, row, column)                \
    UNROLLED for (int row = 0; row < KERNEL_SIZE; row++) \
        UNROLLED for (int column = 0; column < KERNEL_SIZE; column++)
#else
#define FOR_EACH_TAP(window, row, column)                  \
    for (int row = 0; row < (window).kernel_height; row++) \
        for (int column = 0; column < (window).kernel_width; column++)
#endif

// The top left corner of one output pixel's window. It may lie in the padding.
typedef struct {
    int pixel, image, y, x;
} Corner;

INLINE Corner corner_of(int pixel, Window w) {
    int image = pixel;
    const int x = split_off(&image, w.output_width), y = split_off(&image, w.output_height);
    const Corner corner = {pixel, image, y * w.stride_y - w.top, x * w.stride_x - w.left};
    return corner;
}

INLINE bool tap_is_inside(Corner corner, int row, int column, Window w) {
    return ((uint)(corner.y + row * w.dilation_y) < w.height) & ((uint)(corner.x + column * w.dilation_x) < w.width);
}

// Offsets count pixels. They are unsigned because a corner's may wrap; adding that of a tap inside undoes it.
INLINE uint corner_offset(Corner corner, Window w) {
    return ((uint)corner.image * w.height + corner.y) * w.width + corner.x;
}

INLINE uint tap_offset(int row, int column, Window w) {
    return (uint)row * w.dilation_y * w.width + column * w.dilation_x;
}
