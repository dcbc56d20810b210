/* Nearest and bilinear resizing of float images. NCHW planes come as images of one channel. */

static void blend(float *output, const float *a, const float *b, float weight, long count) {
    for (long i = 0; i < count; i += LANES) {
        long lanes = lesser(LANES, count - i);
        vec first = vec_load_part(a + i, lanes) * (1 - weight);
        vec_store_part(output + i, vec_scale_add(vec_load_part(b + i, lanes), weight, first), lanes);
    }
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

/* Tensors: output, input. A unit is one output row. Scratch: one input row. An axis without weights is not blended. */
static void resize(const void *parameters, void *const *tensors, long unit, void *scratch) {
    const struct resize p = *(const struct resize *)parameters;
    float *output = (float *)tensors[0] + unit * p.x.output * p.channels;
    long y = take_index(&unit, p.y.output), length = p.x.input * p.channels;
    const float *image = (const float *)tensors[1] + unit * p.y.input * length, *row = image + p.y.first[y] * length;
    if (p.y.weights) {
        blend(scratch, row, image + next_sample(&p.y, y) * length, p.y.weights[y], length);
        row = scratch;
    }
    if (p.channels == 1)
        return resize_plane_row(output, row, &p.x, p.x.weights);
    for (long x = 0; x < p.x.output; x++, output += p.channels) {
        const float *pixel = row + p.x.first[x] * p.channels;
        if (p.x.weights)
            blend(output, pixel, row + next_sample(&p.x, x) * p.channels, p.x.weights[x], p.channels);
        else
            copy_floats(output, pixel, p.channels);
    }
}
