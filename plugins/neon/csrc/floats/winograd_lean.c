/* Winograd's method for 3x3 kernels with few tiles and many weights. Once transformed, those would take longer to read
 * from memory than they take to transform in registers. */

#define POINT_A 0.625f
#define POINT_B 1.5f
#define A2 (POINT_A * POINT_A)
#define B2 (POINT_B * POINT_B)

/* A transformed weight is the polynomial of three taps at a point, times that point's factor. */
static const float points[PATCH_SIDE] = {0, POINT_A, -POINT_A, POINT_B, -POINT_B, INFINITY};
static const float point_factors[PATCH_SIDE] = {
    1 / (A2 * B2), 1 / (2 * A2 * (A2 - B2)), 1 / (2 * A2 * (A2 - B2)),
    1 / (2 * B2 * (B2 - A2)), 1 / (2 * B2 * (B2 - A2)), 1,
};

enum { AT_ZERO, AT_POINT, AT_INFINITY };

INLINE vec polynomial(const int where, float point, vec first, vec middle, vec last) {
    if (where == AT_POINT)
        return vec_scale_add(middle, point, vec_scale_add(last, point * point, first));
    return where == AT_ZERO ? first : last;
}

/* Patches and products are laid out as [vector][position][LEAN_TILES][LANES]. */
enum { LEAN_POSITION = LEAN_TILES * LANES, LEAN_VECTOR = POSITIONS * LEAN_POSITION };

struct lean_product {
    float *products;
    const float *patches, *weights;
    long channels, weight_stride;
    const char *ahead;
    long ahead_step;
};

/* One row of positions, for LEAN_TILES tiles and one vector of filters. */
INLINE void multiply_lean_row(const int where, int row, struct lean_product *p) {
    vec sums[PATCH_SIDE][LEAN_TILES] = {0};
    const float *weights = p->weights, *patches = p->patches + row * PATCH_SIDE * LEAN_POSITION;
    long tap_stride = p->channels * p->weight_stride;
    for (long first = 0; first < p->channels; first += LANES, patches += LEAN_VECTOR)
        NO_UNROLL for (long lane = 0, lanes = lesser(LANES, p->channels - first); lane < lanes; lane++) {
            prefetch(p->ahead);
            prefetch(p->ahead + LINE_BYTES);
            vec g[3];
            UNROLL for (int x = 0; x < 3; x++) {
                const float *top = weights + x * tap_stride;
                vec middle = vec_load(top + 3 * tap_stride), bottom = vec_load(top + 6 * tap_stride);
                g[x] = polynomial(where, points[row], vec_load(top), middle, bottom);
            }
            UNROLL for (int x = 0; x < PATCH_SIDE; x++) {
                vec u = polynomial(x == 0 ? AT_ZERO : x + 1 < PATCH_SIDE ? AT_POINT : AT_INFINITY, points[x], g[0], g[1], g[2]);
                UNROLL for (int t = 0; t < LEAN_TILES; t++)
                    sums[x][t] = vec_scale_add(u, patches[x * LEAN_POSITION + t * LANES + lane], sums[x][t]);
            }
            weights += p->weight_stride, p->ahead += p->ahead_step;
        }
    UNROLL for (int x = 0; x < PATCH_SIDE; x++)
        UNROLL for (int t = 0; t < LEAN_TILES; t++) {
            float *product = p->products + (row * PATCH_SIDE + x) * LEAN_POSITION + t * LANES;
            vec_store(product, sums[x][t] * (point_factors[row] * point_factors[x]));
        }
}

static void multiply_lean(struct lean_product *product) {
    struct lean_product p = *product;
    multiply_lean_row(AT_ZERO, 0, &p);
    for (int row = 1; row + 1 < PATCH_SIDE; row++)
        multiply_lean_row(AT_POINT, row, &p);
    multiply_lean_row(AT_INFINITY, PATCH_SIDE - 1, &p);
    product->ahead = p.ahead;
}

/* Tensors: as for direct convolution. Scratch: LEAN_VECTOR floats for the products, and as many again for each vector
 * of channels in each group of LEAN_TILES tiles. */
static void winograd_lean(const void *parameters, void *const *tensors, long unit, void *scratch) {
    const struct winograd *w = parameters;
    const struct convolution *c = &w->convolution;
    struct winograd_block block;
    find_winograd_block(&block, w, unit);
    long tiles = block.tiles.count, groups = divide_up(tiles, LEAN_TILES), width = c->panel_width;
    long group_size = divide_up(c->channels, LANES) * LEAN_VECTOR, end = block.filters.first + block.filters.count;
    float *patches = (float *)scratch + LEAN_VECTOR;
    for (long t = 0; t < groups * LEAN_TILES; t++) {
        float *to = patches + t / LEAN_TILES * group_size + t % LEAN_TILES * LANES;
        transform_patch(to, LEAN_POSITION, LEAN_VECTOR, tensors[1], c, block.places[lesser(t, tiles - 1)]);
    }
    struct lean_product p = {.products = scratch, .channels = c->channels, .weight_stride = width};
    p.ahead = (const char *)((const float *)tensors[2] + (block.filters.first + width) * 9 * c->channels);
    p.ahead_step = divide_up(9 * sizeof(vec), PATCH_SIDE * groups);
    vec poison = vec_splat(0);
    for (long filter = block.filters.first; filter < end; filter += LANES) {
        struct span filters = {filter, lesser(LANES, end - filter)};
        p.weights = (const float *)tensors[2] + (filter - filter % width) * 9 * c->channels + filter % width;
        for (long t = 0; t < tiles; t++) {
            p.patches = patches + t / LEAN_TILES * group_size;
            if (t % LEAN_TILES == 0)
                multiply_lean(&p);
            poison += finish_tile(p.products + t % LEAN_TILES * LANES, LEAN_POSITION, tensors, filters, c, block.places[t]);
        }
    }
    redo_if_poisoned(poison, w, &block, tensors, scratch);
}
