/* One pass over a tensor: casts, quantising, dequantising and activations. */

enum { CONVERT_VECTORS = 8 };

INLINE vec load_real(const void *tensor, long index, long lanes, const struct storage *storage) {
    if (storage->element == FLOAT32)
        return vec_load_part((const float *)tensor + index, lanes);
    if (storage->element != FLOAT16)
        return __builtin_convertvector(load_centred(tensor, index, lanes, storage), vec);
    uint16_t bits[LANES] = {0};
    copy_lanes(bits, (const uint16_t *)tensor + index, lanes, LANES, sizeof *bits);
    return vec_load_half(bits);
}

INLINE void store_real(void *tensor, long index, long lanes, vec x, const struct conversion *p) {
    if (p->output.element == FLOAT32) {
        vec_store_part((float *)tensor + index, x, lanes);
    } else if (p->output.element == FLOAT16) {
        uint16_t bits[LANES];
        vec_store_half(bits, x);
        copy_lanes((uint16_t *)tensor + index, bits, lanes, LANES, sizeof *bits);
    } else {
        store_rounded(tensor, index, lanes, x / p->divisor, &p->output);
    }
}

/* Tensors: output, input. */
static void convert(const void *parameters, void *const *tensors, long unit, void *scratch) {
    const struct conversion p = *(const struct conversion *)parameters;
    struct span block = take_block(&unit, p.size, p.block);
    void *output = tensors[0], *input = tensors[1];
    bool plain = p.epilogue.function == IDENTITY;
    if (plain && p.input.element == FLOAT32 && is_byte(&p.output))
        return quantise_bytes((uint8_t *)output + block.first, (float *)input + block.first, block.count, p.divisor, &p.output);
    if (plain && is_byte(&p.input) && p.output.element == FLOAT32)
        return dequantise_bytes((float *)output + block.first, (uint8_t *)input + block.first, block.count, p.epilogue.scale, &p.input);
    long i = block.first, end = block.first + block.count;
    for (; i + CONVERT_VECTORS * LANES <= end; i += CONVERT_VECTORS * LANES) {
        vec values[CONVERT_VECTORS];
        UNROLL for (int v = 0; v < CONVERT_VECTORS; v++)
            values[v] = load_real(input, i + v * LANES, LANES, &p.input);
        apply_epilogue(values, CONVERT_VECTORS, &p.epilogue);
        UNROLL for (int v = 0; v < CONVERT_VECTORS; v++)
            store_real(output, i + v * LANES, LANES, values[v], &p);
    }
    for (; i < end; i += LANES) {
        vec value = load_real(input, i, lesser(LANES, end - i), &p.input);
        apply_epilogue(&value, 1, &p.epilogue);
        store_real(output, i, lesser(LANES, end - i), value, &p);
    }
}
