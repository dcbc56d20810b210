/* Softmax of bytes along the last axis. It works in doubles, so that its floats are the correctly rounded ones. */

/* Tensors: output, input, and a double for each byte: e to the power of its value. A unit is one row.
 * Scratch: a row of floats. */
static void quantised_softmax(const void *parameters, void *const *tensors, long unit, void *scratch) {
    const struct quantised_softmax *p = parameters;
    const uint8_t *input = (const uint8_t *)tensors[1] + unit * p->length;
    const double *powers = tensors[2];
    double totals[4] = {0};
    long i = 0, length = p->length;
    for (; i + 4 <= length; i += 4)
        UNROLL for (int chain = 0; chain < 4; chain++)
            totals[chain] += powers[input[i + chain]];
    for (; i < length; i++)
        totals[0] += powers[input[i]];
    double factor = 1 / (totals[0] + totals[1] + totals[2] + totals[3]);
    float *shares = scratch;
    NO_UNROLL for (i = 0; i < length; i++)
        shares[i] = powers[input[i]] * factor;
    quantise_bytes((uint8_t *)tensors[0] + unit * length, shares, length, p->divisor, &p->output);
}
