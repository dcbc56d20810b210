/* Vectors of bytes. Kernels compute on unsigned ones: flipping the top bit of an int8 adds 128 to it. */

enum { VECTOR_BYTES = sizeof(bvec), OPERAND_BYTES = 4 / LANE_OPERANDS, VALUE_FLIP = SIGNED_VALUES ? 0x80 : 0 };

INLINE bvec bvec_splat(uint8_t value) { return (bvec){0} + value; }
INLINE ivec ivec_splat(int32_t value) { return (ivec){0} + value; }
INLINE ivec ivec_load(const void *from) { ivec x; return memcpy(&x, from, sizeof x), x; }
INLINE bvec bvec_load(const void *from) { return (bvec)ivec_load(from); }
INLINE void ivec_store(void *to, ivec x) { memcpy(to, &x, sizeof x); }
INLINE void bvec_store(void *to, bvec x) { ivec_store(to, (ivec)x); }
INLINE void bvec_store_part(uint8_t *to, bvec x, long count) { bvec_store_piece(to, x, 0, 1, count); }
INLINE vec ivec_to_floats(ivec x) { return __builtin_convertvector(x, vec); }

/* These wrap. */
INLINE ivec ivec_add(ivec a, ivec b) { return (ivec)((uvec)a + (uvec)b); }
INLINE ivec ivec_multiply_add(ivec a, int32_t b, ivec c) { return (ivec)((uvec)a * (uint32_t)b + (uvec)c); }

INLINE ivec lane_numbers(void) { return ivec_load((const int32_t[16]){0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15}); }

/* A whole vector, or as much of one as lies before `end`. */
INLINE bvec bvec_load_before(const uint8_t *from, const uint8_t *end) {
    return __builtin_expect(end - from >= VECTOR_BYTES, true) ? bvec_load(from) : bvec_load_part(from, end - from);
}

/* Runs `body` for each vector of a run, with `at` and `count` set. All but the last have a constant count. */
#define FOR_EACH_BVEC(length, body) \
    do { \
        long at = 0; \
        for (const long count = VECTOR_BYTES; at + count <= (length); at += count) \
            body; \
        const long count = (length) - at; \
        if (count) \
            body; \
    } while (0)

INLINE bool is_byte(const struct storage *storage) { return storage->element == UINT8 || storage->element == INT8; }
INLINE uint8_t sign_flip(const struct storage *storage) { return storage->element == INT8 ? 0x80 : 0; }
INLINE int32_t unsigned_zero(const struct storage *storage) { return storage->zero_point + sign_flip(storage); }

struct byte_range {
    ivec zero; /* In both halves of each lane. */
    bvec lowest, highest, flip;
    long from_zero; /* The range is all bytes, from the zero point up, as after most ReLUs. */
};

INLINE struct byte_range byte_range(const struct storage *storage) {
    uint8_t flip = sign_flip(storage);
    ivec zero = ivec_splat(unsigned_zero(storage) * 0x10001u);
    long lowest = storage->lowest + flip, highest = storage->highest + flip;
    bool from_zero = !unsigned_zero(storage) && lowest == 0 && highest == 255;
    return (struct byte_range){zero, bvec_splat(lowest), bvec_splat(highest), bvec_splat(flip), from_zero};
}

/* Gathers whole steps from the zero point as stored bytes. */
INLINE bvec stored_bytes(const ivec steps[4], const struct byte_range *range) {
    ivec low = halves_gather(steps[0], steps[1]), high = halves_gather(steps[2], steps[3]);
    if (__builtin_expect(range->from_zero, true))
        return bvec_gather(low, high) ^ range->flip;
    bvec bytes = bvec_gather(halves_add(low, range->zero), halves_add(high, range->zero));
    return bvec_min(bvec_max(bytes, range->lowest), range->highest) ^ range->flip;
}

/* For products that fit in 32 bits. */
INLINE ivec scaled_sums(ivec sums, vec multipliers) { return vec_to_integers(ivec_to_floats(sums) * multipliers); }

INLINE void round_to_bytes(const int divides, uint8_t *output, const float *input, long length, float divisor, const struct storage *storage) {
    const struct byte_range range = byte_range(storage);
    FOR_EACH_BVEC(length, ({
        ivec steps[4] = {0};
        UNROLL for (int i = 0; i < 4; i++)
            if (i * LANES < count) {
                vec x = vec_load_part(input + at + i * LANES, lesser(LANES, count - i * LANES));
                steps[i] = vec_to_steps(divides ? x / divisor : x);
            }
        bvec_store_part(output + at, bvec_in_order(stored_bytes(steps, &range)), count);
    }));
}

static void quantise_bytes(uint8_t *output, const float *input, long length, float divisor, const struct storage *storage) {
    round_to_bytes(true, output, input, length, divisor, storage);
}

static void dequantise_bytes(float *output, const uint8_t *input, long length, float scale, const struct storage *storage) {
    const int32_t flip = sign_flip(storage), zero = unsigned_zero(storage);
    long i = 0;
    for (; i + LANES <= length; i += LANES)
        vec_store(output + i, ivec_to_floats((ivec_load_bytes(input + i, LANES) ^ flip) - zero) * scale);
    if (i < length)
        vec_store_part(output + i, ivec_to_floats((ivec_load_bytes(input + i, length - i) ^ flip) - zero) * scale, length - i);
}

/* These two write up to a vector beyond their runs, so they are for scratch that is filled in order. */
INLINE void fill_bytes(uint8_t *to, bvec value, long count) {
    for (uint8_t *end = to + count; to < end;) {
        bvec_store(to, value);
        ADVANCE(to, VECTOR_BYTES); /* Which keeps the loop from becoming a call of memset. */
    }
}

INLINE void copy_flipped(uint8_t *to, const uint8_t *from, long count, const uint8_t *end, bvec flip) {
    for (long i = 0; i < count; i += VECTOR_BYTES)
        bvec_store(to + i, bvec_load_before(from + i, end) ^ flip);
}
