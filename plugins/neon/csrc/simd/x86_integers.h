/* What AVX2 and AVX-512 spell alike. Their packs and unpacks work within each 16 bytes, which is the order of spreading. */

/* What does not fit converts to the lowest integer. */
INLINE ivec vec_to_steps(vec x) { return vec_to_integers(vec_at_most(x, vec_splat(0x1p20f))); }

INLINE bvec bvec_max(bvec a, bvec b) { return (bvec)INTRINSIC(max_epu8)((xvec)a, (xvec)b); }
INLINE bvec bvec_min(bvec a, bvec b) { return (bvec)INTRINSIC(min_epu8)((xvec)a, (xvec)b); }

INLINE void bvec_spread(bvec x, ivec spread[4]) {
    static const int32_t picks[16] = {0, 1, 2, 3, 0, 1, 2, 3, 0, 1, 2, 3, 0, 1, 2, 3};
    ivec first;
    memcpy(&first, picks, sizeof first);
    UNROLL for (int i = 0; i < 4; i++)
        spread[i] = (ivec)INTRINSIC(shuffle_epi8)((xvec)x, (xvec)(first + (4 * i - 256)));
}

INLINE ivec halves_gather(ivec a, ivec b) { return (ivec)INTRINSIC(packs_epi32)((xvec)a, (xvec)b); }
INLINE ivec halves_add(ivec a, ivec b) { return (ivec)INTRINSIC(adds_epi16)((xvec)a, (xvec)b); }
INLINE bvec bvec_gather(ivec a, ivec b) { return (bvec)INTRINSIC(packus_epi16)((xvec)a, (xvec)b); }

#define SIGNED_VALUES false

#ifdef __AVX512VNNI__
#define LANE_OPERANDS 4

INLINE void bvec_interleave(const bvec x[4], ivec spread[4]) {
    xvec low[2], high[2];
    UNROLL for (int i = 0; i < 2; i++) {
        low[i] = _mm512_unpacklo_epi8((xvec)x[2 * i], (xvec)x[2 * i + 1]);
        high[i] = _mm512_unpackhi_epi8((xvec)x[2 * i], (xvec)x[2 * i + 1]);
    }
    spread[0] = (ivec)_mm512_unpacklo_epi16(low[0], low[1]), spread[1] = (ivec)_mm512_unpackhi_epi16(low[0], low[1]);
    spread[2] = (ivec)_mm512_unpacklo_epi16(high[0], high[1]), spread[3] = (ivec)_mm512_unpackhi_epi16(high[0], high[1]);
}

/* With the intrinsic, gcc 12 copies the sums from register to register around each instruction. */
INLINE ivec ivec_dot(ivec weights, ivec values, ivec sums) {
    __asm__("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(values), "v"(weights));
    return sums;
}
#else
#define LANE_OPERANDS 2

INLINE void bvec_interleave(const bvec x[2], ivec spread[4]) {
    xvec low = INTRINSIC(unpacklo_epi8)((xvec)x[0], (xvec)x[1]), high = INTRINSIC(unpackhi_epi8)((xvec)x[0], (xvec)x[1]), none = {0};
    spread[0] = (ivec)INTRINSIC(unpacklo_epi8)(low, none), spread[1] = (ivec)INTRINSIC(unpackhi_epi8)(low, none);
    spread[2] = (ivec)INTRINSIC(unpacklo_epi8)(high, none), spread[3] = (ivec)INTRINSIC(unpackhi_epi8)(high, none);
}

/* Left to itself, gcc multiplies far ahead of its additions, and spills the products. */
INLINE ivec ivec_dot(ivec weights, ivec values, ivec sums) {
    ivec products;
    __asm__("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0" : "+v"(sums), "=&v"(products) : "v"(values), "v"(weights));
    return sums;
}
#endif

INLINE ivec ivec_dot_scalar(ivec weights, scalars values, const int index, ivec sums) { return ivec_dot(weights, (ivec)values, sums); }
