// Tensors that are made from their indices alone: Iota's int64 numbers, and random floats.
#include "common.cl"

enum { COUNTING, UNIFORM, NORMAL };

// SplitMix64's finaliser.
INLINE ulong mixed(ulong x) {
    x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9UL;
    x = (x ^ x >> 27) * 0x94D049BB133111EBUL;
    return x ^ x >> 31;
}

kernel void sequence(TENSOR(long, output), const int items, const int kind, const ulong seed) {
    LOCATE(output);
    const int item = get_global_id(0);
    if (item >= items) return;
    if (kind == COUNTING) {
        output[item] = item;
        return;
    }
    const ulong bits = mixed(mixed(seed) + (item + 1) * 0x9E3779B97F4A7C15UL);
    const float first = (uint)(bits >> 40) * 0x1p-24f, second = (uint)(bits & 0xFFFFFF) * 0x1p-24f;
    ((global float *)output)[item] = kind == UNIFORM ? first : sqrt(-2 * log(1 - first)) * cospi(2 * second);
}
