/* Strided copies, which carry out every layer that only moves elements. Strides are in bytes. */

struct matrix_copy {
    char *restrict target;
    const char *restrict source;
    long rows, columns, target_row, target_column, source_row, source_column;
};

static void copy_runs(struct matrix_copy m, long bytes) {
    for (long row = 0; row < m.rows; row++, m.target += m.target_row, m.source += m.source_row)
        if (bytes % sizeof(float) || bytes > 2048)
            memcpy(m.target, m.source, bytes);
        else
            copy_floats((float *)m.target, (const float *)m.source, bytes / sizeof(float));
}

INLINE void transpose_square(struct matrix_copy m, long row, long column, long rows, long columns) {
    vec square[LANES];
    const char *source = m.source + column * m.source_column + row * sizeof(float);
    char *target = m.target + row * m.target_row + column * sizeof(float);
    UNROLL for (int i = 0; i < LANES; i++) {
        square[i] = i < columns ? vec_load_part((const float *)source, rows) : vec_splat(0);
        ADVANCE(source, m.source_column);
    }
    vec_transpose(square);
    UNROLL for (int i = 0; i < LANES; i++) {
        if (i < rows)
            vec_store_part((float *)target, square[i], columns);
        ADVANCE(target, m.target_row);
    }
}

/* Walks along whichever side has its rows far apart: those would otherwise evict each other from the cache. */
static void transpose_words(struct matrix_copy m) {
    bool along_source = m.source_column > m.target_row;
    long outer_size = along_source ? m.columns : m.rows, inner_size = along_source ? m.rows : m.columns;
    for (long outer = 0; outer < outer_size; outer += LANES)
        for (long inner = 0; inner < inner_size; inner += LANES) {
            long row = along_source ? inner : outer, column = along_source ? outer : inner;
            if (row + LANES <= m.rows && column + LANES <= m.columns)
                transpose_square(m, row, column, LANES, LANES);
            else
                transpose_square(m, row, column, lesser(LANES, m.rows - row), lesser(LANES, m.columns - column));
        }
}

/* `to` gets the transpose of a matrix of `rows` x `columns`. The strides are those of their rows. */
static void transpose_floats(float *to, long to_stride, const float *from, long from_stride, long rows, long columns) {
    const long size = sizeof(float);
    transpose_words((struct matrix_copy){(char *)to, (const char *)from, columns, rows, to_stride * size, size, size,
                                         from_stride * size});
}

/* A few source runs woven into one, and the reverse. With constant counts, the compiler uses vector shuffles. */
INLINE void weave(struct matrix_copy m, const int size, const int columns) {
    for (long row = 0; row < m.rows; row++)
        UNROLL for (int i = 0; i < columns; i++)
            memcpy(m.target + (row * columns + i) * size, m.source + i * m.source_column + row * size, size);
}

INLINE void unweave(struct matrix_copy m, const int size, const int rows) {
    _Pragma("GCC ivdep") for (long column = 0; column < m.columns; column++)
        UNROLL for (int i = 0; i < rows; i++)
            memcpy(m.target + i * m.target_row + column * size, m.source + (column * rows + i) * size, size);
}

INLINE void copy_elements(struct matrix_copy m, const int size) {
    bool transposes = m.source_row == size && m.target_column == size;
    UNROLL for (int few = 2; few <= 4; few++) {
        if (transposes && m.columns == few && m.target_row == few * size)
            return weave(m, size, few);
        if (transposes && m.rows == few && m.source_column == few * size)
            return unweave(m, size, few);
    }
    if (transposes && size == sizeof(float))
        return transpose_words(m);
    for (long row = 0; row < m.rows; row++, m.target += m.target_row, m.source += m.source_row)
        if (m.source_column == 0 && m.target_column == size)
            for (long i = 0; i < m.columns; i++)
                memcpy(m.target + i * size, m.source, size);
        else
            for (long i = 0; i < m.columns; i++)
                memcpy(m.target + i * m.target_column, m.source + i * m.source_column, size);
}

static __attribute__((noinline, noclone)) void copy_matrix(struct matrix_copy m, long element_bytes) {
    switch (element_bytes) {
    case 1: return copy_elements(m, 1);
    case 2: return copy_elements(m, 2);
    case 4: return copy_elements(m, 4);
    default: return copy_elements(m, 8);
    }
}

/* Tensors: output, input. */
static void copy(const void *parameters, void *const *tensors, long unit, void *scratch) {
    const struct copy *p = parameters;
    const struct strides *to = &p->grid.strides[0], *from = &p->grid.strides[1];
    struct grid_block block = grid_block(&p->grid, unit);
    struct matrix_copy m = {
        (char *)tensors[0] + p->target_offset + block.offsets[0],
        (const char *)tensors[1] + p->source_offset + block.offsets[1],
        block.rows, block.columns, to->row, to->column, from->row, from->column,
    };
    if (to->column == p->element_bytes && from->column == p->element_bytes)
        return copy_runs(m, block.columns * p->element_bytes);
    copy_matrix(m, p->element_bytes);
}
