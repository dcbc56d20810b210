/* Scaled dot-product attention. The scores of a few queries at a time stay in the cache. */

/* Copies a matrix, whose rows or columns are contiguous, into panels of PANEL columns or fewer, in whole vectors. */
static void pack_panels(float *panels, const float *matrix, long rows, long columns, struct steps steps) {
    for (long first = 0; first < columns; first += PANEL, panels += rows * PANEL) {
        long count = lesser(PANEL, columns - first), width = round_up(count, LANES);
        if (count < width)
            fill_floats(panels, 0, rows * width);
        if (steps.column != 1)
            transpose_floats(panels, width, matrix + first * steps.column, steps.column, count, rows);
        else
            copy_rows(panels, width, matrix + first, steps.row, rows, count);
    }
}

/* output = input @ panels, where the rows of each matrix are so many floats apart. */
static void multiply_packed(float *output, long output_step, const float *input, long input_step, const float *panels,
                            long rows, long depth, long columns) {
    struct product p = matrix_product(input_step, output_step, depth, 1);
    p.first.input = input, p.ahead = (const char *)panels;
    for (long first = 0; first < columns; first += PANEL) {
        p.first.output = output + first, p.weights = panels + first * depth;
        p.columns = lesser(PANEL, columns - first), p.weight_stride = round_up(p.columns, LANES);
        multiply(&p, plan_product(&p, rows, 0));
    }
}

/* Scales and masks one query's scores, and gives the largest in all lanes. */
INLINE vec mask_scores(float *scores, long keys, float scale, const float *mask, long mask_step) {
    vec largest = vec_splat(-INFINITY);
    FOR_EACH_VECTOR(i, lanes, keys, {
        vec x = vec_load_part(scores + i, lanes) * scale;
        if (mask)
            x += mask_step ? vec_load_part(mask + i, lanes) : vec_splat(*mask);
        vec_store(scores + i, x);
        largest = vec_at_least(largest, lanes == LANES ? x : vec_load_filled(scores + i, lanes, -INFINITY));
    });
    return vec_across(MAXIMUM, largest);
}

/* Tensors: output, queries, keys, values, mask or NULL.
 * Scratch: the keys, the values and ATTENTION_ROWS rows of scores, each row in whole vectors. */
static void attention(const void *parameters, void *const *tensors, long unit, void *scratch) {
    const struct attention *a = parameters;
    const struct strides *strides = a->queries.strides;
    struct grid_block block = grid_block(&a->queries, unit), head = grid_block(&a->heads, unit);
    long pitch = round_up(a->keys, LANES), width = a->queries.columns;
    float *keys = scratch, *values = keys + a->depth * pitch, *scores = values + a->keys * round_up(width, LANES);
    pack_panels(keys, (const float *)tensors[2] + head.offsets[0], a->depth, a->keys, a->key_steps);
    pack_panels(values, (const float *)tensors[3] + head.offsets[1], a->keys, width, a->value_steps);
    for (long first = 0; first < block.rows; first += ATTENTION_ROWS) {
        long rows = lesser(ATTENTION_ROWS, block.rows - first);
        float *output = (float *)tensors[0] + block.offsets[0] + first * strides[0].row;
        const float *queries = (const float *)tensors[1] + block.offsets[1] + first * strides[1].row;
        const float *mask = tensors[4] ? (const float *)tensors[4] + block.offsets[2] + first * strides[2].row : NULL;
        vec largest[ATTENTION_ROWS], totals[ATTENTION_ROWS];
        multiply_packed(scores, pitch, queries, strides[1].row, keys, rows, a->depth, a->keys);
        for (long row = 0; row < rows; row++, mask = mask ? mask + strides[2].row : NULL)
            largest[row] = mask_scores(scores + row * pitch, a->keys, a->scale, mask, a->mask_step);
        for (long row = 0; row < rows; row++)
            totals[row] = exponentiate(scores + row * pitch, scores + row * pitch, a->keys, largest[row]);
        multiply_packed(output, strides[0].row, scores, pitch, values, rows, a->keys, width);
        for (long row = 0; row < rows && a->keys; row++)
            scale_floats(output + row * strides[0].row, 1 / totals[row], width);
    }
}
