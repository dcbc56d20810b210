/* Convolution of 8 and 16-bit integers with exact sums. Weights are centred int32, packed as for floats. */

enum { INTEGER_ROWS = 4, INTEGER_VECTORS = 2 };

/* Only the member that the constant `wide` picks is ever live. */
struct sum {
    ivec narrow;
    lvec wide;
};

INLINE struct sum start_sum(const void *bias, enum element element, long filter, long lanes) {
    struct sum sum = {0};
    for (long lane = 0; lane < lanes; lane++)
        sum.wide[lane] = element == INT32 ? ((const int32_t *)bias)[filter + lane] : ((const int64_t *)bias)[filter + lane];
    sum.narrow = __builtin_convertvector(sum.wide, ivec);
    return sum;
}

INLINE void add_product(const int wide, struct sum *sum, ivec values, const int32_t *weights) {
    ivec factors;
    memcpy(&factors, weights, sizeof factors);
    if (wide)
        sum->wide += __builtin_convertvector(values, lvec) * __builtin_convertvector(factors, lvec);
    else
        sum->narrow += values * factors;
}

INLINE void store_sum(const int wide, const struct sum *sum, void *output, long pixel_offset, long filter, long lanes,
                      const struct quantised_convolution *q) {
    vec total = wide ? __builtin_convertvector(sum->wide, vec) : __builtin_convertvector(sum->narrow, vec);
    store_rounded(output, pixel_offset + filter, lanes, total * vec_load_part(q->multipliers + filter, lanes), &q->output);
}

/* A block's input as centred int32, with zeros for the padding. It writes up to a vector beyond the patch. */
static void centre_patch(int32_t *patch, const void *input, const struct quantised_convolution *q,
                         const struct convolution_block *block, long depth) {
    const struct convolution *c = &q->convolution;
    struct span rows = window_reach(&c->y, block->y), columns = window_reach(&c->x, block->x);
    for (long y = rows.first; y < rows.first + rows.count; y++)
        for (long x = columns.first; x < columns.first + columns.count; x++, patch += depth) {
            bool there = inside(y, c->y.input) && inside(x, c->x.input);
            long index = ((block->image * c->y.input + y) * c->x.input + x) * c->channels + block->group * depth;
            for (long i = 0; i < depth; i += LANES) {
                ivec values = there ? load_centred(input, index + i, lesser(LANES, depth - i), &q->input) : (ivec){0};
                memcpy(patch + i, &values, sizeof values);
            }
        }
}

/* A block's centred input, and where each pixel's window and result lie. */
struct integer_windows {
    const int32_t *patch;
    const long *sources, *targets;
    long pixels, depth, row_step, column_step;
};

static struct integer_windows integer_windows(const struct quantised_convolution *q,
                                              const struct convolution_block *block, const void *input, void *scratch) {
    const struct convolution *c = &q->convolution;
    long pixels = block->y.count * block->x.count, *sources = scratch, *targets = sources + round_up(pixels, 8);
    long depth = c->channels / c->groups, row_stride = window_reach(&c->x, block->x).count * depth;
    int32_t *patch = (int32_t *)(targets + round_up(pixels, 8));
    centre_patch(patch, input, q, block, depth);
    list_pixels(c, block, row_stride, depth, sources, targets);
    return (struct integer_windows){patch, sources, targets, pixels, depth, c->y.dilation * row_stride, c->x.dilation * depth};
}

INLINE void multiply_integer_tile(const int wide, struct sum sums[INTEGER_ROWS][INTEGER_VECTORS],
                                  const struct integer_windows *w, long first, const int32_t *weights,
                                  const struct convolution *c) {
    const int32_t *windows[INTEGER_ROWS];
    UNROLL for (int r = 0; r < INTEGER_ROWS; r++)
        windows[r] = w->patch + w->sources[lesser(first + r, w->pixels - 1)];
    for (long y = 0; y < c->y.kernel; y++)
        for (long x = 0; x < c->x.kernel; x++)
            for (long k = y * w->row_step + x * w->column_step, end = k + w->depth; k < end; k++) {
                UNROLL for (int r = 0; r < INTEGER_ROWS; r++)
                    UNROLL for (int v = 0; v < INTEGER_VECTORS; v++)
                        add_product(wide, &sums[r][v], (ivec){0} + windows[r][k], weights + v * LANES);
                weights += INTEGER_VECTORS * LANES;
            }
}

INLINE void multiply_integer_panel(const int wide, const struct quantised_convolution *q, void *const *tensors,
                                   const struct integer_windows *w, const int32_t *weights, struct span filters) {
    struct sum bias[INTEGER_VECTORS], sums[INTEGER_ROWS][INTEGER_VECTORS];
    for (int v = 0; v < INTEGER_VECTORS; v++)
        bias[v] = start_sum(tensors[3], q->bias, filters.first + v * LANES, lesser(LANES, filters.count - v * LANES));
    for (long first = 0; first < w->pixels; first += INTEGER_ROWS) {
        UNROLL for (int i = 0; i < INTEGER_ROWS * INTEGER_VECTORS; i++)
            sums[i / INTEGER_VECTORS][i % INTEGER_VECTORS] = bias[i % INTEGER_VECTORS];
        multiply_integer_tile(wide, sums, w, first, weights, &q->convolution);
        UNROLL for (int i = 0; i < INTEGER_ROWS * INTEGER_VECTORS; i++) {
            long r = i / INTEGER_VECTORS, v = i % INTEGER_VECTORS, lanes = lesser(LANES, filters.count - v * LANES);
            if (first + r < w->pixels && lanes > 0)
                store_sum(wide, &sums[r][v], tensors[0], w->targets[first + r], filters.first + v * LANES, lanes, q);
        }
    }
}

/* Tensors: output, input, weights in panels of INTEGER_VECTORS, bias. Scratch: as for floats, and one more vector. */
static void quantised_convolution(const void *parameters, void *const *tensors, long unit, void *scratch) {
    const struct quantised_convolution *q = parameters;
    const struct convolution *c = &q->convolution;
    struct convolution_block block = convolution_block(c, unit);
    struct integer_windows windows = integer_windows(q, &block, tensors[1], scratch);
    for (long filter = block.filters.first, end = filter + block.filters.count; filter < end; filter += c->panel_width) {
        const int32_t *weights = (const int32_t *)tensors[2] + panel_offset(c, block.group, filter);
        struct span filters = {block.group * (c->filters / c->groups) + filter, lesser(c->panel_width, end - filter)};
        if (q->wide)
            multiply_integer_panel(true, q, tensors, &windows, weights, filters);
        else
            multiply_integer_panel(false, q, tensors, &windows, weights, filters);
    }
}

INLINE void multiply_integer_channels(const int wide, const struct quantised_convolution *q, void *const *tensors,
                                      const struct integer_windows *w, long channel) {
    const struct convolution *c = &q->convolution;
    long lanes = lesser(LANES, c->channels - channel);
    struct sum bias = start_sum(tensors[3], q->bias, channel, lanes);
    for (long pixel = 0; pixel < w->pixels; pixel++) {
        const int32_t *window = w->patch + w->sources[pixel] + channel, *weights = (const int32_t *)tensors[2] + channel;
        struct sum sum = bias;
        for (long y = 0; y < c->y.kernel; y++)
            for (long x = 0; x < c->x.kernel; x++, weights += c->panel_width) {
                ivec values;
                memcpy(&values, window + y * w->row_step + x * w->column_step, sizeof values);
                add_product(wide, &sum, values, weights);
            }
        store_sum(wide, &sum, tensors[0], w->targets[pixel], channel, lanes, q);
    }
}

/* As above, with the weights as one panel of all channels. */
static void quantised_depthwise(const void *parameters, void *const *tensors, long unit, void *scratch) {
    const struct quantised_convolution *q = parameters;
    struct convolution_block block = convolution_block(&q->convolution, unit);
    struct integer_windows windows = integer_windows(q, &block, tensors[1], scratch);
    for (long channel = 0; channel < q->convolution.channels; channel += LANES)
        if (q->wide)
            multiply_integer_channels(true, q, tensors, &windows, channel);
        else
            multiply_integer_channels(false, q, tensors, &windows, channel);
}
