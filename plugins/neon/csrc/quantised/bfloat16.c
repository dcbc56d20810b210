/* Float convolution on dot products of bfloat16, with float32 sums. A panel's only terms are its biases. */

static int has_bfloat16(void) { return cpu_has_bfloat16(); }

/* Tensors: output, input, panels, and any residual. Scratch: a list of rows, one of runs, and the patch.
 * There is one group, and runs are whole steps, since what lies beyond a run might not be finite. */
static void bfloat16_convolution(const void *parameters, void *const *tensors, long unit, void *scratch) {
    if (!HAS_BFLOAT16)
        return;
    const struct integer_convolution *c = parameters;
    const struct window_block block = window_block(c, unit);
    int32_t *sources = scratch, *runs = sources + round_up(block.pixels + LANES, 16);
    struct integer_product p = {.output_stride = c->filters, .epilogue = &c->epilogue};
    find_integer_windows(&p, c, &block, tensors[1], &c->input, sources, runs, (uint8_t *)(runs + round_up(c->runs, 16)));
    for (long filter = block.filters.first, end = filter + block.filters.count; filter < end; filter += c->panel_width) {
        const char *panel = (const char *)tensors[2] + filter * c->filter_bytes;
        long target = block.first_pixel * c->filters + filter;
        p.columns = lesser(c->panel_width, end - filter);
        p.terms = (const ivec *)panel, p.weights = p.terms + divide_up(p.columns, LANES);
        p.output = (uint8_t *)((float *)tensors[0] + target), p.residual = tensors[3] ? (const float *)tensors[3] + target : NULL;
        multiply_integers(&p, block.pixels, aim_ahead(&p, c, &block, tensors[1], panel, filter));
    }
}
