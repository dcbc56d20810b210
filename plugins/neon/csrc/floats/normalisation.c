/* Layer normalisation. The mean is taken first, so that a large one costs the variance no digits. */

/* The sum of the squares of x - centre, in all lanes. */
INLINE vec squares_about(const float *row, long length, vec centre) {
    vec total = vec_splat(0);
    long i = 0;
    while (i + CHAINS * LANES <= length) {
        vec chains[CHAINS] = {0};
        for (long end = lesser(length, i + REDUCE_CHUNK * LANES); i + CHAINS * LANES <= end; i += CHAINS * LANES)
            UNROLL for (int chain = 0; chain < CHAINS; chain++)
                chains[chain] = vec_operate(ADD_SQUARES, chains[chain], vec_load(row + i + chain * LANES) - centre);
        UNROLL for (int chain = 0; chain < CHAINS; chain++)
            total += chains[chain];
    }
    for (; i < length; i += LANES)
        total = vec_operate(ADD_SQUARES, total, vec_load_filled(row + i, lesser(LANES, length - i), centre[0]) - centre);
    return vec_across(ADD, total);
}

/* Tensors: output, input, factors or NULL, offsets or NULL. */
static void normalisation(const void *parameters, void *const *tensors, long unit, void *scratch) {
    const struct normalisation p = *(const struct normalisation *)parameters;
    struct span rows = take_block(&unit, p.rows, p.block);
    const float *input = (const float *)tensors[1] + rows.first * p.length, *factors = tensors[2], *offsets = tensors[3];
    float *output = (float *)tensors[0] + rows.first * p.length;
    for (long row = 0; row < rows.count; row++, input += p.length, output += p.length) {
        vec mean = p.centred ? reduce_run(ADD, input, p.length) / (float)p.length : vec_splat(0);
        vec scale = 1 / vec_sqrt(squares_about(input, p.length, mean) / (float)p.length + p.epsilon);
        FOR_EACH_VECTOR(i, lanes, p.length, {
            vec y = (vec_load_part(input + i, lanes) - mean) * scale;
            if (offsets)
                y = vec_fma(y, vec_load_part(factors + i, lanes), vec_load_part(offsets + i, lanes));
            else if (factors)
                y *= vec_load_part(factors + i, lanes);
            vec_store_part(output + i, y, lanes);
        });
    }
}
