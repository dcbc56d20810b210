/* Convolution by Winograd's method, for square kernels of 2 to 5: 36 multiplications for a whole tile.
 *
 * The transforms spread an infinity or NaN over a tile. A kernel that makes one raises `not_finite`, and the next call
 * does the layer again directly. */

#include "winograd_transforms.h"

struct winograd_block {
    struct span tiles, filters;
    struct tile_place places[MOST_BLOCK_TILES + 1]; /* The last is the first tile of the next block. */
};

static void find_winograd_block(struct winograd_block *block, const struct winograd *w, long unit) {
    block->tiles = take_block(&unit, w->tiles, w->tile_block);
    block->filters = take_block(&unit, w->convolution.filters, w->convolution.filter_block);
    place_tiles(block->places, &w->convolution, (struct span){block->tiles.first, block->tiles.count + 1});
}

static void report_poison(const struct winograd *w, vec poison) {
    if (isnan(vec_across(ADD, poison)[0]))
        __atomic_store_n(w->not_finite, 1, __ATOMIC_RELAXED);
}

/* With each position, fetches one row of the outputs and residuals of a sixth of the tiles. */
INLINE void prefetch_outputs(const struct convolution *c, void *const *tensors, const struct winograd_block *block,
                             long position) {
    long side = tile_side(c), row = position % PATCH_SIDE;
    for (long t = position / PATCH_SIDE; row < side && t < block->tiles.count; t += PATCH_SIDE) {
        long target = tile_offset(c, block->places[t]) + row * c->x.output * c->filters;
        prefetch_floats((const float *)tensors[0] + target, side * c->filters);
        if (tensors[4])
            prefetch_floats((const float *)tensors[4] + target, side * c->filters);
    }
}

/* One product for each position, starting with `p`. Meanwhile it prefetches either the weights or the tensors. */
static void multiply_positions(struct product p, long patch_stride, long product_stride, bool fetches_tensors,
                               const struct convolution *c, void *const *tensors, const struct winograd_block *block) {
    long tiles = block->tiles.count, matrix_size = c->channels * c->panel_width;
    long piece = tiles * tile_side(c) * c->channels / PATCH_SIDE; /* A sixth of a row of the next block's input. */
    const float *next_patch = (const float *)tensors[1] + patch_offset(c, block->places[tiles]);
    struct tiling tiling = plan_product(&p, tiles, fetches_tensors ? piece : matrix_size);
    for (long position = 0; position < POSITIONS; position++) {
        p.ahead = (const char *)(p.weights + matrix_size);
        if (fetches_tensors) {
            long row = position % PATCH_SIDE;
            p.ahead = (const char *)(next_patch + row * c->x.input * c->channels + position / PATCH_SIDE * piece);
            prefetch_outputs(c, tensors, block, position);
        }
        multiply(&p, tiling);
        p.weights += matrix_size, p.input += patch_stride, p.output = (float *)p.output + product_stride;
    }
}

/* Tensors: as for direct convolution, with transformed weights whose taps are the positions.
 * Scratch: for each position, each tile's channels and each tile's panel in whole vectors, and two vectors to spare. */
static void winograd(const void *parameters, void *const *tensors, long unit, void *scratch) {
    const struct winograd *w = parameters;
    const struct convolution *c = &w->convolution;
    struct winograd_block block;
    find_winograd_block(&block, w, unit);
    long tiles = block.tiles.count, depth = round_up(c->channels, LANES), width = round_up(c->panel_width, LANES);
    /* The spare vectors keep the positions from falling into the same sets of the cache. */
    long patch_stride = tiles * depth + LANES, product_stride = tiles * width + LANES;
    long sources[MOST_BLOCK_TILES], targets[MOST_BLOCK_TILES];
    float *patches = scratch, *products = patches + POSITIONS * patch_stride;
    for (long t = 0; t < tiles; t++) {
        sources[t] = t * depth, targets[t] = t * width;
        transform_patch(patches + sources[t], patch_stride, LANES, tensors[1], c, block.places[t]);
    }
    struct product p = {.input = patches, .output = products, .sources = sources, .targets = targets};
    p.outer_taps = p.inner_taps = 1, p.depth = c->channels;
    p.weight_stride = c->panel_width, p.fold = c->fold, p.operands = FLOATS;
    vec poison = vec_splat(0);
    for (long done = 0; done < block.filters.count; done += c->panel_width) {
        struct span filters = {block.filters.first + done, lesser(c->panel_width, block.filters.count - done)};
        p.weights = (const float *)tensors[2] + filters.first * POSITIONS * c->channels;
        p.columns = round_up(filters.count, LANES / c->fold);
        multiply_positions(p, patch_stride, product_stride, c->streams && done == 0, c, tensors, &block);
        for (long t = 0; t < tiles; t++)
            poison += finish_tile(products + targets[t], product_stride, tensors, filters, c, block.places[t]);
    }
    report_poison(w, poison);
}
