/* The register tiles behind every matrix product: rows of scalars times a panel of weight vectors.
 *
 * Where the columns would leave lanes idle, a panel is folded: each column takes `fold` neighbouring lanes, for as many
 * neighbouring steps of the sum, and these lanes are added up at the end. */

enum { MOST_TILE_ROWS = 8, ROWS_AHEAD = 16 };

/* Row r of the left matrix is `outer_taps` x `inner_taps` runs of `depth` floats, the first at input + sources[r].
 * Its `columns` results go to output + targets[r], after the bias, the residual there and the epilogue, if given. */
struct product {
    const float *input, *weights, *bias, *residual;
    void *output;
    const long *sources, *targets;
    long outer_taps, outer_step, inner_taps, inner_step, depth;
    long weight_stride, columns, fold;
    const struct epilogue *epilogue;
    enum operands operands;
    const float *multipliers;
    const char *ahead; /* What is needed next is prefetched from here on, `ahead_step` bytes in each step. */
    long ahead_step;
    long cold_rows; /* The results of this many rows are far from the cache, and their lines are fetched early. */
};

/* The shape of a register tile. Its members are constants wherever it is inlined. */
struct tile {
    int rows, vectors, fold, operands;
};

/* Adds steps k and on of the sum: SCALARS of them, or one fold. */
INLINE void add_step(vec *sums, const struct tile t, const float *const *sources, long k, const float *weights, long stride) {
    scalars left[MOST_TILE_ROWS];
    const int steps = t.fold > 1 ? 1 : SCALARS;
    UNROLL for (int index = 0; index < steps; index++) {
        vec right[PANEL_VECTORS];
        UNROLL for (int v = 0; v < t.vectors; v++)
            right[v] = vec_load(weights + index * stride + v * LANES);
        UNROLL for (int r = 0; r < t.rows; r++) {
            if (t.fold == 1 && index == 0)
                left[r] = scalars_load(sources[r] + k);
            UNROLL for (int v = 0, i = r * t.vectors; v < t.vectors; v++, i++)
                if (t.fold == 1)
                    sums[i] = vec_fma_scalar(right[v], left[r], index, sums[i]);
                else
                    sums[i] = vec_fma(right[v], vec_repeat(sources[r] + k, t.fold), sums[i]);
        }
    }
}

/* Adds the products of one run. Returns the weights that follow. */
INLINE const float *add_run(vec *sums, const struct tile t, const float *const *sources, long k, const float *weights,
                            const char **ahead, const struct product *p) {
    const int step = t.fold > 1 ? t.fold : SCALARS;
    long end = k + p->depth, stride = p->weight_stride, ahead_step = p->ahead_step;
    for (; k + step <= end; k += step, weights += step * stride, *ahead += ahead_step) {
        prefetch(*ahead);
        if (t.rows * t.vectors > 16)
            prefetch(*ahead + LINE_BYTES);
        add_step(sums, t, sources, k, weights, stride);
    }
    for (; t.fold == 1 && SCALARS > 1 && k < end; k++, weights += stride)
        UNROLL for (int i = 0; i < t.rows * t.vectors; i++) {
            scalars value = vec_splat(sources[i / t.vectors][k]);
            sums[i] = vec_fma_scalar(vec_load(weights + i % t.vectors * LANES), value, 0, sums[i]);
        }
    return weights;
}

/* Adds up neighbouring lanes, which halves the fold and the vectors of each row. */
INLINE struct tile unfold(vec *sums, const struct tile t) {
    const struct tile half = {t.rows, (t.vectors + 1) / 2, t.fold / 2, t.operands};
    UNROLL for (int i = 0; i < half.rows * half.vectors; i++) {
        const int first = i / half.vectors * t.vectors, v = i % half.vectors * 2;
        vec a = sums[first + v], b = sums[first + (v + 1 < t.vectors ? v + 1 : v)];
        sums[i] = vec_even(a, b) + vec_odd(a, b);
    }
    return half;
}

/* Only the last vector of a row can be short. */
INLINE vec load_columns(const float *row, const int v, const int vectors, long columns) {
    return v + 1 < vectors ? vec_load(row + v * LANES) : vec_load_part(row + v * LANES, columns - v * LANES);
}

INLINE void store_tile(vec *sums, const struct tile t, const long *targets, const struct product *p) {
    long columns = p->columns;
    if (p->residual)
        UNROLL for (int i = 0; i < t.rows * t.vectors; i++)
            sums[i] += load_columns(p->residual + targets[i / t.vectors], i % t.vectors, t.vectors, columns);
    if (p->epilogue)
        apply_epilogue(sums, t.rows * t.vectors, p->epilogue);
    float *output = p->output;
    UNROLL for (int r = 0; r < t.rows; r++) {
        const int last = t.vectors - 1;
        float *row = output + targets[r];
        UNROLL for (int v = 0; v < last; v++)
            vec_store(row + v * LANES, sums[r * t.vectors + v]);
        vec_store_part(row + last * LANES, sums[r * t.vectors + last], columns - last * LANES);
    }
}

/* A folded tile gets its bias only once it is unfolded. */
INLINE void start_tile(vec *sums, const struct tile t, const struct product *p) {
    UNROLL for (int v = 0; v < t.vectors; v++) {
        vec bias = t.fold == 1 && p->bias ? load_columns(p->bias, v, t.vectors, p->columns) : vec_splat(0);
        UNROLL for (int r = 0; r < t.rows; r++)
            sums[r * t.vectors + v] = bias;
    }
}

INLINE void finish_folded_tile(vec *sums, const struct tile folded, const long *targets, const struct product *p) {
    const struct tile halved = unfold(sums, folded), t = halved.fold > 1 ? unfold(sums, halved) : halved;
    if (p->bias)
        UNROLL for (int i = 0; i < t.rows * t.vectors; i++)
            sums[i] += load_columns(p->bias, i % t.vectors, t.vectors, p->columns);
    store_tile(sums, t, targets, p);
}

INLINE void prefetch_tile(const struct tile t, const long *targets, const struct product *p) {
    UNROLL for (int r = 0; r < t.rows; r++) {
        prefetch_floats((float *)p->output + targets[r], t.vectors * LANES / t.fold);
        if (p->residual)
            prefetch_floats(p->residual + targets[r], t.vectors * LANES / t.fold);
    }
}

INLINE void multiply_tiles(const struct tile t, struct product *p, long first_row, long tiles) {
    const char *ahead = p->ahead;
    for (long row = first_row; row < first_row + tiles * t.rows; row += t.rows) {
        const float *sources[MOST_TILE_ROWS], *weights = p->weights;
        vec sums[MOST_VALUES];
        if (row + ROWS_AHEAD + t.rows <= p->cold_rows)
            prefetch_tile(t, p->targets + row + ROWS_AHEAD, p);
        start_tile(sums, t, p);
        UNROLL for (int r = 0; r < t.rows; r++)
            sources[r] = p->input + p->sources[row + r];
        for (long outer = 0; outer < p->outer_taps; outer++)
            for (long inner = 0; inner < p->inner_taps; inner++)
                weights = add_run(sums, t, sources, outer * p->outer_step + inner * p->inner_step, weights, &ahead, p);
        if (t.fold > 1)
            finish_folded_tile(sums, t, p->targets + row, p);
        else
            store_tile(sums, t, p->targets + row, p);
    }
    p->ahead = ahead;
}

/* One function for each tile shape. Folding only ever helps an odd number of vectors. */
#define EACH_HEIGHT(DO, ...) \
    DO(1, __VA_ARGS__) DO(2, __VA_ARGS__) DO(3, __VA_ARGS__) DO(4, __VA_ARGS__) \
    DO(5, __VA_ARGS__) DO(6, __VA_ARGS__) DO(7, __VA_ARGS__) DO(8, __VA_ARGS__)
#define EACH_WIDTH(DO, operands) \
    EACH_HEIGHT(DO, 1, 1, operands) EACH_HEIGHT(DO, 2, 1, operands) \
    EACH_HEIGHT(DO, 3, 1, operands) EACH_HEIGHT(DO, 4, 1, operands)
#define EACH_TILE(DO) \
    EACH_WIDTH(DO, FLOATS) \
    EACH_HEIGHT(DO, 1, 2, FLOATS) EACH_HEIGHT(DO, 3, 2, FLOATS) EACH_HEIGHT(DO, 1, 4, FLOATS) EACH_HEIGHT(DO, 3, 4, FLOATS)
#define TILE_NAME(rows, vectors, fold, operands) operands##_##rows##x##vectors##_fold##fold
#define DEFINE_TILE(rows, vectors, fold, operands) \
    static void TILE_NAME(rows, vectors, fold, operands)(struct product *p, long first_row, long tiles) { \
        if (vectors <= PANEL_VECTORS && rows <= TILE_ROWS(vectors)) \
            multiply_tiles((struct tile){rows, vectors, fold, operands}, p, first_row, tiles); \
    }
#define LIST_TILE(rows, vectors, fold, operands) \
    [operands / 2][fold / 2][vectors][rows] = TILE_NAME(rows, vectors, fold, operands),

typedef void tile_function(struct product *, long first_row, long tiles);
EACH_TILE(DEFINE_TILE)
static tile_function *const tile_functions[1][3][5][MOST_TILE_ROWS + 1] = {EACH_TILE(LIST_TILE)};

/* How some rows are cut into tiles: as few as can be, whose heights differ by at most one. */
struct tiling {
    tile_function *const *by_height;
    long tiles, height, taller;
};

/* Also spreads the prefetch of so many floats evenly over the product. */
INLINE struct tiling plan_product(struct product *p, long rows, long floats_ahead) {
    long vectors = divide_up(p->columns * p->fold, LANES), tiles = divide_up(rows, TILE_ROWS(vectors));
    long steps = tiles * p->outer_taps * p->inner_taps * (p->depth / (p->fold > 1 ? p->fold : SCALARS));
    p->ahead_step = steps ? lesser(2 * LINE_BYTES, divide_up(floats_ahead * sizeof(float), steps)) : 0;
    return (struct tiling){tile_functions[p->operands / 2][p->fold / 2][vectors], tiles, rows / tiles, rows % tiles};
}

INLINE void multiply(struct product *p, struct tiling tiling) {
    if (tiling.taller)
        tiling.by_height[tiling.height + 1](p, 0, tiling.taller);
    tiling.by_height[tiling.height](p, tiling.taller * (tiling.height + 1), tiling.tiles - tiling.taller);
}
