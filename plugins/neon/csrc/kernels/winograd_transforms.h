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

INLINE void transform_patch_vector(float *to, long position_stride, const float *patch, const int at_edge,
                                   uint64_t present, long row_stride, long pixel_stride, long lanes) {
    vec d[POSITIONS];
    UNROLL for (int y = 0; y < PATCH_SIDE; y++, patch += row_stride) {
        UNROLL for (int x = 0; x < PATCH_SIDE; x++) {
            bool there = !at_edge || present >> (y * PATCH_SIDE + x) & 1;
            d[y * PATCH_SIDE + x] = there ? vec_load_part(patch + x * pixel_stride, lanes) : vec_splat(0);
        }
        transform_inputs(d + y * PATCH_SIDE, 1);
    }
    UNROLL for (int x = 0; x < PATCH_SIDE; x++, to += position_stride) {
        transform_inputs(d + x, PATCH_SIDE);
        UNROLL for (int y = 0; y < PATCH_SIDE; y++)
            vec_store(to + y * PATCH_SIDE * position_stride, d[y * PATCH_SIDE + x]);
    }
}

/* Transforms the patch under a tile. Its positions and its vectors of channels go these strides apart. */
static void transform_patch(float *to, long position_stride, long vector_stride, const float *input,
                            const struct convolution *c, struct tile_place place) {
    long top = place.y - c->y.pad, left = place.x - c->x.pad, channels = c->channels, row_stride = c->x.input * channels;
    const float *patch = input + (place.image * c->y.input + top) * row_stride + left * channels;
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

/* Turns one vector of a tile's products into outputs. Returns NaN in each lane where one of them is not finite. */
INLINE vec finish_tile_vector(const float *products, long position_stride, void *const *tensors, long target,
                              long filter, long lanes, long rows, long columns, const struct convolution *c) {
    vec halfway[TILE_SIDE * PATCH_SIDE], y[TILE_SIDE * TILE_SIDE], total = vec_splat(0);
    UNROLL for (int x = 0; x < PATCH_SIDE; x++) {
        vec m[PATCH_SIDE];
        UNROLL for (int i = 0; i < PATCH_SIDE; i++)
            m[i] = vec_load(products + (i * PATCH_SIDE + x) * position_stride);
        transform_products(m, halfway + x, PATCH_SIDE);
    }
    vec bias = vec_load_part((const float *)tensors[3] + filter, lanes);
    long pixel_stride = c->filters, row_stride = c->x.output * pixel_stride;
    UNROLL for (int row = 0; row < TILE_SIDE; row++) {
        vec *line = y + row * TILE_SIDE;
        transform_products(halfway + row * PATCH_SIDE, line, 1);
        total += (line[0] + line[1]) + (line[2] + line[3]);
        UNROLL for (int x = 0; x < TILE_SIDE; x++)
            line[x] += bias;
    }
    if (tensors[4]) {
        const float *residual = (const float *)tensors[4] + target;
        UNROLL for (int i = 0; i < TILE_SIDE * TILE_SIDE; i++)
            if (i / TILE_SIDE < rows && i % TILE_SIDE < columns)
                y[i] += vec_load_part(residual + i / TILE_SIDE * row_stride + i % TILE_SIDE * pixel_stride, lanes);
    }
    apply_epilogue(y, TILE_SIDE * TILE_SIDE, &c->epilogue);
    float *output = (float *)tensors[0] + target;
    UNROLL for (int i = 0; i < TILE_SIDE * TILE_SIDE; i++)
        if (i / TILE_SIDE < rows && i % TILE_SIDE < columns)
            vec_store_part(output + i / TILE_SIDE * row_stride + i % TILE_SIDE * pixel_stride, y[i], lanes);
    return total * 0;
}

/* Finishes a tile for some filters, whose products are contiguous within each position. */
static vec finish_tile(const float *products, long position_stride, void *const *tensors, struct span filters,
                       const struct convolution *c, struct tile_place place) {
    long target = ((place.image * c->y.output + place.y) * c->x.output + place.x) * c->filters + filters.first;
    long rows = c->y.output - place.y, columns = c->x.output - place.x;
    vec poison = vec_splat(0);
    for (long i = 0; i < filters.count; i += LANES) {
        long lanes = lesser(LANES, filters.count - i);
        poison += finish_tile_vector(products + i, position_stride, tensors, target + i, filters.first + i, lanes, rows,
                                     columns, c);
    }
    return poison;
}
