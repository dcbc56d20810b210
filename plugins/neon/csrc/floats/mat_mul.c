/* Products of two computed matrices. */

/* Tensors: output, left, and right with its rows padded to whole vectors. */
static void mat_mul(const void *parameters, void *const *tensors, long unit, void *scratch) {
    const struct mat_mul *m = parameters;
    struct grid_block block = grid_block(&m->grid, unit);
    struct product p = matrix_product(m->depth, m->grid.columns, m->depth, 1);
    p.first.output = (float *)tensors[0] + block.offsets[0], p.first.input = (const float *)tensors[1] + block.offsets[1];
    p.weights = (const float *)tensors[2] + block.offsets[2], p.ahead = (const char *)p.weights;
    p.weight_stride = round_up(m->grid.columns, LANES), p.columns = block.columns;
    multiply(&p, plan_product(&p, block.rows, 0));
}
