/* Float pooling in two passes: down the columns into padded rows of scratch, then along those rows.
 * NCHW planes come as images of one channel, and then the lanes are neighbouring pixels. */

enum { POOL_VECTORS = 4 };

/* Floats that lie `stride` apart. A stride of 0 stands for any other, `far`. */
INLINE vec load_spaced(const float *from, const int stride, long far, long lanes) {
    if (stride == 2)
        return vec_even(vec_load(from), vec_load(from + LANES));
    if (stride == 1)
        return vec_load_part(from, lanes);
    vec values = vec_splat(0);
    for (long lane = 0; lane < lanes; lane++)
        values[lane] = from[lane * far];
    return values;
}

/* One pass over a run: each result combines `taps` floats that lie `step` apart. */
struct pool_run {
    float *output;
    const float *input;
    long count, taps, step, stride;
    const float *factors; /* One for each result, or NULL. */
    float factor;
};

/* The first pass of L2 pooling adds squares, and its second takes the root.
 * A vector that would pass the end of the run moves back, and repeats some results. */
INLINE void pool_vectors(const int operation, const int last, const int stride, const int vectors,
                         const struct pool_run *run, long first, long lanes) {
    const int combine = last && operation == ADD_SQUARES ? ADD : operation;
    const float *from = run->input;
    long places[POOL_VECTORS], far = stride ? stride : run->stride;
    vec totals[POOL_VECTORS];
    UNROLL for (int v = 0; v < vectors; v++) {
        places[v] = lesser(first + v * LANES, run->count - lanes);
        totals[v] = load_spaced(from + places[v] * far, stride, far, lanes);
        if (combine == ADD_SQUARES)
            totals[v] *= totals[v];
    }
    for (long tap = 1; tap < run->taps; tap++) {
        ADVANCE(from, run->step);
        UNROLL for (int v = 0; v < vectors; v++)
            totals[v] = vec_operate(combine, totals[v], load_spaced(from + places[v] * far, stride, far, lanes));
    }
    UNROLL for (int v = 0; v < vectors; v++) {
        if (last && operation != MAXIMUM)
            totals[v] *= (run->factors ? vec_load_part(run->factors + places[v], lanes) : vec_splat(1)) * run->factor;
        if (last && operation == ADD_SQUARES)
            totals[v] = vec_sqrt(totals[v]);
        vec_store_part(run->output + places[v], totals[v], lanes);
    }
}

INLINE void pool_run(const int operation, const int last, const int stride, struct pool_run run) {
    long i = 0;
    for (; i + 2 * LANES < run.count; i += POOL_VECTORS * LANES)
        pool_vectors(operation, last, stride, POOL_VECTORS, &run, i, LANES);
    for (; i < run.count; i += LANES)
        pool_vectors(operation, last, stride, 1, &run, i, lesser(LANES, run.count));
}

INLINE void pool_down(const int operation, float *row, const float *image, long y, const struct pooling *p) {
    struct span taps = taps_inside(&p->y, y);
    long length = p->x.input * p->channels, before = p->x.pad * p->channels, filled = taps.count ? length : 0;
    const float *top = image + tap_position(&p->y, y, taps.first) * length;
    fill_floats(row, neutral(operation), before);
    pool_run(operation, false, 1, (struct pool_run){row + before, top, filled, taps.count, p->y.dilation * length, 1});
    fill_floats(row + before + filled, neutral(operation), p->padded_length - before - filled);
}

INLINE void pool_along(const int operation, float *output, const float *row, long y, const struct pooling *p) {
    struct pool_run run = {output, row, p->channels, p->x.kernel, p->x.dilation * p->channels, 1, NULL, p->row_factors[y]};
    if (p->channels > 1) {
        for (long x = 0; x < p->x.output; x++, run.output += p->channels, run.input += p->x.stride * p->channels) {
            run.factor = p->row_factors[y] * p->column_factors[x];
            pool_run(operation, true, 1, run);
        }
        return;
    }
    run.count = p->x.output, run.stride = p->x.stride, run.factors = p->column_factors;
    if (run.stride == 1)
        pool_run(operation, true, 1, run);
    else if (run.stride == 2)
        pool_run(operation, true, 2, run);
    else
        pool_run(operation, true, 0, run);
}

INLINE void pool_rows(const int operation, const struct pooling *p, void *const *tensors, long unit, float *scratch) {
    struct span rows = take_block(&unit, p->y.output, p->y.block);
    const float *image = (const float *)tensors[1] + unit * p->y.input * p->x.input * p->channels;
    long length = p->x.output * p->channels;
    float *output = (float *)tensors[0] + (unit * p->y.output + rows.first) * length;
    scratch += -p->x.pad * p->channels & (LANES - 1); /* Aligns the first pass's stores. */
    for (long i = 0; i < rows.count; i++) {
        prefetch_floats(output + i * length, length);
        pool_down(operation, scratch + i * p->row_stride, image, rows.first + i, p);
    }
    long taken = p->y.stride * p->x.input * p->channels; /* The input that each output row adds. */
    for (long i = 0; i < rows.count; i++) {
        prefetch_floats(image + (rows.first + rows.count + i) * taken, taken);
        pool_along(operation, output + i * length, scratch + i * p->row_stride, rows.first + i, p);
    }
}

/* Tensors: output, input. Scratch: a block of padded rows, and three vectors to spare. */
static void pooling(const void *parameters, void *const *tensors, long unit, void *scratch) {
    const struct pooling p = *(const struct pooling *)parameters;
    switch (p.operation) {
    case MAXIMUM: pool_rows(MAXIMUM, &p, tensors, unit, scratch); break;
    case ADD: pool_rows(ADD, &p, tensors, unit, scratch); break;
    default: pool_rows(ADD_SQUARES, &p, tensors, unit, scratch);
    }
}
