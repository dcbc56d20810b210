/* Arithmetic on two quantised tensors. */

static void add_byte_run(uint8_t *output, const uint8_t *a, const uint8_t *b, long length, const struct byte_addition *addition) {
    const struct byte_addition p = *addition;
    const struct byte_range range = byte_range(&p.output);
    const bvec a_flip = bvec_splat(sign_flip(&p.a)), b_flip = bvec_splat(sign_flip(&p.b));
    FOR_EACH_BVEC(length, ({
        ivec left[4], right[4], steps[4];
        bvec_spread(bvec_load_part(a + at, count) ^ a_flip, left);
        bvec_spread(bvec_load_part(b + at, count) ^ b_flip, right);
        UNROLL for (int i = 0; i < 4; i++)
            steps[i] = ivec_multiply_add(left[i], p.a_factor, ivec_multiply_add(right[i], p.b_factor, ivec_splat(p.constant))) >> p.shift;
        bvec_store_part(output + at, stored_bytes(steps, &range), count);
    }));
}

/* Tensors: output, a and b, all of one shape. */
static void byte_addition(const void *parameters, void *const *tensors, long unit, void *scratch) {
    const struct flat_addition *p = parameters;
    struct span block = take_block(&unit, p->size, p->block);
    uint8_t *output = tensors[0], *a = tensors[1], *b = tensors[2];
    add_byte_run(output + block.first, a + block.first, b + block.first, block.count, &p->addition);
}

/* Without a divisor it is a multiplication by the integer rule, with its one factor in `a_scale`: multiplying two exact
 * floats rounds just as converting their integer product does. Else it is the operation on real values, quantised. */
INLINE vec operate_on_steps(const struct quantised_arithmetic *p, vec left, vec right) {
    return p->divisor ? vec_operate(p->operation, left * p->a_scale, right * p->b_scale) / p->divisor : left * right * p->a_scale;
}

/* An input's stride is 1, or 0 to repeat a value. */
static void operate_on_bytes(uint8_t *output, const uint8_t *a, const uint8_t *b, long length, const struct quantised_arithmetic *p) {
    const struct byte_range range = byte_range(&p->output);
    for (long at = 0; at < length; at += VECTOR_BYTES) {
        long count = lesser(VECTOR_BYTES, length - at);
        ivec left[4], right[4], steps[4];
        spread_centred(p->grid.strides[1].column ? bvec_load_part(a + at, count) : bvec_splat(*a), &p->a, left);
        spread_centred(p->grid.strides[2].column ? bvec_load_part(b + at, count) : bvec_splat(*b), &p->b, right);
        UNROLL for (int i = 0; i < 4; i++)
            steps[i] = whole_steps(operate_on_steps(p, ivec_to_floats(left[i]), ivec_to_floats(right[i])));
        bvec_store_part(output + at, stored_bytes(steps, &range), count);
    }
}

INLINE vec load_steps(const void *tensor, long row, long stride, long column, long lanes, const struct storage *storage) {
    return stride ? load_real(tensor, row + column, lanes, storage) : vec_splat(load_real(tensor, row, 1, storage)[0]);
}

/* Tensors: output, a, b, which broadcast. One input may be float32. */
static void quantised_arithmetic(const void *parameters, void *const *tensors, long unit, void *scratch) {
    const struct quantised_arithmetic *p = parameters;
    const struct strides *strides = p->grid.strides;
    struct grid_block block = grid_block(&p->grid, unit);
    uint8_t *output = tensors[0], *left = tensors[1], *right = tensors[2];
    bool bytes = is_byte(&p->a) && is_byte(&p->b) && is_byte(&p->output);
    for (long row = 0; row < block.rows; row++) {
        long starts[3];
        for (int t = 0; t < 3; t++)
            starts[t] = block.offsets[t] + row * strides[t].row;
        if (bytes)
            operate_on_bytes(output + starts[0], left + starts[1], right + starts[2], block.columns, p);
        for (long i = 0; !bytes && i < block.columns; i += LANES) {
            long lanes = lesser(LANES, block.columns - i);
            vec a = load_steps(left, starts[1], strides[1].column, i, lanes, &p->a);
            vec b = load_steps(right, starts[2], strides[2].column, i, lanes, &p->b);
            store_rounded(output, starts[0] + i, lanes, operate_on_steps(p, a, b), &p->output);
        }
    }
}
