// How a formula reads and writes four elements. Integers are held as int, long or ulong, whatever their stored width,
// so that types share programs. Their `format` is that width in bytes, negated if they are signed.
#include "common.cl"

// `moving` is false for an operand that repeats one value along a row.
#define READING global const void *array, int at, int format, bool moving, int count, bool whole
#define WRITING global void *array, int at, int format, int count, bool whole
#define READ(stored)                                                         \
    (moving ? LOAD4(stored, (global const stored *)array + at, count, whole) \
            : (QUAD(stored))(((global const stored *)array)[at]))
#define WRITE(stored)                                                        \
    do {                                                                     \
        const QUAD(stored) narrowed = CONVERT4(stored)(x);                   \
        STORE4(stored, narrowed, (global stored *)array + at, count, whole); \
    } while (0)

// Drops the bits that the format lacks, and extends its sign.
INLINE int wrap_int(uint x, int format) {
    const uint spare = 32 - 8 * abs(format);
    return format < 0 ? (int)(x << spare) >> spare : (int)(x << spare >> spare);
}

INLINE long wrap_long(ulong x, int format) { return format < 0 ? x : (uint)x; }

INLINE int4 read_int(READING) {
    const uint width = abs(format), spare = 32 - 8 * width;
    const uint4 bits = width == 1 ? convert_uint4(READ(uchar)) : width == 2 ? convert_uint4(READ(ushort)) : READ(uint);
    return format < 0 ? as_int4(bits << spare) >> spare : as_int4(bits);
}

INLINE long4 read_long(READING) { return format < 0 ? READ(long) : convert_long4(READ(uint)); }
INLINE ulong4 read_ulong(READING) { return READ(ulong); }
INLINE ushort4 read_ushort(READING) { return READ(ushort); }
INLINE float4 read_float(READING) { return READ(float); }

INLINE void write_int(int4 x, WRITING) {
    if (abs(format) == 1) WRITE(uchar);
    else if (abs(format) == 2) WRITE(ushort);
    else WRITE(int);
}

INLINE void write_long(long4 x, WRITING) {
    if (format < 0) WRITE(long);
    else WRITE(uint);
}

INLINE void write_ulong(ulong4 x, WRITING) { WRITE(ulong); }
INLINE void write_ushort(ushort4 x, WRITING) { WRITE(ushort); }
INLINE void write_float(float4 x, WRITING) { WRITE(float); }
