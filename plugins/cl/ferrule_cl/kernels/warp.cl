// NVIDIA's tensor cores, as a team: a warp of 8 x 4 lanes, whose step is 16 terms.
#include "weighted.cl"

#define TEAM_DOWN 8
#define TEAM_ACROSS 4

// The lane whose registers hold a filter's weight for a term.
INLINE int lane_of(int term, int filter) { return (filter % 16 / 4 * 2 + filter % 2) * 4 + term % 16 / 4; }

#define MMA(instruction, sums, upper, lower, weights)                                                      \
    asm("mma.sync.aligned." instruction " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])                                       \
        : "r"((upper).s0), "r"((lower).s0), "r"((upper).s1), "r"((lower).s1), "r"((weights).s0), "r"((weights).s1))
