/* Wrapping arithmetic on two broadcast tensors of plain integers, in vectors of each type. */

#define DEFINE_INTEGER_ROW(type, unsigned_type) \
    static void row_of_##type(const struct arithmetic *p, void *const *tensors, const long *starts, long columns) { \
        typedef unsigned_type wrapping __attribute__((vector_size(sizeof(vec)))); \
        typedef type ordered __attribute__((vector_size(sizeof(vec)))); \
        const long width = sizeof(vec) / sizeof(type); \
        ordered lowest = (ordered){0} + (type)p->output.lowest, highest = (ordered){0} + (type)p->output.highest; \
        for (long i = 0; i < columns; i += width) { \
            long bytes = lesser(width, columns - i) * sizeof(type); \
            wrapping x[2] = {0}; \
            for (int t = 0; t < 2; t++) { \
                const unsigned_type *row = (const unsigned_type *)tensors[t + 1] + starts[t + 1]; \
                if (p->grid.strides[t + 1].column) \
                    copy_vector_bytes(&x[t], row + i, bytes); \
                else \
                    x[t] += *row; \
            } \
            ordered y = (ordered)(p->operation == ADD ? x[0] + x[1] : p->operation == SUBTRACT ? x[0] - x[1] : x[0] * x[1]); \
            y ^= (y ^ lowest) & (ordered)(y < lowest); \
            y ^= (y ^ highest) & (ordered)(y > highest); \
            copy_vector_bytes((type *)tensors[0] + starts[0] + i, &y, bytes); \
        } \
    }

INLINE void copy_vector_bytes(void *to, const void *from, long bytes) {
    if (bytes == sizeof(vec))
        memcpy(to, from, sizeof(vec));
    else
        memcpy(to, from, bytes);
}

DEFINE_INTEGER_ROW(uint8_t, uint8_t)
DEFINE_INTEGER_ROW(int8_t, uint8_t)
DEFINE_INTEGER_ROW(uint16_t, uint16_t)
DEFINE_INTEGER_ROW(int16_t, uint16_t)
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
