/* Sums, maxima and minima along one axis. Long sums are taken in chunks, which keeps their rounding error small. */

enum { CHAINS = 4, REDUCE_CHUNK = 64 };

/* Reduces `count` vectors that lie `step` apart. */
INLINE vec reduce_vectors(const int operation, const float *from, long count, long step, long lanes) {
    vec totals[CHAINS];
    UNROLL for (int chain = 0; chain < CHAINS; chain++)
        totals[chain] = vec_splat(neutral(operation));
    long i = 0;
    for (; i + CHAINS <= count; i += CHAINS)
        UNROLL for (int chain = 0; chain < CHAINS; chain++)
            totals[chain] = vec_operate(operation, totals[chain], vec_load_part(from + (i + chain) * step, lanes));
    for (; i < count; i++)
        totals[0] = vec_operate(operation, totals[0], vec_load_part(from + i * step, lanes));
    UNROLL for (int chain = 1; chain < CHAINS; chain++)
        totals[0] = vec_operate(operation, totals[0], totals[chain]);
    return totals[0];
}

/* Reduces a contiguous run, and gives the result in all lanes. */
INLINE vec reduce_run(const int operation, const float *from, long length) {
    long vectors = length / LANES;
    vec total = vec_splat(neutral(operation));
    if (length % LANES)
        total = vec_load_filled(from + vectors * LANES, length % LANES, neutral(operation));
    for (long i = 0; i < vectors; i += REDUCE_CHUNK) {
        vec chunk = reduce_vectors(operation, from + i * LANES, lesser(REDUCE_CHUNK, vectors - i), LANES, LANES);
        total = vec_operate(operation, total, chunk);
    }
    return vec_across(operation, total);
}

INLINE void reduce_block(const int operation, const struct reduction *p, void *const *tensors, long unit, vec *totals) {
    struct span columns = take_block(&unit, p->inner, p->block), outer = take_block(&unit, p->outer, p->outer_block);
    const float *input = (const float *)tensors[1] + outer.first * p->length * p->inner + columns.first;
    float *output = (float *)tensors[0] + outer.first * p->inner + columns.first;
    if (outer.count > 1) {
        transpose_floats((float *)totals, LANES, input, p->length, outer.count, p->length);
        vec total = reduce_vectors(operation, (float *)totals, p->length, LANES, outer.count);
        return vec_store_part(output, total / p->divisor, outer.count);
    }
    if (p->inner == 1) {
        *output = reduce_run(operation, input, p->length)[0] / p->divisor;
        return;
    }
    fill_floats((float *)totals, neutral(operation), round_up(columns.count, LANES));
    for (long row = 0; row < p->length; row += REDUCE_CHUNK)
        for (long i = 0; i < columns.count; i += LANES) {
            long rows = lesser(REDUCE_CHUNK, p->length - row), lanes = lesser(LANES, columns.count - i);
            vec chunk = reduce_vectors(operation, input + row * p->inner + i, rows, p->inner, lanes);
            totals[i / LANES] = vec_operate(operation, totals[i / LANES], chunk);
        }
    for (long i = 0; i < columns.count; i += LANES)
        vec_store_part(output + i, totals[i / LANES] / p->divisor, lesser(LANES, columns.count - i));
}

/* Tensors: output, input. Scratch: a block of the inner axis in whole vectors, or a block of short runs. */
static void reduce(const void *parameters, void *const *tensors, long unit, void *scratch) {
    const struct reduction p = *(const struct reduction *)parameters;
    switch (p.operation) {
    case ADD: reduce_block(ADD, &p, tensors, unit, scratch); break;
    case MAXIMUM: reduce_block(MAXIMUM, &p, tensors, unit, scratch); break;
    default: reduce_block(MINIMUM, &p, tensors, unit, scratch);
    }
}
