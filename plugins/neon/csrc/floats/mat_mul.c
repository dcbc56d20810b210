/* Products of two computed matrices. */

/* Tensors: output, left, and right with its rows padded to whole vectors. Scratch: two longs for each row. */
static void mat_mul(const void *parameters, void *const *tensors, long unit, void *scratch) {
    const struct mat_mul *m = parameters;
    struct grid_block block = grid_block(&m->grid, unit);
    long *sources = scratch, *targets = sources + block.rows;
    for (long row = 0; row < block.rows; row++)
        sources[row] = row * m->depth, targets[row] = row * m->grid.columns;
    struct product p = {
        .output = (float *)tensors[0] + block.offsets[0],
        .input = (const float *)tensors[1] + block.offsets[1],
        .weights = (const float *)tensors[2] + block.offsets[2],
        .sources = sources,
        .targets = targets,
        .outer_taps = 1,
        .inner_taps = 1,
        .depth = m->depth,
        .weight_stride = round_up(m->grid.columns, LANES),
        .columns = block.columns,
        .fold = 1,
        .operands = FLOATS,
        .ahead = scratch,
    };
    multiply(&p, plan_product(&p, block.rows, 0));
}
