/* What all kernels share. Sizes and strides count elements unless they say bytes. Images are NHWC. */

/* A kernel computes one unit of a call's work. Units are independent. Each thread has its own scratch. */
typedef void kernel(const void *parameters, void *const *tensors, long unit, void *scratch);

/* Where a kernel reports data that it cannot work on. It then leaves that work undone, and the run ends. */
enum fault_kind { NO_FAULT, INDEX_OUT_OF_RANGE, DIVISION_BY_ZERO, WRONG_COUNT };

struct fault {
    enum fault_kind kind;
    long value, limit;
};

struct call {
    kernel *run;
    const void *parameters;
    void *tensors[6]; /* The output, then the inputs in the order that the kernel's comment gives. */
    long units;
    long grain;     /* How many units a thread takes at once. */
    struct fault *fault; /* The one in `parameters`, if they have one. */
};

enum element { FLOAT32, FLOAT16, UINT8, INT8, UINT16, INT16, UINT32, INT32, UINT64, INT64, FLOAT64, BOOL };

/* How a tensor's elements are stored. Integer results are kept from `lowest` to `highest`. */
struct storage {
    enum element element;
    long zero_point, lowest, highest;
};

/* A window sliding along one axis. A unit of work covers `block` outputs. */
struct axis {
    long input, output, kernel, stride, dilation, pad, block;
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
