/* `scalars` for instruction sets that broadcast one float as they load it. */

#define SCALARS 1
typedef vec scalars;

INLINE scalars scalars_load(const float *from) { return vec_splat(*from); }
INLINE vec vec_fma_scalar(vec a, scalars b, const int index, vec c) { return vec_fma(a, b, c); }
