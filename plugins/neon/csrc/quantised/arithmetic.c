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

/* Without a divisor it is a multiplication by the integer rule, with its one factor in `a_scale`: multiplying two exact
 * floats rounds just as converting their integer product does. Else it is the operation on real values, quantised. */
INLINE vec operate_on_steps(const int operation, bool divides, const struct quantised_arithmetic *p, vec a, vec b) {
    return divides ? vec_operate(operation, a * p->a_scale, b * p->b_scale) / p->divisor : a * b * p->a_scale;
}

INLINE void spread_steps(const uint8_t *from, long count, const struct storage *storage, vec steps[4]) {
    ivec spread[4];
    bvec_spread(bvec_load_part(from, count) ^ sign_flip(storage), spread);
    UNROLL for (int i = 0; i < 4; i++)
        steps[i] = ivec_to_floats(spread[i] - unsigned_zero(storage));
}

static void multiply_byte_run(uint8_t *output, const uint8_t *a, const uint8_t *b, long length, const struct quantised_arithmetic p) {
    const struct byte_range range = byte_range(&p.output);
    FOR_EACH_BVEC(length, ({
        vec left[4], right[4];
        ivec steps[4];
        spread_steps(a + at, count, &p.a, left), spread_steps(b + at, count, &p.b, right);
        UNROLL for (int i = 0; i < 4; i++)
            steps[i] = vec_to_steps(operate_on_steps(MULTIPLY, false, &p, left[i], right[i]));
        bvec_store_part(output + at, stored_bytes(steps, &range), count);
    }));
}

enum { FLOAT_RUN = 256 };

INLINE const float *steps_as_floats(float *floats, const uint8_t *from, long count, const struct storage *storage) {
    if (storage->element == FLOAT32)
        return (const float *)from;
    if (is_byte(storage))
        dequantise_bytes(floats, from, count, 1, storage);
    else
        FOR_EACH_VECTOR(i, lanes, count, vec_store(floats + i, ivec_to_floats(load_centred(from, i, lanes, storage))));
    return floats;
}

/* All else goes through short runs of floats. */
static void operate_in_floats(uint8_t *output, const uint8_t *a, const uint8_t *b, long length, const struct quantised_arithmetic p) {
    float results[FLOAT_RUN], others[FLOAT_RUN];
    for (long at = 0; at < length; at += FLOAT_RUN) {
        long count = lesser(FLOAT_RUN, length - at);
        const float *left = steps_as_floats(results, a + at * ELEMENT_BYTES[p.a.element], count, &p.a);
        const float *right = steps_as_floats(others, b + at * ELEMENT_BYTES[p.b.element], count, &p.b);
        FOR_EACH_VECTOR(i, lanes, count, {
            vec steps = operate_on_steps(p.operation, p.divisor, &p, vec_load_part(left + i, lanes), vec_load_part(right + i, lanes));
            is_byte(&p.output) ? vec_store(results + i, steps) : store_rounded(output, at + i, lanes, steps, &p.output);
        });
        if (is_byte(&p.output))
            round_to_bytes(false, output + at, results, count, 1, &p.output);
    }
}

INLINE void operate_on_quantised(const int adds, const struct quantised_arithmetic *p, void *const *tensors, long unit, uint8_t *scratch) {
    struct grid_block block = grid_block(&p->grid, unit);
    long length = block.rows * block.columns;
    uint8_t *output = (uint8_t *)tensors[0] + block.offsets[0] * ELEMENT_BYTES[p->output.element];
    const uint8_t *a = dense_block(&p->grid, &block, 1, tensors[1], p->a.element, scratch);
    scratch += round_up(length * ELEMENT_BYTES[p->a.element], VECTOR_BYTES);
    const uint8_t *b = dense_block(&p->grid, &block, 2, tensors[2], p->b.element, scratch);
    if (adds)
        add_byte_run(output, a, b, length, &p->addition);
    else if (!p->divisor && is_byte(&p->output))
        multiply_byte_run(output, a, b, length, *p);
    else
        operate_in_floats(output, a, b, length, *p);
}

/* Tensors: output, a, b, which broadcast. One input may be float32. A block is whole rows, or part of one.
 * Scratch: a block of each input, with a vector to spare. */
static void quantised_arithmetic(const void *parameters, void *const *tensors, long unit, void *scratch) {
    operate_on_quantised(false, parameters, tensors, unit, scratch);
}

/* Likewise, by the formula in `addition`. */
static void byte_addition(const void *parameters, void *const *tensors, long unit, void *scratch) {
    operate_on_quantised(true, parameters, tensors, unit, scratch);
}
