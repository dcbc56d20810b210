/* What the Winograd kernels share: blocks of tiles, and one matrix product for each position of their transforms.
 *
 * The transforms spread an infinity or NaN over a tile, so a block that makes one is done again directly. */

/* Where a tile's first pixel lies in the output. */
struct tile_place {
    long image, y, x;
};

struct winograd_block {
    struct span tiles, filters;
    struct tile_place places[MOST_BLOCK_TILES + 1]; /* The last is the first tile of the next block. */
};

/* Along a row, `dilation` tiles start at neighbouring pixels, and together they cover a stretch. */
static void place_tiles(struct tile_place *places, const struct convolution *c, const struct tile_grid *grid, struct span tiles) {
    long index = tiles.first, dilation = c->x.dilation;
    long across = take_index(&index, grid->across), down = take_index(&index, grid->down), phase = take_index(&across, dilation);
    struct tile_place place = {index, down * grid->height, across * dilation * grid->width + phase};
    for (long t = 0; t < tiles.count; t++) {
        places[t] = place;
        place.x++;
        if (++phase == dilation)
            phase = 0, place.x += dilation * (grid->width - 1);
        if (place.x >= c->x.output)
            phase = place.x = 0, place.y += grid->height;
        if (place.y >= c->y.output)
            place.y = 0, place.image++;
    }
}

static void find_winograd_block(struct winograd_block *block, const struct winograd *w, long unit) {
    const struct convolution *c = &w->convolution;
    const struct tile_grid *grid = &w->tiles;
    block->tiles = take_block(&unit, grid->band, grid->block);
    block->tiles.first += take_index(&unit, grid->bands) * grid->band;
    block->filters = take_block(&unit, c->filters, c->filter_block);
    place_tiles(block->places, c, grid, (struct span){block->tiles.first, block->tiles.count + 1});
}

/* Where a tile starts in the output. */
INLINE long tile_offset(const struct convolution *c, struct tile_place place) {
    return ((place.image * c->y.output + place.y) * c->x.output + place.x) * c->filters;
}

/* Where its window starts in the input. */
INLINE long patch_offset(const struct convolution *c, struct tile_place place) {
    long row = place.image * c->y.input + tap_position(&c->y, place.y, 0);
    return (row * c->x.input + tap_position(&c->x, place.x, 0)) * c->channels;
}

/* The floats of a tensor that a block covers: `rows` of `length`, if its tiles lie side by side. */
struct stretch {
    const float *first;
    long rows, row_stride, length;
};

/* Its share at one position. The positions take the rows in turn, piece by piece. */
INLINE struct span stretch_piece(struct stretch s, unsigned position, unsigned positions) {
    unsigned pieces = positions / (unsigned)s.rows, length = ((unsigned)s.length + pieces - 1) / pieces;
    return (struct span){position % (unsigned)s.rows * s.row_stride + position / (unsigned)s.rows * length, length};
}

/* Meanwhile it prefetches the next weights or, with the `first_panel`, the block's results and the next block's input. */
static void multiply_positions(struct product p, long positions, const float *patches, long patch_stride, float *products,
                               long product_stride, const struct winograd *w, void *const *tensors,
                               const struct winograd_block *block, bool first_panel) {
    const struct convolution *c = &w->convolution;
    const struct tile_grid *grid = &w->tiles;
    long tiles = block->tiles.count, matrix_size = p.depth * c->panel_width, pixels = tiles * grid->width;
    long rows = lesser(positions, grid->height + c->y.kernel - 1), target = tile_offset(c, block->places[0]);
    struct stretch next = {(const float *)tensors[1] + patch_offset(c, block->places[tiles]), rows,
                           c->y.dilation * c->x.input * c->channels, pixels * c->x.stride * c->channels};
    struct stretch results = {NULL, grid->height, c->x.output * c->filters, pixels * c->filters};
    bool fetches_input = c->cold_input && first_panel;
    struct tiling tiling = plan_product(&p, tiles, fetches_input ? stretch_piece(next, 0, positions).count : matrix_size);
    for (long position = 0; position < positions; position++, p.weights += matrix_size) {
        p.ahead = (const char *)(fetches_input ? next.first + stretch_piece(next, position, positions).first : p.weights + matrix_size);
        if (c->cold_output && first_panel) {
            struct span piece = stretch_piece(results, position, positions);
            prefetch_floats((const float *)tensors[0] + target + piece.first, piece.count);
            if (tensors[4])
                prefetch_floats((const float *)tensors[4] + target + piece.first, piece.count);
        }
        p.first.input = patches + position * patch_stride, p.first.output = products + position * product_stride;
        multiply(&p, tiling);
    }
}

/* `poison` is NaN in some lane if any of the block's results was not finite. */
static void redo_if_poisoned(vec poison, const struct winograd *w, const struct winograd_block *block, void *const *tensors,
                             void *scratch) {
    const struct convolution *c = &w->convolution;
    const struct tile_grid *grid = &w->tiles;
    if (!isnan(vec_across(ADD, poison)[0]))
        return;
    for (const struct tile_place *place = block->places; place < block->places + block->tiles.count; place++)
        for (long i = 0, x = place->x; i < grid->width && x < c->x.output; i++, x += c->x.dilation) {
            struct span rows = {place->y, lesser(grid->height, c->y.output - place->y)};
            convolve_block(c, &(struct convolution_block){rows, {x, 1}, block->filters, place->image, 0}, tensors, scratch);
        }
}
