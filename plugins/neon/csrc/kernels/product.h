/* The register tiles behind every float matrix product: rows of scalars times a panel of weight vectors. */

enum { MOST_TILE_ROWS = 8 };

/* Row r of the left matrix is `outer_taps` x `inner_taps` runs of `depth` floats, the first at input + sources[r].
 * Its `columns` results go to output + targets[r], after the bias, the residual there and the epilogue, if given. */
struct product {
    const float *input, *weights, *bias, *residual;
    float *output;
    const long *sources, *targets;
    long outer_taps, outer_step, inner_taps, inner_step, depth;
    long weight_stride, columns;
    const struct epilogue *epilogue;
    const char *ahead; /* Weights that are needed next are prefetched from here on, `ahead_step` bytes at a time. */
    long ahead_step;
};

/* Adds the products of one run. Returns the weights that follow. */
INLINE const float *add_run(vec *sums, const int rows, const int vectors, const float *const *sources, long first,
                            const float *weights, const char **ahead, const struct product *p) {
    long k = first, end = first + p->depth, stride = p->weight_stride, ahead_step = p->ahead_step;
    for (; k + SCALARS <= end; k += SCALARS) {
        scalars left[MOST_TILE_ROWS];
        __builtin_prefetch(*ahead, 0, 2);
        *ahead += ahead_step;
        UNROLL for (int index = 0; index < SCALARS; index++, weights += stride) {
            vec right[PANEL_VECTORS];
            UNROLL for (int v = 0; v < vectors; v++)
                right[v] = vec_load(weights + v * LANES);
            UNROLL for (int r = 0; r < rows; r++) {
                if (index == 0)
                    left[r] = scalars_load(sources[r] + k);
                UNROLL for (int v = 0; v < vectors; v++)
                    sums[r * vectors + v] = vec_fma_scalar(right[v], left[r], index, sums[r * vectors + v]);
            }
        }
    }
    for (; SCALARS > 1 && k < end; k++, weights += stride)
        UNROLL for (int r = 0; r < rows; r++)
            UNROLL for (int v = 0; v < vectors; v++)
                sums[r * vectors + v] = vec_scale_add(vec_load(weights + v * LANES), sources[r][k], sums[r * vectors + v]);
    return weights;
}

/* Only the last vector of a row can be short. */
INLINE vec load_columns(const float *row, const int v, const int vectors, long columns) {
    return v + 1 < vectors ? vec_load(row + v * LANES) : vec_load_part(row + v * LANES, columns - v * LANES);
}

INLINE void store_tile(vec *sums, const int rows, const int vectors, const long *targets, const struct product *p) {
    long columns = p->columns;
    if (p->residual)
        UNROLL for (int r = 0; r < rows; r++)
            UNROLL for (int v = 0; v < vectors; v++)
                sums[r * vectors + v] += load_columns(p->residual + targets[r], v, vectors, columns);
    if (p->epilogue)
        apply_epilogue(sums, rows * vectors, p->epilogue);
    float *output = p->output;
    UNROLL for (int r = 0; r < rows; r++) {
        float *row = output + targets[r];
        UNROLL for (int v = 0; v + 1 < vectors; v++)
            vec_store(row + v * LANES, sums[r * vectors + v]);
        vec_store_part(row + (vectors - 1) * LANES, sums[r * vectors + vectors - 1], columns - (vectors - 1) * LANES);
    }
}

INLINE void multiply_tiles(const int rows, const int vectors, struct product *p, long first_row, long tiles) {
    const char *ahead = p->ahead;
    for (long row = first_row; row < first_row + tiles * rows; row += rows) {
        const float *sources[MOST_TILE_ROWS], *weights = p->weights;
        vec sums[MOST_VALUES];
        UNROLL for (int v = 0; v < vectors; v++) {
            vec bias = p->bias ? load_columns(p->bias, v, vectors, p->columns) : vec_splat(0);
            UNROLL for (int r = 0; r < rows; r++)
                sums[r * vectors + v] = bias;
        }
        UNROLL for (int r = 0; r < rows; r++)
            sources[r] = p->input + p->sources[row + r];
        for (long outer = 0; outer < p->outer_taps; outer++)
            for (long inner = 0; inner < p->inner_taps; inner++) {
                long first = outer * p->outer_step + inner * p->inner_step;
                weights = add_run(sums, rows, vectors, sources, first, weights, &ahead, p);
            }
        store_tile(sums, rows, vectors, p->targets + row, p);
    }
    p->ahead = ahead;
}

#define EACH_HEIGHT(DO, v) DO(1, v) DO(2, v) DO(3, v) DO(4, v) DO(5, v) DO(6, v) DO(7, v) DO(8, v)
#define EACH_TILE(DO) EACH_HEIGHT(DO, 1) EACH_HEIGHT(DO, 2) EACH_HEIGHT(DO, 3) EACH_HEIGHT(DO, 4)
#define DEFINE_TILE(rows, vectors) \
    static void tiles_##rows##x##vectors(struct product *p, long first_row, long tiles) { \
        if (vectors <= PANEL_VECTORS && rows <= TILE_ROWS(vectors)) \
            multiply_tiles(rows, vectors, p, first_row, tiles); \
    }
#define LIST_TILE(rows, vectors) [vectors][rows] = tiles_##rows##x##vectors,

EACH_TILE(DEFINE_TILE)
static void (*const tile_functions[5][MOST_TILE_ROWS + 1])(struct product *, long, long) = {EACH_TILE(LIST_TILE)};

/* How some rows are cut into tiles: as few as can be, whose heights differ by at most one. */
struct tiling {
    long vectors, tiles, height, taller;
};

/* Also spreads the prefetch of the next panel, `weights_ahead` floats, evenly over the product. */
INLINE struct tiling plan_product(struct product *p, long rows, long weights_ahead) {
    long vectors = divide_up(p->columns, LANES), tiles = divide_up(rows, TILE_ROWS(vectors));
    long steps = tiles * p->outer_taps * p->inner_taps * (p->depth / SCALARS);
    p->ahead_step = steps ? lesser(64, divide_up(weights_ahead * sizeof(float), steps)) : 0;
    return (struct tiling){vectors, tiles, rows / tiles, rows % tiles};
}

INLINE void multiply(struct product *p, struct tiling tiling) {
    if (tiling.taller)
        tile_functions[tiling.vectors][tiling.height + 1](p, 0, tiling.taller);
    tile_functions[tiling.vectors][tiling.height](p, tiling.taller * (tiling.height + 1), tiling.tiles - tiling.taller);
}
