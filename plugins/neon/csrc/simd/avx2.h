/* The AVX2 twin of neon.h. */

#include <immintrin.h>

#define LANES 8
typedef float vec __attribute__((vector_size(32)));
typedef int32_t ivec __attribute__((vector_size(32)));

#define PANEL_VECTORS 2
#define TILE_ROWS(vectors) ((vectors) == 2 ? 6 : 8)
#define LEAN_TILES 2

INLINE __m256i first_lanes(long count) {
    return _mm256_cmpgt_epi32(_mm256_set1_epi32(count), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
}

INLINE vec vec_splat(float value) { return _mm256_set1_ps(value); }
INLINE vec vec_load(const float *from) { return _mm256_loadu_ps(from); }
INLINE void vec_store(float *to, vec x) { _mm256_storeu_ps(to, x); }

INLINE vec vec_repeat(const float *from, const int count) {
    if (count == 4)
        return _mm256_broadcast_ps((const __m128 *)from);
    return (vec)_mm256_broadcastq_epi64(_mm_loadu_si64(from));
}

INLINE vec vec_load_part(const float *from, long count) {
    if (count == LANES)
        return vec_load(from);
    return _mm256_maskload_ps(from, first_lanes(count));
}

INLINE void vec_store_part(float *to, vec x, long count) {
    if (count == LANES)
        vec_store(to, x);
    else
        _mm256_maskstore_ps(to, first_lanes(count), x);
}

INLINE vec vec_load_half(const uint16_t *from) { return _mm256_cvtph_ps(_mm_loadu_si128((const __m128i *)from)); }

INLINE void vec_store_half(uint16_t *to, vec x) {
    _mm_storeu_si128((__m128i *)to, _mm256_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT));
}

INLINE vec vec_fma(vec a, vec b, vec c) { return _mm256_fmadd_ps(a, b, c); }
INLINE vec vec_sqrt(vec x) { return _mm256_sqrt_ps(x); }
INLINE vec vec_round(vec x) { return _mm256_round_ps(x, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC); }
INLINE vec vec_max(vec a, vec b) { return _mm256_or_ps(_mm256_max_ps(a, b), _mm256_cmp_ps(a, a, _CMP_UNORD_Q)); }
INLINE vec vec_at_least(vec x, vec bound) { return _mm256_max_ps(bound, x); }
INLINE vec vec_at_most(vec x, vec bound) { return _mm256_min_ps(bound, x); }

INLINE vec vec_even(vec a, vec b) { return (vec)_mm256_permute4x64_pd((__m256d)_mm256_shuffle_ps(a, b, 0x88), 0xd8); }
INLINE vec vec_odd(vec a, vec b) { return (vec)_mm256_permute4x64_pd((__m256d)_mm256_shuffle_ps(a, b, 0xdd), 0xd8); }

INLINE vec vec_zip_low(vec a, vec b) {
    return _mm256_permute2f128_ps(_mm256_unpacklo_ps(a, b), _mm256_unpackhi_ps(a, b), 0x20);
}

INLINE vec vec_zip_high(vec a, vec b) {
    return _mm256_permute2f128_ps(_mm256_unpacklo_ps(a, b), _mm256_unpackhi_ps(a, b), 0x31);
}

#include "one_scalar.h"

#include "avx2_integers.h"
