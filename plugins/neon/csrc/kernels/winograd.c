/* 3x3 convolution by Winograd's F(4x4, 3x3): a quarter of the multiplications.
 *
 * The transforms spread an infinity or NaN over a whole tile. A kernel that makes one raises `not_finite`, and the next
 * call does the layer again directly. */

#include "winograd_transforms.h"

struct winograd_block {
    struct span tiles, filters;
};

static struct winograd_block winograd_block(const struct winograd *w, long unit) {
    const struct convolution *c = &w->convolution;
    long tiles = c->images * divide_up(c->y.output, TILE_SIDE) * divide_up(c->x.output, TILE_SIDE);
    struct span chosen = take_block(&unit, tiles, w->tile_block);
    return (struct winograd_block){chosen, take_block(&unit, c->filters, c->filter_block)};
}

static void report_poison(const struct winograd *w, vec poison) {
    if (isnan(vec_across(ADD, poison)[0]))
        __atomic_store_n(w->not_finite, 1, __ATOMIC_RELAXED);
}

/* Spread over the positions, fetches the lines of some tiles' outputs and residuals. */
INLINE void prefetch_outputs(const struct convolution *c, void *const *tensors, const struct tile_place *places,
                             long tiles, long position) {
    for (long t = position / TILE_SIDE; t < tiles; t += POSITIONS / TILE_SIDE) {
        long target = tile_offset(c, places[t]) + position % TILE_SIDE * c->x.output * c->filters;
        prefetch_floats((const float *)tensors[0] + target, TILE_SIDE * c->filters);
        if (tensors[4])
            prefetch_floats((const float *)tensors[4] + target, TILE_SIDE * c->filters);
    }
}

/* Tensors: as for direct convolution, with transformed weights whose taps are the positions.
 * Scratch, for each tile: eight longs, and at each position its channels and a panel, both with a vector to spare. */
static void winograd(const void *parameters, void *const *tensors, long unit, void *scratch) {
    const struct winograd *w = parameters;
    const struct convolution *c = &w->convolution;
    struct winograd_block block = winograd_block(w, unit);
    long tiles = block.tiles.count, depth = round_up(c->channels, LANES), width = round_up(c->panel_width, LANES);
    /* The spare vector keeps positions from falling into the same sets of the cache. */
    long patch_stride = tiles * depth + LANES, product_stride = tiles * width + LANES;
    float *patches = scratch, *products = patches + POSITIONS * patch_stride;
    long *sources = (long *)(products + POSITIONS * product_stride), *targets = sources + tiles;
    struct tile_place *places = (struct tile_place *)(targets + tiles);
    place_tiles(places, c, (struct span){block.tiles.first, tiles + 1});
    for (long t = 0; t < tiles; t++) {
        sources[t] = t * depth, targets[t] = t * width;
        transform_patch(patches + sources[t], patch_stride, LANES, tensors[1], c, places[t]);
    }
    struct product p = {.sources = sources, .targets = targets, .outer_taps = 1, .inner_taps = 1, .fold = c->fold};
    p.depth = c->channels, p.weight_stride = c->panel_width;
    p.weights = (const float *)tensors[2] + block.filters.first * POSITIONS * c->channels;
    long matrix_size = c->channels * c->panel_width;
    vec poison = vec_splat(0);
    for (long done = 0; done < block.filters.count; done += c->panel_width) {
        struct span filters = {block.filters.first + done, lesser(c->panel_width, block.filters.count - done)};
        p.columns = round_up(filters.count, LANES / c->fold);
        bool fetches_tensors = c->streams && done == 0;
        long piece = tiles * TILE_SIDE * c->channels / PATCH_SIDE; /* A sixth of a row of the next block's input. */
        const float *next_patch = (const float *)tensors[1] + patch_offset(c, places[tiles]);
        struct tiling tiling = plan_product(&p, tiles, fetches_tensors ? piece : matrix_size);
        for (long position = 0; position < POSITIONS; position++, p.weights += matrix_size) {
            p.input = patches + position * patch_stride, p.output = products + position * product_stride;
            p.ahead = (const char *)(p.weights + matrix_size);
            if (fetches_tensors) {
                long row = position % PATCH_SIDE;
                p.ahead = (const char *)(next_patch + row * c->x.input * c->channels + position / PATCH_SIDE * piece);
                prefetch_outputs(c, tensors, places, tiles, position);
            }
            multiply(&p, tiling);
        }
        for (long t = 0; t < tiles; t++)
            poison += finish_tile(products + targets[t], product_stride, tensors, filters, c, places[t]);
    }
    report_poison(w, poison);
}

/* Three taps, `step` apart, as a polynomial at point number `point`. */
INLINE vec taps_at(const int kind, float point, const float *taps, long step) {
    if (kind != 1)
        return vec_load(taps + kind * step);
    return vec_scale_add(vec_scale_add(vec_load(taps + 2 * step), point, vec_load(taps + step)), point, vec_load(taps));
}

enum { LEAN_POSITION = LEAN_TILES * LANES, LEAN_VECTOR = POSITIONS * LEAN_POSITION };

/* One row of positions, for LEAN_TILES tiles and one vector of filters. `kind` is 0 for the first row, 2 for the last
 * and 1 between. */
INLINE void multiply_lean_row(const int kind, int row, float *products, const float *patches, const float *weights,
                              const struct convolution *c, const char **ahead, long ahead_step) {
    vec sums[PATCH_SIDE][LEAN_TILES] = {0};
    long width = c->panel_width, tap_stride = c->channels * width;
    for (long first = 0; first < c->channels; first += LANES, patches += LEAN_VECTOR)
        for (long lane = 0, lanes = lesser(LANES, c->channels - first); lane < lanes; lane++, weights += width) {
            __builtin_prefetch(*ahead, 0, 2);
            __builtin_prefetch(*ahead + 64, 0, 2);
            *ahead += ahead_step;
            vec g[3];
            UNROLL for (int x = 0; x < 3; x++)
                g[x] = taps_at(kind, points[row], weights + x * tap_stride, 3 * tap_stride);
            UNROLL for (int x = 0; x < PATCH_SIDE; x++) {
                vec u = x == 0 ? g[0] : x == PATCH_SIDE - 1 ? g[2]
                      : vec_scale_add(g[1], points[x], vec_scale_add(g[2], points[x] * points[x], g[0]));
                UNROLL for (int t = 0; t < LEAN_TILES; t++)
                    sums[x][t] = vec_scale_add(u, patches[x * LEAN_POSITION + t * LANES + lane], sums[x][t]);
            }
        }
    UNROLL for (int x = 0; x < PATCH_SIDE; x++)
        UNROLL for (int t = 0; t < LEAN_TILES; t++)
            vec_store(products + x * LEAN_POSITION + t * LANES, sums[x][t] * (point_factors[row] * point_factors[x]));
}

static const char *multiply_lean(float *products, const float *patches, const float *weights,
                                 const struct convolution *c, const char *ahead, long ahead_step) {
    for (int row = 0; row < PATCH_SIDE; row++) {
        long offset = row * PATCH_SIDE * LEAN_POSITION;
        if (row == 0)
            multiply_lean_row(0, 0, products + offset, patches + offset, weights, c, &ahead, ahead_step);
        else if (row == PATCH_SIDE - 1)
            multiply_lean_row(2, row, products + offset, patches + offset, weights, c, &ahead, ahead_step);
        else
            multiply_lean_row(1, row, products + offset, patches + offset, weights, c, &ahead, ahead_step);
    }
    return ahead;
}

/* For few tiles and many weights, which would take longer to read once transformed than to transform in registers.
 * Tensors: as for direct convolution. Scratch: LEAN_VECTOR floats for the products, and as many again for each vector
 * of channels in each group of LEAN_TILES tiles. */
static void winograd_lean(const void *parameters, void *const *tensors, long unit, void *scratch) {
    const struct winograd *w = parameters;
    const struct convolution *c = &w->convolution;
    struct winograd_block block = winograd_block(w, unit);
    long tiles = block.tiles.count, groups = divide_up(tiles, LEAN_TILES);
    long group_size = divide_up(c->channels, LANES) * LEAN_VECTOR, panel_size = panel_offset(c, 0, c->panel_width);
    float *products = scratch, *patches = products + LEAN_VECTOR;
    for (long t = 0; t < groups * LEAN_TILES; t++) {
        struct tile_place place = place_tile(c, block.tiles.first + lesser(t, tiles - 1));
        float *to = patches + t / LEAN_TILES * group_size + t % LEAN_TILES * LANES;
        transform_patch(to, LEAN_POSITION, LEAN_VECTOR, tensors[1], c, place);
    }
    long ahead_step = divide_up(9 * LANES * sizeof(float), PATCH_SIDE * groups), end = block.filters.first + block.filters.count;
    const char *ahead = (const char *)((const float *)tensors[2] + panel_offset(c, 0, block.filters.first) + panel_size);
    vec poison = vec_splat(0);
    for (long filter = block.filters.first; filter < end; filter += LANES) {
        const float *weights = (const float *)tensors[2] + filter / c->panel_width * panel_size + filter % c->panel_width;
        for (long t = 0; t < tiles; t++) {
            if (t % LEAN_TILES == 0)
                ahead = multiply_lean(products, patches + t / LEAN_TILES * group_size, weights, c, ahead, ahead_step);
            struct span filters = {filter, lesser(LANES, end - filter)};
            struct tile_place place = place_tile(c, block.tiles.first + t);
            poison += finish_tile(products + t % LEAN_TILES * LANES, LEAN_POSITION, tensors, filters, c, place);
        }
    }
    report_poison(w, poison);
}
