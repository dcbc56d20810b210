/* The register tiles behind every float matrix product: rows of scalars times a panel of weight vectors.
 *
 * Where the columns would leave lanes idle, a panel is folded: each column takes `fold` neighbouring lanes, for as many
 * neighbouring steps of the sum, and these lanes are added up at the end. */

enum { PANEL = PANEL_VECTORS * LANES, ROWS_AHEAD = 16 };

/* A tile of one vector loads a scalar for each multiplication, so it is as tall as the registers allow. */
enum { TALL_ROWS = PANEL_VECTORS * TILE_ROWS(PANEL_VECTORS) >= 24 ? 16 : TILE_ROWS(1) };

/* Where a product's next row is read and written. */
struct cursor {
    const float *input, *residual;
    float *output;
    long left_in_line;
};

/* Where a run starts in a row of the left matrix, and the step of the sum that it starts at. */
struct run {
    long input, step;
};

/* A row of the left matrix is `run_count` runs of `depth` floats.
 * Its sums begin at `starts`, and its `columns` results are stored after the residual and the epilogue, if given. */
struct product {
    vec starts[PANEL_VECTORS];
    struct cursor first;
    long input_step, output_step;
    long line_length, line_gap; /* The input skips a gap after each line of rows. Tiles of one vector ignore this. */
    const struct run *runs;
    long run_count, depth;
    const float *weights;
    long weight_stride, columns, fold;
    const struct epilogue *epilogue;
    const char *ahead; /* What is needed next is prefetched from here on, `ahead_step` bytes in each step. */
    long ahead_step;
    bool cold; /* The results are far from the cache, and their lines are fetched early. */
};

/* A product of matrices whose rows are contiguous, and so many floats apart. */
INLINE struct product matrix_product(long input_step, long output_step, long depth, long fold) {
    static const struct run whole = {0, 0};
    struct product p = {.input_step = input_step, .output_step = output_step, .depth = depth, .fold = fold};
    p.runs = &whole, p.run_count = 1;
    return p;
}

/* Call it once `columns` is set. */
INLINE void start_from_bias(struct product *p, const float *bias) {
    for (long v = 0; v < PANEL_VECTORS; v++)
        p->starts[v] = v * LANES < p->columns ? vec_load_part(bias + v * LANES, lesser(LANES, p->columns - v * LANES)) : vec_splat(0);
    for (long fold = 1; fold < p->fold; fold *= 2)
        for (long v = PANEL_VECTORS - 1; v >= 0; v--)
            p->starts[v] = v % 2 ? vec_zip_high(p->starts[v / 2], vec_splat(0)) : vec_zip_low(p->starts[v / 2], vec_splat(0));
}

/* The shape of a register tile. Its members are constants wherever it is inlined. */
struct tile {
    int rows, vectors, fold;
};

/* Adds steps k and on of the sum: SCALARS of them, or one fold. Tall tiles have no register for each row's address. */
INLINE void add_step(vec *sums, const struct tile t, const float *const *sources, long row_step, long k,
                     const float *weights, long stride, const int steps) {
    const bool walks = t.vectors == 1 && SCALARS == 1;
    scalars left[TALL_ROWS];
    UNROLL for (int index = 0; index < steps; index++) {
        const float *walker = sources[0] + k;
        vec right[PANEL_VECTORS];
        UNROLL for (int v = 0; v < t.vectors; v++)
            right[v] = vec_load(weights + index * stride + v * LANES);
        UNROLL for (int r = 0; r < t.rows; r++) {
            const float *row = walks ? walker : sources[r] + k;
            if (t.fold == 1 && index == 0)
                left[r] = steps == SCALARS ? scalars_load(row) : vec_splat(*row);
            UNROLL for (int v = 0, i = r * t.vectors; v < t.vectors; v++, i++)
                sums[i] = t.fold == 1 ? vec_fma_scalar(right[v], left[r], index, sums[i])
                                      : vec_fma(right[v], vec_repeat(row, t.fold), sums[i]);
            if (walks)
                ADVANCE(walker, row_step);
        }
    }
}

INLINE void add_runs(vec *sums, const struct tile t, const float *const *sources, const char **ahead, const struct product *p) {
    const int step = t.fold > 1 ? t.fold : SCALARS;
    long stride = p->weight_stride, ahead_step = p->ahead_step, row_step = p->input_step;
    for (const struct run *run = p->runs; run < p->runs + p->run_count; run++) {
        const float *weights = p->weights + run->step * stride;
        long k = run->input, end = k + p->depth;
        for (; k + step <= end; k += step, weights += step * stride, *ahead += ahead_step) {
            prefetch(*ahead);
            if (t.rows * t.vectors > 16)
                prefetch(*ahead + LINE_BYTES);
            add_step(sums, t, sources, row_step, k, weights, stride, t.fold > 1 ? 1 : SCALARS);
        }
        for (; t.fold == 1 && SCALARS > 1 && k < end; k++, weights += stride)
            add_step(sums, t, sources, row_step, k, weights, stride, 1);
    }
}

INLINE void store_tile(vec *sums, const struct tile t, struct cursor at, const struct product *p) {
    const int last = t.vectors - 1;
    long step = p->output_step, last_lanes = p->columns - last * LANES;
    if (at.residual)
        UNROLL for (int r = 0; r < t.rows; r++) {
            UNROLL for (int v = 0; v < t.vectors; v++)
                sums[r * t.vectors + v] += vec_load_part(at.residual + v * LANES, v < last ? LANES : last_lanes);
            ADVANCE(at.residual, step);
        }
    if (p->epilogue)
        apply_epilogue(sums, t.rows * t.vectors, p->epilogue);
    UNROLL for (int r = 0; r < t.rows; r++) {
        UNROLL for (int v = 0; v < t.vectors; v++)
            vec_store_part(at.output + v * LANES, sums[r * t.vectors + v], v < last ? LANES : last_lanes);
        ADVANCE(at.output, step);
    }
}

static __attribute__((noinline)) void copy_rows(float *to, long to_step, const float *from, long from_step, long rows,
                                                long columns) {
    for (long row = 0; row < rows; row++)
        copy_floats(to + row * to_step, from + row * from_step, columns);
}

/* Adds up neighbouring lanes, which halves the vectors. */
INLINE void unfold(vec *sums, const int vectors) {
    UNROLL for (int i = 0; i < vectors; i += 2) {
        vec a = sums[i], b = sums[i + 1 < vectors ? i + 1 : i];
        sums[i / 2] = vec_even(a, b) + vec_odd(a, b);
    }
}

/* Once unfolded, the rows follow one another through the vectors, just as they do in a dense output. */
INLINE void store_folded_tile(vec *sums, const struct tile t, struct cursor at, const struct product *p) {
    const int width = t.vectors * LANES / t.fold, floats = t.rows * width, count = (floats + LANES - 1) / LANES;
    unfold(sums, t.rows * t.vectors);
    if (t.fold == 4)
        unfold(sums, (t.rows * t.vectors + 1) / 2);
    float staged[MOST_VALUES / 2 * LANES];
    bool dense = p->columns == width && p->output_step == width;
    if (at.residual) {
        if (!dense) {
            fill_floats(staged, 0, floats);
            copy_rows(staged, width, at.residual, p->output_step, t.rows, p->columns);
        }
        UNROLL for (int i = 0; i < count; i++)
            sums[i] += vec_load_part((dense ? at.residual : staged) + i * LANES, lesser(LANES, floats - i * LANES));
    }
    if (p->epilogue)
        apply_epilogue(sums, count, p->epilogue);
    UNROLL for (int i = 0; i < count; i++)
        vec_store_part((dense ? at.output : staged) + i * LANES, sums[i], lesser(LANES, floats - i * LANES));
    if (!dense)
        copy_rows(at.output, p->output_step, staged, width, t.rows, p->columns);
}

static __attribute__((noinline)) void prefetch_results(const float *first, long rows, const struct product *p) {
    first += ROWS_AHEAD * p->output_step;
    if (p->columns == p->output_step)
        return prefetch_floats(first, rows * p->columns);
    for (long row = 0; row < rows; row++)
        prefetch_floats(first + row * p->output_step, p->columns);
}

INLINE void multiply_tiles(const struct tile t, struct product *p, struct cursor *at, long tiles) {
    for (const char *ahead = p->ahead; tiles > 0; tiles--, p->ahead = ahead) {
        if (__builtin_expect(p->cold, false)) {
            prefetch_results(at->output, t.rows, p);
            if (at->residual)
                prefetch_results(at->residual, t.rows, p);
        }
        const float *sources[TALL_ROWS];
        UNROLL for (int r = 0; r < t.rows; r++)
            sources[r] = at->input + r * p->input_step;
        at->input += t.rows * p->input_step;
        if (t.vectors > 1 && p->line_gap) {
            long skipped = 0;
            UNROLL for (int r = 0; r < t.rows; r++) {
                sources[r] += skipped;
                if (--at->left_in_line == 0)
                    at->left_in_line = p->line_length, skipped += p->line_gap;
            }
            at->input += skipped;
        }
        vec sums[MOST_VALUES];
        UNROLL for (int i = 0; i < t.rows * t.vectors; i++)
            sums[i] = p->starts[i % t.vectors];
        add_runs(sums, t, sources, &ahead, p);
        if (t.fold > 1)
            store_folded_tile(sums, t, *at, p);
        else
            store_tile(sums, t, *at, p);
        at->output += t.rows * p->output_step;
        if (at->residual)
            at->residual += t.rows * p->output_step;
    }
}

/* One function for each tile shape. Folding only ever helps an odd number of vectors. */
#define EACH_HEIGHT(DO, ...) \
    DO(1, __VA_ARGS__) DO(2, __VA_ARGS__) DO(3, __VA_ARGS__) DO(4, __VA_ARGS__) \
    DO(5, __VA_ARGS__) DO(6, __VA_ARGS__) DO(7, __VA_ARGS__) DO(8, __VA_ARGS__)
#define EACH_TILE(DO) \
    EACH_HEIGHT(DO, 1, 1) EACH_HEIGHT(DO, 2, 1) EACH_HEIGHT(DO, 3, 1) EACH_HEIGHT(DO, 4, 1) DO(16, 1, 1) \
    EACH_HEIGHT(DO, 1, 2) EACH_HEIGHT(DO, 3, 2) DO(16, 1, 2) EACH_HEIGHT(DO, 1, 4) EACH_HEIGHT(DO, 3, 4) DO(16, 1, 4)
#define TILE_NAME(rows, vectors, fold) FLOATS_##rows##x##vectors##_fold##fold
#define DEFINE_TILE(rows, vectors, fold) \
    static void TILE_NAME(rows, vectors, fold)(struct product *restrict p, struct cursor *restrict at, long tiles) { \
        if (vectors <= PANEL_VECTORS && (rows <= TILE_ROWS(vectors) || (vectors == 1 && rows == TALL_ROWS))) \
            multiply_tiles((struct tile){rows, vectors, fold}, p, at, tiles); \
    }
#define LIST_TILE(rows, vectors, fold) [fold / 2][vectors][rows] = TILE_NAME(rows, vectors, fold),

typedef void tile_function(struct product *, struct cursor *, long tiles);
EACH_TILE(DEFINE_TILE)
static tile_function *const tile_functions[3][5][17] = {EACH_TILE(LIST_TILE)};

/* How some rows are cut into tiles: `tall` ones, then as few others as can be, whose heights differ by at most one. */
struct tiling {
    tile_function *const *by_height;
    int tall, tiles, height, taller;
};

INLINE long tile_vectors(const struct product *p) { return (p->columns * p->fold + LANES - 1) / LANES; }

/* Also spreads the prefetch of so many floats evenly over the product. */
INLINE struct tiling plan_product(struct product *p, unsigned rows, long floats_ahead) {
    unsigned vectors = tile_vectors(p), tall = vectors == 1 && TALL_ROWS > TILE_ROWS(1) ? rows / TALL_ROWS : 0;
    unsigned rest = rows - tall * TALL_ROWS, most = TILE_ROWS(vectors), tiles = (rest + most - 1) / most;
    long steps = (tall + tiles) * p->run_count * (p->fold > 1 ? p->depth >> p->fold / 2 : p->depth / SCALARS);
    p->ahead_step = steps && floats_ahead ? lesser(2 * LINE_BYTES, divide_up(floats_ahead * sizeof(float), steps)) : 0;
    return (struct tiling){tile_functions[p->fold / 2][vectors], tall, tiles, tiles ? rest / tiles : 0, tiles ? rest % tiles : 0};
}

INLINE void multiply(struct product *p, struct tiling tiling) {
    struct cursor at = p->first;
    at.left_in_line = p->line_length;
    if (tiling.tall)
        tiling.by_height[TALL_ROWS](p, &at, tiling.tall);
    if (tiling.taller)
        tiling.by_height[tiling.height + 1](p, &at, tiling.taller);
    if (tiling.tiles)
        tiling.by_height[tiling.height](p, &at, tiling.tiles - tiling.taller);
}
