/* Loading and storing 8 and 16-bit integers as 32-bit lanes. `count` is from 1 to LANES. */

#define NARROW_INTEGERS(CASE) CASE(UINT8, uint8_t) CASE(INT8, int8_t) CASE(UINT16, uint16_t) CASE(INT16, int16_t)

INLINE void copy_lanes(void *to, const void *from, long count, const int element_bytes) {
    if (count == LANES)
        memcpy(to, from, LANES * element_bytes);
    else
        memcpy(to, from, count * element_bytes);
}

/* Stored values less the zero point. */
INLINE ivec load_centred(const void *tensor, long index, long count, const struct storage *storage) {
#define LOAD(name, type) \
    case name: { \
        type stored __attribute__((vector_size(LANES * sizeof(type)))) = {0}; \
        copy_lanes(&stored, (const type *)tensor + index, count, sizeof(type)); \
        return __builtin_convertvector(stored, ivec) - (int32_t)storage->zero_point; \
    }
    switch (storage->element) {
        NARROW_INTEGERS(LOAD)
    default: return (ivec){0};
    }
#undef LOAD
}

/* Rounds half to even, adds the zero point and saturates. NaN becomes the lowest value. */
INLINE void store_rounded(void *tensor, long index, long count, vec steps, const struct storage *storage) {
    float lowest = storage->lowest - storage->zero_point, highest = storage->highest - storage->zero_point;
    vec kept = vec_clamp(vec_select(steps == steps, steps, vec_splat(lowest)), lowest, highest);
    ivec values = __builtin_convertvector(vec_round(kept), ivec) + (int32_t)storage->zero_point;
#define STORE(name, type) \
    case name: { \
        type stored __attribute__((vector_size(LANES * sizeof(type)))); \
        stored = __builtin_convertvector(values, __typeof__(stored)); \
        copy_lanes((type *)tensor + index, &stored, count, sizeof(type)); \
        return; \
    }
    switch (storage->element) {
        NARROW_INTEGERS(STORE)
        STORE(INT32, int32_t)
    default: return;
    }
#undef STORE
}
