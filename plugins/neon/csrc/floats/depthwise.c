/* Depthwise convolution. Lanes are channels, and a tile is some neighbouring pixels of one row. */

enum { DEPTHWISE_PIXELS = 8 };

struct depthwise_tile {
    const float *input, *weights, *bias, *residual; /* The input and weights start at the first row that is inside. */
    float *output;
    long rows, column, pixels; /* Window rows inside the input, the first input column, and the outputs to store. */
};

/* Adds `width` neighbouring taps to each pixel. A column is loaded once for all the pixels that it reaches. */
INLINE void add_taps(vec *sums, const int width, const int stride, const int at_edge, const float *row, long column,
                     long column_step, const float *weights, long lanes, const struct convolution *c) {
    vec taps[7];
    UNROLL for (int tap = 0; tap < width; tap++)
        taps[tap] = vec_load(weights + tap * c->panel_width);
    UNROLL for (int i = 0; i < (DEPTHWISE_PIXELS - 1) * stride + width; i++) {
        if (!at_edge || inside(column + i * column_step, c->x.input)) {
            vec x = vec_load_part(row, lanes);
            UNROLL for (int tap = i % stride; tap < width && tap <= i; tap += stride)
                if ((i - tap) / stride < DEPTHWISE_PIXELS)
                    sums[(i - tap) / stride] = vec_fma(x, taps[tap], sums[(i - tap) / stride]);
        }
        ADVANCE(row, column_step * c->channels);
    }
}

/* `width` and `stride` are the window's, or 0 for any window, which is then taken one tap at a time. */
INLINE void depthwise_vector(const int width, const int stride, const int at_edge, const struct convolution *c,
                             const struct depthwise_tile *tile, long channel, long lanes) {
    vec sums[DEPTHWISE_PIXELS], bias = vec_load_part(tile->bias + channel, lanes);
    UNROLL for (int i = 0; i < DEPTHWISE_PIXELS; i++)
        sums[i] = bias;
    for (long y = 0; y < tile->rows; y++) {
        const float *row = tile->input + y * c->y.dilation * c->x.input * c->channels + channel;
        const float *weights = tile->weights + y * c->x.kernel * c->panel_width + channel;
        if (width)
            add_taps(sums, width, stride, at_edge, row, tile->column, 1, weights, lanes, c);
        else
            for (long x = 0; x < c->x.kernel; x++, row += c->x.dilation * c->channels, weights += c->panel_width)
                add_taps(sums, 1, 1, at_edge, row, tile->column + x * c->x.dilation, c->x.stride, weights, lanes, c);
    }
    UNROLL for (int i = 0; i < DEPTHWISE_PIXELS; i++)
        if (tile->residual && (!at_edge || i < tile->pixels))
            sums[i] += vec_load_part(tile->residual + i * c->channels + channel, lanes);
    apply_epilogue(sums, DEPTHWISE_PIXELS, &c->epilogue);
    UNROLL for (int i = 0; i < DEPTHWISE_PIXELS; i++)
        if (!at_edge || i < tile->pixels)
            vec_store_part(tile->output + i * c->channels + channel, sums[i], lanes);
}

/* Fetches what the tile below this one reads first, and writes. */
INLINE void prefetch_next_row(const struct convolution *c, const struct depthwise_tile *tile) {
    for (long y = 0; y < c->y.stride; y++) {
        const float *row = tile->input + (c->y.kernel + y) * c->x.input * c->channels;
        prefetch_floats(row, DEPTHWISE_PIXELS * c->x.stride * c->channels);
    }
    prefetch_floats(tile->output + c->x.output * c->channels, DEPTHWISE_PIXELS * c->channels);
}

INLINE void depthwise_row(const int width, const int stride, const struct convolution *parameters,
                          struct depthwise_tile tile, struct span columns) {
    const struct convolution c = *parameters; /* A copy, which stores cannot alias. */
    for (long x = columns.first; x < columns.first + columns.count; x += DEPTHWISE_PIXELS) {
        struct span reach = window_reach(&c.x, (struct span){x, DEPTHWISE_PIXELS});
        tile.column = reach.first, tile.pixels = lesser(DEPTHWISE_PIXELS, columns.first + columns.count - x);
        if (c.streams)
            prefetch_next_row(&c, &tile);
        long channel = 0;
        if (tile.pixels == DEPTHWISE_PIXELS && reach.first >= 0 && reach.first + reach.count <= c.x.input)
            for (; channel + LANES <= c.channels; channel += LANES)
                depthwise_vector(width, stride, false, &c, &tile, channel, LANES);
        for (; channel < c.channels; channel += LANES)
            depthwise_vector(width, stride, true, &c, &tile, channel, lesser(LANES, c.channels - channel));
        tile.input += DEPTHWISE_PIXELS * c.x.stride * c.channels;
        tile.output += DEPTHWISE_PIXELS * c.channels;
        tile.residual = tile.residual ? tile.residual + DEPTHWISE_PIXELS * c.channels : NULL;
    }
}

#define DEFINE_DEPTHWISE(name, width, stride) \
    static void name(const struct convolution *c, struct depthwise_tile tile, struct span columns) { \
        depthwise_row(width, stride, c, tile, columns); \
    }
DEFINE_DEPTHWISE(depthwise_3, 3, 1)
DEFINE_DEPTHWISE(depthwise_3_strided, 3, 2)
DEFINE_DEPTHWISE(depthwise_5, 5, 1)
DEFINE_DEPTHWISE(depthwise_5_strided, 5, 2)
DEFINE_DEPTHWISE(depthwise_7, 7, 1)
DEFINE_DEPTHWISE(depthwise_any, 0, 0)

typedef void depthwise_function(const struct convolution *, struct depthwise_tile, struct span);

static depthwise_function *depthwise_for(const struct axis *x) {
    if (x->dilation == 1 && x->stride == 1)
        return x->kernel == 3 ? depthwise_3 : x->kernel == 5 ? depthwise_5 : x->kernel == 7 ? depthwise_7 : depthwise_any;
    if (x->dilation == 1 && x->stride == 2)
        return x->kernel == 3 ? depthwise_3_strided : x->kernel == 5 ? depthwise_5_strided : depthwise_any;
    return depthwise_any;
}

/* Tensors: output, input, weights as one panel of all channels, bias, residual or NULL. */
static void depthwise(const void *parameters, void *const *tensors, long unit, void *scratch) {
    const struct convolution *c = parameters;
    struct convolution_block block = convolution_block(c, unit);
    for (long y = block.y.first; y < block.y.first + block.y.count; y++) {
        struct span taps = taps_inside(&c->y, y);
        long row = block.image * c->y.input + tap_position(&c->y, y, taps.first);
        long target = ((block.image * c->y.output + y) * c->x.output + block.x.first) * c->channels;
        struct depthwise_tile tile = {
            .input = (const float *)tensors[1] + (row * c->x.input + tap_position(&c->x, block.x.first, 0)) * c->channels,
            .weights = (const float *)tensors[2] + taps.first * c->x.kernel * c->panel_width,
            .bias = tensors[3],
            .residual = tensors[4] ? (const float *)tensors[4] + target : NULL,
            .output = (float *)tensors[0] + target,
            .rows = taps.count,
        };
        depthwise_for(&c->x)(c, tile, block.x);
    }
}
