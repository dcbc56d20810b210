/* The left matrix of an integer convolution: where its windows lie, and their sums. */

/* One unit of a convolution: pixels that are consecutive in the output, and the same filters of each group. */
struct window_block {
    struct span y, x, filters;
    long image, first_pixel, pixels;
};

INLINE struct window_block window_block(const struct integer_convolution *c, long unit) {
    struct window_block block;
    block.x = take_block(&unit, c->x.output, c->x.block);
    block.y = take_block(&unit, c->y.output, c->y.block);
    block.image = take_index(&unit, c->images);
    block.filters = take_block(&unit, c->filters / c->groups, c->filter_block);
    block.first_pixel = (block.image * c->y.output + block.y.first) * c->x.output + block.x.first;
    block.pixels = block.y.count * block.x.count;
    return block;
}

/* Where each window starts, for rows and pixels that lie so far apart. Up to a vector of zeros follows. */
static void list_windows(int32_t *sources, const struct integer_convolution *c, const struct window_block *block,
                         int32_t row_stride, int32_t pixel_stride) {
    int32_t across = c->x.stride * pixel_stride, down = c->y.stride * row_stride, columns = block->x.count;
    ivec first = lane_numbers() * across;
    for (int32_t y = 0, rows = block->y.count; y < rows; y++, sources += columns)
        for (int32_t x = 0; x < columns; x += LANES)
            ivec_store(sources + x, first + (y * down + x * across));
    ivec_store(sources, ivec_splat(0));
}

static void list_runs(int32_t *runs, const struct integer_convolution *c, long row_stride, long pixel_stride) {
    long in_a_row = c->runs == c->y.kernel ? 1 : c->x.kernel;
    for (long y = 0; y < c->y.kernel; y++)
        for (long x = 0; x < in_a_row; x++)
            *runs++ = y * c->y.dilation * row_stride + x * c->x.dilation * pixel_stride;
}

/* One byte of each stored value becomes an operand. 16-bit values make two planes, which are multiplied apart.
 * Floats, whose stride is 4, are rounded to bfloat16. */
struct plane {
    const uint8_t *bytes, *end;
    long stride;
    uint8_t flip, zero; /* The zero point's byte is flipped already. */
};

INLINE struct plane input_plane(const void *input, long size, const struct storage *storage, int index) {
    long stride = ELEMENT_BYTES[storage->element];
    bool has_sign = storage->element == INT8 || (storage->element == INT16 && index);
    uint8_t flip = stride == 4 ? 0 : (has_sign ? 0x80 : 0) ^ VALUE_FLIP, zero = (storage->zero_point >> 8 * index) ^ flip;
    return (struct plane){(const uint8_t *)input + index, (const uint8_t *)input + size * stride, stride, flip, zero};
}

INLINE long operand_bytes(struct plane plane) { return HAS_BFLOAT16 && plane.stride == 4 ? 2 : OPERAND_BYTES; }

INLINE void round_to_bfloat16(uint8_t *to, const float *from, long count) {
    long i = 0;
    for (; i + 2 * LANES <= count; i += 2 * LANES)
        ivec_store(to + 2 * i, bfloat16_gather(vec_load(from + i), vec_load(from + i + LANES)));
    for (; i < count; i += LANES)
        ivec_store(to + 2 * i, bfloat16_gather(vec_load_part(from + i, lesser(LANES, count - i)), vec_splat(0)));
}

INLINE void stage_values(uint8_t *restrict to, struct plane plane, long first, long count) {
    const uint8_t *restrict from = plane.bytes + first * plane.stride;
    if (OPERAND_BYTES == 1 && plane.stride == 1) {
        copy_flipped(to, from, count, plane.end, bvec_splat(plane.flip));
    } else if (HAS_BFLOAT16 && plane.stride == 4) {
        round_to_bfloat16(to, (const float *)from, count);
    } else if (plane.stride == 1) {
        for (long i = 0; i < count; i++)
            ((uint16_t *)to)[i] = from[i] ^ plane.flip;
    } else {
        for (long i = 0; i < count; i++)
            if (OPERAND_BYTES == 1)
                to[i] = from[2 * i] ^ plane.flip;
            else
                ((uint16_t *)to)[i] = from[2 * i] ^ plane.flip;
    }
}

/* The parts of its reach that some outputs read: all of it, or a stretch for each tap if those lie apart. */
struct stretches {
    long count, length, spacing;
};

INLINE struct stretches stretches(const struct axis *axis, struct span reach) {
    long length = reach.count - (axis->kernel - 1) * axis->dilation;
    return axis->dilation > length ? (struct stretches){axis->kernel, length, axis->dilation} : (struct stretches){1, reach.count, 0};
}

/* Copies some columns of the row that starts at `row_start`, or only padding if that is negative. */
INLINE void stage_row(uint8_t *to, struct plane plane, const struct integer_convolution *c, long row_start, struct span columns) {
    struct span within = part_inside(columns, row_start < 0 ? 0 : c->x.input);
    long pixel_bytes = c->channels * operand_bytes(plane), end = within.first + within.count;
    bvec padding = (bvec)ivec_splat(plane.zero * (OPERAND_BYTES == 1 ? 0x01010101u : 0x10001u));
    fill_bytes(to, padding, within.first * pixel_bytes);
    stage_values(to + within.first * pixel_bytes, plane, (row_start + columns.first + within.first) * c->channels, within.count * c->channels);
    fill_bytes(to + end * pixel_bytes, padding, (columns.count - end) * pixel_bytes);
}

/* Copies the input that a block reads, with its padding. */
static void stage_plane(uint8_t *patch, struct plane plane, const struct integer_convolution *c, long image, struct span rows,
                        struct span columns) {
    const struct stretches down = stretches(&c->y, rows), across = stretches(&c->x, columns);
    long pixel_bytes = c->channels * operand_bytes(plane);
    for (long i = 0; i < down.count; i++)
        for (long y = i * down.spacing; y < i * down.spacing + down.length; y++) {
            long row_start = inside(rows.first + y, c->y.input) ? (image * c->y.input + rows.first + y) * c->x.input : -1;
            for (long j = 0, x = 0; j < across.count; j++, x += across.spacing)
                stage_row(patch + (y * columns.count + x) * pixel_bytes, plane, c, row_start, (struct span){columns.first + x, across.length});
        }
}

/* Points the product at a block's windows. They are read in place if they are operands already, need no padding and
 * have a vector to spare behind them. Else they are staged in `patch`. With two planes, the rows alternate. */
static void find_integer_windows(struct integer_product *p, const struct integer_convolution *c, const struct window_block *block,
                                 const void *input, const struct storage *storage, int32_t *sources, int32_t *runs, uint8_t *patch) {
    struct span rows = window_reach(&c->y, block->y), columns = window_reach(&c->x, block->x);
    long size = c->images * c->y.input * c->x.input * c->channels;
    long first = ((block->image * c->y.input + rows.first) * c->x.input + columns.first) * c->channels;
    long row_stride = c->x.input * c->channels, end = first + (rows.count - 1) * row_stride + columns.count * c->channels;
    struct plane low = input_plane(input, size, storage, 0);
    long pixel_stride = c->channels * operand_bytes(low);
    bool unpadded = part_inside(rows, c->y.input).count == rows.count && part_inside(columns, c->x.input).count == columns.count;
    long spare = c->weight_offset || c->run_length % STEP_BYTES ? VECTOR_BYTES : 0;
    if (OPERAND_BYTES == 1 && low.stride == 1 && !low.flip && unpadded && end + spare <= size && end - first < INT32_MAX / 2) {
        p->input = low.bytes + first;
    } else {
        p->input = patch, row_stride = columns.count * pixel_stride;
        stage_plane(patch, low, c, block->image, rows, columns);
    }
    list_windows(sources, c, block, row_stride, pixel_stride);
    list_runs(runs, c, row_stride, pixel_stride);
    if (low.stride == 2) {
        long apart = rows.count * row_stride;
        stage_plane(patch + apart, input_plane(input, size, storage, 1), c, block->image, rows, columns);
        ivec_store(sources + 2 * block->pixels, ivec_splat(0));
        for (long i = block->pixels - 1; i >= 0; i--)
            sources[2 * i + 1] = sources[i] + apart, sources[2 * i] = sources[i];
    }
    p->sources = sources, p->runs = runs, p->run_count = c->runs;
    p->run_bytes = round_up(c->run_length * operand_bytes(low), STEP_BYTES);
}

/* What to prefetch during a panel's product: the next panel, or its share of the input that the next block brings in. */
INLINE long aim_ahead(struct integer_product *p, const struct integer_convolution *c, const struct window_block *block,
                      const char *input, const char *panel, long filter) {
    long panel_bytes = round_up(p->columns, LANES) * c->filter_bytes;
    if (!c->streams)
        return p->ahead = panel + panel_bytes, panel_bytes;
    struct span rows = window_reach(&c->y, block->y), columns = window_reach(&c->x, block->x);
    long last_row = block->image * c->y.input + rows.first + rows.count - 1, pixel_bytes = c->channels * ELEMENT_BYTES[c->input.element];
    long next = last_row * c->x.input + lesser(columns.first + columns.count, c->x.input);
    long share = block->pixels * c->y.stride * c->x.stride * pixel_bytes / block->filters.count + 1;
    p->ahead = input + next * pixel_bytes + (filter - block->filters.first) * share;
    return p->columns * share;
}

/* Adds neighbouring lanes, of a and then of b. */
INLINE ivec add_neighbours(ivec a, ivec b) { return ivec_add((ivec)vec_even((vec)a, (vec)b), (ivec)vec_odd((vec)a, (vec)b)); }

/* Each of four windows' sums is left in a quarter of the lanes. `last` has ones for the last vector of a run. */
INLINE ivec sum_four_windows(const struct integer_product *p, const int32_t *sources, long whole_bytes, ivec last) {
    ivec sums[4] = {0}, ones = ivec_splat(0x01010101);
    for (long run = 0; run < p->run_count; run++) {
        const uint8_t *first = p->input + p->runs[run];
        for (long k = 0; k < whole_bytes; k += VECTOR_BYTES)
            UNROLL for (int r = 0; r < 4; r++)
                sums[r] = ivec_dot(ones, ivec_load(first + sources[r] + k), sums[r]);
        UNROLL for (int r = 0; r < 4; r++)
            sums[r] = ivec_dot(last, ivec_load(first + sources[r] + whole_bytes), sums[r]);
    }
    return add_neighbours(add_neighbours(sums[0], sums[1]), add_neighbours(sums[2], sums[3]));
}

/* The sum of each window's bytes, times a factor. It makes up for an offset that was taken from the weights. */
static void sum_windows(int32_t *terms, const struct integer_product *p, long rows, long run_length, int32_t factor) {
    long whole_bytes = (run_length - 1) / VECTOR_BYTES * VECTOR_BYTES;
    bvec places = (bvec)(lane_numbers() * 0x04040404 + 0x03020100);
    ivec last = (ivec)((places < (uint8_t)(run_length - whole_bytes)) & 1);
    for (long row = 0; row < rows; row += LANES) {
        ivec sums[LANES / 4];
        UNROLL for (int i = 0; i < LANES / 4; i++)
            sums[i] = sum_four_windows(p, p->sources + row + 4 * i, whole_bytes, last);
        UNROLL for (int count = LANES / 8; count; count /= 2)
            UNROLL for (int i = 0; i < count; i++)
                sums[i] = add_neighbours(sums[2 * i], sums[2 * i + 1]);
        ivec_store(terms + row, ivec_multiply_add(sums[0], factor, ivec_splat(0)));
    }
}
