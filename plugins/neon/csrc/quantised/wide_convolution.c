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
    struct span within = part_inside(columns, c->x.input);
    const struct storage storage = c->input;
    for (long y = rows.first, channels = c->channels; y < rows.first + rows.count; y++, patch += columns.count * channels) {
        long before = within.first * channels, count = inside(y, c->y.input) ? within.count * channels : 0;
        long first = ((block->image * c->y.input + y) * c->x.input + columns.first) * channels + before;
        memset(patch, 0, before * sizeof *patch);
        FOR_EACH_VECTOR(i, lanes, count, ivec_store(patch + before + i, load_centred(input, first + i, lanes, &storage)));
        memset(patch + before + count, 0, (columns.count * channels - before - count) * sizeof *patch);
    }
}

/* Adds a window's products to each row. Depthwise, each lane has its own channel; else all lanes read every channel. */
INLINE void add_windows(const int depthwise, const int short_sums, lvec *sums, const int32_t *const *windows,
                        const int32_t *weights, const int32_t *runs, const struct integer_convolution *c) {
    ivec narrow[WIDE_ROWS] = {0};
    for (long run = 0; run < c->runs; run++)
        for (long k = runs[run], end = k + (depthwise ? 1 : c->run_length); k < end; k++, weights += LANES)
            UNROLL for (int r = 0; r < WIDE_ROWS; r++) {
                ivec values = depthwise ? ivec_load(windows[r] + k) : ivec_splat(windows[r][k]);
                if (short_sums)
                    narrow[r] += ivec_load(weights) * values;
                else
                    sums[r] += load_wide(weights) * __builtin_convertvector(values, lvec);
            }
    UNROLL for (int r = 0; r < WIDE_ROWS; r++)
        sums[r] += __builtin_convertvector(narrow[r], lvec);
}

INLINE void convolve_wide(const int depthwise, const struct wide_convolution *w, void *const *tensors, long unit, void *scratch) {
    const struct integer_convolution *c = &w->convolution;
    const struct window_block block = window_block(c, unit);
    const struct storage output = c->output;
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
                if (w->short_sums)
                    add_windows(depthwise, true, sums, windows, weights, runs, c);
                else
                    add_windows(depthwise, false, sums, windows, weights, runs, c);
                UNROLL for (int r = 0; r < WIDE_ROWS; r++) {
                    long target = (block.first_pixel + first + r) * c->filters + filters.first;
                    if (first + r < block.pixels)
                        store_rounded(tensors[0], target, filters.count, __builtin_convertvector(sums[r], vec) * multipliers, &output);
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
