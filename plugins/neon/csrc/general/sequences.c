/* Layers without inputs. The one tensor is the output, and a unit is a run of it. */

#include <sys/random.h>

static void iota(const void *parameters, void *const *tensors, long unit, void *scratch) {
    long first = unit * RUN_LENGTH, count = lesser(RUN_LENGTH, ((const struct sequence *)parameters)->size - first);
    int64_t *to = (int64_t *)tensors[0] + first;
    FOR_RUN(to[i] = first + i);
}

/* One unit, before draw_numbers. Asking the system each time keeps forked processes apart. */
static void draw_key(const void *parameters, void *const *tensors, long unit, void *scratch) {
    unsigned long *key = ((const struct sequence *)parameters)->key;
    if (getentropy(key, sizeof *key))
        *key += 0x632be59bd9b4e019;
}

/* The mixers are those of SplitMix64 and MurmurHash3. */
INLINE uint64_t mix_long(uint64_t x) {
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
    x = (x ^ x >> 27) * 0x94d049bb133111eb;
    return x ^ x >> 31;
}

INLINE uvec mix_lanes(uvec x) {
    x = (x ^ x >> 16) * 0x85ebca6b;
    x = (x ^ x >> 13) * 0xc2b2ae35;
    return x ^ x >> 16;
}

INLINE vec uniform_numbers(uvec counters, uint64_t key) {
    uvec bits = mix_lanes(mix_lanes(counters + (uint32_t)key) ^ (uint32_t)(key >> 32));
    return __builtin_convertvector((ivec)(bits >> 8), vec) * 0x1p-24f;
}

/* Each number is a hash of the key and its place, whatever the threads. Normal ones use Box and Muller's method. */
static void draw_numbers(const void *parameters, void *const *tensors, long unit, void *scratch) {
    const struct sequence *p = parameters;
    long first = unit * RUN_LENGTH, count = lesser(RUN_LENGTH, p->size - first);
    uint64_t key = mix_long(*p->key + unit * 0x9e3779b97f4a7c15);
    uvec counters = {0};
    for (int lane = 0; lane < LANES; lane++)
        counters[lane] = lane;
    for (long i = 0; i < count; i += LANES, counters += LANES) {
        vec x = uniform_numbers(counters, key);
        if (p->normal)
            x = vec_sqrt(vec_log(1 - x) * -2) * vec_sine(uniform_numbers(counters + RUN_LENGTH, key) * 6.28318531f, 0);
        vec_store_part((float *)tensors[0] + first + i, x, lesser(LANES, count - i));
    }
}
