/* Convolution of 8-bit integers whose sums are small enough for the register tiles and the depthwise kernel. */

/* A stored byte, with `flip` applied, less `zero`, is its centred value. */
struct byte_format {
    uint8_t flip, zero;
};

INLINE struct byte_format unsigned_format(const struct storage *storage) {
    uint8_t flip = storage->element == INT8 ? 0x80 : 0;
    return (struct byte_format){flip, (uint8_t)storage->zero_point ^ flip};
}

/* Elements from `first` on become operands: centred floats or int16, or bytes of the sign that quads need. */
INLINE void stage_run(const int operands, void *restrict patch, long first, const uint8_t *restrict from, long count,
                      struct byte_format format) {
    for (long i = 0; operands == FLOATS && i < count; i++)
        ((float *)patch)[first + i] = (from[i] ^ format.flip) - format.zero;
    for (long i = 0; operands == PAIRS && i < count; i++)
        ((int16_t *)patch)[first + i] = (from[i] ^ format.flip) - format.zero;
    for (long i = 0; operands == QUADS && i < count; i++)
        ((uint8_t *)patch)[first + i] = from[i] ^ format.flip ^ QUAD_SIGN;
}

INLINE void stage_padding(const int operands, void *patch, long first, long count, struct byte_format format) {
    const long size = sizeof(float) / operands;
    if (count)
        memset((char *)patch + first * size, operands == QUADS ? format.zero ^ QUAD_SIGN : 0, count * size);
}

/* A block's input as a dense, padded patch whose pixels are `pitch` elements apart. */
INLINE void stage_patch(const int operands, void *patch, long pitch, const uint8_t *input,
                        const struct quantised_convolution *q, const struct convolution_block *block) {
    const struct convolution *c = &q->convolution;
    struct byte_format format = unsigned_format(&q->input);
    struct span rows = window_reach(&c->y, block->y), columns = window_reach(&c->x, block->x);
    struct span within = part_inside(columns, c->x.input);
    long depth = c->channels / c->groups, run = pitch == c->channels && c->groups == 1 ? within.count : 1;
    for (long y = rows.first, to = 0; y < rows.first + rows.count; y++, to += columns.count) {
        long end = within.first + (inside(y, c->y.input) ? within.count : 0);
        long from = (block->image * c->y.input + y) * c->x.input + columns.first;
        stage_padding(operands, patch, to * pitch, within.first * pitch, format);
        for (long x = within.first; x < end; x += run) {
            const uint8_t *pixel = input + (from + x) * c->channels + block->group * depth;
            stage_run(operands, patch, (to + x) * pitch, pixel, run * depth, format);
        }
        stage_padding(operands, patch, (to + end) * pitch, (columns.count - end) * pitch, format);
    }
}

/* Tensors: output, input, weights folded into pairs or quads, int32 bias. For quads, the bias includes the products
 * of the weights and the input's zero point. Scratch: as for floats, with each pair or quad taking a float's room. */
static void byte_convolution(const void *parameters, void *const *tensors, long unit, void *scratch) {
    const struct quantised_convolution *q = parameters;
    struct convolution_block block = convolution_block(&q->convolution, unit);
    long depth = divide_up(q->convolution.channels / q->convolution.groups, q->operands);
    float *patch = patch_in_scratch(scratch, &block);
    if (q->operands == QUADS)
        stage_patch(QUADS, patch, depth * QUADS, tensors[1], q, &block);
    else
        stage_patch(PAIRS, patch, depth * PAIRS, tensors[1], q, &block);
    struct convolution grouped = q->convolution;
    grouped.channels = depth * grouped.groups;
    struct product p = {.input = patch, .operands = q->operands, .storage = &q->output, .fold = 1};
    describe_windows(&p, &grouped, &block, window_reach(&grouped.x, block.x).count * depth, depth, scratch);
    multiply_panels(&p, &grouped, &block, tensors, q->multipliers);
}

static void requantise_row(uint8_t *output, const float *sums, long pixels, const struct quantised_convolution *q) {
    const struct step_range range = step_range(&q->output);
    for (long i = 0, channels = q->convolution.channels; i < channels; i += LANES) {
        long lanes = lesser(LANES, channels - i);
        vec factors = vec_load_part(q->multipliers + i, lanes);
        for (long at = i; at < pixels * channels; at += channels)
            ivec_store_bytes(output + at, stored_values(vec_load_part(sums + at, lanes) * factors, range), lanes);
    }
}

/* For sums below 2^24, which floats hold exactly. Tensors: output, input, centred float weights, float bias.
 * Scratch: the patch with a vector to spare, and one row of results. */
static void byte_depthwise(const void *parameters, void *const *tensors, long unit, void *scratch) {
    const struct quantised_convolution *q = parameters;
    const struct convolution *c = &q->convolution;
    struct convolution_block block = convolution_block(c, unit);
    stage_patch(FLOATS, scratch, c->channels, tensors[1], q, &block);
    struct convolution row = *c; /* One row of outputs, from a patch that needs no padding. */
    row.x.input = window_reach(&c->x, block.x).count, row.y.input = window_reach(&c->y, block.y).count;
    row.x.output = row.x.block = block.x.count, row.y.output = row.y.block = row.images = 1;
    row.x.pad = row.streams = 0;
    float *sums = (float *)scratch + round_up(row.y.input * row.x.input * c->channels, LANES);
    for (long y = 0; y < block.y.count; y++) {
        row.y.pad = -y * c->y.stride;
        depthwise(&row, (void *const[]){sums, scratch, tensors[2], tensors[3], NULL}, 0, NULL);
        long first = (block.image * c->y.output + block.y.first + y) * c->x.output + block.x.first;
        requantise_row((uint8_t *)tensors[0] + first * c->channels, sums, block.x.count, q);
    }
}
