/* Reductions, running totals and matrix products on any type. Scratch: RUN_BUFFERS runs. */

struct line_block {
    struct span outer, inner;
};

static struct line_block line_block(const struct lines *lines, long unit) {
    struct span inner = take_block(&unit, lines->inner, lines->inner_block);
    return (struct line_block){take_block(&unit, lines->outer, lines->outer_block), inner};
}

/* Adds a contiguous line to `total`. If `output` is set, it gets each running total. */
static void accumulate_line(const struct accumulation *p, void *total, void *output, const void *input, void *buffer) {
    const struct working_type *type = WORKING_TYPES[p->working];
    enum element element = p->lines.element;
    for (long first = 0; first < p->lines.length; first += RUN_LENGTH) {
        long count = lesser(RUN_LENGTH, p->lines.length - first);
        const void *values = run_as(p->working, element_at(input, element, first), element, count, buffer);
        if (!output) {
            type->fold(p->operation, total, values, count);
        } else if (element == p->working) {
            type->scan(p->operation, total, element_at(output, element, first), values, count);
        } else {
            type->scan(p->operation, total, buffer, values, count);
            convert_run(element_at(output, element, first), element, buffer, p->working, count);
        }
    }
}

/* The same for `count` lines that lie side by side. */
static void accumulate_rows(const struct accumulation *p, void *totals, void *output, const void *input, long count,
                            void *buffer) {
    enum element element = p->lines.element;
    for (long row = 0; row < p->lines.length; row++) {
        const void *values = run_as(p->working, element_at(input, element, row * p->lines.inner), element, count, buffer);
        WORKING_TYPES[p->working]->combine(p->operation, totals, totals, values, count);
        if (output)
            convert_run(element_at(output, element, row * p->lines.inner), element, totals, p->working, count);
    }
}

/* A block holds at most RUN_LENGTH lines, whose totals are left at the start of the scratch. */
static __attribute__((noinline)) void accumulate_block(const struct accumulation *p, struct line_block block,
                                                       void *output, const void *input, void *scratch) {
    const struct lines *lines = &p->lines;
    pack_matrix(scratch, &p->start, ELEMENT_BYTES[p->working], 1, block.outer.count * block.inner.count, 0, 0);
    for (long i = 0; i < block.outer.count; i++) {
        long first = (block.outer.first + i) * lines->length * lines->inner + block.inner.first;
        void *totals = element_at(scratch, p->working, i * block.inner.count);
        void *to = output ? element_at(output, lines->element, first) : NULL, *from = element_at(input, lines->element, first);
        if (lines->inner == 1)
            accumulate_line(p, totals, to, from, run_buffer(scratch, 1));
        else
            accumulate_rows(p, totals, to, from, block.inner.count, run_buffer(scratch, 1));
    }
}

/* Tensors: output, input. A block is contiguous in the output. Only doubles have a divisor other than 1. */
static void typed_reduce(const void *parameters, void *const *tensors, long unit, void *scratch) {
    const struct accumulation *p = parameters;
    struct line_block block = line_block(&p->lines, unit);
    long first = block.outer.first * p->lines.inner + block.inner.first, count = block.outer.count * block.inner.count;
    accumulate_block(p, block, NULL, tensors[1], scratch);
    if (p->divisor != 1)
        FOR_RUN(((double *)scratch)[i] /= p->divisor);
    convert_run(element_at(tensors[0], p->lines.element, first), p->lines.element, scratch, p->working, count);
}

/* Tensors: output, input. */
static void cumulative(const void *parameters, void *const *tensors, long unit, void *scratch) {
    const struct accumulation *p = parameters;
    accumulate_block(p, line_block(&p->lines, unit), tensors[0], tensors[1], scratch);
}

/* Tensors: output, a, b, all of one working type. */
static void plain_product(const void *parameters, void *const *tensors, long unit, void *scratch) {
    const struct plain_product *p = parameters;
    struct grid_block block = grid_block(&p->grid, unit);
    const void *b = element_at(tensors[2], p->element, block.offsets[2]);
    for (long row = 0; row < block.rows; row++) {
        void *to = element_at(tensors[0], p->element, block.offsets[0] + row * p->grid.columns);
        const void *a = element_at(tensors[1], p->element, block.offsets[1] + row * p->depth);
        WORKING_TYPES[p->element]->multiply(to, a, b, p->depth, p->grid.columns, block.columns);
    }
}
