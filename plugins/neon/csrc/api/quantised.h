/* Quantised layers, and conversions to and from them. */

struct quantised_convolution {
    struct convolution convolution;
    struct storage input, output;
    enum element bias;
    enum operands operands;
    const float *multipliers; /* One for each filter. */
};

struct quantised_pooling {
    struct axis y, x;
    long channels;
    enum operation operation;
    struct storage input, output;
    int fraction_bits;
    const float *multipliers; /* One for each output pixel. */
};

struct conversion {
    long size, block;
    struct storage input, output;
    float divisor;
    struct epilogue epilogue;
};

struct quantised_arithmetic {
    struct grid grid;
    enum operation operation;
    struct storage a, b, output;
    float a_scale, b_scale, divisor;
};

struct quantised_kernels {
    int has_quads, signed_quads; /* Whether it multiplies QUADS, and whether the input's bytes are then signed. */
    kernel *byte_convolution, *byte_depthwise, *wide_convolution, *wide_depthwise;
    kernel *quantised_pooling, *quantised_arithmetic, *convert;
};
