// Walks up to four strided tensors at once.
#include "common.cl"

#define MOST_AXES 8

typedef struct {
    int rank;
    struct {
        Divisor size;
        int strides[4];
    } axis[MOST_AXES];  // Innermost first.
} Axes;

// Where element number `index` lies in each tensor.
INLINE int4 offsets_of(int index, const Axes axes) {
    int4 offsets = 0;
    UNROLLED for (int i = 0; i < MOST_AXES; i++) {
        if (i >= axes.rank) break;
        const int4 strides =
            (int4)(axes.axis[i].strides[0], axes.axis[i].strides[1], axes.axis[i].strides[2], axes.axis[i].strides[3]);
        offsets += split_off(&index, axes.axis[i].size) * strides;
    }
    return offsets;
}
