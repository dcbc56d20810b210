// A generated FORMULA on broadcast operands, which OPERANDS lists by type and number. Each work item makes four
// adjacent results of type T. See `formulas.py`.
#include "activation.cl"
#include "axes.cl"
#include "conversions.cl"
#include "faults.cl"
#include "formats.cl"
#include "requantise.cl"

typedef struct {
    int items, row_size, aligned;
    int formats[WALKED];
} Rows;

// The formula's numbers.
typedef struct {
    uint word[WORDS];
} Constants;

INLINE ulong integer_power(ulong base, ulong exponent) {
    ulong result = 1;
    for (; exponent; exponent >>= 1, base *= base)
        if (exponent & 1) result *= base;
    return result;
}

#define FOUR(type) union { QUAD(type) all; type lane[4]; }
#define PARAMETER(type, n) TENSOR(const uchar, input##n),
#define LOAD(type, n)          \
    LOCATE(input##n);          \
    const FOUR(type) quad##n = \
        {read_##type(input##n, at.of[n], rows.formats[n], axes.axis[0].strides[n], count, whole)};
#define TAKE_LANE(type, n) const type in##n = quad##n.lane[lane];

kernel void elementwise(OPERANDS(PARAMETER) TENSOR(uchar, output), const Rows rows, const Axes axes, const Constants k
#if CHECKED
                        , FAULTS
#endif
) {
    LOCATE(output);
    int item = get_global_id(0);
    if (item >= rows.items) return;
    const Offsets at = offsets_of(item, axes);
    const int count = rows.row_size - 4 * split_off(&item, axes.axis[0].size);
    const bool whole = rows.aligned && count >= 4;
    OPERANDS(LOAD)
    FOUR(T) results;
    UNROLLED for (int lane = 0; lane < 4; lane++) {
        OPERANDS(TAKE_LANE)
        FORMULA
        results.lane[lane] = RESULT;
    }
    JOIN(write_, T)(results.all, output, at.of[WALKED - 1], rows.formats[WALKED - 1], count, whole);
}
