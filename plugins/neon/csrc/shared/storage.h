/* Loading and storing 8 and 16-bit integers as 32-bit lanes. `count` is from 1 to LANES. */

typedef uint16_t halves __attribute__((vector_size(LANES * 2)));

/* Stored values less the zero point. Flipping the sign bit turns a signed value into an unsigned one with an offset. */
INLINE ivec load_centred(const void *tensor, long index, long count, const struct storage *storage) {
    int32_t sign = storage->element == INT8 ? 0x80 : storage->element == INT16 ? 0x8000 : 0;
    if (storage->element == UINT8 || storage->element == INT8)
        return (ivec_load_bytes((const uint8_t *)tensor + index, count) ^ sign) - (int32_t)(storage->zero_point + sign);
    halves stored = {0};
    copy_lanes(&stored, (const uint16_t *)tensor + index, count, LANES, 2);
    return (__builtin_convertvector(stored, ivec) ^ sign) - (int32_t)(storage->zero_point + sign);
}

/* A storage's range in steps from its zero point. */
struct step_range {
    vec lowest, highest;
    int32_t zero_point;
};

INLINE struct step_range step_range(const struct storage *storage) {
    long zero = storage->zero_point;
    return (struct step_range){vec_splat(storage->lowest - zero), vec_splat(storage->highest - zero), zero};
}

/* Rounds half to even, adds the zero point and saturates. */
INLINE ivec stored_values(vec steps, struct step_range range) {
    return vec_to_integers(vec_at_most(vec_at_least(steps, range.lowest), range.highest)) + range.zero_point;
}

/* NaN becomes the lowest value. */
INLINE void store_rounded(void *tensor, long index, long count, vec steps, const struct storage *storage) {
    struct step_range range = step_range(storage);
    ivec values = stored_values(vec_select(steps == steps, steps, range.lowest), range);
    if (storage->element == UINT8 || storage->element == INT8) {
        ivec_store_bytes((uint8_t *)tensor + index, values, count);
    } else if (storage->element == INT32) {
        vec_store_part((float *)tensor + index, (vec)values, count);
    } else {
        halves stored = __builtin_convertvector(values, halves);
        copy_lanes((uint16_t *)tensor + index, &stored, count, LANES, 2);
    }
}
