/* Float pooling in two passes: down the columns into padded rows of scratch, then along those rows.
 * NCHW planes come as images of one channel, and then the lanes are neighbouring pixels. */

INLINE vec pool_vector(const int operation, const float *from, long taps, long step, long lanes) {
    vec total = vec_splat(neutral(operation));
    for (long tap = 0; tap < taps; tap++)
        total = vec_operate(operation, total, vec_load_part(from + tap * step, lanes));
    return total;
}

INLINE void pool_down(const int operation, float *row, const float *image, long y, const struct pooling *p) {
    struct span taps = taps_inside(&p->y, y);
    long length = p->x.input * p->channels, before = p->x.pad * p->channels, step = p->y.dilation * length, i = 0;
    const float *top = image + tap_position(&p->y, y, taps.first) * length;
    fill_floats(row, neutral(operation), before);
    for (; i + LANES <= length; i += LANES)
        vec_store(row + before + i, pool_vector(operation, top + i, taps.count, step, LANES));
    if (i < length)
        vec_store(row + before + i, pool_vector(operation, top + i, taps.count, step, length - i));
    fill_floats(row + before + length, neutral(operation), p->row_length - before - length);
}

INLINE vec pool_result(const int operation, vec total, vec factor) {
    return operation == MAXIMUM ? total : operation == ADD ? total * factor : vec_sqrt(total * factor);
}

INLINE vec load_strided(const float *from, long stride, long lanes) {
    if (stride <= 2)
        return stride == 1 ? vec_load(from) : vec_even(vec_load(from), vec_load(from + LANES));
    vec values = vec_splat(0);
    for (long lane = 0; lane < lanes; lane++)
        values[lane] = from[lane * stride];
    return values;
}

INLINE void pool_along_plane(const int operation, float *output, const float *row, long y, const struct pooling *p) {
    const struct axis axis = p->x;
    for (long x = 0; x < axis.output; x += LANES) {
        long lanes = lesser(LANES, axis.output - x);
        const float *window = row + x * axis.stride;
        vec total = load_strided(window, axis.stride, lanes);
        for (long tap = 1; tap < axis.kernel; tap++) {
            vec values = load_strided(window + tap * axis.dilation, axis.stride, lanes);
            total = vec_operate(operation == MAXIMUM ? MAXIMUM : ADD, total, values);
        }
        vec factors = vec_load_part(p->column_factors + x, lanes) * p->row_factors[y];
        vec_store_part(output + x, pool_result(operation, total, factors), lanes);
    }
}

INLINE void pool_along_pixels(const int operation, float *output, const float *row, long y, const struct pooling *p) {
    const struct axis axis = p->x;
    for (long x = 0, channels = p->channels; x < axis.output; x++, row += axis.stride * channels, output += channels) {
        vec factor = vec_splat(p->column_factors[x] * p->row_factors[y]);
        for (long i = 0; i < channels; i += LANES) {
            vec total = pool_vector(operation == MAXIMUM ? MAXIMUM : ADD, row + i, axis.kernel, axis.dilation * channels, LANES);
            vec_store_part(output + i, pool_result(operation, total, factor), lesser(LANES, channels - i));
        }
    }
}

INLINE void pool_rows(const int operation, const struct pooling *p, void *const *tensors, long unit, float *scratch) {
    struct span rows = take_block(&unit, p->y.output, p->y.block);
    const float *image = (const float *)tensors[1] + unit * p->y.input * p->x.input * p->channels;
    for (long i = 0; i < rows.count; i++)
        pool_down(operation, scratch + i * p->row_length, image, rows.first + i, p);
    for (long i = 0; i < rows.count; i++) {
        float *output = (float *)tensors[0] + (unit * p->y.output + rows.first + i) * p->x.output * p->channels;
        if (p->channels == 1)
            pool_along_plane(operation, output, scratch + i * p->row_length, rows.first + i, p);
        else
            pool_along_pixels(operation, output, scratch + i * p->row_length, rows.first + i, p);
    }
}

/* Tensors: output, input. Scratch: a block of rows, each with two vectors to spare after its last window. */
static void pooling(const void *parameters, void *const *tensors, long unit, void *scratch) {
    const struct pooling p = *(const struct pooling *)parameters;
    switch (p.operation) {
    case MAXIMUM: pool_rows(MAXIMUM, &p, tensors, unit, scratch); break;
    case ADD: pool_rows(ADD, &p, tensors, unit, scratch); break;
    default: pool_rows(ADD_SQUARES, &p, tensors, unit, scratch);
    }
}
