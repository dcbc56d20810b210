// Products of matrices whose leading axes broadcast. Each work item makes ROWS rows of four columns.
#include "axes.cl"

typedef struct {
    int items, rows, depth, columns;
    Divisor row_tiles, column_tiles;
} Product;

kernel void matmul(TENSOR(const T, a), TENSOR(const T, b), TENSOR(T, output), const Product p, const Axes batch_axes) {
    LOCATE(a), LOCATE(b), LOCATE(output);
    int matrix = get_global_id(0);
    if (matrix >= p.items) return;
    const int column = 4 * split_off(&matrix, p.column_tiles), first_row = ROWS * split_off(&matrix, p.row_tiles);
    const Offsets matrices = offsets_of(matrix, batch_axes);
    const int count = p.columns - column;
    const bool whole = p.columns % 4 == 0;

    QUAD(T) sums[ROWS] = {0};
    for (int k = 0; k < p.depth; k++) {
        const QUAD(T) right = LOAD4(T, b + (matrices.of[1] * p.depth + k) * p.columns + column, count, whole);
        UNROLLED for (int r = 0; r < ROWS; r++)
            sums[r] += a[(matrices.of[0] * p.rows + min(first_row + r, p.rows - 1)) * p.depth + k] * right;
    }
    UNROLLED for (int r = 0; r < ROWS; r++)
        if (first_row + r < p.rows)
            STORE4(T, sums[r], output + (matrix * p.rows + first_row + r) * p.columns + column, count, whole);
}
