/* Convolution with constant 8-bit weights, as a product whose rows are windows of the input. */

enum { KEPT_ROWS = 24 }; /* Sums that do not end AS_BYTES wait in scratch, this many rows at a time. */

/* Sums in scratch, and where their results go. */
struct kept_sums {
    const ivec *sums, *terms;
    const int32_t *window_sums; /* NULL if the weights have no offsets. */
    long rows, vectors, columns, target, target_stride;
};

INLINE ivec kept_sum(const struct kept_sums *k, long row, long v) {
    ivec sum = k->sums[row * k->vectors + v];
    return k->window_sums ? ivec_multiply_add(k->terms[WEIGHT_OFFSETS * k->vectors + v], k->window_sums[row], sum) : sum;
}

/* Doubles hold the totals exactly, so converting them to floats rounds just once. */
static void end_by_doubles(struct kept_sums k, const struct integer_convolution *c, void *output) {
    const struct storage storage = c->output;
    long planes = is_byte(&c->input) ? 1 : 2;
    for (long v = 0; v < k.vectors; v++) {
        doubles biases;
        memcpy(&biases, k.terms + WEIGHT_SUMS * k.vectors + 2 * v, sizeof biases);
        vec multipliers = (vec)k.terms[MULTIPLIERS * k.vectors + v];
        for (long row = 0, target = k.target + v * LANES; row < k.rows; row += planes, target += k.target_stride) {
            doubles total = biases + __builtin_convertvector(kept_sum(&k, row, v), doubles);
            if (planes == 2)
                total += __builtin_convertvector(kept_sum(&k, row + 1, v), doubles) * 256;
            store_rounded(output, target, lesser(LANES, k.columns - v * LANES), __builtin_convertvector(total, vec) * multipliers, &storage);
        }
    }
}

/* With an epilogue, the floats replace the sums, take it there, and are then copied out. */
static void end_as_floats(struct kept_sums k, const struct integer_convolution *c, void *const *tensors) {
    const float *grid = tensors[3], *residual = tensors[4], scale = grid[0];
    const int32_t zero = (int32_t)grid[1] + sign_flip(&c->input) - VALUE_FLIP;
    bool direct = c->epilogue.function == IDENTITY && c->epilogue.scale == 1 && c->epilogue.shift == 0;
    float *output = tensors[0];
    vec *values = (vec *)k.sums;
    FOR_EACH_VECTOR(i, lanes, k.columns, {
        long v = i / LANES;
        vec multipliers = scale * (vec)k.terms[MULTIPLIERS * k.vectors + v], biases = (vec)k.terms[BIASES * k.vectors + v];
        ivec start = ivec_multiply_add(k.terms[WEIGHT_SUMS * k.vectors + v], -zero, ivec_splat(0));
        NO_UNROLL for (long row = 0, target = k.target + i; row < k.rows; row++, target += k.target_stride) {
            vec value = ivec_to_floats(ivec_add(kept_sum(&k, row, v), start)) * multipliers + biases;
            if (residual)
                value += vec_load_part(residual + target, lanes);
            vec_store_part(direct ? output + target : (float *)&values[row * k.vectors + v], value, lanes);
        }
    });
    if (direct)
        return;
    struct epilogue rest = c->epilogue;
    if (rest.function != CLIP && rest.function != HARD_SWISH)
        activate_in_memory(values, k.rows * k.vectors, &c->epilogue), rest.function = IDENTITY;
    for (long row = 0; row < k.rows; row++, values += k.vectors)
        FOR_EACH_VECTOR(i, lanes, k.columns, {
            vec value = values[i / LANES];
            apply_epilogue(&value, 1, &rest);
            vec_store_part(output + k.target + row * k.target_stride + i, value, lanes);
        });
}

static void multiply_and_end(struct integer_product p, const struct integer_convolution *c, void *const *tensors,
                             const int32_t *window_sums, long rows, long target, long bytes_ahead) {
    long planes = is_byte(&c->input) ? 1 : 2, vectors = divide_up(p.columns, LANES);
    const int32_t *sources = p.sources;
    for (long first = 0; first < rows; first += KEPT_ROWS) {
        long count = lesser(KEPT_ROWS, rows - first);
        p.sources = sources + first;
        multiply_integers(&p, count, bytes_ahead * count / rows);
        struct kept_sums kept = {p.sums, p.terms, window_sums ? window_sums + first : NULL, count, vectors, p.columns,
                                 target + first / planes * c->filters, c->filters};
        if (c->ending == AS_FLOATS)
            end_as_floats(kept, c, tensors);
        else
            end_by_doubles(kept, c, tensors[0]);
    }
}

/* Adds the residual to a block of bytes while it is in the cache. */
static void add_residual(const struct integer_convolution *c, const struct window_block *block, void *const *tensors) {
    bool all_filters = block->filters.count * c->groups == c->filters;
    long length = all_filters ? block->pixels * c->filters : block->filters.count;
    long at = block->first_pixel * c->filters + block->filters.first;
    for (long run = all_filters ? 1 : block->pixels * c->groups; run--; at += c->filters / c->groups)
        add_byte_run((uint8_t *)tensors[0] + at, (uint8_t *)tensors[0] + at, (uint8_t *)tensors[3] + at, length, &c->addition);
}

/* Tensors: output, input, panels, for AS_FLOATS the input's scale and zero point as two floats, and any residual.
 * Scratch: the kept sums, two lists of rows, one of runs, and the patch. */
static void integer_convolution(const void *parameters, void *const *tensors, long unit, void *scratch) {
    const struct integer_convolution *c = parameters;
    const struct window_block block = window_block(c, unit);
    struct storage input = c->input;
    if (c->ending == AS_FLOATS)
        input.zero_point = ((const float *)tensors[3])[1];
    long rows = block.pixels * (is_byte(&input) ? 1 : 2), list_length = round_up(rows + LANES, 16);
    int32_t *sources = (int32_t *)scratch + KEPT_ROWS * INTEGER_VECTORS * LANES, *window_sums = sources + list_length;
    int32_t *runs = window_sums + list_length;
    struct integer_product p = {.output_stride = c->filters, .range = byte_range(&c->output)};
    find_integer_windows(&p, c, &block, tensors[1], &input, sources, runs, (uint8_t *)(runs + round_up(c->runs, 16)));
    if (LANE_OPERANDS != 4 || !c->weight_offset)
        window_sums = NULL;
    if (c->ending == AS_BYTES)
        p.row_terms = window_sums;
    else
        p.sums = scratch;
    long group_filters = c->filters / c->groups, end = block.filters.first + block.filters.count;
    for (long group = 0; group < c->groups; group++, p.input += c->channels / c->groups * OPERAND_BYTES) {
        if (window_sums)
            sum_windows(window_sums, &p, rows, c->run_length, c->ending == AS_BYTES ? c->weight_offset : 1);
        for (long filter = block.filters.first; filter < end; filter += c->panel_width) {
            const char *panel = (const char *)tensors[2] + (group * round_up(group_filters, LANES) + filter) * c->filter_bytes;
            long target = block.first_pixel * c->filters + group * group_filters + filter;
            p.columns = lesser(c->panel_width, end - filter);
            long vectors = divide_up(p.columns, LANES), ahead = aim_ahead(&p, c, &block, tensors[1], panel, filter);
            p.terms = (const ivec *)panel, p.weights = p.terms + vectors * (c->ending == AS_BYTES ? WEIGHT_OFFSETS : ALL_TERMS);
            p.output = (uint8_t *)tensors[0] + target;
            if (c->ending == AS_BYTES)
                multiply_integers(&p, rows, ahead);
            else
                multiply_and_end(p, c, tensors, window_sums, rows, target, ahead);
        }
    }
    if (c->ending != AS_FLOATS && tensors[3])
        add_residual(c, &block, tensors);
}
