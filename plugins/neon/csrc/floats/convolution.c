/* Direct convolution, as a matrix product whose rows are windows of the input. */

/* One unit of a convolution: a block of pixels in one image, and some filters of one group. */
struct convolution_block {
    struct span y, x, filters;
    long image, group;
};

static struct convolution_block convolution_block(const struct convolution *c, long unit) {
    struct convolution_block block;
    block.x = take_block(&unit, c->x.output, c->x.block);
    block.y = take_block(&unit, c->y.output, c->y.block);
    block.image = take_index(&unit, c->images);
    block.filters = take_block(&unit, c->filters / c->groups, c->filter_block);
    block.group = unit;
    return block;
}

/* Where each of a block's pixels finds its window in a patch with these strides, and its place in the output. */
static void list_pixels(const struct convolution *c, const struct convolution_block *block, long row_stride,
                        long pixel_stride, long *restrict sources, long *restrict targets) {
    long phase_filters = c->filters / c->row_phases;
    for (long y = 0; y < block->y.count; y++) {
        long first = (block->image * c->y.output + block->y.first + y) * c->x.output * c->filters;
        for (long x = 0; x < block->x.count; x++) {
            *sources++ = y * c->y.stride * row_stride + x * c->x.stride * pixel_stride;
            *targets++ = first + (block->x.first + x) * phase_filters;
        }
    }
}

/* The weights of the panel that starts at `filter`. */
INLINE long panel_offset(const struct convolution *c, long group, long filter) {
    long filter_size = c->y.kernel * c->x.kernel * (c->channels / c->groups);
    return (group * round_up(c->filters / c->groups, c->panel_width) + filter) * filter_size;
}

/* Copies `depth` channels of some rows and columns into a dense patch, with zeros for the padding. */
static void gather_patch(float *patch, const float *image, const struct convolution *c, struct span rows,
                         struct span columns, long depth) {
    struct span within = part_inside(columns, c->x.input);
    long left = within.first, right = left + within.count;
    for (long y = rows.first; y < rows.first + rows.count; y++, patch += columns.count * depth) {
        long end = inside(y, c->y.input) ? right : left;
        const float *row = image + (y * c->x.input + columns.first) * c->channels;
        fill_floats(patch, 0, left * depth);
        if (depth == c->channels)
            copy_floats(patch + left * depth, row + left * depth, (end - left) * depth);
        else
            for (long x = left; x < end; x++)
                copy_floats(patch + x * depth, row + x * c->channels, depth);
        fill_floats(patch + end * depth, 0, (columns.count - end) * depth);
    }
}

/* Scratch starts with two longs for each of a block's pixels. */
INLINE void *patch_in_scratch(void *scratch, const struct convolution_block *block) {
    return (long *)scratch + 2 * round_up(block->y.count * block->x.count, 8);
}

/* Tells the product how a block's windows lie in its input, which has these strides. */
static void describe_windows(struct product *p, const struct convolution *c, const struct convolution_block *block,
                             long row_stride, long pixel_stride, long *scratch) {
    long *targets = scratch + block->y.count * block->x.count, depth = c->channels / c->groups;
    list_pixels(c, block, row_stride, pixel_stride, scratch, targets);
    bool one_run = c->x.dilation == 1 && pixel_stride == depth; /* A row of the window is contiguous. */
    p->sources = scratch, p->targets = targets;
    p->outer_taps = c->y.kernel, p->outer_step = c->y.dilation * row_stride;
    p->inner_taps = one_run ? 1 : c->x.kernel, p->inner_step = c->x.dilation * pixel_stride;
    p->depth = one_run ? c->x.kernel * depth : depth;
}

/* Points the product at a block's windows: in the input itself if they all lie inside it, else in a padded copy. */
static void find_windows(struct product *p, const struct convolution *c, const struct convolution_block *block,
                         const float *input, void *scratch) {
    long depth = c->channels / c->groups, row_stride = c->x.input * c->channels;
    struct span rows = window_reach(&c->y, block->y), columns = window_reach(&c->x, block->x);
    const float *image = input + block->image * c->y.input * row_stride + block->group * depth;
    if (part_inside(rows, c->y.input).count == rows.count && part_inside(columns, c->x.input).count == columns.count) {
        p->input = image + rows.first * row_stride + columns.first * c->channels;
        describe_windows(p, c, block, row_stride, c->channels, scratch);
    } else {
        float *patch = patch_in_scratch(scratch, block);
        gather_patch(patch, image, c, rows, columns, depth);
        p->input = patch;
        describe_windows(p, c, block, columns.count * depth, depth, scratch);
    }
}

/* The input that the next band of blocks brings in lies in one piece. Each block prefetches its share. */
static struct span input_ahead(const struct convolution *c, const struct convolution_block *block) {
    long rows = block->y.count * c->y.stride, column = c->x.stride * c->channels;
    if (c->y.output == 1)
        return (struct span){(block->image * c->x.output + block->x.first + block->x.count) * column, block->x.count * column};
    struct span reach = window_reach(&c->y, block->y);
    long next_row = block->image * c->y.input + reach.first + reach.count;
    return (struct span){next_row * c->x.input * c->channels + block->x.first * rows * column, block->x.count * rows * column};
}

/* Multiplies a block's windows by each of its panels. Meanwhile it prefetches the input or the next panel. */
static void multiply_panels(struct product *p, const struct convolution *c, const struct convolution_block *block,
                            void *const *tensors, const float *multipliers) {
    long end = block->filters.first + block->filters.count, panel_size = panel_offset(c, 0, c->panel_width);
    long pixels = block->y.count * block->x.count, phase_filters = c->filters / c->row_phases;
    struct span ahead = input_ahead(c, block);
    long floats_ahead = c->streams ? ahead.count / divide_up(block->filters.count, c->panel_width) : panel_size;
    p->ahead = (const char *)((const float *)tensors[1] + ahead.first), p->cold_rows = c->streams ? pixels : 0;
    p->weights = (const float *)tensors[2] + panel_offset(c, block->group, block->filters.first);
    p->weight_stride = c->panel_width;
    for (long filter = block->filters.first; filter < end; filter += c->panel_width, p->weights += panel_size) {
        long channel = block->group * (c->filters / c->groups) + filter;
        long target = channel / phase_filters * c->x.output * phase_filters + channel % phase_filters;
        p->output = (char *)tensors[0] + target * (p->operands == FLOATS ? sizeof(float) : 1);
        p->bias = (const float *)tensors[3] + channel;
        p->residual = tensors[4] ? (const float *)tensors[4] + channel : NULL;
        p->multipliers = multipliers ? multipliers + channel : NULL;
        p->columns = lesser(c->panel_width, end - filter);
        if (!c->streams)
            p->ahead = (const char *)(p->weights + panel_size);
        multiply(p, plan_product(p, pixels, floats_ahead));
    }
}

/* Tensors: output, input, packed weights, bias, residual or NULL. Scratch: two longs for each pixel, and the patch. */
static void convolution(const void *parameters, void *const *tensors, long unit, void *scratch) {
    const struct convolution *c = parameters;
    struct convolution_block block = convolution_block(c, unit);
    struct product p = {.operands = FLOATS, .fold = c->fold, .epilogue = &c->epilogue};
    find_windows(&p, c, &block, tensors[1], scratch);
    multiply_panels(&p, c, &block, tensors, NULL);
}
