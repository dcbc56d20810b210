/* Elementwise layers on any type. Scratch: RUN_BUFFERS runs. */

/* A block of the grid's tensor `t`, broadcast into `buffer` unless it is contiguous as it is. */
static __attribute__((noinline)) const void *dense_block(const struct grid *grid, const struct grid_block *block, int t,
                                                         const void *tensor, enum element element, void *buffer) {
    long rows = block->rows, columns = block->columns, row = grid->strides[t].row, column = grid->strides[t].column;
    const void *first = element_at(tensor, element, block->offsets[t]);
    if (column == 1 && (rows == 1 || row == columns))
        return first;
    pack_matrix(buffer, first, ELEMENT_BYTES[element], rows, columns, row, column);
    return buffer;
}

/* Tensors: output, a, b. */
static void typed_arithmetic(const void *parameters, void *const *tensors, long unit, void *scratch) {
    const struct elementwise *p = parameters;
    struct grid_block block = grid_block(&p->grid, unit);
    enum element working = WORKING_ELEMENT[p->input];
    long count = block.rows * block.columns;
    const void *operands[3];
    for (int t = 1; t < 3; t++) {
        const void *dense = dense_block(&p->grid, &block, t, tensors[t], p->input, run_buffer(scratch, t));
        operands[t] = run_as(working, dense, p->input, count, run_buffer(scratch, t + 2));
    }
    void *output = element_at(tensors[0], p->output, block.offsets[0]), *result = p->output == working ? output : scratch;
    if (p->output == BOOL)
        WORKING_TYPES[working]->compare(p->operation, output, operands[1], operands[2], count);
    else if (!WORKING_TYPES[working]->combine(p->operation, result, operands[1], operands[2], count))
        report_fault(p->fault, DIVISION_BY_ZERO, 0, 0);
    else if (result != output)
        convert_run(output, p->output, result, working, count);
}

/* Both sides are loaded first, which lets the compiler blend them. */
#define CHOOSE_RUN(type) \
    FOR_RUN({ \
        type if_true = ((const type *)a)[i]; \
        type if_false = ((const type *)b)[i]; \
        ((type *)to)[i] = if_false ^ ((if_true ^ if_false) & -(type)(condition[i] != 0)); \
    })

/* Tensors: output, condition, a, b. */
static void choose(const void *parameters, void *const *tensors, long unit, void *scratch) {
    const struct elementwise *p = parameters;
    struct grid_block block = grid_block(&p->grid, unit), third = grid_block(&p->third, unit);
    const uint8_t *condition = dense_block(&p->grid, &block, 1, tensors[1], BOOL, scratch);
    const void *a = dense_block(&p->grid, &block, 2, tensors[2], p->output, run_buffer(scratch, 1));
    const void *b = dense_block(&p->third, &third, 0, tensors[3], p->output, run_buffer(scratch, 2));
    void *to = element_at(tensors[0], p->output, block.offsets[0]);
    long count = block.rows * block.columns;
    switch (ELEMENT_BYTES[p->output]) {
    case 1: CHOOSE_RUN(uint8_t); break;
    case 2: CHOOSE_RUN(uint16_t); break;
    case 4: CHOOSE_RUN(uint32_t); break;
    default: CHOOSE_RUN(uint64_t);
    }
}

INLINE void quantise_run(double *to, const double *x, const float *scales, const double *zeros, long count,
                         const struct elementwise *p) {
    bool is_signed = p->output == INT8 || p->output == INT16 || p->output == INT32;
    double steps = 1L << 8 * ELEMENT_BYTES[p->output], lowest = is_signed ? -steps / 2 : 0, highest = lowest + steps - 1;
    if (p->input == FLOAT64)
        FOR_RUN(to[i] = x[i] / scales[i]);
    else
        FOR_RUN(to[i] = (float)x[i] / scales[i]);
    FOR_RUN(to[i] = to[i] + 0x1.8p52 - 0x1.8p52 + zeros[i]);
    FOR_RUN(to[i] = to[i] > lowest ? to[i] : lowest);
    FOR_RUN(to[i] = to[i] < highest ? to[i] : highest);
}

/* Quantises (DIVIDE) or dequantises. Tensors: output, input, float32 scales, float64 zero points. */
static void rescale(const void *parameters, void *const *tensors, long unit, void *scratch) {
    const struct elementwise *p = parameters;
    struct grid_block block = grid_block(&p->grid, unit), third = grid_block(&p->third, unit);
    long count = block.rows * block.columns;
    const double *x = run_as(FLOAT64, element_at(tensors[1], p->input, block.offsets[1]), p->input, count, scratch);
    const float *scales = dense_block(&p->grid, &block, 2, tensors[2], FLOAT32, run_buffer(scratch, 1));
    const double *zeros = dense_block(&p->third, &third, 0, tensors[3], FLOAT64, run_buffer(scratch, 2));
    double *results = scratch;
    if (p->operation == DIVIDE)
        quantise_run(results, x, scales, zeros, count, p);
    else
        FOR_RUN(results[i] = (float)(x[i] - zeros[i]) * scales[i]);
    convert_run(element_at(tensors[0], p->output, block.offsets[0]), p->output, results, FLOAT64, count);
}

/* A cast, or a function of one value. Tensors: output, and an input that may be the same. A unit is a run. */
static void map_elements(const void *parameters, void *const *tensors, long unit, void *scratch) {
    const struct mapping *p = parameters;
    long first = unit * RUN_LENGTH, count = lesser(RUN_LENGTH, p->size - first);
    void *output = element_at(tensors[0], p->output, first), *input = element_at(tensors[1], p->input, first);
    if (p->epilogue.function == IDENTITY)
        return convert_run(output, p->output, input, p->input, count);
    enum element working = WORKING_ELEMENT[p->input];
    void *result = p->output == working ? output : scratch;
    WORKING_TYPES[working]->map(p, result, run_as(working, input, p->input, count, scratch), count);
    if (result != output)
        convert_run(output, p->output, result, working, count);
}
