/* Turning a unit's number into the block of work that it stands for. */

struct span {
    long first, count;
};

INLINE long lesser(long a, long b) { return a < b ? a : b; }
INLINE long greater(long a, long b) { return a > b ? a : b; }
INLINE long divide_up(long a, long b) { return (a + b - 1) / b; }
INLINE long round_up(long a, long b) { return divide_up(a, b) * b; }

/* Advances a pointer where the compiler cannot see it, which stops it from keeping every address of an unrolled loop. */
#define ADVANCE(pointer, step) \
    do { \
        pointer += step; \
        __asm__("" : "+r"(pointer)); \
    } while (0)

/* A unit's number has one digit for each axis. These take off the lowest. */
INLINE long take_index(long *unit, long size) {
    long index = *unit % size;
    *unit /= size;
    return index;
}

INLINE struct span take_block(long *unit, long size, long block) {
    long first = take_index(unit, divide_up(size, block)) * block;
    return (struct span){first, lesser(block, size - first)};
}

struct grid_block {
    long rows, columns;
    long offsets[3]; /* Of its first element in each tensor. */
};

static struct grid_block grid_block(const struct grid *grid, long unit) {
    struct span columns = take_block(&unit, grid->columns, grid->column_block);
    struct span rows = take_block(&unit, grid->rows, grid->row_block);
    struct grid_block block = {rows.count, columns.count};
    for (int t = 0; t < 3; t++)
        block.offsets[t] = rows.first * grid->strides[t].row + columns.first * grid->strides[t].column;
    for (long axis = 0; axis < grid->outer_rank; axis++) {
        long index = take_index(&unit, grid->outer[axis]);
        for (int t = 0; t < 3; t++)
            block.offsets[t] += index * grid->strides[t].outer[axis];
    }
    return block;
}

/* The input positions, padding included, that some outputs read. */
INLINE struct span window_reach(const struct axis *axis, struct span outputs) {
    long count = (outputs.count - 1) * axis->stride + (axis->kernel - 1) * axis->dilation + 1;
    return (struct span){outputs.first * axis->stride - axis->pad, count};
}

/* The input position under a tap of one output's window. */
INLINE long tap_position(const struct axis *axis, long output, long tap) {
    return output * axis->stride - axis->pad + tap * axis->dilation;
}

INLINE bool inside(long position, long size) { return (unsigned long)position < (unsigned long)size; }

/* The positions of a span, counted from its start, that lie inside a size. */
INLINE struct span part_inside(struct span span, long size) {
    long first = lesser(greater(-span.first, 0), span.count);
    return (struct span){first, greater(lesser(size - span.first, span.count) - first, 0)};
}

/* The taps of one output's window that lie inside the input. */
INLINE struct span taps_inside(const struct axis *axis, long output) {
    long first = 0, end = axis->kernel;
    while (first < end && tap_position(axis, output, first) < 0)
        first++;
    while (first < end && tap_position(axis, output, end - 1) >= axis->input)
        end--;
    return (struct span){first, end - first};
}
