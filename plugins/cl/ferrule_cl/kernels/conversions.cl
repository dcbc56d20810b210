// Floats that a device need not compute with, held as bits.
#include "common.cl"

INLINE float from_float16(ushort bits) { return vload_half(0, (const half *)&bits); }

INLINE ushort to_float16(float x) {
    ushort bits;
    vstore_half_rte(x, 0, (half *)&bits);
    return bits;
}

INLINE float from_bfloat16(ushort bits) { return as_float((uint)bits << 16); }

INLINE ushort to_bfloat16(float x) {
    const uint bits = as_uint(x);
    return isnan(x) ? bits >> 16 | 0x40 : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
}

INLINE float from_float64(ulong bits) {
    const int exponent = (bits >> 52 & 0x7FF) - 1023, dropped = clamp(-97 - exponent, 29, 63);
    const ulong fraction = bits & ((1UL << 52) - 1), whole = fraction | 1UL << 52;
    const uint rounded = (whole + (1UL << (dropped - 1)) - 1 + (whole >> dropped & 1)) >> dropped;
    const uint beyond = exponent == 1024 && fraction ? 0x7FC00000 : 0x7F800000;
    return as_float((uint)(bits >> 63) << 31 | (exponent > 127 ? beyond : (max(exponent + 126, 0) << 23) + rounded));
}

INLINE ulong to_float64(float x) {
    const uint bits = as_uint(x) & INT_MAX, shift = max((int)clz(bits) - 8, 0);  // Makes a subnormal number normal.
    const ulong rebias = bits >= 0x7F800000 ? 0x7FF - 0xFF : 1023 - 127 - shift;
    return (ulong)(as_uint(x) >> 31) << 63 | (bits ? ((ulong)bits << shift << 29) + (rebias << 52) : 0);
}
