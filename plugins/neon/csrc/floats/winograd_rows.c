/* Winograd's method along the rows alone, on lines of 8 inputs. It serves any kernel, stride and dilation.
 *
 * With a stride, that many neighbouring pixels count as one, with all their channels. A long kernel is cut into
 * segments, whose products are summed like those of its rows. With a dilation, a tile's outputs lie that far apart. */

enum { LINE_PAIRS = 3, LINE_POINTS = 2 * LINE_PAIRS + 2, LONGEST_TILE = LINE_POINTS - 1 };

INLINE void transform_line(float *to, long position_stride, const float *from, long step, long floats) {
    FOR_EACH_VECTOR(i, lanes, floats, {
        vec d[LINE_POINTS];
        UNROLL for (int point = 0; point < LINE_POINTS; point++)
            d[point] = vec_load_part(from + point * step + i, lanes);
        transform_inputs(d, 1, LINE_PAIRS);
        UNROLL for (int point = 0; point < LINE_POINTS; point++)
            vec_store(to + point * position_stride + i, d[point]);
    });
}

/* Transforms all the lines under a tile. Each may write on into the next one's room. `spare` holds one padded line. */
static void transform_lines(float *to, long position_stride, float *spare, const float *input,
                            const struct winograd *w, struct tile_place place) {
    const struct convolution *c = &w->convolution;
    long stride = c->x.stride, floats = stride * c->channels, spacing = stride * c->x.dilation;
    const float *image = input + place.image * c->y.input * c->x.input * c->channels;
    for (long tap = 0; tap < c->y.kernel; tap++)
        for (long segment = 0; segment < w->segments; segment++, to += floats) {
            long y = tap_position(&c->y, place.y, tap), x = tap_position(&c->x, place.x, segment * w->taps * stride);
            if (inside(y, c->y.input) && x >= 0 && x + (LINE_POINTS - 1) * spacing + stride <= c->x.input) {
                transform_line(to, position_stride, image + (y * c->x.input + x) * c->channels, spacing * c->channels, floats);
                continue;
            }
            if (c->x.dilation == 1)
                gather_patch(spare, image, c, (struct span){y, 1}, (struct span){x, LINE_POINTS * stride});
            for (long point = 0; point < LINE_POINTS && c->x.dilation > 1; point++)
                gather_patch(spare + point * floats, image, c, (struct span){y, 1}, (struct span){x + point * spacing, 1});
            transform_line(to, position_stride, spare, floats, floats);
        }
}

INLINE vec finish_line_of(const int length, const float *products, long position_stride, void *const *tensors,
                          struct span filters, const struct convolution *c, struct tile_place place) {
    vec poison = vec_splat(0), m[LINE_POINTS], y[LONGEST_TILE];
    long step = c->x.dilation * c->filters, room = (c->x.output - place.x) * c->filters;
    long first = tile_offset(c, place) + filters.first;
    const float *bias = (const float *)tensors[3] + filters.first, *residual = tensors[4];
    float *output = tensors[0];
    FOR_EACH_VECTOR(i, lanes, filters.count, {
        UNROLL for (int point = 0; point < LINE_POINTS; point++)
            m[point] = vec_load_part(products + point * position_stride + i, lanes);
        transform_products(m, y, length, 1, LINE_PAIRS);
        UNROLL for (int x = 0; x < length; x++) {
            poison = vec_fma(y[x], vec_splat(0), poison);
            y[x] += vec_load_part(bias + i, lanes);
            if (residual && x * step < room)
                y[x] += vec_load_part(residual + first + x * step + i, lanes);
        }
        apply_epilogue(y, length, &c->epilogue);
        UNROLL for (int x = 0; x < length; x++)
            if (x * step < room)
                vec_store_part(output + first + x * step + i, y[x], lanes);
    });
    return poison;
}

/* Turns a tile's products for some filters into outputs. The result is NaN in some lane if any is not finite. */
static vec finish_line(const float *products, long position_stride, void *const *tensors, struct span filters,
                       const struct winograd *w, struct tile_place place) {
    switch (w->taps) {
    case 2: return finish_line_of(7, products, position_stride, tensors, filters, &w->convolution, place);
    case 3: return finish_line_of(6, products, position_stride, tensors, filters, &w->convolution, place);
    case 4: return finish_line_of(5, products, position_stride, tensors, filters, &w->convolution, place);
    default: return finish_line_of(4, products, position_stride, tensors, filters, &w->convolution, place);
    }
}

/* Tensors: as for direct convolution, then transformed weights as [panel][point][y][segment][channel][panel_width].
 * Scratch: for each point, each tile's lines and each tile's panel, with a vector to spare; then one padded line. */
static void winograd_rows(const void *parameters, void *const *tensors, long unit, void *scratch) {
    const struct winograd *w = parameters;
    const struct convolution *c = &w->convolution;
    struct winograd_block block;
    find_winograd_block(&block, w, unit);
    long tiles = block.tiles.count, depth = c->y.kernel * w->segments * c->x.stride * c->channels, width = c->panel_width;
    long pitch = round_up(depth, LANES), line_stride = tiles * pitch + LANES, product_stride = round_up(tiles * width, LANES) + LANES;
    float *lines = scratch, *products = lines + LINE_POINTS * line_stride, *spare = products + LINE_POINTS * product_stride;
    for (long t = 0; t < tiles; t++)
        transform_lines(lines + t * pitch, line_stride, spare, tensors[1], w, block.places[t]);
    struct product p = matrix_product(pitch, width, depth, c->fold);
    vec poison = vec_splat(0);
    for (long done = 0; done < block.filters.count; done += width) {
        struct span filters = {block.filters.first + done, lesser(width, block.filters.count - done)};
        p.weights = (const float *)tensors[5] + filters.first * LINE_POINTS * depth, p.weight_stride = width;
        p.columns = lesser(width, round_up(filters.count, LANES));
        multiply_positions(p, LINE_POINTS, lines, line_stride, products, product_stride, w, tensors, &block, done == 0);
        for (long t = 0; t < tiles; t++)
            poison += finish_line(products + t * width, product_stride, tensors, filters, w, block.places[t]);
    }
    redo_if_poisoned(poison, w, &block, tensors, scratch);
}
