// LANES adjacent elements of type T, one or four, that are loaded and stored as one.
#include "common.cl"

#if LANES == 4
typedef QUAD(T) Packed;
#else
typedef T Packed;
#endif

typedef union {
    Packed packed;
    T lane[LANES];
} Lanes;

#define FOR_EACH_LANE(i) UNROLLED for (int i = 0; i < LANES; i++)
