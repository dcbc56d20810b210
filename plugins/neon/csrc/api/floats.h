/* Products, windows and reductions on float32. */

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

struct pooling {
    struct axis y, x;
    long channels;
    enum operation operation;
    const float *row_factors, *column_factors; /* Their product turns a window's sum into its mean. */
    long padded_length, row_stride; /* Of the rows in scratch. */
};

struct mat_mul {
    struct grid grid;
    long depth;
};

/* Works along the middle axis of [outer][length][inner]. */
struct reduction {
    long outer, length, inner, block;
    long outer_block; /* 1, or a vector's worth where the runs are short and contiguous. */
    enum operation operation;
    float divisor;
};

struct normalisation {
    long rows, length, block;
    int centred;
    float epsilon;
};

struct steps {
    long row, column;
};

enum { ATTENTION_ROWS = 24 };

/* Both grids have the output's shape. Their tensors are the output, queries and mask; and the keys and values. */
struct attention {
    struct grid queries, heads;
    long depth, keys;
    struct steps key_steps, value_steps;
    long mask_step; /* From key to key: 1, or 0 to repeat a value. */
    float scale;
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

struct float_kernels {
    long lean_tiles; /* The tiles that winograd_lean multiplies at once. */
    kernel *convolution, *winograd, *winograd_lean, *depthwise, *mat_mul, *pooling, *reduce, *softmax, *resize;
    kernel *normalisation, *attention;
};
