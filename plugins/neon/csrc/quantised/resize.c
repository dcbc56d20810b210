/* Resizing of byte images. Blending rounds just as it does between a Dequantize and a Quantize. */

INLINE long following(const struct blended_axis *axis, long index) { return lesser(axis->first[index] + 1, axis->input - 1); }

/* Reads and writes whole vectors. */
INLINE void blend_unfused(float *output, const float *a, const float *b, float weight, long count) {
    for (long i = 0; i < count; i += LANES)
        vec_store(output + i, vec_load(a + i) * (1 - weight) + vec_load(b + i) * weight);
}

static void repeat_pixels(uint8_t *restrict output, const uint8_t *restrict row, const struct blended_axis x, long channels) {
    if (channels == 1)
        for (long i = 0; i < x.output; i++)
            output[i] = row[x.first[i]];
    else
        for (long i = 0; i < x.output; i++, output += channels)
            FOR_EACH_BVEC(channels, bvec_store_part(output + at, bvec_load_part(row + x.first[i] * channels + at, count), count));
}

/* Tensors: output, input. A unit is one output row. Without weights, pixels are only copied.
 * Scratch: two input rows and an output row of floats, each with a vector to spare. */
static void quantised_resize(const void *parameters, void *const *tensors, long unit, void *scratch) {
    const struct quantised_resize p = *(const struct quantised_resize *)parameters;
    uint8_t *output = (uint8_t *)tensors[0] + unit * p.x.output * p.channels;
    long y = take_index(&unit, p.y.output), length = p.x.input * p.channels;
    const uint8_t *image = (const uint8_t *)tensors[1] + unit * p.y.input * length;
    if (!p.x.weights)
        return repeat_pixels(output, image + p.y.first[y] * length, p.x, p.channels);
    float *row = scratch, *next = row + length + LANES, *results = next + length + LANES;
    vec_store(row + length, vec_splat(0)), vec_store(next + length, vec_splat(0));
    dequantise_bytes(row, image + p.y.first[y] * length, length, p.scale, &p.input);
    dequantise_bytes(next, image + following(&p.y, y) * length, length, p.scale, &p.input);
    blend_unfused(row, row, next, p.y.weights[y], length);
    for (long x = 0; p.channels == 1 && x < p.x.output; x++)
        results[x] = row[p.x.first[x]] * (1 - p.x.weights[x]) + row[following(&p.x, x)] * p.x.weights[x];
    for (long x = 0; p.channels > 1 && x < p.x.output; x++)
        blend_unfused(results + x * p.channels, row + p.x.first[x] * p.channels, row + following(&p.x, x) * p.channels, p.x.weights[x], p.channels);
    quantise_bytes(output, results, p.x.output * p.channels, p.divisor, &p.output);
}
