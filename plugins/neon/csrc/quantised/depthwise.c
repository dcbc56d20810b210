/* Depthwise convolution of bytes, as dot products over the taps of each row of a window.
 *
 * The work is done in columns, one vector of bytes wide. First the taps of each input row are interleaved into scratch,
 * LANE_OPERANDS at a time. Then each output row multiplies the input rows under its window. With dot products of four
 * bytes, a 3x3 window does both in one pass, in registers.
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

/* Walks some neighbouring taps down a column. */
struct tap_walk {
    const uint8_t *from[4];
    long strides[4];
    bvec flip;
};

INLINE struct tap_walk start_walk(const int count, const uint8_t *const *taps, long first_row, long step, const struct column *c) {
    struct tap_walk walk = {.flip = c->flip};
    UNROLL for (int i = 0; i < count; i++) {
        walk.from[i] = taps[i] ? taps[i] + first_row * c->row_stride : (const uint8_t *)&c->padding;
        walk.strides[i] = taps[i] ? step * c->row_stride : 0;
    }
    return walk;
}

/* Interleaves the next row's `count` taps, or else padding. The weights for any other operands are zero. */
INLINE void interleave_row(const int count, ivec operands[4], struct tap_walk *walk, bool present, const struct column *c) {
    bvec x[4];
    if (__builtin_expect(present, true))
        UNROLL for (int i = 0; i < count; i++)
            x[i] = bvec_load(walk->from[i]) ^ walk->flip;
    else
        UNROLL for (int i = 0; i < count; i++)
            x[i] = c->padding ^ walk->flip;
    UNROLL for (int i = 0; i < 4; i++)
        if (i < count)
            ADVANCE(walk->from[i], walk->strides[i]);
        else
            x[i] = x[i - 1];
    bvec_interleave(x, operands);
}

INLINE void interleave_taps(const int count, ivec *to, const uint8_t *const *taps, const struct column *c) {
    struct tap_walk walk = start_walk(count, taps, 0, 1, c);
    for (ivec *end = to + 4 * c->present.count; to < end; to += 4)
        interleave_row(count, to, &walk, true, c);
}

INLINE void store_column_row(uint8_t *output, const ivec sums[4], const ivec *chunk, long count, const struct byte_range *range) {
    ivec steps[4];
    UNROLL for (int v = 0; v < 4; v++)
        steps[v] = scaled_sums(sums[v], (vec)chunk[4 + v]);
    bvec_store_part(output, stored_bytes(steps, range), count);
}

/* A 3x3 window on its way down a column. Each input row finishes, continues and starts a sum. */
struct roll {
    struct tap_walk walk;
    long row, step, present;
    const ivec *chunk;
    ivec weights[3][4], operands[4]; /* Any second parts of the weights stay in the chunk. */
    uint8_t *output;
    long output_stride, count;
};

INLINE void roll_on(struct roll *r, const struct column *c) {
    interleave_row(3, r->operands, &r->walk, inside(r->row, r->present), c);
    ADVANCE(r->row, r->step);
}

/* Adds the input row's products with one row of the window. The top one starts a sum. */
INLINE void add_window_row(const int parts, const int row, ivec sums[4], const struct roll *r) {
    UNROLL for (int v = 0; v < 4; v++) {
        sums[v] = ivec_dot(r->weights[row][v], r->operands[v], row ? sums[v] : r->chunk[v]);
        if (parts == 2)
            sums[v] = ivec_dot(r->chunk[8 + 8 * row + 4 + v], r->operands[v], sums[v]);
    }
}

INLINE void finish_rolled_row(const int parts, ivec sums[4], struct roll *r, const struct column *c) {
    roll_on(r, c);
    add_window_row(parts, 2, sums, r);
    store_column_row(r->output, sums, r->chunk, r->count, &c->range);
    ADVANCE(r->output, r->output_stride);
}

/* Computes `rows` outputs: every `step`th, from `first` on. */
INLINE void roll_down(const int stride, const int parts, const struct column *c, const ivec *chunk, long first, long step, long rows) {
    struct roll r = {.row = first - c->present.first, .step = step, .present = c->present.count, .chunk = chunk};
    r.walk = start_walk(3, c->taps, r.row, step, c);
    r.output = c->output + first * c->output_stride, r.output_stride = step * c->output_stride, r.count = c->count;
    UNROLL for (int i = 0; i < 12; i++)
        r.weights[i / 4][i % 4] = chunk[8 + i / 4 * 4 * parts + i % 4];
    ivec even[4], odd[4];
    roll_on(&r, c);
    if (stride == 2) {
        do {
            add_window_row(parts, 0, even, &r);
            roll_on(&r, c);
            add_window_row(parts, 1, even, &r);
            finish_rolled_row(parts, even, &r, c);
        } while (--rows);
        return;
    }
    add_window_row(parts, 0, even, &r);
    roll_on(&r, c);
    do {
        add_window_row(parts, 1, even, &r), add_window_row(parts, 0, odd, &r);
        finish_rolled_row(parts, even, &r, c);
        if (!--rows)
            break;
        add_window_row(parts, 1, odd, &r), add_window_row(parts, 0, even, &r);
        finish_rolled_row(parts, odd, &r, c);
    } while (--rows);
}

INLINE bool rolls(const struct integer_depthwise *d) {
    bool even_steps = d->y.stride == 1 || (d->y.stride == 2 && d->y.dilation == 1);
    return LANE_OPERANDS == 4 && d->y.kernel == 3 && d->x.kernel == 3 && even_steps;
}

static void roll_column(const struct integer_depthwise *d, const struct column *c, const ivec *chunk) {
    long rows = c->output_rows, step = d->y.dilation;
    if (d->y.stride == 2)
        return d->parts == 2 ? roll_down(2, 2, c, chunk, 0, 1, rows) : roll_down(2, 1, c, chunk, 0, 1, rows);
    for (long first = 0; first < lesser(step, rows); first++) {
        long count = step == 1 ? rows : divide_up(rows - first, step);
        d->parts == 2 ? roll_down(1, 2, c, chunk, first, step, count) : roll_down(1, 1, c, chunk, first, step, count);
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
    UNROLL for (int r = 0; r < rows; r++)
        store_column_row(output + r * stride, sums[r], chunk, count, &range);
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

static void convolve_in_scratch(const struct integer_depthwise *d, const struct column *c, const ivec *chunk) {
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

INLINE void convolve_column(const struct integer_depthwise *d, const struct column *c, const ivec *chunk) {
    rolls(d) ? roll_column(d, c, chunk) : convolve_in_scratch(d, c, chunk);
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

INLINE void copy_pixels(const int size, uint8_t *to, const uint8_t *from, long count, long channels, long stride) {
    for (; count--; to += channels, from += stride * channels)
        memcpy(to, from, size);
}

/* Copies every `stride`th pixel of some rows from `first` on, with its padding. */
static void stage_phase(uint8_t *to, const uint8_t *row, const uint8_t *end, long first, long pixels,
                        const struct integer_depthwise *d, const struct column *c) {
    const long channels = d->channels, stride = d->x.stride, row_bytes = d->x.input * channels;
    const long before = lesser(divide_up(greater(-first, 0), stride), pixels);
    const long count = greater(lesser(divide_up(d->x.input - first, stride), pixels) - before, 0);
    for (long y = 0; y < c->present.count; y++, to += c->row_stride, row += row_bytes) {
        const uint8_t *from = row + (first + before * stride) * channels;
        bool has_room = end - row >= row_bytes + VECTOR_BYTES;
        fill_bytes(to, c->padding, before * channels);
        if (stride == 1)
            copy_flipped(to + before * channels, from, count * channels, end, bvec_splat(0));
        else if (has_room && channels <= 16)
            copy_pixels(16, to + before * channels, from, count, channels, stride);
        else if (has_room && channels <= VECTOR_BYTES / 2)
            copy_pixels(VECTOR_BYTES / 2, to + before * channels, from, count, channels, stride);
        else
            for (long x = 0; x < count; x++)
                copy_flipped(to + (before + x) * channels, from + x * stride * channels, channels, end, bvec_splat(0));
        fill_bytes(to + (before + count) * channels, c->padding, (pixels - before - count) * channels);
    }
}

/* Other pixels are staged, with the phases of the stride apart. Each tap is then a run that lines up with an output row. */
static void convolve_runs(const struct integer_depthwise *d, struct column *c, const uint8_t *top, const uint8_t *end,
                          struct span x, const ivec *chunks, uint8_t *patch) {
    long channels = d->channels, phases = d->x.stride, pixels = x.count + (d->x.kernel - 1) * d->x.dilation / phases;
    long phase_bytes = round_up(pixels * channels, VECTOR_BYTES), length = x.count * channels, *offsets = (long *)(c->taps + d->x.kernel);
    c->row_stride = phase_bytes;
    for (long phase = 0; phase < phases; phase++)
        stage_phase(patch + phase * c->present.count * phase_bytes, top, end, tap_position(&d->x, x.first, 0) + phase, pixels, d, c);
    for (long tap = 0; tap < d->x.kernel; tap++)
        offsets[tap] = tap * d->x.dilation % phases * c->present.count * phase_bytes + tap * d->x.dilation / phases * channels;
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
    if (!rolls(d))
        pad_operands(&c);
    if (d->pixels)
        convolve_runs(d, &c, top, image + d->y.input * row_bytes, x, tensors[2], (uint8_t *)(c.taps + round_up(2 * d->x.kernel, 8)));
    else
        convolve_pixels(d, &c, top, x, tensors[2]);
}
