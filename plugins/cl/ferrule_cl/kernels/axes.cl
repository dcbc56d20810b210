// Walks up to WALKED strided tensors at once.
#include "common.cl"

#define MOST_AXES 8
#ifndef WALKED
#define WALKED 4
#endif

typedef struct {
    int rank;
    struct {
        Divisor size;
        int strides[WALKED];
    } axis[MOST_AXES];  // Innermost first.
} Axes;

typedef struct {
    int of[WALKED];
} Offsets;

// Where element number `index` lies in each tensor.
INLINE Offsets offsets_of(int index, const Axes axes) {
    Offsets offsets = {{0}};
    UNROLLED for (int i = 0; i < MOST_AXES; i++) {
        if (i >= axes.rank) break;
        const int coordinate = split_off(&index, axes.axis[i].size);
        UNROLLED for (int tensor = 0; tensor < WALKED; tensor++)
            offsets.of[tensor] += coordinate * axes.axis[i].strides[tensor];
    }
    return offsets;
}
