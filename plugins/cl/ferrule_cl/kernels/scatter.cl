// Copies [slices, inner], and combines each element with the updates that are aimed at it.
//
// With few tuples, each work item tries them all. Otherwise two earlier phases thread the tuples of each slice on a
// list: `links` has the first tuple of each slice, and then the successor of each tuple.
#include "coordinates.cl"

enum { CLEAR, LINK, COMBINE };
enum { REPLACE, SUM, PRODUCT, MAX, MIN };

typedef struct {
    int items, phase, combination, slices, tuples;
    Divisor inner;
} Scatter;

INLINE T combined(T a, T b, int combination) {
    if (combination == SUM) return (WRAPPING)a + (WRAPPING)b;
    if (combination == PRODUCT) return (WRAPPING)a * (WRAPPING)b;
    return combination == MAX ? LARGER(a, b) : combination == MIN ? SMALLER(a, b) : b;
}

kernel void scatter(TENSOR(const T, input), TENSOR(const long, indices), TENSOR(const T, updates), TENSOR(T, output),
                    TENSOR(int, links), const Scatter s, const Coordinates c, FAULTS) {
    const bool listed = links != 0;
    LOCATE(input), LOCATE(indices), LOCATE(updates), LOCATE(output), LOCATE(links);
    const int item = get_global_id(0);
    if (item >= s.items) return;
    if (s.phase == CLEAR) {
        links[item] = -1;
    } else if (s.phase == LINK) {
        const int slice = slice_of(indices, item, c, fault, launch_number);
        if (slice >= 0) links[s.slices + item] = atomic_xchg(links + slice, item);
    } else {
        int slice = item, latest = -1;
        const int inner = split_off(&slice, s.inner);
        T value = input[item];
        for (int tuple = listed ? links[slice] : 0; tuple >= 0 && tuple < s.tuples;
             tuple = listed ? links[s.slices + tuple] : tuple + 1) {
            if (!listed && slice_of(indices, tuple, c, fault, launch_number) != slice) continue;
            if (s.combination == REPLACE && tuple < latest) continue;
            value = combined(value, updates[tuple * s.inner.value + inner], s.combination);
            latest = tuple;
        }
        output[item] = value;
    }
}
