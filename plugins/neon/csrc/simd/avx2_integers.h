/* The AVX2 twin of neon_integers.h. */

typedef uint8_t bvec __attribute__((vector_size(32)));

#include "unmasked.h"

INLINE ivec vec_to_integers(vec x) { return (ivec)_mm256_cvtps_epi32(x); }

INLINE ivec ivec_load_bytes(const uint8_t *from, long count) {
    int64_t bytes = 0;
    copy_lanes(&bytes, from, count, LANES, 1);
    return (ivec)_mm256_cvtepu8_epi32(_mm_cvtsi64_si128(bytes));
}

INLINE void ivec_store_bytes(uint8_t *to, ivec x, long count) {
    __m256i halves = _mm256_shuffle_epi8((__m256i)x, _mm256_set1_epi32(0x0c080400));
    __m128i joined = _mm_unpacklo_epi32(_mm256_castsi256_si128(halves), _mm256_extracti128_si256(halves, 1));
    int64_t bytes = _mm_cvtsi128_si64(joined);
    copy_lanes(to, &bytes, count, LANES, 1);
}

#define INTRINSIC(name) _mm256_##name
typedef __m256i xvec;

#include "x86_integers.h"

INLINE bvec bvec_in_order(bvec x) { return (bvec)_mm256_permutevar8x32_epi32((xvec)x, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7)); }

/* A shuffle picks from 16 entries, and gives zero where the sum below has its top bit set. */
INLINE bvec bvec_look_up(const bvec table[8], bvec x) {
    xvec result = {0};
    UNROLL for (int i = 0; i < 16; i++, x -= 16) {
        xvec entries = _mm256_broadcastsi128_si256(_mm_loadu_si128((const __m128i *)table + i));
        result |= _mm256_shuffle_epi8(entries, _mm256_adds_epu8((xvec)x, _mm256_set1_epi8(0x70)));
    }
    return (bvec)result;
}

#define INTEGER_VECTORS 2
#define INTEGER_ROWS(vectors) ((vectors) == 2 ? 6 : 8)
