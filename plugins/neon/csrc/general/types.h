/* Kernels for every element type, at the cost of five: runs of the others are widened to a working type. */

/* A loop for the compiler to vectorise. Its output may be one of its inputs. */
#define FOR_RUN(statement) \
    do { \
        _Pragma("GCC ivdep") NO_UNROLL for (long i = 0; i < count; i++) statement; \
    } while (0)

static const long ELEMENT_BYTES[] = {
    [BOOL] = 1,   [UINT8] = 1, [INT8] = 1,    [UINT16] = 2, [INT16] = 2, [FLOAT16] = 2,
    [UINT32] = 4, [INT32] = 4, [FLOAT32] = 4, [UINT64] = 8, [INT64] = 8, [FLOAT64] = 8,
};

static const enum element WORKING_ELEMENT[] = {
    [BOOL] = INT32,   [UINT8] = INT32, [INT8] = INT32,      [UINT16] = INT32,  [INT16] = INT32, [FLOAT16] = FLOAT32,
    [UINT32] = INT64, [INT32] = INT32, [FLOAT32] = FLOAT32, [UINT64] = UINT64, [INT64] = INT64, [FLOAT64] = FLOAT64,
};

INLINE void *element_at(const void *tensor, enum element element, long index) {
    return (char *)tensor + index * ELEMENT_BYTES[element];
}

INLINE void *run_buffer(void *scratch, int number) { return (int64_t *)scratch + number * RUN_LENGTH; }

/* The first of several threads wins. */
static void report_fault(struct fault *fault, enum fault_kind kind, long value, long limit) {
    if (!__atomic_exchange_n(&fault->kind, kind, __ATOMIC_RELAXED))
        fault->value = value, fault->limit = limit;
}

/* The functions of working_type.h. */
struct working_type {
    void (*convert)(void *to, const void *from, enum element source, long count);
    void (*test)(uint8_t *to, const void *from, long count);
    void (*compare)(enum operation relation, uint8_t *to, const void *a, const void *b, long count);
    bool (*combine)(enum operation operation, void *to, const void *a, const void *b, long count);
    void (*map)(const struct mapping *p, void *to, const void *from, long count);
    void (*fold)(enum operation operation, void *total, const void *from, long count);
    void (*scan)(enum operation operation, void *total, void *to, const void *from, long count);
    void (*keys)(const struct ordering *p, void *to, const void *from, long count);
    void (*multiply)(void *to, const void *a, const void *b, long depth, long b_row, long count);
};

#define PASTE(a, b) a##_##b
#define NAME_FOR(name, type) PASTE(name, type)
#define TYPED(name) NAME_FOR(name, T)

#define T int32_t
#define BITS 32
#define IS_FLOAT 0
#include "working_type.h"

#define T int64_t
#define BITS 64
#define IS_FLOAT 0
#include "working_type.h"

#define T uint64_t
#define BITS 64
#define IS_FLOAT 0
#include "working_type.h"

#define T float
#define BITS 32
#define IS_FLOAT 1
#include "working_type.h"

#define T double
#define BITS 64
#define IS_FLOAT 1
#include "working_type.h"

static const struct working_type *const WORKING_TYPES[] = {
    [INT32] = &functions_int32_t, [INT64] = &functions_int64_t,  [UINT64] = &functions_uint64_t,
    [FLOAT32] = &functions_float, [FLOAT64] = &functions_double,
};

#define CONVERT_RUN(target, source) FOR_RUN(((target *)to)[i] = ((const source *)from)[i])

static void widen_run(void *to, const void *from, enum element source, long count) {
    switch (source) {
    case INT8: CONVERT_RUN(int32_t, int8_t); break;
    case UINT16: CONVERT_RUN(int32_t, uint16_t); break;
    case INT16: CONVERT_RUN(int32_t, int16_t); break;
    case UINT32: CONVERT_RUN(int64_t, uint32_t); break;
    case FLOAT16:
        for (long i = 0; i < count; i += LANES) {
            uint16_t bits[LANES] = {0};
            copy_lanes(bits, (const uint16_t *)from + i, lesser(LANES, count - i), LANES, sizeof *bits);
            vec_store_part((float *)to + i, vec_load_half(bits), lesser(LANES, count - i));
        }
        break;
    default: CONVERT_RUN(int32_t, uint8_t);
    }
}

static void narrow_run(void *to, enum element target, const void *from, long count) {
    switch (target) {
    case UINT8:
    case INT8: CONVERT_RUN(uint8_t, int32_t); break;
    case UINT32: CONVERT_RUN(uint32_t, int64_t); break;
    case FLOAT16:
        for (long i = 0; i < count; i += LANES) {
            uint16_t bits[LANES];
            vec_store_half(bits, vec_load_part((const float *)from + i, lesser(LANES, count - i)));
            copy_lanes((uint16_t *)to + i, bits, lesser(LANES, count - i), LANES, sizeof *bits);
        }
        break;
    default: CONVERT_RUN(uint16_t, int32_t);
    }
}

/* Converts at most RUN_LENGTH elements, by way of their working types. */
static __attribute__((noinline, noclone)) void convert_run(void *to, enum element target, const void *from,
                                                           enum element source, long count) {
    enum element wide_source = WORKING_ELEMENT[source], wide_target = WORKING_ELEMENT[target];
    if (source == target) {
        memmove(to, from, count * ELEMENT_BYTES[source]);
    } else if (source == wide_source && target == BOOL) {
        WORKING_TYPES[source]->test(to, from, count);
    } else if (source == wide_source && target == wide_target) {
        WORKING_TYPES[target]->convert(to, from, source, count);
    } else if (target == wide_source) {
        widen_run(to, from, source, count);
    } else if (source == wide_target) {
        narrow_run(to, target, from, count);
    } else {
        _Alignas(64) int64_t between[RUN_LENGTH];
        enum element middle = source == wide_source ? wide_target : wide_source;
        convert_run(between, middle, from, source, count);
        convert_run(to, target, between, middle, count);
    }
}

/* A run in the wanted type: itself if it can be, or else a copy in `buffer`. */
INLINE const void *run_as(enum element wanted, const void *from, enum element source, long count, void *buffer) {
    if (wanted == source)
        return from;
    convert_run(buffer, wanted, from, source, count);
    return buffer;
}

/* `to` gets a matrix with these strides, row after row. */
static __attribute__((noinline, noclone)) void pack_matrix(void *to, const void *from, long size, long rows,
                                                           long columns, long row, long column) {
    struct matrix_copy m = {to, from, rows, columns, columns * size, size, row * size, column * size};
    if (column == 1)
        copy_runs(m, columns * size);
    else
        copy_matrix(m, size);
}
