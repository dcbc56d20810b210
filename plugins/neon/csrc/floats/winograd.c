/* Convolution by Winograd's method, for square kernels of 2 to 5: 36 multiplications for a whole tile. */

/* Tensors: as for direct convolution, then transformed weights whose taps are the positions.
 * Scratch: for each position, each tile's channels in whole vectors and each tile's panel, with a vector to spare. */
static void winograd(const void *parameters, void *const *tensors, long unit, void *scratch) {
    const struct winograd *w = parameters;
    const struct convolution *c = &w->convolution;
    struct winograd_block block;
    find_winograd_block(&block, w, unit);
    long tiles = block.tiles.count, pitch = round_up(c->channels, LANES), width = c->panel_width;
    /* The spare vectors keep the positions from falling into the same sets of the cache. */
    long patch_stride = tiles * pitch + LANES, product_stride = round_up(tiles * width, LANES) + LANES;
    float *patches = scratch, *products = patches + POSITIONS * patch_stride;
    for (long t = 0; t < tiles; t++)
        transform_patch(patches + t * pitch, patch_stride, LANES, tensors[1], c, block.places[t]);
    struct product p = matrix_product(pitch, width, c->channels, c->fold);
    vec poison = vec_splat(0);
    for (long done = 0; done < block.filters.count; done += width) {
        struct span filters = {block.filters.first + done, lesser(width, block.filters.count - done)};
        p.weights = (const float *)tensors[5] + filters.first * POSITIONS * c->channels, p.weight_stride = width;
        p.columns = lesser(width, round_up(filters.count, LANES));
        multiply_positions(p, POSITIONS, patches, patch_stride, products, product_stride, w, tensors, &block, done == 0);
        for (long t = 0; t < tiles; t++)
            poison += finish_tile(products + t * width, product_stride, tensors, filters, c, block.places[t]);
    }
    redo_if_poisoned(poison, w, &block, tensors, scratch);
}
