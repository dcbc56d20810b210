// The sum or product of each element and those before it. Integers are unsigned, and so wrap.
#include "running_total.cl"

#define COMBINE(a, b) (T)(is_product ? (WRAPPING)(a) * (b) : (WRAPPING)(a) + (b))
#define NEUTRAL (is_product ? (T)1 : (T)-0.0f)
#define TERM(i) input[share.start + (i) * lines.inner.value]

kernel void cumulative(TENSOR(const T, input), TENSOR(T, output), TENSOR(T, totals), local T *scratch,
                       const Lines lines, const int totals_only, const int is_product) {
    LOCATE(input), LOCATE(output), LOCATE(totals);
    const Share share = my_share(lines);
    const Run run = my_run(share, lines);
    T total;
    TOTAL_BEFORE(total, run, share, lines, scratch, totals, totals_only);
    for (int i = run.start; i < run.end && !totals_only; i++) {
        total = COMBINE(total, TERM(i));
        output[share.start + i * lines.inner.value] = total;
    }
}
