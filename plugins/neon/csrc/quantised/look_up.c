/* Any function of one quantised value, as a table that is indexed by the value's bits. */

static void look_up_bytes(uint8_t *output, const uint8_t *input, long length, const uint8_t *entries) {
    bvec table[256 / VECTOR_BYTES];
    memcpy(table, entries, sizeof table);
    FOR_EACH_BVEC(length, bvec_store_part(output + at, bvec_look_up(table, bvec_load_part(input + at, count)), count));
}

#define LOOK_UP(input_type, output_type) \
    for (long i = block.first; i < block.first + block.count; i++) \
        ((output_type *)output)[i] = ((const output_type *)table)[((const input_type *)input)[i]]

/* Tensors: output, input, table. */
static void look_up(const void *parameters, void *const *tensors, long unit, void *scratch) {
    const struct conversion *p = parameters;
    struct span block = take_block(&unit, p->size, p->block);
    uint8_t *output = tensors[0], *input = tensors[1], *table = tensors[2];
    if (is_byte(&p->input) && is_byte(&p->output))
        look_up_bytes(output + block.first, input + block.first, block.count, table);
    else if (is_byte(&p->input))
        LOOK_UP(uint8_t, uint16_t);
    else if (is_byte(&p->output))
        LOOK_UP(uint16_t, uint8_t);
    else
        LOOK_UP(uint16_t, uint16_t);
}
