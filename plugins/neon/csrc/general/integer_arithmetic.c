/* Wrapping arithmetic on two broadcast tensors of plain integers, in loops that the compiler vectorises. */

#define INTEGER_LOOP(type, a_value, operator, b_value) \
    for (long i = 0; i < columns; i++) { \
        type y = (type)((wrapping)a_value operator(wrapping) b_value); \
        output[i] = y < lowest ? lowest : y > highest ? highest : y; \
    }

#define INTEGER_LOOPS(type, operator) \
    if (a_moves && b_moves) \
        INTEGER_LOOP(type, a[i], operator, b[i]) \
    else if (a_moves) \
        INTEGER_LOOP(type, a[i], operator, *b) \
    else \
        INTEGER_LOOP(type, *a, operator, b[i])

/* `unsigned_type` is at least as wide as int, so that promotion cannot make an overflow undefined. */
#define DEFINE_INTEGER_ROW(type, unsigned_type) \
    static void row_of_##type(const struct arithmetic *p, void *const *tensors, const long *starts, long columns) { \
        typedef unsigned_type wrapping; \
        type *restrict output = (type *)tensors[0] + starts[0], lowest = p->output.lowest, highest = p->output.highest; \
        const type *a = (const type *)tensors[1] + starts[1], *b = (const type *)tensors[2] + starts[2]; \
        bool a_moves = p->grid.strides[1].column, b_moves = p->grid.strides[2].column; \
        switch (p->operation) { \
        case ADD: INTEGER_LOOPS(type, +) break; \
        case SUBTRACT: INTEGER_LOOPS(type, -) break; \
        default: INTEGER_LOOPS(type, *) \
        } \
    }

DEFINE_INTEGER_ROW(uint8_t, uint32_t)
DEFINE_INTEGER_ROW(int8_t, uint32_t)
DEFINE_INTEGER_ROW(uint16_t, uint32_t)
DEFINE_INTEGER_ROW(int16_t, uint32_t)
DEFINE_INTEGER_ROW(uint32_t, uint32_t)
DEFINE_INTEGER_ROW(int32_t, uint32_t)
DEFINE_INTEGER_ROW(uint64_t, uint64_t)
DEFINE_INTEGER_ROW(int64_t, uint64_t)

/* Tensors: output, a, b. */
static void integer_arithmetic(const void *parameters, void *const *tensors, long unit, void *scratch) {
    static void (*const rows_of[])(const struct arithmetic *, void *const *, const long *, long) = {
        [UINT8] = row_of_uint8_t,   [INT8] = row_of_int8_t,   [UINT16] = row_of_uint16_t, [INT16] = row_of_int16_t,
        [UINT32] = row_of_uint32_t, [INT32] = row_of_int32_t, [UINT64] = row_of_uint64_t, [INT64] = row_of_int64_t,
    };
    const struct arithmetic *p = parameters;
    struct grid_block block = grid_block(&p->grid, unit);
    for (long row = 0; row < block.rows; row++) {
        rows_of[p->output.element](p, tensors, block.offsets, block.columns);
        for (int t = 0; t < 3; t++)
            block.offsets[t] += p->grid.strides[t].row;
    }
}
