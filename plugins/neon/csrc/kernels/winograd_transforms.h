/* The transforms of Winograd's F(4x4, 3x3), on the points 0, A, -A, B, -B and infinity.
 * The weights' transform is in ferrule.plugin.winograd, which names the same points. */

#define POINT_A 0.625f
#define POINT_B 1.5f
#define A2 (POINT_A * POINT_A)
#define B2 (POINT_B * POINT_B)

enum { TILE_SIDE = 4, PATCH_SIDE = 6, POSITIONS = PATCH_SIDE * PATCH_SIDE };

/* Six inputs, `step` apart, are replaced by their transform. */
INLINE void transform_inputs(vec *d, const int step) {
    vec d0 = d[0], d1 = d[step], d2 = d[2 * step], d3 = d[3 * step], d4 = d[4 * step], d5 = d[5 * step];
    vec even_a = vec_scale_add(d2, -B2, d4), odd_a = vec_scale_add(d1, -B2, d3);
    vec even_b = vec_scale_add(d2, -A2, d4), odd_b = vec_scale_add(d1, -A2, d3);
    d[0] = vec_scale_add(d0, A2 * B2, vec_scale_add(d2, -(A2 + B2), d4));
    d[step] = vec_scale_add(odd_a, POINT_A, even_a);
    d[2 * step] = vec_scale_add(odd_a, -POINT_A, even_a);
    d[3 * step] = vec_scale_add(odd_b, POINT_B, even_b);
    d[4 * step] = vec_scale_add(odd_b, -POINT_B, even_b);
    d[5 * step] = vec_scale_add(d1, A2 * B2, vec_scale_add(d3, -(A2 + B2), d5));
}

/* Six products give four outputs, `step` apart. */
INLINE void transform_products(const vec *m, vec *y, const int step) {
    vec sum_a = m[1] + m[2], difference_a = m[1] - m[2], sum_b = m[3] + m[4], difference_b = m[3] - m[4];
    y[0] = m[0] + sum_a + sum_b;
    y[step] = vec_scale_add(difference_a, POINT_A, difference_b * POINT_B);
    y[2 * step] = vec_scale_add(sum_a, A2, sum_b * B2);
    y[3 * step] = vec_scale_add(difference_a, A2 * POINT_A, vec_scale_add(difference_b, B2 * POINT_B, m[5]));
}

/* A transformed weight is the polynomial of three taps at a point, times that point's factor. */
static const float points[PATCH_SIDE] = {0, POINT_A, -POINT_A, POINT_B, -POINT_B, INFINITY};
static const float point_factors[PATCH_SIDE] = {
    1 / (A2 * B2), 1 / (2 * A2 * (A2 - B2)), 1 / (2 * A2 * (A2 - B2)),
    1 / (2 * B2 * (B2 - A2)), 1 / (2 * B2 * (B2 - A2)), 1,
};

/* Where a tile lies. */
struct tile_place {
    long image, y, x;
};

INLINE struct tile_place place_tile(const struct convolution *c, long tile) {
    long x = take_index(&tile, divide_up(c->x.output, TILE_SIDE)), y = take_index(&tile, divide_up(c->y.output, TILE_SIDE));
    return (struct tile_place){tile, y * TILE_SIDE, x * TILE_SIDE};
}

INLINE void place_tiles(struct tile_place *places, const struct convolution *c, struct span tiles) {
    struct tile_place place = place_tile(c, tiles.first);
    for (long t = 0; t < tiles.count; t++) {
        places[t] = place;
        if ((place.x += TILE_SIDE) >= c->x.output)
            place.x = 0, place.y += TILE_SIDE;
        if (place.y >= c->y.output)
            place.y = 0, place.image++;
    }
}

/* Where a tile starts in the output, and its patch in the input. */
INLINE long tile_offset(const struct convolution *c, struct tile_place place) {
    return ((place.image * c->y.output + place.y) * c->x.output + place.x) * c->filters;
}

INLINE long patch_offset(const struct convolution *c, struct tile_place place) {
    return ((place.image * c->y.input + place.y - c->y.pad) * c->x.input + place.x - c->x.pad) * c->channels;
}

INLINE void transform_patch_vector(float *to, long position_stride, const float *patch, const int at_edge,
                                   uint64_t present, long row_stride, long pixel_stride, long lanes) {
    vec d[POSITIONS];
    UNROLL for (int y = 0; y < PATCH_SIDE; y++) {
        const float *pixel = patch;
        UNROLL for (int x = 0; x < PATCH_SIDE; x++) {
            bool there = !at_edge || present >> (y * PATCH_SIDE + x) & 1;
            d[y * PATCH_SIDE + x] = there ? vec_load_part(pixel, lanes) : vec_splat(0);
            ADVANCE(pixel, pixel_stride);
        }
        transform_inputs(d + y * PATCH_SIDE, 1);
        ADVANCE(patch, row_stride);
    }
    UNROLL for (int x = 0; x < PATCH_SIDE; x++) {
        float *position = to;
        transform_inputs(d + x, PATCH_SIDE);
        UNROLL for (int y = 0; y < PATCH_SIDE; y++) {
            vec_store(position, d[y * PATCH_SIDE + x]);
            ADVANCE(position, PATCH_SIDE * position_stride);
        }
        ADVANCE(to, position_stride);
    }
}

/* Transforms the patch under a tile. Its positions and its vectors of channels go these strides apart. */
static void transform_patch(float *to, long position_stride, long vector_stride, const float *input,
                            const struct convolution *c, struct tile_place place) {
    long top = place.y - c->y.pad, left = place.x - c->x.pad, channels = c->channels, row_stride = c->x.input * channels;
    const float *patch = input + patch_offset(c, place);
    uint64_t columns = 0, present = 0;
    for (int x = 0; x < PATCH_SIDE; x++)
        columns |= (uint64_t)inside(left + x, c->x.input) << x;
    for (int y = 0; y < PATCH_SIDE; y++)
        present |= inside(top + y, c->y.input) ? columns << y * PATCH_SIDE : 0;
    long channel = 0;
    if (present == (1ULL << POSITIONS) - 1)
        for (; channel + LANES <= channels; channel += LANES, to += vector_stride)
            transform_patch_vector(to, position_stride, patch + channel, false, 0, row_stride, channels, LANES);
    for (; channel < channels; channel += LANES, to += vector_stride) {
        long lanes = lesser(LANES, channels - channel);
        transform_patch_vector(to, position_stride, patch + channel, true, present, row_stride, channels, lanes);
    }
}

/* Loads or stores the pixels of a tile that lie inside the image. */
INLINE void add_tile(vec *y, const float *tile, long rows, long columns, long lanes, const struct convolution *c) {
    UNROLL for (int i = 0; i < TILE_SIDE * TILE_SIDE; i++) {
        if (i / TILE_SIDE < rows && i % TILE_SIDE < columns)
            y[i] += vec_load_part(tile, lanes);
        ADVANCE(tile, (i % TILE_SIDE + 1 < TILE_SIDE ? 1 : c->x.output - TILE_SIDE + 1) * c->filters);
    }
}

INLINE void write_tile(const vec *y, float *tile, long rows, long columns, long lanes, const struct convolution *c) {
    long pixel_step = c->filters, row_step = (c->x.output - TILE_SIDE + 1) * c->filters;
    UNROLL for (int i = 0; i < TILE_SIDE * TILE_SIDE; i++) {
        if (i / TILE_SIDE < rows && i % TILE_SIDE < columns)
            vec_store_part(tile, y[i], lanes);
        ADVANCE(tile, i % TILE_SIDE + 1 < TILE_SIDE ? pixel_step : row_step);
    }
}

/* Turns one vector of a tile's products into outputs. Returns NaN in each lane where one of them is not finite. */
INLINE vec finish_tile_vector(const float *products, long position_stride, void *const *tensors, long target,
                              long filter, long lanes, long rows, long columns, const struct convolution *c) {
    vec halfway[PATCH_SIDE * TILE_SIDE], y[TILE_SIDE * TILE_SIDE], total = vec_splat(0);
    vec bias = vec_load_part((const float *)tensors[3] + filter, lanes);
    UNROLL for (int row = 0; row < PATCH_SIDE; row++) {
        vec m[PATCH_SIDE];
        UNROLL for (int x = 0; x < PATCH_SIDE; x++) {
            m[x] = vec_load_part(products, lanes);
            ADVANCE(products, position_stride);
        }
        transform_products(m, halfway + row, PATCH_SIDE);
    }
    UNROLL for (int x = 0; x < TILE_SIDE; x++) {
        transform_products(halfway + x * PATCH_SIDE, y + x, TILE_SIDE);
        total += (y[x] + y[x + TILE_SIDE]) + (y[x + 2 * TILE_SIDE] + y[x + 3 * TILE_SIDE]);
    }
    UNROLL for (int i = 0; i < TILE_SIDE * TILE_SIDE; i++)
        y[i] += bias;
    if (tensors[4])
        add_tile(y, (const float *)tensors[4] + target, rows, columns, lanes, c);
    apply_epilogue(y, TILE_SIDE * TILE_SIDE, &c->epilogue);
    write_tile(y, (float *)tensors[0] + target, rows, columns, lanes, c);
    return total * 0;
}

/* Finishes a tile for some filters, whose products are contiguous within each position. */
static vec finish_tile(const float *products, long position_stride, void *const *tensors, struct span filters,
                       const struct convolution *c, struct tile_place place) {
    long target = tile_offset(c, place) + filters.first;
    long rows = c->y.output - place.y, columns = c->x.output - place.x;
    vec poison = vec_splat(0);
    for (long i = 0; i < filters.count; i += LANES) {
        long lanes = lesser(LANES, filters.count - i);
        poison += finish_tile_vector(products + i, position_stride, tensors, target + i, filters.first + i, lanes, rows,
                                     columns, c);
    }
    return poison;
}
