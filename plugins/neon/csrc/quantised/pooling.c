/* Pooling of 8 and 16-bit integers, with exact 64-bit sums. Lanes are channels. */

static int64_t integer_root(int64_t square) {
    int64_t root = sqrt(square);
    while (root * root > square)
        root--;
    while ((root + 1) * (root + 1) <= square)
        root++;
    return root;
}

/* The maximum, sum or fixed-point root of one window, whose first pixel inside the input is at `index`. */
INLINE vec pool_integers(const struct quantised_pooling *p, const void *input, long index, long rows, long columns,
                         long lanes) {
    ivec largest = (ivec){0} + (int32_t)(p->input.lowest - p->input.zero_point);
    lvec total = {0};
    for (long y = 0; y < rows; y++, index += p->y.dilation * p->x.input * p->channels)
        for (long x = 0; x < columns; x++) {
            ivec values = load_centred(input, index + x * p->x.dilation * p->channels, lanes, &p->input);
            lvec wide = __builtin_convertvector(values, lvec);
            if (p->operation == MAXIMUM)
                largest = (ivec)vec_select(values > largest, (vec)values, (vec)largest);
            else
                total += p->operation == ADD ? wide : wide * wide;
        }
    for (long lane = 0; p->operation == ADD_SQUARES && lane < lanes; lane++)
        total[lane] = integer_root(total[lane] << 2 * p->fraction_bits);
    return p->operation == MAXIMUM ? __builtin_convertvector(largest, vec) : __builtin_convertvector(total, vec);
}

/* Tensors: output, input. A unit is one output row. */
static void quantised_pooling(const void *parameters, void *const *tensors, long unit, void *scratch) {
    const struct quantised_pooling p = *(const struct quantised_pooling *)parameters;
    long target = unit * p.x.output * p.channels, y = take_index(&unit, p.y.output);
    struct span rows = taps_inside(&p.y, y);
    long row = unit * p.y.input + tap_position(&p.y, y, rows.first);
    for (long x = 0; x < p.x.output; x++, target += p.channels) {
        struct span columns = taps_inside(&p.x, x);
        long source = (row * p.x.input + tap_position(&p.x, x, columns.first)) * p.channels;
        for (long i = 0; i < p.channels; i += LANES) {
            long lanes = lesser(LANES, p.channels - i);
            vec result = pool_integers(&p, tensors[1], source + i, rows.count, columns.count, lanes);
            store_rounded(tensors[0], target + i, lanes, result * p.multipliers[y * p.x.output + x], &p.output);
        }
    }
}
