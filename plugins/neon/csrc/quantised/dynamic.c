/* Quantising to a grid, a scale and a zero point as two floats, that is chosen from the values themselves. */

/* Tensors: [units][2] extremes, input. A unit finds the largest value of its block, and of its negation, or zero. */
static void find_extremes(const void *parameters, void *const *tensors, long unit, void *scratch) {
    const struct conversion *p = parameters;
    const float *input = tensors[1];
    long i = unit * p->block, end = lesser(i + p->block, p->size);
    vec highest[4] = {0}, lowest[4] = {0};
    for (; i + 4 * LANES <= end; i += 4 * LANES)
        UNROLL for (int v = 0; v < 4; v++) {
            vec x = vec_load(input + i + v * LANES);
            highest[v] = vec_max(highest[v], x), lowest[v] = vec_at_most(lowest[v], x);
        }
    for (; i < end; i += LANES) {
        vec x = vec_load_part(input + i, lesser(LANES, end - i));
        highest[0] = vec_max(highest[0], x), lowest[0] = vec_at_most(lowest[0], x);
    }
    UNROLL for (int v = 1; v < 4; v++)
        highest[0] = vec_max(highest[0], highest[v]), lowest[0] = vec_at_most(lowest[0], lowest[v]);
    float *extremes = (float *)tensors[0] + 2 * unit;
    extremes[0] = vec_across(MAXIMUM, highest[0])[0], extremes[1] = vec_across(MAXIMUM, -lowest[0])[0];
}

/* Tensors: grid, [size][2] extremes. A NaN among the values makes the scale NaN. */
static void choose_grid(const void *parameters, void *const *tensors, long unit, void *scratch) {
    const float *extremes = tensors[1];
    vec above = vec_splat(0), below = above;
    for (long i = 0; i < ((const struct conversion *)parameters)->size; i++)
        above = vec_max(above, vec_splat(extremes[2 * i])), below = vec_max(below, vec_splat(extremes[2 * i + 1]));
    float *grid = tensors[0], scale = (above[0] + below[0]) / 255;
    grid[0] = scale == 0 ? 1 : scale;
    grid[1] = lesser(greater(vec_to_steps(below / grid[0])[0], 0), 255);
}

/* Tensors: uint8 output, input, grid. */
static void quantise_to_grid(const void *parameters, void *const *tensors, long unit, void *scratch) {
    const struct conversion *p = parameters;
    struct span block = take_block(&unit, p->size, p->block);
    const float *grid = tensors[2];
    const struct storage storage = {UINT8, grid[1], 0, 255};
    quantise_bytes((uint8_t *)tensors[0] + block.first, (const float *)tensors[1] + block.first, block.count, grid[0], &storage);
}
