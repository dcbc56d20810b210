/* Vector operations that are the same on every instruction set. */

typedef uint32_t uvec __attribute__((vector_size(LANES * 4)));
typedef int64_t lvec __attribute__((vector_size(LANES * 8)));

INLINE vec vec_select(ivec mask, vec a, vec b) { return (vec)((mask & (ivec)a) | (~mask & (ivec)b)); }
INLINE vec vec_abs(vec x) { return (vec)((ivec)x & INT32_MAX); }
INLINE vec vec_with_sign(vec size, vec sign) { return (vec)((ivec)vec_abs(size) | ((ivec)sign & INT32_MIN)); }
INLINE vec vec_scale_add(vec a, float b, vec c) { return vec_fma(a, vec_splat(b), c); }

INLINE vec vec_clamp(vec x, float lowest, float highest) {
    return vec_at_most(vec_at_least(x, vec_splat(lowest)), vec_splat(highest));
}

/* Like vec_load_part, with `rest` in the other lanes. */
INLINE vec vec_load_filled(const float *from, long count, float rest) {
    static const int32_t numbers[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    ivec lanes;
    memcpy(&lanes, numbers, sizeof lanes);
    return vec_select(lanes < (int32_t)count, vec_load_part(from, count), vec_splat(rest));
}

/* A NaN in either operand gives NaN. */
INLINE vec vec_operate(const int operation, vec a, vec b) {
    switch (operation) {
    case ADD: return a + b;
    case SUBTRACT: return a - b;
    case MULTIPLY: return a * b;
    case DIVIDE: return a / b;
    case MAXIMUM: return vec_max(a, b);
    case MINIMUM: return -vec_max(-a, -b);
    case PARAMETRIC_RELU: return vec_select(a < 0, a * b, a);
    default: return vec_fma(b, b, a);
    }
}

/* The value that a reduction starts from. */
INLINE float neutral(const int operation) {
    return operation == MAXIMUM ? -INFINITY : operation == MINIMUM ? INFINITY : 0;
}

/* Reduces the lanes, and puts the result in all of them. */
INLINE vec vec_across(const int operation, vec x) {
    UNROLL for (int lanes = LANES; lanes > 1; lanes /= 2)
        x = vec_operate(operation, vec_zip_low(x, x), vec_zip_high(x, x));
    return x;
}

INLINE void vec_transpose(vec rows[LANES]) {
    UNROLL for (int round = 1; round < LANES; round *= 2) {
        vec zipped[LANES];
        UNROLL for (int i = 0; i < LANES / 2; i++) {
            zipped[2 * i] = vec_zip_low(rows[i], rows[i + LANES / 2]);
            zipped[2 * i + 1] = vec_zip_high(rows[i], rows[i + LANES / 2]);
        }
        UNROLL for (int i = 0; i < LANES; i++)
            rows[i] = zipped[i];
    }
}

/* Runs the statement for each whole vector of a run, with `lanes` a constant, and then for the rest. */
#define FOR_EACH_VECTOR(i, lanes, count, ...) \
    do { \
        long i = 0; \
        for (const long lanes = LANES; i + lanes <= (count); i += lanes) \
            __VA_ARGS__; \
        for (const long lanes = (count) - i; i < (count); i += lanes) \
            __VA_ARGS__; \
    } while (0)

/* Quicker than memcpy on short runs. */
INLINE void copy_floats(float *to, const float *from, long count) {
    FOR_EACH_VECTOR(i, lanes, count, vec_store_part(to + i, vec_load_part(from + i, lanes), lanes));
}

INLINE void fill_floats(float *to, float value, long count) {
    FOR_EACH_VECTOR(i, lanes, count, vec_store_part(to + i, vec_splat(value), lanes));
}

enum { LINE_BYTES = 64 };

/* A prefetch never faults, so it may point anywhere. */
INLINE void prefetch(const void *address) { __builtin_prefetch(address, 0, 2); }

INLINE void prefetch_floats(const float *first, long count) {
    for (long i = 0; i < count; i += LINE_BYTES / sizeof(float))
        prefetch(first + i);
}
