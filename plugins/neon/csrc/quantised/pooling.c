/* Pooling of 8 and 16-bit integers, with exact sums. Lanes are channels. */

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

/* The maxima or sums of a window of bytes, requantised. Without multipliers, maxima are stored as they are. */
INLINE bvec pool_bytes(const struct quantised_pooling *p, const uint8_t *input, const uint8_t *end, long rows, long columns,
                       const float *multiplier, const struct byte_range *range) {
    const bvec flip = bvec_splat(sign_flip(&p->input));
    bvec largest = {0};
    ivec totals[4] = {0}, values[4];
    for (long y = 0; y < rows; y++, input += p->y.dilation * p->x.input * p->channels)
        for (long x = 0; x < columns; x++) {
            bvec bytes = bvec_load_before(input + x * p->x.dilation * p->channels, end) ^ flip;
            if (p->operation == MAXIMUM) {
                largest = bvec_max(largest, bytes);
            } else {
                bvec_spread(bytes, values);
                UNROLL for (int i = 0; i < 4; i++)
                    totals[i] += values[i];
            }
        }
    if (!multiplier)
        return largest ^ flip;
    if (p->operation == MAXIMUM)
        bvec_spread(largest, totals);
    int32_t zeros = unsigned_zero(&p->input) * (p->operation == MAXIMUM ? 1 : rows * columns);
    UNROLL for (int i = 0; i < 4; i++)
        totals[i] = vec_to_steps(ivec_to_floats(totals[i] - zeros) * *multiplier);
    return stored_bytes(totals, range);
}

/* With one channel, the lanes run along the window's rows. */
static int32_t sum_plane_window(const struct quantised_pooling *p, const uint8_t *input, long rows, long columns) {
    int32_t total = -unsigned_zero(&p->input) * rows * columns;
    uint8_t flip = sign_flip(&p->input);
    for (long y = 0; y < rows; y++, input += p->y.dilation * p->x.input)
        for (long x = 0; x < columns; x++)
            total += input[x] ^ flip;
    return total;
}

/* A unit is some channels of one output row. */
INLINE void pool_row(const int bytes, const struct quantised_pooling p, void *const *tensors, long unit) {
    struct span channels = take_block(&unit, p.channels, p.channel_block);
    long target = unit * p.x.output * p.channels, y = take_index(&unit, p.y.output), last = channels.first + channels.count;
    struct span rows = taps_inside(&p.y, y);
    long row = unit * p.y.input + tap_position(&p.y, y, rows.first);
    uint8_t *output = tensors[0], *input = tensors[1], *end = input + (unit + 1) * p.y.input * p.x.input * p.channels;
    const struct byte_range range = byte_range(&p.output);
    for (long x = 0; x < p.x.output; x++, target += p.channels) {
        struct span columns = taps_inside(&p.x, x);
        long source = (row * p.x.input + tap_position(&p.x, x, columns.first)) * p.channels;
        const float *multiplier = p.multipliers ? p.multipliers + y * p.x.output + x : NULL;
        if (bytes && p.channels == 1 && p.operation == ADD && p.x.dilation == 1) {
            float total = sum_plane_window(&p, input + source, rows.count, columns.count);
            store_rounded(output, target, 1, vec_splat(total * *multiplier), &p.output);
            continue;
        }
        for (long i = channels.first; bytes && i < last; i += VECTOR_BYTES) {
            bvec result = pool_bytes(&p, input + source + i, end, rows.count, columns.count, multiplier, &range);
            bvec_store_part(output + target + i, result, lesser(VECTOR_BYTES, last - i));
        }
        for (long i = channels.first; !bytes && i < last; i += LANES) {
            long lanes = lesser(LANES, last - i);
            vec result = pool_integers(&p, input, source + i, rows.count, columns.count, lanes);
            store_rounded(output, target + i, lanes, result * *multiplier, &p.output);
        }
    }
}

/* Tensors: output, input. For maxima of bytes, and sums of them that fit in 32 bits. */
static void byte_pooling(const void *parameters, void *const *tensors, long unit, void *scratch) {
    pool_row(true, *(const struct quantised_pooling *)parameters, tensors, unit);
}

/* Likewise for all else, in 64 bits. */
static void quantised_pooling(const void *parameters, void *const *tensors, long unit, void *scratch) {
    pool_row(false, *(const struct quantised_pooling *)parameters, tensors, unit);
}
