// Tuples of indices, each of which picks a slice by its leading coordinates.
#include "any_type.cl"
#include "faults.cl"

#define MOST_COORDINATES 8

typedef struct {
    ElementType type;
    int depth, sizes[MOST_COORDINATES];
} Coordinates;

// The number of the slice that a tuple picks, or -1 after a fault. Negative indices count from the end.
INLINE int slice_of(global const void *indices, int tuple, const Coordinates c, FAULTS) {
    int slice = 0;
    UNROLLED for (int i = 0; i < MOST_COORDINATES; i++) {
        if (i >= c.depth) break;
        const long index = integer_at(indices, tuple * c.depth + i, c.type);
        if (index >= c.sizes[i] || index < (c.type.is_signed ? -c.sizes[i] : 0)) {
            REPORT(index, c.sizes[i]);
            return -1;
        }
        slice = slice * c.sizes[i] + (index < 0 ? index + c.sizes[i] : index);
    }
    return slice;
}
