// The inner product for any device: a team is one work item, and a step is four terms.
// Weights are [terms][filters].
#include "weighted.cl"

#define TEAM_DOWN 1
#define TEAM_ACROSS 1
#define WEIGHT_QUADS 4  // That a work item loads in a step, for each of its columns.

INLINE int weight_index(int step, int filter, int part, int lane, int filters) {
    return (4 * step + part) * (filters / 4) + filter / 4;
}

INLINE void multiply(Sum4 sums[ROWS][COLUMNS], QUAD(T) values[ROWS], Weight4 weights[COLUMNS][WEIGHT_QUADS],
                     Epilogue e) {
    FOR_EACH_ROW(r) {
        const Sum4 x = summable(values[r], e);
        FOR_EACH_COLUMN(c) {
            sums[r][c] += x.s0 * CONVERT4(SUM)(weights[c][0]);
            sums[r][c] += x.s1 * CONVERT4(SUM)(weights[c][1]);
            sums[r][c] += x.s2 * CONVERT4(SUM)(weights[c][2]);
            sums[r][c] += x.s3 * CONVERT4(SUM)(weights[c][3]);
        }
    }
}
