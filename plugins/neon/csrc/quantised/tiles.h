/* The register tiles of dot products: rows of operands times a panel of weights. Integer sums wrap. */

#ifndef HAS_SQUARES
#define HAS_SQUARES false
#endif
#ifndef HAS_BFLOAT16
#define HAS_BFLOAT16 false
#define cpu_has_bfloat16() false
#define bfloat16_gather(a, b) ((ivec)(a))
#define bfloat16_dot(weights, values, sums) (sums)
#endif
#ifndef DOT_PASSES
#define DOT_PASSES 1
#endif

enum { STEP_BYTES = HAS_SQUARES ? 8 : 4, MOST_INTEGER_ROWS = 8, MOST_INTEGER_SUMS = 24 };

/* Row r of the left matrix is runs of `run_bytes`, at input + sources[r] + runs[i]. Its sums start from the panel's
 * STARTS and, if given, row_terms[r]. They go to `sums`, if that is given, and else are requantised into `output`.
 * Sums of bfloat16 operands are floats, which go to `output` after any residual, and the epilogue. */
struct integer_product {
    const uint8_t *input;
    const int32_t *sources, *row_terms, *runs;
    long run_count, run_bytes;
    const ivec *terms, *weights;
    ivec *sums;
    uint8_t *output;
    long output_stride, columns;
    const char *ahead; /* What is needed next is prefetched from here on, `ahead_step` bytes in each step. */
    long ahead_step;
    const float *residual;
    const struct epilogue *epilogue; /* Only for bfloat16. */
    struct byte_range range;
};

#if HAS_SQUARES
INLINE void swap_squares(ivec *sums, const int rows, const int vectors) {
    UNROLL for (int r = 0; r < rows; r += 2)
        UNROLL for (int v = 0; v < vectors; v++)
            ivec_swap_squares(&sums[r * vectors + v], &sums[(r + 1) * vectors + v]);
}

INLINE void add_dots(const int floats, ivec *sums, const int rows, const int vectors, const int steps,
                     const uint8_t *const *sources, long k, const ivec *weights) {
    ivec left[MOST_INTEGER_ROWS / 2];
    UNROLL for (int r = 0; r < rows; r += 2)
        left[r / 2] = ivec_load_rows(sources[r] + k, sources[r + 1 < rows ? r + 1 : r] + k);
    ivec next = weights[0];
    UNROLL for (int i = 0; i < 2 * vectors; i++) {
        ivec right = next;
        next = weights[i + 1 < 2 * vectors ? i + 1 : i];
        UNROLL for (int r = 0; r < rows; r += 2) {
            ivec *square = &sums[(r + i % 2) * vectors + i / 2];
            *square = floats ? bfloat16_dot(right, left[r / 2], *square) : ivec_dot_square(right, left[r / 2], *square);
        }
    }
}
#else
INLINE void swap_squares(ivec *sums, const int rows, const int vectors) {}

INLINE scalars load_values(const int steps, const uint8_t *from) {
    int32_t lane;
    memcpy(&lane, from, sizeof lane);
    return (scalars)(steps > 1 ? ivec_load(from) : SCALARS > 1 ? (ivec){lane} : ivec_splat(lane));
}

/* Adds one step of the sum, or SCALARS of them. With several, the rows stay in registers and the weights pass by,
 * each loaded well before its use, which in-order CPUs need. With one, it is the other way round. */
INLINE void add_dots(const int floats, ivec *sums, const int rows, const int vectors, const int steps,
                     const uint8_t *const *sources, long k, const ivec *weights) {
    scalars left[MOST_INTEGER_ROWS];
    ivec next = weights[0];
    UNROLL for (int r = 0; r < rows; r++) {
        left[r] = load_values(steps, sources[r] + k);
        UNROLL for (int v = 0, i = r * vectors; v < (SCALARS == 1 ? vectors : 0); v++, i++)
            sums[i] = floats ? bfloat16_dot(weights[v], (ivec)left[r], sums[i]) : ivec_dot_scalar(weights[v], left[r], 0, sums[i]);
    }
    UNROLL for (int i = 0; i < (SCALARS > 1 ? steps * vectors : 0); i++) {
        ivec right = next;
        next = weights[i + 1 < steps * vectors ? i + 1 : i];
        UNROLL for (int pass = 0, v = i % vectors; pass < DOT_PASSES; pass++)
            UNROLL for (int r = 0; r < rows; r++)
                sums[r * vectors + v] = ivec_dot_scalar(right, left[r], i / vectors * DOT_PASSES + pass, sums[r * vectors + v]);
    }
}
#endif

/* Four vectors make one of bytes, so narrow tiles gather several rows at once. */
INLINE void store_byte_rows(const ivec *sums, const int rows, const int vectors, uint8_t *output, const struct integer_product *p) {
    const int together = 4 / vectors, spacing = 4 / together;
    const long stride = p->output_stride, columns = p->columns;
    const struct byte_range range = p->range;
    vec multipliers[INTEGER_VECTORS];
    UNROLL for (int v = 0; v < vectors; v++)
        multipliers[v] = (vec)p->terms[MULTIPLIERS * vectors + v];
    UNROLL for (int first = 0; first < rows; first += together) {
        ivec steps[4];
        UNROLL for (int i = 0; i < 4; i++) {
            const int r = first + i / spacing, v = i % spacing;
            steps[i] = r < rows && v < vectors ? scaled_sums(sums[r * vectors + v], multipliers[v]) : steps[0];
        }
        bvec bytes = bvec_in_order(stored_bytes(steps, &range));
        UNROLL for (int r = first; r < first + together; r++)
            if (r < rows) {
                bvec_store_piece(output, bytes, r - first, together, columns);
                ADVANCE(output, stride);
            }
    }
}

INLINE void store_float_rows(const ivec *sums, const int rows, const int vectors, long first, const struct integer_product *p) {
    const long stride = p->output_stride, last_lanes = p->columns - (vectors - 1) * LANES;
    vec values[MOST_INTEGER_SUMS];
    UNROLL for (int i = 0; i < rows * vectors; i++)
        values[i] = (vec)sums[i];
    if (p->residual) {
        const float *residual = p->residual + first;
        UNROLL for (int r = 0; r < rows; r++) {
            UNROLL for (int v = 0; v < vectors; v++)
                values[r * vectors + v] += vec_load_part(residual + v * LANES, v + 1 < vectors ? LANES : last_lanes);
            ADVANCE(residual, stride);
        }
    }
    apply_epilogue(values, rows * vectors, p->epilogue);
    float *output = (float *)p->output + first;
    UNROLL for (int r = 0; r < rows; r++) {
        UNROLL for (int v = 0; v < vectors; v++)
            vec_store_part(output + v * LANES, values[r * vectors + v], v + 1 < vectors ? LANES : last_lanes);
        ADVANCE(output, stride);
    }
}

INLINE void multiply_integer_tiles(const int floats, const int rows, const int vectors, struct integer_product *p, long first_row, long tiles) {
    const int steps = HAS_SQUARES ? 1 : SCALARS, step_vectors = vectors * STEP_BYTES / 4;
    const char *ahead = p->ahead;
    for (long row = first_row, last_row = first_row + tiles * rows; row < last_row;) {
        const uint8_t *sources[MOST_INTEGER_ROWS];
        const ivec *weights = p->weights;
        ivec sums[MOST_INTEGER_SUMS];
        UNROLL for (int r = 0; r < rows; r++)
            sources[r] = p->input + p->sources[row + r];
        UNROLL for (int i = 0; i < (rows + rows % 2 * HAS_SQUARES) * vectors; i++)
            sums[i] = p->terms[STARTS * vectors + i % vectors];
        if (LANE_OPERANDS == 4 && !floats && p->row_terms)
            UNROLL for (int i = 0; i < rows * vectors; i++)
                sums[i] = ivec_add(sums[i], ivec_splat(p->row_terms[row + i / vectors]));
        swap_squares(sums, rows, vectors);
        const int32_t *run = p->runs;
        do {
            long k = *run, end = k + p->run_bytes;
            while (k < end - (steps - 1) * STEP_BYTES) {
                if (vectors > 1)
                    prefetch(ahead), ahead += p->ahead_step;
                add_dots(floats, sums, rows, vectors, steps, sources, k, weights);
                ADVANCE(k, steps * STEP_BYTES);
                ADVANCE(weights, steps * step_vectors);
            }
            for (; steps > 1 && k < end; weights += step_vectors) {
                add_dots(floats, sums, rows, vectors, 1, sources, k, weights);
                ADVANCE(k, STEP_BYTES);
            }
        } while (++run < p->runs + p->run_count);
        swap_squares(sums, rows, vectors);
        ivec *kept = p->sums;
        if (floats)
            store_float_rows(sums, rows, vectors, row * p->output_stride, p);
        else if (kept)
            UNROLL for (int i = 0; i < rows * vectors; i++)
                kept[row * vectors + i] = sums[i];
        else
            store_byte_rows(sums, rows, vectors, p->output + row * p->output_stride, p);
        ADVANCE(row, rows);
    }
    p->ahead = ahead;
}

#define EACH_INTEGER_HEIGHT(DO, vectors) \
    DO(1, vectors) DO(2, vectors) DO(3, vectors) DO(4, vectors) DO(5, vectors) DO(6, vectors) DO(7, vectors) DO(8, vectors)
#define EACH_INTEGER_TILE(DO) \
    EACH_INTEGER_HEIGHT(DO, 1) EACH_INTEGER_HEIGHT(DO, 2) EACH_INTEGER_HEIGHT(DO, 3) EACH_INTEGER_HEIGHT(DO, 4)
#define DEFINE_INTEGER_TILE(rows, vectors) \
    static void integers_##rows##x##vectors(struct integer_product *p, long first_row, long tiles) { \
        if (vectors <= INTEGER_VECTORS && rows <= INTEGER_ROWS(vectors)) \
            multiply_integer_tiles(false, rows, vectors, p, first_row, tiles); \
    } \
    static void bfloats_##rows##x##vectors(struct integer_product *p, long first_row, long tiles) { \
        if (HAS_BFLOAT16 && vectors <= INTEGER_VECTORS && rows <= INTEGER_ROWS(vectors)) \
            multiply_integer_tiles(true, rows, vectors, p, first_row, tiles); \
    }
#define LIST_INTEGER_TILE(rows, vectors) \
    [false][vectors][rows] = integers_##rows##x##vectors, [true][vectors][rows] = bfloats_##rows##x##vectors,

typedef void integer_tile(struct integer_product *, long first_row, long tiles);
EACH_INTEGER_TILE(DEFINE_INTEGER_TILE)
static integer_tile *const integer_tiles[2][5][MOST_INTEGER_ROWS + 1] = {EACH_INTEGER_TILE(LIST_INTEGER_TILE)};

/* Uses as few tiles as can be, and prefetches so many bytes meanwhile. Squares waste a row in tiles of odd height. */
static void multiply_integers(struct integer_product *p, uint32_t rows, uint32_t bytes_ahead) {
    uint32_t vectors = divide_up(p->columns, LANES), most = INTEGER_ROWS(vectors), tiles = (rows + most - 1) / most;
    uint32_t steps = tiles * p->run_count * (p->run_bytes / (HAS_SQUARES ? STEP_BYTES : SCALARS * STEP_BYTES));
    uint32_t height = HAS_SQUARES ? rows - (tiles - 1) * most : rows / tiles;
    uint32_t taller = HAS_SQUARES ? tiles - 1 : rows % tiles, tall = HAS_SQUARES ? most : height + 1;
    p->ahead_step = steps ? lesser(LINE_BYTES, bytes_ahead / steps + 1) : 0;
    integer_tile *const *by_height = integer_tiles[p->epilogue != NULL][vectors];
    if (taller)
        by_height[tall](p, 0, taller);
    by_height[height](p, taller * tall, tiles - taller);
}
