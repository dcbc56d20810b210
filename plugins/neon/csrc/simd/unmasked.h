/* Parts of byte vectors, for instruction sets that cannot mask bytes. */

static __attribute__((noinline)) void copy_few_bytes(uint8_t *to, const uint8_t *from, long count) {
    UNROLL for (int size = sizeof(bvec) / 2; size; size /= 2)
        if (count & size)
            memcpy(to, from, size), to += size, from += size;
}

/* Touches only the first `count` bytes, from 1 to all. The others load as zero. */
INLINE bvec bvec_load_part(const uint8_t *from, long count) {
    bvec whole, part = {0};
    if (count == sizeof whole)
        return memcpy(&whole, from, sizeof whole), whole;
    copy_few_bytes((uint8_t *)&part, from, count);
    return part;
}

/* Stores the first `count` bytes of one of 1, 2 or 4 equal pieces. */
INLINE void bvec_store_piece(uint8_t *to, bvec x, const int piece, const int pieces, long count) {
    const int size = sizeof x / pieces;
    if (__builtin_expect(count == size, true)) {
        memcpy(to, (uint8_t *)&x + piece * size, size);
    } else {
        bvec copy = x;
        copy_few_bytes(to, (uint8_t *)&copy + piece * size, count);
    }
}
