/* Elementwise work and copies, on any type. */

enum function {
    IDENTITY, CLIP, HARD_SWISH, HARD_SIGMOID, LEAKY_RELU, ELU, SIGMOID, TANH, SWISH, GELU,
    ABS, NEG, SQRT, EXP, ERF, FLOOR, CEIL, ROUND
};

enum operation { ADD, SUBTRACT, MULTIPLY, DIVIDE, MAXIMUM, MINIMUM, PARAMETRIC_RELU, ADD_SQUARES };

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
    struct storage output;
};

struct general_kernels {
    kernel *copy, *arithmetic, *integer_arithmetic;
};
