/* Winograd's transforms of squares. A patch of 6x6 inputs gives a tile of outputs whose side is 7 less the kernel's. */

enum { PATCH_PAIRS = 2, PATCH_SIDE = 6, POSITIONS = PATCH_SIDE * PATCH_SIDE, LONGEST_SIDE = 5 };

INLINE long tile_side(const struct convolution *c) { return PATCH_SIDE + 1 - c->x.kernel; }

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
        transform_inputs(d + y * PATCH_SIDE, 1, PATCH_PAIRS);
        ADVANCE(patch, row_stride);
    }
    UNROLL for (int x = 0; x < PATCH_SIDE; x++) {
        float *position = to;
        transform_inputs(d + x, PATCH_SIDE, PATCH_PAIRS);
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
        transform_products(m, halfway + row, side, PATCH_SIDE, PATCH_PAIRS);
    }
    UNROLL for (int x = 0; x < side; x++) {
        transform_products(halfway + x * PATCH_SIDE, y + x, side, side, PATCH_PAIRS);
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
