/* Convolution of 8 and 16-bit integers with 64-bit sums. Weights are centred int32, in panels of one vector. */

enum { WIDE_ROWS = 4 };

INLINE lvec load_wide(const int32_t *from) { return __builtin_convertvector(ivec_load(from), lvec); }

INLINE lvec load_bias(const void *bias, enum element element, struct span filters) {
    lvec values = {0};
    for (long lane = 0, i = filters.first; lane < filters.count; lane++, i++)
        values[lane] = element == INT32 ? ((const int32_t *)bias)[i] : ((const int64_t *)bias)[i];
    return values;
}

/* A block's input as centred int32, with zeros for the padding. It writes up to a vector beyond the patch. */
static void centre_patch(int32_t *patch, const void *input, const struct integer_convolution *c, const struct window_block *block) {
    struct span rows = window_reach(&c->y, block->y), columns = window_reach(&c->x, block->x);
    for (long y = rows.first; y < rows.first + rows.count; y++)
        for (long x = columns.first; x < columns.first + columns.count; x++, patch += c->channels) {
            bool there = inside(y, c->y.input) && inside(x, c->x.input);
            long index = ((block->image * c->y.input + y) * c->x.input + x) * c->channels;
            for (long i = 0; i < c->channels; i += LANES)
                ivec_store(patch + i, there ? load_centred(input, index + i, lesser(LANES, c->channels - i), &c->input) : (ivec){0});
        }
}

/* Adds a window's products to each row. Depthwise, each lane has its own channel; else all lanes read every channel. */
INLINE void add_windows(const int depthwise, lvec *sums, const int32_t *const *windows, const int32_t *weights,
                        const int32_t *runs, const struct integer_convolution *c) {
    for (long run = 0; run < c->runs; run++)
        for (long k = runs[run]; k < runs[run] + c->run_length; k++, weights += LANES) {
            lvec factors = load_wide(weights);
            UNROLL for (int r = 0; r < WIDE_ROWS; r++)
                sums[r] += depthwise ? factors * load_wide(windows[r] + k) : factors * (int64_t)windows[r][k];
        }
}

INLINE void convolve_wide(const int depthwise, const struct wide_convolution *w, void *const *tensors, long unit, void *scratch) {
    const struct integer_convolution *c = &w->convolution;
    struct window_block block = window_block(c, unit);
    long row_stride = window_reach(&c->x, block.x).count * c->channels, group_filters = c->filters / c->groups;
    int32_t *sources = scratch, *runs = sources + block.pixels + LANES, *patch = runs + c->runs;
    list_windows(sources, c, &block, row_stride, c->channels);
    list_runs(runs, c, row_stride, c->channels);
    centre_patch(patch, tensors[1], c, &block);
    for (long group = 0; group < c->groups; group++, patch += c->channels / c->groups)
        for (long filter = block.filters.first, end = filter + block.filters.count; filter < end; filter += LANES) {
            struct span filters = {group * group_filters + filter, lesser(LANES, end - filter)};
            const int32_t *weights = (int32_t *)tensors[2] + (group * round_up(group_filters, LANES) + filter) * c->runs * c->run_length;
            lvec bias = load_bias(tensors[3], w->bias, filters);
            vec multipliers = vec_load_part(w->multipliers + filters.first, filters.count);
            for (long first = 0; first < block.pixels; first += WIDE_ROWS) {
                lvec sums[WIDE_ROWS];
                const int32_t *windows[WIDE_ROWS];
                UNROLL for (int r = 0; r < WIDE_ROWS; r++)
                    sums[r] = bias, windows[r] = patch + sources[first + r] + (depthwise ? filter : 0);
                add_windows(depthwise, sums, windows, weights, runs, c);
                for (int r = 0; r < lesser(WIDE_ROWS, block.pixels - first); r++) {
                    long target = (block.first_pixel + first + r) * c->filters + filters.first;
                    store_rounded(tensors[0], target, filters.count, __builtin_convertvector(sums[r], vec) * multipliers, &c->output);
                }
            }
        }
}

/* Tensors: output, input, weights, bias. Scratch: a list of rows, one of runs, the patch and a vector to spare. */
static void wide_convolution(const void *parameters, void *const *tensors, long unit, void *scratch) {
    convolve_wide(false, parameters, tensors, unit, scratch);
}

/* Likewise, with all channels as one group and each tap as a run. */
static void wide_depthwise(const void *parameters, void *const *tensors, long unit, void *scratch) {
    convolve_wide(true, parameters, tensors, unit, scratch);
}
