// The arithmetic that convolutions share. Data are of type T, weights of type WEIGHT, and sums of type SUM.
// Quantised weights come with their zero points subtracted.
#include "activation.cl"
#include "requantise.cl"

typedef QUAD(SUM) Sum4;
typedef QUAD(WEIGHT) Weight4;

#define FOR_EACH_ROW(r) UNROLLED for (int r = 0; r < ROWS; r++)

#if QUANTISED

typedef long4 Bias4;

typedef struct {
    int input_zero_point;
    Requantiser requantiser;
} Epilogue;

// The stored value that stands for zero.
INLINE T padding(Epilogue e) { return e.input_zero_point; }

INLINE Sum4 summable(QUAD(T) values, Epilogue e) { return CONVERT4(SUM)(values) - e.input_zero_point; }

// Here `extra` holds the filters' multipliers.
INLINE Sum4 first_sums(global const float *extra, int offset, int count, bool whole) { return 0; }

INLINE QUAD(T) finish(Sum4 sums, Bias4 bias, global const float *extra, int filter, Epilogue e) {
    const long4 total = convert_long4(sums) + bias;
    const float4 by = *(global const float4 *)(extra + filter);
    return (QUAD(T))(requantise(total.s0, by.s0, e.requantiser), requantise(total.s1, by.s1, e.requantiser),
                     requantise(total.s2, by.s2, e.requantiser), requantise(total.s3, by.s3, e.requantiser));
}

#else

typedef float4 Bias4;
typedef Response Epilogue;

INLINE float padding(Epilogue e) { return 0; }

INLINE float4 summable(float4 values, Epilogue e) { return values; }

// Here `extra` is the residual, or null. Starting from it hides the time that it takes to load.
INLINE float4 first_sums(global const float *extra, int offset, int count, bool whole) {
    return extra ? LOAD4(float, extra + offset, count, whole) : (float4)0;
}

INLINE float4 finish(float4 sums, float4 bias, global const float *extra, int filter, Epilogue e) {
    return RESPOND(activate, sums + bias, e);
}

#endif
