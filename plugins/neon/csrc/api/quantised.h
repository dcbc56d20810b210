/* Quantised layers, and conversions to and from them. */

/* (a * a_factor + b * b_factor + constant) >> shift gives the output's steps, from bytes that are made unsigned. */
struct byte_addition {
    struct storage a, b, output;
    int a_factor, b_factor, constant, shift;
};

/* What becomes of a convolution's sums: bytes while they are in registers; 8 or 16 bits by way of doubles; or floats. */
enum ending { AS_BYTES, BY_DOUBLES, AS_FLOATS };

/* A panel of weights starts with rows of 32-bit terms, one for each filter. AS_BYTES has only the first two rows.
 * Weights are stored less their WEIGHT_OFFSETS. BY_DOUBLES has its biases as doubles, in the last two rows. */
enum term { STARTS, MULTIPLIERS, WEIGHT_OFFSETS, WEIGHT_SUMS, BIASES, ALL_TERMS };

/* Blocks are whole rows, or part of one row, except in depthwise kernels. */
struct integer_convolution {
    struct axis y, x;
    long images, channels, filters, groups, filter_block;
    long panel_width, filter_bytes; /* A panel has this many bytes for each filter, padded to whole vectors. */
    long runs, run_length;          /* A window is so many runs of so many values: its rows, or else its taps. */
    int weight_offset;              /* The one of all filters, for AS_BYTES. For other endings, whether there are any. */
    int streams;                    /* The input is too large for the cache and the weights are not, so it is prefetched. */
    enum ending ending;
    struct storage input, output;
    struct byte_addition addition; /* Of the residual, as `b`. */
    struct epilogue epilogue;      /* For floats. */
};

/* Weights come in chunks of a vector of bytes. A chunk is part of a pixel or, if `pixels` is not 0, of that many. */
struct integer_depthwise {
    struct axis y, x;
    long channels, pixels, chunks;
    long parts; /* 2 if each weight is the sum of two bytes. */
    struct storage input, output;
};

struct wide_convolution {
    struct integer_convolution convolution;
    enum element bias;
    int short_sums; /* Without the bias, they fit in 32 bits. */
    const float *multipliers; /* One for each filter. */
};

struct quantised_pooling {
    struct axis y, x;
    long channels, channel_block;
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
    struct byte_addition addition;
};

/* For each output along an axis: the input that it reads, and the weight of the one after. */
struct blended_axis {
    long input, output;
    const int *first;
    const float *weights;
};

struct quantised_resize {
    struct blended_axis y, x;
    long channels;
    struct storage input, output;
    float scale, divisor;
};

struct quantised_softmax {
    long length;
    struct storage output;
    float divisor;
};

struct quantised_kernels {
    long lane_operands; /* 4 bytes, or 2 of 16 bits. */
    long step_bytes;    /* Of a filter's weights, that lie together. */
    int signed_values, split_pairs;
    long panel_vectors, tile_rows[5];
    int (*has_bfloat16)(void);
    kernel *bfloat16_convolution;
    kernel *integer_convolution, *integer_depthwise, *wide_convolution, *wide_depthwise;
    kernel *byte_pooling, *quantised_pooling, *byte_addition, *quantised_arithmetic, *look_up;
    kernel *quantised_resize, *quantised_softmax, *convert;
    kernel *find_extremes, *choose_grid, *quantise_to_grid;
};
