/* Winograd's transforms on the points 0, A, -A, B, -B and infinity. A patch of 6x6 inputs gives a tile of outputs whose
 * side is 7 less the kernel's. The weights' transform is in ferrule.plugin.winograd, which names the same points. */

#define POINT_A 0.625f
#define POINT_B 1.5f
#define A2 (POINT_A * POINT_A)
#define B2 (POINT_B * POINT_B)

enum { PATCH_SIDE = 6, POSITIONS = PATCH_SIDE * PATCH_SIDE, LONGEST_SIDE = 5 };

INLINE long tile_side(const struct convolution *c) { return PATCH_SIDE + 1 - c->x.kernel; }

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

/* Six products give `side` outputs, `step` apart. Output i weighs each product by its point to the power i. */
INLINE void transform_products(const vec *m, vec *y, const int side, const int step) {
    vec of_a[] = {m[1] + m[2], m[1] - m[2]}, of_b[] = {m[3] + m[4], m[3] - m[4]};
    float power_a = POINT_A, power_b = POINT_B;
    y[0] = m[0] + of_a[0] + of_b[0];
    UNROLL for (int i = 1; i < side; i++, power_a *= POINT_A, power_b *= POINT_B) {
        vec rest = i + 1 < side ? of_b[i % 2] * power_b : vec_scale_add(of_b[i % 2], power_b, m[5]);
        y[i * step] = vec_scale_add(of_a[i % 2], power_a, rest);
    }
}

/* Where a tile's first pixel lies in the output. */
struct tile_place {
    long image, y, x;
};

static void place_tiles(struct tile_place *places, const struct convolution *c, struct span tiles) {
    long side = tile_side(c), index = tiles.first;
    long x = take_index(&index, divide_up(c->x.output, side)), y = take_index(&index, divide_up(c->y.output, side));
    struct tile_place place = {index, y * side, x * side};
    for (long t = 0; t < tiles.count; t++) {
        places[t] = place;
        if ((place.x += side) >= c->x.output)
            place.x = 0, place.y += side;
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

/* At an edge, `present` has a bit for each position that lies inside the input. */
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
    long channels = c->channels, row_stride = c->x.input * channels, channel = 0;
    const float *patch = input + patch_offset(c, place);
    uint64_t columns = 0, present = 0;
    for (int x = 0; x < PATCH_SIDE; x++)
        columns |= (uint64_t)inside(place.x - c->x.pad + x, c->x.input) << x;
    for (int y = 0; y < PATCH_SIDE; y++)
        present |= inside(place.y - c->y.pad + y, c->y.input) ? columns << y * PATCH_SIDE : 0;
    if (present == (1ULL << POSITIONS) - 1)
        for (; channel + LANES <= channels; channel += LANES, to += vector_stride)
            transform_patch_vector(to, position_stride, patch + channel, false, 0, row_stride, channels, LANES);
    for (; channel < channels; channel += LANES, to += vector_stride) {
        long lanes = lesser(LANES, channels - channel);
        transform_patch_vector(to, position_stride, patch + channel, true, present, row_stride, channels, lanes);
    }
}

/* Gives a tile's outputs, and returns NaN in each lane where one of them is not finite. */
INLINE vec transform_tile(vec *y, const int side, const float *products, long position_stride, long lanes) {
    vec halfway[PATCH_SIDE * LONGEST_SIDE], total = vec_splat(0);
    UNROLL for (int row = 0; row < PATCH_SIDE; row++) {
        vec m[PATCH_SIDE];
        UNROLL for (int x = 0; x < PATCH_SIDE; x++) {
            m[x] = vec_load_part(products, lanes);
            ADVANCE(products, position_stride);
        }
        transform_products(m, halfway + row, side, PATCH_SIDE);
    }
    UNROLL for (int x = 0; x < side; x++) {
        transform_products(halfway + x * PATCH_SIDE, y + x, side, side);
        vec column = y[x];
        UNROLL for (int row = 1; row < side; row++)
            column += y[row * side + x];
        total += column;
    }
    return total * 0;
}

/* Stores the pixels of a tile that lie inside the image or, if not `store`, adds to them what is there. */
INLINE void visit_tile(const int store, vec *y, const int side, float *pixel, long lanes, const struct convolution *c,
                       struct tile_place place) {
    long rows = c->y.output - place.y, columns = c->x.output - place.x;
    long pixel_step = c->filters, row_step = (c->x.output - side + 1) * c->filters;
    UNROLL for (int i = 0; i < side * side; i++) {
        if (i / side < rows && i % side < columns) {
            if (store)
                vec_store_part(pixel, y[i], lanes);
            else
                y[i] += vec_load_part(pixel, lanes);
        }
        ADVANCE(pixel, i % side + 1 < side ? pixel_step : row_step);
    }
}

INLINE vec finish_tile_of_side(const int side, const float *products, long position_stride, void *const *tensors,
                               struct span filters, const struct convolution *c, struct tile_place place) {
    vec poison = vec_splat(0), y[LONGEST_SIDE * LONGEST_SIDE];
    for (long i = 0; i < filters.count; i += LANES) {
        long lanes = lesser(LANES, filters.count - i), target = tile_offset(c, place) + filters.first + i;
        poison += transform_tile(y, side, products + i, position_stride, lanes);
        vec bias = vec_load_part((const float *)tensors[3] + filters.first + i, lanes);
        UNROLL for (int pixel = 0; pixel < side * side; pixel++)
            y[pixel] += bias;
        if (tensors[4])
            visit_tile(false, y, side, (float *)tensors[4] + target, lanes, c, place);
        apply_epilogue(y, side * side, &c->epilogue);
        visit_tile(true, y, side, (float *)tensors[0] + target, lanes, c, place);
    }
    return poison;
}

/* Turns a tile's products for some filters into outputs. The result is NaN in some lane if any is not finite. */
static vec finish_tile(const float *products, long position_stride, void *const *tensors, struct span filters,
                       const struct convolution *c, struct tile_place place) {
    switch (tile_side(c)) {
    case 2: return finish_tile_of_side(2, products, position_stride, tensors, filters, c, place);
    case 3: return finish_tile_of_side(3, products, position_stride, tensors, filters, c, place);
    case 4: return finish_tile_of_side(4, products, position_stride, tensors, filters, c, place);
    default: return finish_tile_of_side(5, products, position_stride, tensors, filters, c, place);
    }
}
