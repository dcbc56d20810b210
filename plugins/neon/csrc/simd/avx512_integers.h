/* The AVX-512 twin of neon_integers.h. */

typedef uint8_t bvec __attribute__((vector_size(64)));

INLINE __mmask64 first_bytes(long count) { return ~0ULL >> (64 - count); }
INLINE bvec bvec_load_part(const uint8_t *from, long count) { return (bvec)_mm512_maskz_loadu_epi8(first_bytes(count), from); }

INLINE void bvec_store_piece(uint8_t *to, bvec x, const int piece, const int pieces, long count) {
    __m512i all = (__m512i)x;
    if (pieces == 1)
        _mm512_mask_storeu_epi8(to, first_bytes(count), all);
    else if (pieces == 2)
        _mm256_mask_storeu_epi8(to, first_bytes(count), piece ? _mm512_extracti64x4_epi64(all, 1) : _mm512_castsi512_si256(all));
    else
        _mm_mask_storeu_epi8(to, first_bytes(count), piece == 0 ? _mm512_castsi512_si128(all)
                                                   : piece == 1 ? _mm512_extracti32x4_epi32(all, 1)
                                                   : piece == 2 ? _mm512_extracti32x4_epi32(all, 2)
                                                                : _mm512_extracti32x4_epi32(all, 3));
}

INLINE ivec vec_to_integers(vec x) { return (ivec)_mm512_cvtps_epi32(x); }

INLINE ivec ivec_load_bytes(const uint8_t *from, long count) {
    return (ivec)_mm512_cvtepu8_epi32(_mm_maskz_loadu_epi8(first_lanes(count), from));
}

INLINE void ivec_store_bytes(uint8_t *to, ivec x, long count) {
    _mm_mask_storeu_epi8(to, first_lanes(count), _mm512_cvtepi32_epi8((__m512i)x));
}

#define INTRINSIC(name) _mm512_##name
typedef __m512i xvec;

#include "x86_integers.h"

INLINE bvec bvec_in_order(bvec x) {
    return (bvec)_mm512_permutexvar_epi32(_mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15), (xvec)x);
}

/* Each 16-bit lane picks the pair of bytes that holds its entry, and moves that to the low end. */
INLINE xvec look_up_pairs(const bvec table[4], xvec x) {
    xvec pair = _mm512_srli_epi16(x, 1), odd = _mm512_slli_epi16(x, 3) & _mm512_set1_epi16(8);
    xvec low = _mm512_permutex2var_epi16((xvec)table[0], pair, (xvec)table[1]);
    xvec high = _mm512_permutex2var_epi16((xvec)table[2], pair, (xvec)table[3]);
    return _mm512_srlv_epi16(_mm512_mask_blend_epi16(_mm512_test_epi16_mask(x, _mm512_set1_epi16(128)), low, high), odd);
}

INLINE bvec bvec_look_up(const bvec table[4], bvec x) {
    xvec even = look_up_pairs(table, (xvec)x), odd = look_up_pairs(table, _mm512_srli_epi16((xvec)x, 8));
    return (bvec)_mm512_mask_blend_epi8(0xaaaaaaaaaaaaaaaa, even, _mm512_slli_epi16(odd, 8));
}

#ifdef __AVX512VNNI__
#define HAS_BFLOAT16 true

INLINE bool cpu_has_bfloat16(void) { return __builtin_cpu_supports("avx512bf16"); }

INLINE ivec bfloat16_gather(vec a, vec b) {
    ivec rounded;
    __asm__("vcvtne2ps2bf16 %1, %2, %0" : "=v"(rounded) : "v"(a), "v"(b));
    return rounded;
}

INLINE ivec bfloat16_dot(ivec weights, ivec values, ivec sums) {
    __asm__("vdpbf16ps %2, %1, %0" : "+v"(sums) : "v"(values), "v"(weights));
    return sums;
}
#endif

#define INTEGER_VECTORS 4
#define INTEGER_ROWS(vectors) ((vectors) == 4 ? 6 : 8)
