// Reads elements whose type is an argument, so that all types share a program.
#include "common.cl"

typedef struct {
    int width, is_signed, is_float;
} ElementType;

#define AS(type) ((global const type *)array)[i]

INLINE long integer_at(global const void *array, int i, ElementType type) {
    if (type.width == 8) return AS(long);
    if (type.width == 4) return type.is_signed ? (long)AS(int) : (long)AS(uint);
    if (type.width == 2) return type.is_signed ? (long)AS(short) : (long)AS(ushort);
    return type.is_signed ? (long)AS(char) : (long)AS(uchar);
}

// A number that is ordered as the element is. The two zeros are equal, and NaN is LONG_MAX.
INLINE long key_at(global const void *array, int i, ElementType type) {
    const long bits = integer_at(array, i, type);
    if (!type.is_float) return type.is_signed ? bits : bits ^ LONG_MIN;
    const long magnitude = bits & INT_MAX;
    return magnitude > as_int(INFINITY) ? LONG_MAX : bits == magnitude ? magnitude : -magnitude;
}
