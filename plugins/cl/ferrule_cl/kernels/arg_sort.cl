// One pass of a stable merge sort along the middle axis of [outer, size, inner]. It merges `fan` sorted runs at a time:
// each work item finds its element's place by a binary search in the other runs. The first pass has no `order`.
#include "any_type.cl"

typedef struct {
    ElementType type;
    int items, descending, run, fan;
    Divisor size, inner;
} Sort;

#define INDEX(place) (first_pass ? (place) : (int)order[start + (place) * s.inner.value])
#define KEY(place) (key_at(input, start + INDEX(place) * s.inner.value, s.type) ^ -(long)s.descending)

kernel void arg_sort(TENSOR(const long, input), TENSOR(const long, order), TENSOR(long, output), const Sort s) {
    const bool first_pass = s.run == 1;
    LOCATE(input), LOCATE(order), LOCATE(output);
    int outer = get_global_id(0);
    if (outer >= s.items) return;
    const int inner = split_off(&outer, s.inner), place = split_off(&outer, s.size);
    const int start = outer * s.size.value * s.inner.value + inner, own_run = place / s.run;
    const int first_run = own_run - own_run % s.fan, runs = (s.size.value - 1) / s.run + 1;
    const long key = KEY(place);
    int target = first_run * s.run + place % s.run;
    for (int run = first_run; run < min(first_run + s.fan, runs); run++) {
        int low = run * s.run, count = run == own_run ? 0 : min(s.run, s.size.value - low);
        while (count > 0) {
            const int skipped = count / 2;
            const long other = KEY(low + skipped);
            const bool before = other < key || (other == key && run < own_run);
            low += before ? skipped + 1 : 0;
            count = before ? count - skipped - 1 : skipped;
        }
        target += low - run * s.run;
    }
    output[start + target * s.inner.value] = INDEX(place);
}
