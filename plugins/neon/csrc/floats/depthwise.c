/* Depthwise convolution. Lanes are channels, and a tile is some neighbouring pixels of one row. */

enum { DEPTHWISE_PIXELS = 8, WIDEST_WINDOW = 7, FREE_MASKS = LANES == 16 };

/* One row of outputs. The input and the weights start at the first row of the window that is inside the image. */
struct depthwise_row {
    const float *input, *weights, *bias, *residual;
    float *output;
    long window_rows;
    struct span columns, channels;
};

/* The shape of a tile: its pixels, and the window's width and stride. A width of 0 stands for any window.
 * Otherwise the tile is full, and only the outer half of its first and last windows can lie outside the image. */
struct depthwise_tile {
    int pixels, width, stride;
};

/* Adds `t.width` neighbouring taps to each pixel. A column is loaded once for all the pixels that it reaches. */
INLINE void add_taps(vec *sums, const struct depthwise_tile t, const float *row, long step, struct span present,
                     const float *weights, long tap_step, long lanes) {
    const int width = t.width ? t.width : 1, reach = (t.pixels - 1) * t.stride + width;
    vec taps[WIDEST_WINDOW];
    UNROLL for (int tap = 0; tap < width; tap++)
        taps[tap] = vec_load_part(weights + tap * tap_step, lanes);
    UNROLL for (int i = 0; i < reach; i++) {
        const bool early = !t.width || i < width / 2, late = !t.width || i >= reach - width / 2;
        if (!(early && i < present.first) && !(late && i >= present.first + present.count)) {
            vec x = vec_load_part(row, lanes);
            UNROLL for (int tap = i % t.stride; tap < width && tap <= i; tap += t.stride)
                if ((i - tap) / t.stride < t.pixels)
                    sums[(i - tap) / t.stride] = vec_fma(x, taps[tap], sums[(i - tap) / t.stride]);
        }
        ADVANCE(row, step);
    }
}

/* Any window is taken one tap at a time. */
INLINE void add_any_taps(vec *sums, const struct depthwise_tile t, const float *row, long column, const float *weights,
                         long lanes, const struct convolution *c) {
    for (long tap = 0; tap < c->x.kernel; tap++, column += c->x.dilation, row += c->x.dilation * c->channels) {
        long first = 0, end = t.pixels;
        while (first < end && column + first * c->x.stride < 0)
            first++;
        while (first < end && column + (end - 1) * c->x.stride >= c->x.input)
            end--;
        add_taps(sums, t, row, c->x.stride * c->channels, (struct span){first, end - first}, weights + tap * c->panel_width, 0, lanes);
    }
}

INLINE void finish_pixels(vec *sums, const struct depthwise_tile t, long pixels, const float *residual, float *output,
                          long step, long lanes, const struct epilogue *epilogue) {
    if (residual)
        UNROLL for (int i = 0; i < t.pixels; i++) {
            if (t.width || i < pixels)
                sums[i] += vec_load_part(residual, lanes);
            ADVANCE(residual, step);
        }
    apply_epilogue(sums, t.pixels, epilogue);
    UNROLL for (int i = 0; i < t.pixels; i++) {
        if (t.width || i < pixels)
            vec_store_part(output, sums[i], lanes);
        ADVANCE(output, step);
    }
}

/* Fetches what the tile below this one reads first, and writes. */
static __attribute__((noinline)) void prefetch_next_row(const struct convolution *c, const float *input, const float *output) {
    for (long y = 0; y < c->y.stride && c->cold_input; y++)
        prefetch_floats(input + (c->y.kernel + y) * c->x.input * c->channels, DEPTHWISE_PIXELS * c->x.stride * c->channels);
    if (c->cold_output)
        prefetch_floats(output + c->x.output * c->channels, DEPTHWISE_PIXELS * c->channels);
}

/* To stay full, a tile or a vector that would pass the end moves back, and repeats some results. */
INLINE void depthwise_tiles(const struct depthwise_tile t, const struct convolution *restrict c, const struct depthwise_row *restrict r) {
    const long step = c->channels, tap_step = c->panel_width, row_step = c->y.dilation * c->x.input * step;
    const long end = r->channels.first + r->channels.count;
    for (long next = r->columns.first; next < r->columns.first + r->columns.count; next += t.pixels) {
        long x = t.width ? lesser(next, c->x.output - t.pixels) : next, column = tap_position(&c->x, x, 0);
        struct span present = {-column, c->x.input};
        const float *input = r->input + column * step;
        if ((c->cold_input || c->cold_output) && r->channels.first == 0)
            prefetch_next_row(c, input, r->output + x * step);
        for (long first = r->channels.first; first < end; first += LANES) {
            long lanes = FREE_MASKS || !t.width ? lesser(LANES, end - first) : LANES, channel = lesser(first, end - lanes);
            const float *row = input + channel, *weights = r->weights + channel;
            vec sums[DEPTHWISE_PIXELS];
            UNROLL for (int i = 0; i < t.pixels; i++)
                sums[i] = vec_load_part(r->bias + channel, lanes);
            for (long rows = r->window_rows; rows > 0; rows--, row += row_step, weights += (t.width ?: c->x.kernel) * tap_step)
                if (t.width)
                    add_taps(sums, t, row, step, present, weights, tap_step, lanes);
                else
                    add_any_taps(sums, t, row, column, weights, lanes, c);
            const float *residual = r->residual ? r->residual + x * step + channel : NULL;
            finish_pixels(sums, t, r->columns.first + r->columns.count - x, residual, r->output + x * step + channel, step, lanes, &c->epilogue);
        }
    }
}

#define EACH_WINDOW(DO, pixels) DO(pixels, 3, 1) DO(pixels, 3, 2) DO(pixels, 5, 1) DO(pixels, 5, 2) DO(pixels, 7, 1)
#define DEFINE_DEPTHWISE(pixels, width, stride) \
    static void depthwise_##pixels##_##width##_##stride(const struct convolution *c, const struct depthwise_row *row) { \
        depthwise_tiles((struct depthwise_tile){pixels, width, stride}, c, row); \
    }
#define LIST_DEPTHWISE(pixels, width, stride) [pixels == 8][width][stride] = depthwise_##pixels##_##width##_##stride,

typedef void depthwise_function(const struct convolution *, const struct depthwise_row *);
EACH_WINDOW(DEFINE_DEPTHWISE, 7) EACH_WINDOW(DEFINE_DEPTHWISE, 8) DEFINE_DEPTHWISE(8, 0, 1)

/* Blocks of columns are whole tiles, of 7 or of 8. The last also takes what is left, so no tile moves into another's. */
static depthwise_function *depthwise_for(const struct convolution *c) {
    static depthwise_function *const full[2][WIDEST_WINDOW + 1][3] = {EACH_WINDOW(LIST_DEPTHWISE, 7) EACH_WINDOW(LIST_DEPTHWISE, 8)};
    const struct axis *x = &c->x;
    long pixels = x->block % 8 ? 7 : 8, overhang = tap_position(x, x->output - 1, x->kernel - 1) + 1 - x->input;
    bool fits = x->block % pixels == 0 && x->output >= pixels && (FREE_MASKS || c->channels >= LANES);
    bool usual = x->dilation == 1 && x->stride <= 2 && x->kernel <= WIDEST_WINDOW && greater(x->pad, overhang) <= x->kernel / 2;
    return (fits && usual ? full[pixels == 8][x->kernel][x->stride] : NULL) ?: depthwise_8_0_1;
}

/* Tensors: output, input, weights as one panel of all channels, bias, residual or NULL. All channels count as one group.
 * It goes down its block for `depth` of them at a time, so that the rows that windows share are still in the cache. */
static void depthwise(const void *parameters, void *const *tensors, long unit, void *scratch) {
    const struct convolution *c = parameters;
    struct convolution_block block = convolution_block(c, unit);
    if (block.x.first && block.x.count < lesser(c->x.block, DEPTHWISE_PIXELS))
        return;
    if (c->x.output - block.x.first - block.x.count < lesser(c->x.block, DEPTHWISE_PIXELS))
        block.x.count = c->x.output - block.x.first;
    depthwise_function *row_function = depthwise_for(c);
    for (long first = 0; first < c->channels; first += c->depth)
        for (long y = block.y.first; y < block.y.first + block.y.count; y++) {
            struct span taps = taps_inside(&c->y, y);
            long source = (block.image * c->y.input + tap_position(&c->y, y, taps.first)) * c->x.input * c->channels;
            long target = (block.image * c->y.output + y) * c->x.output * c->channels;
            struct depthwise_row row = {
                .input = (const float *)tensors[1] + source,
                .weights = (const float *)tensors[2] + taps.first * c->x.kernel * c->panel_width,
                .bias = tensors[3],
                .residual = tensors[4] ? (const float *)tensors[4] + target : NULL,
                .output = (float *)tensors[0] + target,
                .window_rows = taps.count,
                .columns = block.x,
                .channels = {first, lesser(c->depth, c->channels - first)},
            };
            row_function(c, &row);
        }
}
