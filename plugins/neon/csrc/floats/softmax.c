/* Softmax along one axis. */

/* e^x, for x that is not positive. Results below the normal range become zero. */
INLINE vec vec_decay(vec x) {
    struct exponential e = split_exponential(vec_at_least(x, vec_splat(-88)), 0);
    return vec_fma(e.rest, e.ratio, vec_splat(1)) * e.scale;
}

/* Stores e^(x - largest) for a run, and gives the sum of those in all lanes. */
INLINE vec exponentiate(float *output, const float *input, long length, vec largest) {
    vec total = vec_splat(0);
    long whole = length / LANES * LANES;
    for (long first = 0; first < whole; first += REDUCE_CHUNK * LANES) {
        vec chunk = vec_splat(0);
        _Pragma("GCC unroll 2") for (long i = first; i < lesser(whole, first + REDUCE_CHUNK * LANES); i += LANES) {
            vec power = vec_decay(vec_load(input + i) - largest);
            vec_store(output + i, power);
            chunk += power;
        }
        total += chunk;
    }
    if (whole < length) {
        vec power = vec_decay(vec_load_filled(input + whole, length - whole, -INFINITY) - largest);
        vec_store_part(output + whole, power, length - whole);
        total += power;
    }
    return vec_across(ADD, total);
}

INLINE void scale_floats(float *values, vec factor, long count) {
    FOR_EACH_VECTOR(i, lanes, count, vec_store_part(values + i, vec_load_part(values + i, lanes) * factor, lanes));
}

static void softmax_run(float *output, const float *input, long length) {
    scale_floats(output, 1 / exponentiate(output, input, length, reduce_run(MAXIMUM, input, length)), length);
}

/* Each lane is a softmax of its own. */
static void softmax_columns(float *output, const float *input, long length, long step, long lanes) {
    vec largest = reduce_vectors(MAXIMUM, input, length, step, lanes);
    for (long i = 0; i < length * step; i += step)
        vec_store_part(output + i, vec_decay(vec_load_part(input + i, lanes) - largest), lanes);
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
