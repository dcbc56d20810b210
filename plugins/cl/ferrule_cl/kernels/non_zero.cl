// The coordinates of the elements that are not zero, as [rank, count]. The input is one line.
#include "any_type.cl"
#include "faults.cl"
#include "running_total.cl"

#define MOST_AXES 8
#define T int
#define COMBINE ADD
#define NEUTRAL 0
#define TERM(i) ((integer_at(input, i, n.type) & (n.type.is_float ? INT_MAX : -1L)) != 0)

typedef struct {
    ElementType type;
    int count, rank;
    Divisor sizes[MOST_AXES];  // Innermost first.
} NonZero;

kernel void non_zero(TENSOR(const long, input), TENSOR(long, output), TENSOR(int, totals), local int *scratch,
                     const Lines lines, const int totals_only, const NonZero n, FAULTS) {
    LOCATE(input), LOCATE(output), LOCATE(totals);
    const Share share = my_share(lines);
    const Run run = my_run(share, lines);
    int found;
    TOTAL_BEFORE(found, run, share, lines, scratch, totals, totals_only);
    if (totals_only) return;
    for (int i = run.start; i < run.end; i++) {
        if (!TERM(i)) continue;
        int rest = i;
        UNROLLED for (int axis = 0; axis < MOST_AXES; axis++)
            if (axis < n.rank && found < n.count)
                output[(n.rank - 1 - axis) * n.count + found] = split_off(&rest, n.sizes[axis]);
        found++;
    }
    const bool is_last = share.line == 0 && share.sharer == lines.sharers - 1;
    if (is_last && get_global_id(1) == get_global_size(1) - 1 && found != n.count) REPORT(found, n.count);
}
