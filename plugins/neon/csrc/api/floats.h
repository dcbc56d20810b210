/* Products, windows and reductions on float32. */

struct convolution {
    struct axis y, x;
    long images, channels, filters, depth, group_filters; /* Each group has `depth` channels. */
    long panel_width, fold; /* Weights are packed as [group][panel][y][x][channel / fold][panel_width][fold]. */
    long filter_block;
    long row_phases; /* The filters come in this many parts, which go to as many consecutive output rows. */
    int gated; /* Each channel of each image has a factor, which goes into the weights. */
    int clips; /* Taps that fall in the padding are left out, instead of being multiplied by zeros. */
    int cold_input, cold_output, cold_weights; /* They are far from the cache, and worth prefetching. */
    struct epilogue epilogue;
};

enum { MOST_BLOCK_TILES = 64 };

/* Tiles of output pixels, `down` x `across` in each image. They are taken in `bands` of `band`, cut into blocks. */
struct tile_grid {
    long height, width, down, across;
    long bands, band, block;
};

struct winograd {
    struct convolution convolution;
    struct tile_grid tiles;
    long segments, taps; /* For winograd_rows: each row of the kernel is so many segments of so many taps. */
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

enum { MOST_STAGES = 16, MOST_LINKS = 6 };

/* A tensor that a stage uses: at a FIXED address, PASSED with the call, or BUFFERED by the stage at `index`. */
enum role { END, FIXED, PASSED, BUFFERED };

/* Band b of the stage uses `count` rows of the tensor, from row `first` + b * `step` on. */
struct link {
    enum role role;
    long index;
    void *address;
    long step, first, count;
    long row_bytes, image_bytes;
};

/* A kernel, with its `units` for each band. Its tensors are positions among the stage's links, or -1. */
struct part {
    kernel *run;
    const void *parameters;
    long units;
    int links[MOST_LINKS];
};

/* One layer of a chain. Its output is its first link. Its kernels were planned for whole tensors, or for `one_band`. */
struct stage {
    const struct link *links;
    const struct part *parts;
    long part_count, bands;
    int one_band;
    long buffer_offset, buffer_rows;
};

struct chain {
    const struct stage *stages;
    long stage_count, strips;
};

struct float_kernels {
    long tall_rows;  /* Of the tallest tile, which has one vector in each. */
    long lean_tiles; /* The tiles that winograd_lean multiplies at once. */
    kernel *convolution, *winograd, *winograd_lean, *depthwise, *mat_mul, *pooling, *reduce, *softmax, *resize;
    kernel *normalisation, *attention, *affine, *winograd_rows, *chain;
    void (*measure_chain)(const struct chain *chain, long *most_rows); /* That each stage's buffer must hold. */
};
