// softmax(queries @ keys' * scale + mask) @ values, with no scores in memory. Queries and keys have DEPTH packs in a
// row, and values have WIDTH. A work item holds one query and its sums, which it rescales as larger scores turn up.
// Neighbours read the same keys. With few queries, work items split the keys into slices and add them up at the end.
#define WALKED 5
#include "axes.cl"
#include "lanes.cl"

enum { QUERIES, KEYS, VALUES, MASK, OUTPUT };
#define KEYS_AT_ONCE 4

typedef struct {
    int queries, keys, slices;
    int first_key, first_value;               // In packs, as are the strides of all but the mask.
    int key_stride, value_stride, mask_stride;
    float scale;
} Attention;

// Scores are measured from the largest, unless all so far are masked out.
INLINE float origin(float largest) { return largest == -INFINITY ? 0 : largest; }

kernel void attention(TENSOR(const Packed, queries), TENSOR(const Packed, keys), TENSOR(const Packed, values),
                      TENSOR(const float, mask), TENSOR(Packed, output), local Packed *slice_sums,
                      local float2 *slice_totals, Attention a, Axes axes) {
    LOCATE(queries), LOCATE(keys), LOCATE(values), LOCATE(mask), LOCATE(output);
    COMPILED_IN(Attention, a, 0);
    COMPILED_IN(Axes, axes, 1);
    const int id = get_local_id(0), in_group = get_local_size(0) / a.slices, slice = id / in_group;
    const int number = get_group_id(0) * in_group + id % in_group;
    const Offsets at = offsets_of(min(number, a.queries - 1), axes);
    keys += at.of[KEYS] + a.first_key, values += at.of[VALUES] + a.first_value, output += at.of[OUTPUT];

    Packed query[DEPTH], sums[WIDTH];
    UNROLLED for (int i = 0; i < DEPTH; i++) query[i] = queries[at.of[QUERIES] + i];
    UNROLLED for (int i = 0; i < WIDTH; i++) sums[i] = 0;
    float largest = -INFINITY, total = 0;
    for (int first = slice * KEYS_AT_ONCE; first < a.keys; first += a.slices * KEYS_AT_ONCE) {
        float scores[KEYS_AT_ONCE];
        const float before = largest;
        UNROLLED for (int k = 0; k < KEYS_AT_ONCE; k++) {
            const int key = min(first + k, a.keys - 1);
            Packed products = 0;
            UNROLLED for (int i = 0; i < DEPTH; i++) products += query[i] * keys[key * a.key_stride + i];
            const float score = dot(products, (Packed)1) * a.scale;
            scores[k] = mask ? score + mask[at.of[MASK] + key * a.mask_stride] : score;
            largest = fmax(largest, scores[k]);
        }
        const float shrink = exp(before - origin(largest));
        total *= shrink;
        UNROLLED for (int i = 0; i < WIDTH; i++) sums[i] *= shrink;
        UNROLLED for (int k = 0; k < KEYS_AT_ONCE; k++) {
            if (first + k >= a.keys) break;
            const float weight = exp(scores[k] - origin(largest));
            total += weight;
            UNROLLED for (int i = 0; i < WIDTH; i++) sums[i] += weight * values[(first + k) * a.value_stride + i];
        }
    }

    const bool exists = number < a.queries, sliced = SLICED && a.slices > 1;
    if (sliced) {
        slice_totals[id] = (float2)(largest, total);
        UNROLLED for (int i = 0; i < WIDTH; i++) slice_sums[i * get_local_size(0) + id] = sums[i];
    } else if (exists) {
        const float inverse = a.keys ? 1 / total : 0;
        UNROLLED for (int i = 0; i < WIDTH; i++) output[i] = sums[i] * inverse;
    }
#if SLICED
    barrier(CLK_LOCAL_MEM_FENCE);
    if (!sliced || !exists) return;
#define FOR_EACH_SLICE(other) for (int other = id % in_group; other < get_local_size(0); other += in_group)
    FOR_EACH_SLICE(other) largest = fmax(largest, slice_totals[other].s0);
    for (int i = slice; i < WIDTH; i += a.slices) {
        Packed sum = 0;
        total = 0;
        FOR_EACH_SLICE(other) {
            const float shrink = exp(slice_totals[other].s0 - origin(largest));
            total += shrink * slice_totals[other].s1;
            sum += shrink * slice_sums[i * get_local_size(0) + other];
        }
        output[i] = sum / total;
    }
#endif
}
