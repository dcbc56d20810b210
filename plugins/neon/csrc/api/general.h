/* Elementwise work, copies, indexing and ordering, on any type. */

enum function {
    IDENTITY, CLIP, HARD_SWISH, HARD_SIGMOID, LEAKY_RELU, ELU, SIGMOID, TANH, SWISH, GELU,
    ABS, NEG, SQRT, EXP, ERF, FLOOR, CEIL, ROUND, LOG, SIN, COS, SOFTPLUS,
    TAN, ASIN, ACOS, ATAN, SINH, COSH, ASINH, ACOSH, ATANH, LOG1P, EXPM1 /* These are never fused. */
};

enum operation {
    ADD, SUBTRACT, MULTIPLY, DIVIDE, MAXIMUM, MINIMUM, PARAMETRIC_RELU, ADD_SQUARES,
    POWER, FMOD, ATAN2, BITWISE_AND, BITWISE_OR, BITWISE_XOR, LEFT_SHIFT, RIGHT_SHIFT, REPLACE,
    EQUAL, NOT_EQUAL, LESS, LESS_EQUAL
};

/* function(x) * scale + shift */
struct epilogue {
    enum function function;
    float alpha, beta, scale, shift;
};

struct copy {
    struct grid grid; /* Its strides are in bytes. */
    long element_bytes, target_offset, source_offset;
};

struct arithmetic {
    struct grid grid;
    enum operation operation;
    struct epilogue epilogue;
};

/* The most elements that a kernel converts at once, and how many buffers of 8-byte elements its scratch holds. */
enum { RUN_LENGTH = 2048, RUN_BUFFERS = 5 };

/* The blocks of the grids are contiguous in the output, and hold at most RUN_LENGTH elements. */
struct elementwise {
    struct grid grid, third; /* The second has the strides of a third input. */
    enum element input, output;
    enum operation operation;
    struct fault *fault;
};

struct mapping {
    long size;
    enum element input, output;
    struct epilogue epilogue;
    double alpha, beta;   /* The epilogue's, in full. */
    long lowest, highest; /* Of a clip of integers. */
};

/* A tensor as [outer, length, inner]. A unit is a block of the outer axis and a block of the inner one. */
struct lines {
    long outer, length, inner, outer_block, inner_block;
    enum element element;
};

struct accumulation {
    struct lines lines;
    enum element working;
    enum operation operation;
    long start; /* The first bytes hold the total of no elements, in the working type. */
    long divisor;
};

/* Which elements come first. */
struct ordering {
    struct lines lines;
    int descending, nan_first, last_of_equals;
    long count; /* How many indices a sort gives for each line. */
};

struct suppression {
    long classes, boxes, limit;
};

/* A tensor as [outer, sizes..., slice], and `count` indices of `depth` coordinates. Slices are in bytes. */
struct indexing {
    long outer, count, slice, outer_block, count_block, slice_block;
    long depth, sizes[10];
    enum element index, element;
    enum operation operation;
    const void *table; /* If set, the indices, in place of a tensor. */
    struct fault *fault;
};

struct non_zero {
    long size, block, count, rank, shape[10];
    enum element element;
    long *counts; /* One for each block. */
    struct fault *fault;
};

struct sequence {
    long size;
    int normal;
    unsigned long *key;
};

struct plain_product {
    struct grid grid;
    long depth;
    enum element element;
};

struct fourier {
    long signals, length;
    enum element element;
    double scale;
    const double *roots; /* The real and imaginary parts of each power of the root of unity. */
};

struct general_kernels {
    kernel *copy, *arithmetic, *typed_arithmetic, *choose, *rescale, *map_elements;
    kernel *typed_reduce, *cumulative, *plain_product, *fourier, *arg_reduce, *arg_sort, *suppress_boxes;
    kernel *gather_slices, *scatter_slices, *count_non_zero, *list_non_zero, *iota, *draw_key, *draw_numbers;
};
