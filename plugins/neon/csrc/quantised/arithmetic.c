/* Arithmetic on two broadcast quantised tensors. An input's column stride is 1, or 0 to repeat a value. */

INLINE vec load_quantised_operand(const void *tensor, long row, long stride, long column, long lanes,
                                  const struct storage *storage) {
    if (!stride)
        return vec_splat(load_centred(tensor, row, 1, storage)[0]);
    return __builtin_convertvector(load_centred(tensor, row + column, lanes, storage), vec);
}

/* Tensors: output, a, b. A multiplication follows the integer rule, with its one factor in `a_scale`: multiplying two
 * exact floats rounds just as converting their integer product does. A sum is that of the real values, quantised. */
static void quantised_arithmetic(const void *parameters, void *const *tensors, long unit, void *scratch) {
    const struct quantised_arithmetic p = *(const struct quantised_arithmetic *)parameters;
    const struct strides *strides = p.grid.strides;
    struct grid_block block = grid_block(&((const struct quantised_arithmetic *)parameters)->grid, unit);
    void *output = tensors[0], *left = tensors[1], *right = tensors[2];
    for (long row = 0; row < block.rows; row++) {
        long starts[3];
        for (int t = 0; t < 3; t++)
            starts[t] = block.offsets[t] + row * strides[t].row;
        for (long i = 0; i < block.columns; i += LANES) {
            long lanes = lesser(LANES, block.columns - i);
            vec a = load_quantised_operand(left, starts[1], strides[1].column, i, lanes, &p.a);
            vec b = load_quantised_operand(right, starts[2], strides[2].column, i, lanes, &p.b);
            vec steps = p.operation == MULTIPLY ? a * b * p.a_scale : (a * p.a_scale + b * p.b_scale) / p.divisor;
            store_rounded(output, starts[0] + i, lanes, steps, &p.output);
        }
    }
}
