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
    block.filters = take_block(&unit, c->group_filters, c->filter_block);
    block.group = unit;
    return block;
}

/* Copies one group's channels of some rows and columns into a dense patch, with zeros for the padding. */
static void gather_patch(float *patch, const float *image, const struct convolution *c, struct span rows, struct span columns) {
    struct span within = part_inside(columns, c->x.input);
    long depth = c->depth, left = within.first, right = left + within.count;
    for (long y = rows.first; y < rows.first + rows.count; y++, patch += columns.count * depth) {
        long end = inside(y, c->y.input) ? right : left;
        const float *row = image + (y * c->x.input + columns.first) * c->channels;
        fill_floats(patch, 0, left * depth);
        if (depth == c->channels)
            copy_floats(patch + left * depth, row + left * depth, (end - left) * depth);
        else
            copy_rows(patch + left * depth, depth, row + left * c->channels, c->channels, end - left, depth);
        fill_floats(patch + end * depth, 0, (columns.count - end) * depth);
    }
}

/* Tells the product how some rows and columns of the windows lie in an input with these strides. */
static void describe_windows(struct product *p, const struct convolution *c, struct span rows, struct span columns,
                             long row_stride, long pixel_stride, struct run *runs) {
    bool one_run = c->x.dilation == 1 && pixel_stride == c->depth; /* A row of the window is contiguous. */
    p->runs = runs, p->run_count = 0, p->depth = one_run ? columns.count * c->depth : c->depth;
    for (long y = rows.first; y < rows.first + rows.count; y++)
        for (long x = columns.first; x < columns.first + (one_run ? 1 : columns.count); x++) {
            long input = y * c->y.dilation * row_stride + x * c->x.dilation * pixel_stride;
            runs[p->run_count++] = (struct run){input, (y * c->x.kernel + x) * c->depth};
        }
    p->input_step = c->x.stride * pixel_stride;
    p->line_gap = c->y.stride * row_stride - p->line_length * p->input_step;
}

/* Points the product at a block's windows: in the input itself if the same taps of all lie inside it, else in a
 * padded copy. */
static void find_windows(struct product *p, const struct convolution *c, const struct convolution_block *block,
                         const float *input, struct run *scratch) {
    long row_stride = c->x.input * c->channels;
    struct span rows = window_reach(&c->y, block->y), columns = window_reach(&c->x, block->x);
    struct span y_taps = {0, c->y.kernel}, x_taps = {0, c->x.kernel};
    const float *image = input + block->image * c->y.input * row_stride + block->group * c->depth;
    p->line_length = block->x.count;
    if (c->clips)
        y_taps = taps_inside(&c->y, block->y.first), x_taps = taps_inside(&c->x, block->x.first);
    if (c->clips || (part_inside(rows, c->y.input).count == rows.count && part_inside(columns, c->x.input).count == columns.count)) {
        p->first.input = image + rows.first * row_stride + columns.first * c->channels;
        describe_windows(p, c, y_taps, x_taps, row_stride, c->channels, scratch);
    } else {
        float *patch = (float *)(scratch + round_up(c->y.kernel * c->x.kernel, 4));
        gather_patch(patch, image, c, rows, columns);
        p->first.input = patch;
        describe_windows(p, c, y_taps, x_taps, columns.count * c->depth, c->depth, scratch);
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

/* One product for all of a block's lines if the tiles can pass from one to the next, and else one for each. */
INLINE void multiply_lines(struct product *p, long lines, long output_line, long floats_ahead) {
    if (output_line == p->line_length * p->output_step && (tile_vectors(p) > 1 || !p->line_gap))
        return multiply(p, plan_product(p, lines * p->line_length, floats_ahead));
    const float *input = p->first.input;
    struct tiling tiling = plan_product(p, p->line_length, floats_ahead / lines);
    for (long line = 0; line < lines; line++) {
        multiply(p, tiling);
        p->first.input += p->line_length * p->input_step + p->line_gap, p->first.output += output_line;
        p->first.residual = p->first.residual ? p->first.residual + output_line : NULL;
    }
    p->first.input = input;
}

INLINE void gate_folded_panel(const int fold, float *to, const float *panel, const float *gate, const struct convolution *c) {
    for (long k = 0, floats = c->panel_width * fold; k < c->depth; k += fold) {
        vec factors = fold > 1 ? vec_repeat(gate + k, fold) : vec_splat(gate[k]);
        for (long i = 0; i < floats; i += LANES, to += LANES, panel += LANES)
            vec_store(to, vec_load(panel) * factors);
    }
}

/* Scales a pointwise panel by a factor for each channel. */
static const float *gate_panel(float *to, const float *panel, const float *gate, const struct convolution *c) {
    switch (c->fold) {
    case 1: gate_folded_panel(1, to, panel, gate, c); break;
    case 2: gate_folded_panel(2, to, panel, gate, c); break;
    default: gate_folded_panel(4, to, panel, gate, c);
    }
    return to;
}

/* Multiplies a block's windows by each of its panels. Meanwhile it prefetches the input or the next panel. */
static void convolve_block(const struct convolution *c, const struct convolution_block *block, void *const *tensors,
                           void *scratch) {
    long end = block->filters.first + block->filters.count, filter_size = c->y.kernel * c->x.kernel * c->depth;
    long phase_filters = c->row_phases > 1 ? c->filters / c->row_phases : c->filters, line = c->x.output * c->filters;
    long first = (block->image * c->y.output + block->y.first) * line + block->x.first * phase_filters;
    long panel_size = filter_size * c->panel_width, floats_ahead = c->cold_weights ? panel_size : 0;
    struct product p = {.fold = c->fold, .epilogue = &c->epilogue, .output_step = phase_filters, .cold = c->cold_output};
    find_windows(&p, c, block, tensors[1], scratch);
    const float *panel = (const float *)tensors[2] + block->filters.first * filter_size;
    if (block->group)
        panel += block->group * round_up(c->group_filters, c->panel_width) * filter_size;
    if (c->cold_input) {
        struct span ahead = input_ahead(c, block);
        p.ahead = (const char *)((const float *)tensors[1] + ahead.first);
        floats_ahead = ahead.count / divide_up(block->filters.count, c->panel_width);
    }
    for (long filter = block->filters.first; filter < end; filter += c->panel_width, panel += panel_size) {
        long channel = block->group * c->group_filters + filter, target = first + channel;
        if (c->row_phases > 1)
            target += channel / phase_filters * (c->x.output - 1) * phase_filters;
        p.first.output = (float *)tensors[0] + target;
        p.first.residual = tensors[4] ? (const float *)tensors[4] + target : NULL;
        p.weights = c->gated ? gate_panel((float *)scratch + 16, panel, (const float *)tensors[5] + block->image * c->depth, c) : panel;
        p.weight_stride = c->panel_width, p.columns = lesser(c->panel_width, end - filter);
        start_from_bias(&p, (const float *)tensors[3] + channel);
        if (!c->cold_input)
            p.ahead = (const char *)(panel + (c->cold_weights ? panel_size : 0));
        multiply_lines(&p, block->y.count, line, floats_ahead);
    }
}

/* The outputs from `first` on, and before `end`, whose windows have the same taps inside the input. */
static struct span same_taps(const struct axis *axis, long first, long end) {
    struct span taps = taps_inside(axis, first), outputs = {first, 1};
    for (; first + outputs.count < end; outputs.count++) {
        struct span next = taps_inside(axis, first + outputs.count);
        if (next.first != taps.first || next.count != taps.count)
            break;
    }
    return outputs;
}

/* Tensors: output, input, packed weights, bias, residual or NULL, and any gate.
 * Scratch: a run for each tap, and the patch or the gated panel. */
static void convolution(const void *parameters, void *const *tensors, long unit, void *scratch) {
    const struct convolution *c = parameters;
    struct convolution_block block = convolution_block(c, unit), part = block;
    if (!c->clips)
        return convolve_block(c, &block, tensors, scratch);
    for (long y = block.y.first, y_end = y + block.y.count; y < y_end; y += part.y.count)
        for (long x = block.x.first, x_end = x + block.x.count; x < x_end; x += part.x.count) {
            part.y = same_taps(&c->y, y, y_end), part.x = same_taps(&c->x, x, x_end);
            convolve_block(c, &part, tensors, scratch);
        }
}
