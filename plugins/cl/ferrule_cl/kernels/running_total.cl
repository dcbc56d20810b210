// Running totals of type T along lines. Each work item takes a run of adjacent elements, and the grid's second axis
// cuts lines into parts. If there are several, a first launch with `totals_only` finds the total of each.
//
// The includer defines COMBINE, NEUTRAL and TERM(i), which is element i of the line.
#include "lines.cl"

typedef struct {
    int start, end;
} Run;

INLINE Run my_run(Share share, Lines lines) {
    const uint runs = get_global_size(1) * lines.sharers, length = (share.size + runs - 1) / runs;
    const uint start = min((uint)(get_global_id(1) * lines.sharers + share.sharer) * length, (uint)share.size);
    const Run run = {start, min(start + length, (uint)share.size)};
    return run;
}

// Sets `total` to that of all elements before the run. The whole work-group must call it.
#define TOTAL_BEFORE(total, run, share, lines, scratch, totals, totals_only)                             \
    do {                                                                                                 \
        const int id = get_local_id(0), part = get_global_id(1);                                         \
        T own = NEUTRAL;                                                                                 \
        for (int i = run.start; i < run.end; i++) own = COMBINE(own, TERM(i));                           \
        scratch[id] = own;                                                                               \
        barrier(CLK_LOCAL_MEM_FENCE);                                                                    \
        total = NEUTRAL;                                                                                 \
        if (share.size && !totals_only)                                                                  \
            for (int i = 0; i < part; i++) total = COMBINE(total, totals[i * lines.count + share.line]); \
        for (int i = share.sharer; i > 0; i--) total = COMBINE(total, scratch[id - i * lines.spacing]);  \
        if (share.size && totals_only && share.sharer == lines.sharers - 1)                              \
            totals[part * lines.count + share.line] = COMBINE(total, own);                               \
    } while (0)
