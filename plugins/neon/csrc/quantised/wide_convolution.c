/* Convolution of 8 and 16-bit integers with 64-bit sums. Weights are centred int32, packed as for floats. */

enum { WIDE_ROWS = 4 };

INLINE lvec load_wide(const int32_t *from) {
    ivec values;
    memcpy(&values, from, sizeof values);
    return __builtin_convertvector(values, lvec);
}

INLINE lvec load_bias(const void *bias, enum element element, struct span filters) {
    lvec values = {0};
    for (long lane = 0, i = filters.first; lane < filters.count; lane++, i++)
        values[lane] = element == INT32 ? ((const int32_t *)bias)[i] : ((const int64_t *)bias)[i];
    return values;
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

/* Adds a window's products to each row. Depthwise, each lane has its own channel; else all lanes read every channel. */
INLINE void add_windows(const int depthwise, lvec *sums, const int32_t *const *windows, const int32_t *weights,
                        long row_stride, const struct convolution *c) {
    long depth = c->channels / c->groups;
    for (long y = 0; y < c->y.kernel; y++)
        for (long x = 0; x < c->x.kernel; x++) {
            long first = y * c->y.dilation * row_stride + x * c->x.dilation * depth;
            for (long k = first; k < first + (depthwise ? 1 : depth); k++, weights += c->panel_width) {
                lvec factors = load_wide(weights);
                UNROLL for (int r = 0; r < WIDE_ROWS; r++)
                    sums[r] += depthwise ? factors * load_wide(windows[r] + k) : factors * (int64_t)windows[r][k];
            }
        }
}

INLINE void convolve_wide(const int depthwise, const struct quantised_convolution *q, void *const *tensors, long unit,
                          void *scratch) {
    const struct convolution *c = &q->convolution;
    struct convolution_block block = convolution_block(c, unit);
    long pixels = block.y.count * block.x.count, *sources = scratch, *targets = sources + pixels;
    long depth = c->channels / c->groups, row_stride = window_reach(&c->x, block.x).count * depth;
    int32_t *patch = patch_in_scratch(scratch, &block);
    centre_patch(patch, tensors[1], q, &block, depth);
    list_pixels(c, &block, row_stride, depth, sources, targets);
    for (long filter = block.filters.first, end = filter + block.filters.count; filter < end; filter += LANES) {
        struct span filters = {block.group * (c->filters / c->groups) + filter, lesser(LANES, end - filter)};
        const int32_t *weights = (const int32_t *)tensors[2] + (depthwise ? filter : panel_offset(c, block.group, filter));
        lvec bias = load_bias(tensors[3], q->bias, filters);
        vec multipliers = vec_load_part(q->multipliers + filters.first, filters.count);
        for (long first = 0; first < pixels; first += WIDE_ROWS) {
            lvec sums[WIDE_ROWS];
            const int32_t *windows[WIDE_ROWS];
            UNROLL for (int r = 0; r < WIDE_ROWS; r++)
                sums[r] = bias, windows[r] = patch + sources[lesser(first + r, pixels - 1)] + (depthwise ? filter : 0);
            add_windows(depthwise, sums, windows, weights, row_stride, c);
            for (int r = 0; r < lesser(WIDE_ROWS, pixels - first); r++) {
                vec steps = __builtin_convertvector(sums[r], vec) * multipliers;
                store_rounded(tensors[0], targets[first + r] + filters.first, filters.count, steps, &q->output);
            }
        }
    }
}

/* Tensors: output, input, weights in panels of one vector, bias. Scratch: as for floats, and one more vector. */
static void wide_convolution(const void *parameters, void *const *tensors, long unit, void *scratch) {
    convolve_wide(false, parameters, tensors, unit, scratch);
}

/* Likewise, with the weights as one panel of all channels. */
static void wide_depthwise(const void *parameters, void *const *tensors, long unit, void *scratch) {
    convolve_wide(true, parameters, tensors, unit, scratch);
}
