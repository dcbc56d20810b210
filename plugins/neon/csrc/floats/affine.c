/* x * factor + offset in one pass. The last two have one shape, and a column stride of 1, or 0 to repeat a value. */

INLINE void affine_vectors(const int vectors, float *output, const float *x, const float *factors, const float *offsets,
                           long stride, long column, long lanes, const struct epilogue *epilogue) {
    vec results[ARITHMETIC_VECTORS];
    UNROLL for (long v = 0, i = column; v < vectors; v++, i += LANES) {
        vec factor = load_operand(factors, stride, i, lanes), offset = load_operand(offsets, stride, i, lanes);
        results[v] = vec_fma(vec_load_part(x + i, lanes), factor, offset);
    }
    apply_epilogue(results, vectors, epilogue);
    UNROLL for (int v = 0; v < vectors; v++)
        vec_store_part(output + column + v * LANES, results[v], lanes);
}

/* Tensors: output, x, factors, offsets. The grid's tensors are the first three. */
static void affine(const void *parameters, void *const *tensors, long unit, void *scratch) {
    const struct arithmetic *p = parameters;
    const struct epilogue epilogue = p->epilogue;
    const struct strides *strides = p->grid.strides;
    struct grid_block block = grid_block(&p->grid, unit);
    for (long row = 0; row < block.rows; row++) {
        long first = block.offsets[0] + row * strides[0].row, at = block.offsets[2] + row * strides[2].row, i = 0;
        const float *x = (const float *)tensors[1] + first;
        const float *factors = (const float *)tensors[2] + at, *offsets = (const float *)tensors[3] + at;
        float *output = (float *)tensors[0] + first;
        for (; i + ARITHMETIC_VECTORS * LANES <= block.columns; i += ARITHMETIC_VECTORS * LANES)
            affine_vectors(ARITHMETIC_VECTORS, output, x, factors, offsets, strides[2].column, i, LANES, &epilogue);
        for (; i < block.columns; i += LANES)
            affine_vectors(1, output, x, factors, offsets, strides[2].column, i, lesser(LANES, block.columns - i), &epilogue);
    }
}
