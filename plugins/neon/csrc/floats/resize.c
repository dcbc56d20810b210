/* Nearest and bilinear resizing of float images. NCHW planes come as images of one channel. */

INLINE void blend(float *output, const float *a, const float *b, float weight, long count) {
    FOR_EACH_VECTOR(i, lanes, count, {
        vec first = vec_load_part(a + i, lanes) * (1 - weight);
        vec_store_part(output + i, vec_scale_add(vec_load_part(b + i, lanes), weight, first), lanes);
    });
}

INLINE long next_sample(const struct samples *axis, long index) { return lesser(axis->first[index] + 1, axis->input - 1); }

static void resize_plane_row(float *restrict output, const float *restrict row, const struct samples *x, bool linear) {
    if (linear)
        for (long i = 0; i < x->output; i++)
            output[i] = row[x->first[i]] * (1 - x->weights[i]) + row[next_sample(x, i)] * x->weights[i];
    else
        for (long i = 0; i < x->output; i++)
            output[i] = row[x->first[i]];
}

INLINE void resize_row(float *restrict output, const float *restrict row, const struct samples x, long channels) {
    for (long i = 0; i < x.output && x.weights; i++)
        blend(output + i * channels, row + x.first[i] * channels, row + next_sample(&x, i) * channels, x.weights[i], channels);
    for (long i = 0; i < x.output && !x.weights; i++)
        copy_floats(output + i * channels, row + x.first[i] * channels, channels);
}

/* Tensors: output, input. A unit is one output row. Scratch: one input row. An axis without weights is not blended. */
static void resize(const void *parameters, void *const *tensors, long unit, void *scratch) {
    const struct resize *p = parameters;
    float *output = (float *)tensors[0] + unit * p->x.output * p->channels;
    long y = take_index(&unit, p->y.output), length = p->x.input * p->channels;
    const float *image = (const float *)tensors[1] + unit * p->y.input * length, *row = image + p->y.first[y] * length;
    if (p->y.weights) {
        blend(scratch, row, image + next_sample(&p->y, y) * length, p->y.weights[y], length);
        row = scratch;
    }
    if (p->channels == 1)
        resize_plane_row(output, row, &p->x, p->x.weights);
    else if (p->channels == LANES)
        resize_row(output, row, p->x, LANES);
    else
        resize_row(output, row, p->x, p->channels);
}
