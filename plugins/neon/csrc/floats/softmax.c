/* Softmax along one axis. */

static void softmax_run(float *output, const float *input, long length) {
    vec largest = reduce_run(MAXIMUM, input, length);
    for (long i = 0; i < length; i += LANES) {
        long lanes = lesser(LANES, length - i);
        vec_store_part(output + i, vec_exp(vec_load_part(input + i, lanes) - largest), lanes);
    }
    vec factor = 1 / reduce_run(ADD, output, length);
    for (long i = 0; i < length; i += LANES) {
        long lanes = lesser(LANES, length - i);
        vec_store_part(output + i, vec_load_part(output + i, lanes) * factor, lanes);
    }
}

/* Each lane is a softmax of its own. */
static void softmax_columns(float *output, const float *input, long length, long step, long lanes) {
    vec largest = reduce_vectors(MAXIMUM, input, length, step, lanes);
    for (long i = 0; i < length * step; i += step)
        vec_store_part(output + i, vec_exp(vec_load_part(input + i, lanes) - largest), lanes);
    vec factor = 1 / reduce_vectors(ADD, output, length, step, lanes);
    for (long i = 0; i < length * step; i += step)
        vec_store_part(output + i, vec_load_part(output + i, lanes) * factor, lanes);
}

/* Short runs would leave lanes idle, so a vector's worth of them is turned into columns. */
static void softmax_short_runs(float *output, const float *input, long length, long runs, float *scratch) {
    transpose_floats(scratch, LANES, input, length, runs, length);
    softmax_columns(scratch, scratch, length, LANES, runs);
    transpose_floats(output, length, scratch, LANES, length, runs);
}

/* Tensors: output, input. Scratch: as for reduce. */
static void softmax(const void *parameters, void *const *tensors, long unit, void *scratch) {
    const struct reduction *p = parameters;
    struct span columns = take_block(&unit, p->inner, p->block), outer = take_block(&unit, p->outer, p->outer_block);
    long first = outer.first * p->length * p->inner + columns.first;
    float *output = (float *)tensors[0] + first;
    const float *input = (const float *)tensors[1] + first;
    if (outer.count > 1)
        softmax_short_runs(output, input, p->length, outer.count, scratch);
    else if (p->inner == 1)
        softmax_run(output, input, p->length);
    else
        for (long i = 0; i < columns.count; i += LANES)
            softmax_columns(output + i, input + i, p->length, p->inner, lesser(LANES, columns.count - i));
}
