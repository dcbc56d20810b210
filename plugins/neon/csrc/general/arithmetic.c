/* Arithmetic on two broadcast float tensors. An input's column stride is 1, or 0 to repeat a value. */

enum { ARITHMETIC_VECTORS = 4 };

INLINE vec load_operand(const float *row, long stride, long column, long lanes) {
    return stride ? vec_load_part(row + column, lanes) : vec_splat(*row);
}

INLINE void operate_on_row(const int operation, float *output, const float *a, long a_stride, const float *b,
                           long b_stride, long columns, const struct epilogue *epilogue) {
    long i = 0;
    for (; i + ARITHMETIC_VECTORS * LANES <= columns; i += ARITHMETIC_VECTORS * LANES) {
        vec results[ARITHMETIC_VECTORS];
        UNROLL for (int v = 0; v < ARITHMETIC_VECTORS; v++) {
            long column = i + v * LANES;
            vec left = load_operand(a, a_stride, column, LANES), right = load_operand(b, b_stride, column, LANES);
            results[v] = vec_operate(operation, left, right);
        }
        apply_epilogue(results, ARITHMETIC_VECTORS, epilogue);
        UNROLL for (int v = 0; v < ARITHMETIC_VECTORS; v++)
            vec_store(output + i + v * LANES, results[v]);
    }
    for (; i < columns; i += LANES) {
        long lanes = lesser(LANES, columns - i);
        vec result = vec_operate(operation, load_operand(a, a_stride, i, lanes), load_operand(b, b_stride, i, lanes));
        apply_epilogue(&result, 1, epilogue);
        vec_store_part(output + i, result, lanes);
    }
}

INLINE void operate_on_block(const int operation, const struct arithmetic *p, void *const *tensors, long unit) {
    struct grid_block block = grid_block(&p->grid, unit);
    const struct strides *strides = p->grid.strides;
    const struct epilogue epilogue = p->epilogue;
    float *output = (float *)tensors[0] + block.offsets[0];
    const float *a = (const float *)tensors[1] + block.offsets[1], *b = (const float *)tensors[2] + block.offsets[2];
    for (long row = 0; row < block.rows; row++, output += strides[0].row, a += strides[1].row, b += strides[2].row)
        operate_on_row(operation, output, a, strides[1].column, b, strides[2].column, block.columns, &epilogue);
}

/* Tensors: output, a, b. */
static void arithmetic(const void *parameters, void *const *tensors, long unit, void *scratch) {
    const struct arithmetic *p = parameters;
    switch (p->operation) {
    case ADD: operate_on_block(ADD, p, tensors, unit); break;
    case SUBTRACT: operate_on_block(SUBTRACT, p, tensors, unit); break;
    case MULTIPLY: operate_on_block(MULTIPLY, p, tensors, unit); break;
    case DIVIDE: operate_on_block(DIVIDE, p, tensors, unit); break;
    case MAXIMUM: operate_on_block(MAXIMUM, p, tensors, unit); break;
    case PARAMETRIC_RELU: operate_on_block(PARAMETRIC_RELU, p, tensors, unit); break;
    default: operate_on_block(MINIMUM, p, tensors, unit);
    }
}
