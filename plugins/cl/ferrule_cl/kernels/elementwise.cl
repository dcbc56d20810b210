// OPERATION, an expression of `a`, `b` and `c`, on up to three broadcast operands of types A, B and C.
// Each work item makes four adjacent results of type T.
#include "activation.cl"
#include "axes.cl"
#include "requantise.cl"

typedef struct {
    int items, row_size, aligned;
    int moving[3];  // Whether each operand moves along a row, or repeats one value.
} Rows;

typedef struct {
    ulong lowest, highest;  // What plain integers are clamped to.
    int a_zero_point, b_zero_point;
    float multiplier;
    Requantiser requantiser;
} Constants;

INLINE float from_half(ushort bits) { return vload_half(0, (const half *)&bits); }

INLINE ushort to_half(float x) {
    ushort bits;
    vstore_half_rte(x, 0, (half *)&bits);
    return bits;
}

// A kernel cannot raise an error, so a divisor of zero gives zero. The lowest value over -1 wraps.
INLINE T divide_integers(T a, T b) { return b == 0 ? 0 : b < 0 && b == (T)-1 ? (T)(0 - (ulong)a) : a / b; }

INLINE T integer_power(T base, T exponent) {
    if (exponent < 0 && base != 1 && base != (T)-1) return 0;
    ulong result = 1, factor = base;
    for (ulong bits = exponent; bits; bits >>= 1, factor *= factor)
        if (bits & 1) result *= factor;
    return result;
}

INLINE T clamp_integer(T x, Constants k) { return x < (T)k.lowest ? (T)k.lowest : x > (T)k.highest ? (T)k.highest : x; }

INLINE T operate(A a, B b, C c, Activation f, Constants k) { return OPERATION; }

#define OPERAND(type, number, from) \
    (number >= OPERANDS ? (QUAD(type))0 : rows.moving[number] ? LOAD4(type, from, count, whole) : (QUAD(type))(*(from)))

kernel void elementwise(TENSOR(const A, first), TENSOR(const B, second), TENSOR(const C, third), TENSOR(T, output),
                        const Rows rows, const Axes axes, const Activation f, const Constants k) {
    LOCATE(first), LOCATE(second), LOCATE(third), LOCATE(output);
    int item = get_global_id(0);
    if (item >= rows.items) return;
    const int4 at = offsets_of(item, axes);
    const int count = rows.row_size - 4 * split_off(&item, axes.axis[0].size);
    const bool whole = rows.aligned && count >= 4;
    const QUAD(A) a = OPERAND(A, 0, first + at.s0);
    const QUAD(B) b = OPERAND(B, 1, second + at.s1);
    const QUAD(C) c = OPERAND(C, 2, third + at.s2);
    const QUAD(T) result = (QUAD(T))(operate(a.s0, b.s0, c.s0, f, k), operate(a.s1, b.s1, c.s1, f, k),
                                     operate(a.s2, b.s2, c.s2, f, k), operate(a.s3, b.s3, c.s3, f, k));
    STORE4(T, result, output + at.s3, count, whole);
}
