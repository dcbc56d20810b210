/* Depthwise convolution of bytes, as dot products over the taps of each row of a window.
 *
 * The work is done in columns, one vector of bytes wide. First the taps of each input row are interleaved into scratch,
 * LANE_OPERANDS at a time. Then each output row multiplies the input rows under its window.
 *
 * A chunk of weights is its four vectors of starts, four of multipliers, and [group of taps][row][part][4] of weights. */

/* Where a column's taps lie, and where its results go. */
struct column {
    const uint8_t **taps; /* In the first of the `present` rows. A tap that lies in the padding is NULL. */
    long row_stride, rows, groups;
    struct span present; /* The other input rows are padding. */
    ivec *operands;
    uint8_t *output;
    long output_stride, output_rows, count;
    bvec flip, padding; /* A stored zero point. */
    struct byte_range range;
};

/* Interleaves `count` taps. The weights for any others are zero. */
INLINE void interleave_taps(const int count, ivec *to, const uint8_t *const *taps, const struct column *c) {
    const uint8_t *from[LANE_OPERANDS];
    long strides[LANE_OPERANDS];
    UNROLL for (int i = 0; i < count; i++)
        from[i] = taps[i] ? taps[i] : (const uint8_t *)&c->padding, strides[i] = taps[i] ? c->row_stride : 0;
    bvec flip = c->flip, x[LANE_OPERANDS];
    for (ivec *end = to + 4 * c->present.count; to < end; to += 4) {
        UNROLL for (int i = 0; i < LANE_OPERANDS; i++)
            if (i < count)
                x[i] = bvec_load(from[i]) ^ flip, from[i] += strides[i];
            else
                x[i] = x[i - 1];
        bvec_interleave(x, to);
    }
}

/* The operands of the rows that lie in the padding are the same for all columns. */
static void pad_operands(const struct column *c) {
    bvec x[LANE_OPERANDS];
    UNROLL for (int i = 0; i < LANE_OPERANDS; i++)
        x[i] = c->padding ^ c->flip;
    for (long group = 0; group < c->groups; group++)
        for (long row = 0; row < c->rows; row++)
            if (!inside(row - c->present.first, c->present.count))
                bvec_interleave(x, c->operands + 4 * (group * c->rows + row));
}

enum { DEPTHWISE_ROWS = INTEGER_VECTORS };

INLINE void multiply_column_rows(const int rows, const int parts, const struct integer_depthwise *d, const struct column *c,
                                 const ivec *chunk, long first) {
    ivec sums[DEPTHWISE_ROWS][4];
    UNROLL for (int i = 0; i < 4 * rows; i++)
        sums[i / 4][i % 4] = chunk[i % 4];
    long down = 4 * d->y.stride, group = c->groups;
    const ivec *weights = chunk + 8, *top = c->operands + first * down;
    do {
        const ivec *operands = top;
        long tap = d->y.kernel;
        do {
            UNROLL for (int v = 0; v < 4; v++)
                UNROLL for (int r = 0; r < rows; r++)
                    UNROLL for (int part = 0; part < parts; part++)
                        sums[r][v] = ivec_dot(weights[4 * part + v], operands[r * down + v], sums[r][v]);
            operands += 4 * d->y.dilation, weights += 4 * parts;
        } while (--tap);
        top += 4 * c->rows;
    } while (--group);
    const struct byte_range range = c->range;
    const long stride = c->output_stride, count = c->count;
    uint8_t *output = c->output + first * stride;
    UNROLL for (int i = 0; i < 4 * rows; i++)
        sums[i / 4][i % 4] = scaled_sums(sums[i / 4][i % 4], (vec)chunk[4 + i % 4]);
    UNROLL for (int r = 0; r < rows; r++)
        bvec_store_part(output + r * stride, stored_bytes(sums[r], &range), count);
}

INLINE void multiply_column(const int parts, const struct integer_depthwise *d, const struct column *c, const ivec *chunk) {
    long row = 0, rows = c->output_rows;
    for (; row + DEPTHWISE_ROWS <= rows; row += DEPTHWISE_ROWS)
        multiply_column_rows(DEPTHWISE_ROWS, parts, d, c, chunk, row);
    if (DEPTHWISE_ROWS > 2 && row + 2 <= rows)
        multiply_column_rows(2, parts, d, c, chunk, row), row += 2;
    if (row < rows)
        multiply_column_rows(1, parts, d, c, chunk, row);
}

static void convolve_column(const struct integer_depthwise *d, const struct column *c, const ivec *chunk) {
    ivec *operands = c->operands + 4 * c->present.first;
    for (long tap = 0; tap < d->x.kernel; tap += LANE_OPERANDS, operands += 4 * c->rows)
        switch (lesser(LANE_OPERANDS, d->x.kernel - tap)) {
        case 1: interleave_taps(1, operands, c->taps + tap, c); break;
        case 2: interleave_taps(2, operands, c->taps + tap, c); break;
        case 3: interleave_taps(LANE_OPERANDS - 1, operands, c->taps + tap, c); break;
        default: interleave_taps(LANE_OPERANDS, operands, c->taps + tap, c);
        }
    if (LANE_OPERANDS == 4 && d->parts == 2)
        multiply_column(2, d, c, chunk);
    else
        multiply_column(1, d, c, chunk);
}

INLINE long chunk_vectors(const struct integer_depthwise *d, const struct column *c) { return 8 + 4 * c->groups * d->y.kernel * d->parts; }

/* Pixels that fill whole vectors are read in place. A pixel's last chunk overlaps the one before. */
static void convolve_pixels(const struct integer_depthwise *d, struct column *c, const uint8_t *top, struct span x, const ivec *chunks) {
    uint8_t *output = c->output;
    c->row_stride = d->x.input * d->channels, c->count = VECTOR_BYTES;
    for (long i = 0; i < x.count; i++, output += d->channels)
        for (long chunk = 0; chunk < d->chunks; chunk++) {
            long channel = lesser(chunk * VECTOR_BYTES, d->channels - VECTOR_BYTES);
            NO_UNROLL for (long tap = 0, at = tap_position(&d->x, x.first + i, 0); tap < d->x.kernel; tap++, at += d->x.dilation)
                c->taps[tap] = inside(at, d->x.input) ? top + at * d->channels + channel : NULL;
            c->output = output + channel;
            convolve_column(d, c, chunks + chunk * chunk_vectors(d, c));
        }
}

/* Copies every `stride`th pixel of a row from `first` on, with its padding. */
INLINE void stage_phase(uint8_t *to, const uint8_t *row, const uint8_t *end, long first, long count,
                        const struct integer_depthwise *d, bvec padding) {
    long channels = d->channels, stride = d->x.stride, width = d->x.input;
    if (stride == 1) {
        struct span within = part_inside((struct span){first, count}, width);
        fill_bytes(to, padding, within.first * channels);
        copy_flipped(to + within.first * channels, row + (first + within.first) * channels, within.count * channels, end, bvec_splat(0));
        fill_bytes(to + (within.first + within.count) * channels, padding, (count - within.first - within.count) * channels);
        return;
    }
    for (; count--; first += stride, to += channels)
        if (inside(first, width))
            copy_flipped(to, row + first * channels, channels, end, bvec_splat(0));
        else
            fill_bytes(to, padding, channels);
}

/* Other pixels are staged, with the phases of the stride apart. Each tap is then a run that lines up with an output row. */
static void convolve_runs(const struct integer_depthwise *d, struct column *c, const uint8_t *top, const uint8_t *end,
                          struct span x, const ivec *chunks, uint8_t *patch) {
    long channels = d->channels, phases = d->x.stride, pixels = x.count + (d->x.kernel - 1) * d->x.dilation / phases;
    long phase_bytes = round_up(pixels * channels, VECTOR_BYTES), length = x.count * channels, *offsets = (long *)(c->taps + d->x.kernel);
    c->row_stride = phases * phase_bytes;
    for (long row = 0; row < c->present.count; row++)
        for (long phase = 0; phase < phases; phase++)
            stage_phase(patch + row * c->row_stride + phase * phase_bytes, top + row * d->x.input * channels, end,
                        tap_position(&d->x, x.first, 0) + phase, pixels, d, c->padding);
    for (long tap = 0; tap < d->x.kernel; tap++)
        offsets[tap] = tap * d->x.dilation % phases * phase_bytes + tap * d->x.dilation / phases * channels;
    uint8_t *output = c->output;
    for (long first = 0; first < length; first += d->pixels * channels)
        for (long chunk = 0, at = first; chunk < d->chunks && at < length; chunk++, at += VECTOR_BYTES) {
            NO_UNROLL for (long tap = 0; tap < d->x.kernel; tap++)
                c->taps[tap] = patch + offsets[tap] + at;
            c->output = output + at, c->count = lesser(VECTOR_BYTES, length - at);
            convolve_column(d, c, chunks + chunk * chunk_vectors(d, c));
        }
}

/* Tensors: output, input, chunks. Scratch: a column's operands, two longs for each tap of a row, and any patch. */
static void integer_depthwise(const void *parameters, void *const *tensors, long unit, void *scratch) {
    const struct integer_depthwise *d = parameters;
    struct span x = take_block(&unit, d->x.output, d->x.block), y = take_block(&unit, d->y.output, d->y.block);
    struct span rows = window_reach(&d->y, y);
    struct column c = {
        .rows = rows.count,
        .groups = divide_up(d->x.kernel, LANE_OPERANDS),
        .present = part_inside(rows, d->y.input),
        .operands = scratch,
        .output = (uint8_t *)tensors[0] + ((unit * d->y.output + y.first) * d->x.output + x.first) * d->channels,
        .output_stride = d->x.output * d->channels,
        .output_rows = y.count,
        .flip = bvec_splat(sign_flip(&d->input) ^ VALUE_FLIP),
        .padding = bvec_splat(d->input.zero_point),
        .range = byte_range(&d->output),
    };
    c.taps = (const uint8_t **)(c.operands + 4 * c.groups * c.rows);
    long row_bytes = d->x.input * d->channels;
    const uint8_t *image = (const uint8_t *)tensors[1] + unit * d->y.input * row_bytes;
    const uint8_t *top = image + (rows.first + c.present.first) * row_bytes;
    pad_operands(&c);
    if (d->pixels)
        convolve_runs(d, &c, top, image + d->y.input * row_bytes, x, tensors[2], (uint8_t *)(c.taps + round_up(2 * d->x.kernel, 8)));
    else
        convolve_pixels(d, &c, top, x, tensors[2]);
}
