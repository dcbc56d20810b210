/* What Python and C share. cffi reads this file too, so it holds only declarations.
 * Sizes and strides count elements unless they say bytes. Images are NHWC. */

/* A kernel computes one unit of a call's work. Units are independent. Each thread has its own scratch. */
typedef void kernel(const void *parameters, void *const *tensors, long unit, void *scratch);

struct call {
    kernel *run;
    const void *parameters;
    void *tensors[6]; /* The output, then the inputs in the order that the kernel's comment gives. */
    long units;
    long grain;     /* How many units a thread takes at once. */
    int *requested; /* If set, the call runs only when this flag is raised, and lowers it. */
};

enum element { FLOAT32, FLOAT16, UINT8, INT8, UINT16, INT16, UINT32, INT32, UINT64, INT64 };

enum function {
    IDENTITY, CLIP, HARD_SWISH, HARD_SIGMOID, LEAKY_RELU, ELU, SIGMOID, TANH, SWISH, GELU,
    ABS, NEG, SQRT, EXP, ERF, FLOOR, CEIL, ROUND
};

enum operation { ADD, SUBTRACT, MULTIPLY, DIVIDE, MAXIMUM, MINIMUM, PARAMETRIC_RELU, ADD_SQUARES };

/* What 32 bits of a product's operands hold: a float, two int16 or four bytes. */
enum operands { FLOATS = 1, PAIRS = 2, QUADS = 4 };

/* function(x) * scale + shift */
struct epilogue {
    enum function function;
    float alpha, beta, scale, shift;
};

/* How a tensor's elements are stored. Integer results are kept from `lowest` to `highest`. */
struct storage {
    enum element element;
    long zero_point, lowest, highest;
};

/* A window sliding along one axis. A unit of work covers `block` outputs. */
struct axis {
    long input, output, kernel, stride, dilation, pad, block;
};

struct convolution {
    struct axis y, x;
    long images, channels, filters, groups;
    long panel_width, fold; /* Weights are packed as [group][panel][y][x][channel / fold][panel_width][fold]. */
    long filter_block;
    long row_phases; /* The filters come in this many parts, which go to as many consecutive output rows. */
    int streams; /* The tensors are too large for the cache, so they are worth prefetching. */
    struct epilogue epilogue;
};

enum { MOST_BLOCK_TILES = 64 };

struct winograd {
    struct convolution convolution;
    long tiles, tile_block;
    int *not_finite;
};

struct quantised_convolution {
    struct convolution convolution;
    struct storage input, output;
    enum element bias;
    enum operands operands;
    const float *multipliers; /* One for each filter. */
};

struct pooling {
    struct axis y, x;
    long channels;
    enum operation operation;
    const float *row_factors, *column_factors; /* Their product turns a window's sum into its mean. */
    long padded_length, row_stride; /* Of the rows in scratch. */
};

struct quantised_pooling {
    struct axis y, x;
    long channels;
    enum operation operation;
    struct storage input, output;
    int fraction_bits;
    const float *multipliers; /* One for each output pixel. */
};

/* A stack of matrices in three tensors, cut into blocks. The outer axes come innermost first. */
struct strides {
    long row, column, outer[8];
};

struct grid {
    long rows, columns, row_block, column_block;
    long outer_rank, outer[8];
    struct strides strides[3];
};

struct copy {
    struct grid grid; /* Its strides are in bytes. */
    long element_bytes, target_offset, source_offset;
};

struct arithmetic {
    struct grid grid;
    enum operation operation;
    struct epilogue epilogue;
    struct storage a, b, output;
    float a_scale, b_scale, divisor; /* For quantised tensors. */
};

struct mat_mul {
    struct grid grid;
    long depth;
};

struct conversion {
    long size, block;
    struct storage input, output;
    float divisor;
    struct epilogue epilogue;
};

/* Works along the middle axis of [outer][length][inner]. */
struct reduction {
    long outer, length, inner, block;
    long outer_block; /* 1, or a vector's worth where the runs are short and contiguous. */
    enum operation operation;
    float divisor;
};

struct samples {
    long input, output;
    const int *first;
    const float *weights; /* Of the input after `first`, or NULL to take only that. */
};

struct resize {
    struct samples y, x;
    long channels;
};

/* The kernels, compiled for one instruction set. */
struct kernel_set {
    const char *name;
    long lanes;         /* Floats in a vector. */
    long panel_vectors; /* The most vectors in a row of a register tile. */
    long tile_rows[5];  /* The rows of a register tile, by the vectors in each. */
    long lean_tiles;    /* The tiles that winograd_lean multiplies at once. */
    int has_quads, signed_quads; /* Whether it multiplies QUADS, and whether the input's bytes are then signed. */
    kernel *convolution, *winograd, *winograd_lean, *depthwise, *mat_mul, *pooling, *reduce, *softmax, *resize;
    kernel *copy, *convert, *arithmetic, *integer_arithmetic;
    kernel *byte_convolution, *byte_depthwise, *wide_convolution, *wide_depthwise;
    kernel *quantised_pooling, *quantised_arithmetic;
};

/* Lists the sets that this CPU can run, best first, and returns their number: at most 4. */
int ferrule_kernel_sets(const struct kernel_set **sets);

/* Runs calls from `first` on, and returns the index of the next: `count`, or less when some time has passed.
 * `scratch` holds `scratch_bytes` for each thread. */
long ferrule_run(const struct call *calls, long first, long count, int threads, char *scratch, long scratch_bytes);
