/* The AVX-512 twin of neon.h. */

#include <immintrin.h>

#define LANES 16
typedef float vec __attribute__((vector_size(64)));
typedef int32_t ivec __attribute__((vector_size(64)));

#define PANEL_VECTORS 4
#define TILE_ROWS(vectors) ((vectors) == 4 ? 6 : 8)
#define LEAN_TILES 4

INLINE __mmask16 first_lanes(long count) { return (1u << count) - 1; }

INLINE vec vec_splat(float value) { return _mm512_set1_ps(value); }
INLINE vec vec_load(const float *from) { return _mm512_loadu_ps(from); }
INLINE void vec_store(float *to, vec x) { _mm512_storeu_ps(to, x); }
INLINE vec vec_load_part(const float *from, long count) { return _mm512_maskz_loadu_ps(first_lanes(count), from); }
INLINE void vec_store_part(float *to, vec x, long count) { _mm512_mask_storeu_ps(to, first_lanes(count), x); }
INLINE vec vec_load_half(const uint16_t *from) { return _mm512_cvtph_ps(_mm256_loadu_si256((const __m256i *)from)); }

INLINE vec vec_repeat(const float *from, const int count) {
    if (count == 4)
        return _mm512_broadcast_f32x4(_mm_loadu_ps(from));
    return (vec)_mm512_broadcastq_epi64(_mm_loadu_si64(from));
}

INLINE void vec_store_half(uint16_t *to, vec x) {
    _mm256_storeu_si256((__m256i *)to, _mm512_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT));
}

INLINE vec vec_fma(vec a, vec b, vec c) { return _mm512_fmadd_ps(a, b, c); }
INLINE vec vec_sqrt(vec x) { return _mm512_sqrt_ps(x); }
INLINE vec vec_round(vec x) { return _mm512_roundscale_ps(x, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC); }
INLINE vec vec_max(vec a, vec b) { return _mm512_mask_max_ps(a, _mm512_cmp_ps_mask(a, a, _CMP_ORD_Q), a, b); }
INLINE vec vec_at_least(vec x, vec bound) { return _mm512_max_ps(bound, x); }
INLINE vec vec_at_most(vec x, vec bound) { return _mm512_min_ps(bound, x); }

INLINE vec vec_even(vec a, vec b) {
    return _mm512_permutex2var_ps(a, _mm512_setr_epi32(0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30), b);
}

INLINE vec vec_odd(vec a, vec b) {
    return _mm512_permutex2var_ps(a, _mm512_setr_epi32(1, 3, 5, 7, 9, 11, 13, 15, 17, 19, 21, 23, 25, 27, 29, 31), b);
}

INLINE vec vec_zip_low(vec a, vec b) {
    return _mm512_permutex2var_ps(a, _mm512_setr_epi32(0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23), b);
}

INLINE vec vec_zip_high(vec a, vec b) {
    __m512i lanes = _mm512_setr_epi32(8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31);
    return _mm512_permutex2var_ps(a, lanes, b);
}

#include "one_scalar.h"

#include "avx512_integers.h"
