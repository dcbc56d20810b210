/* Searching and sorting keys. Included once for each width, with T defined. Equal keys keep their order. */

/* The place of the first, or last, least of at most RUN_LENGTH keys. */
static long TYPED(least)(const T *keys, long count, bool last) {
    T least = keys[0], flip = -(T)last, place = RUN_LENGTH;
    FOR_RUN(least = TYPED(smaller)(least, keys[i]));
    NO_UNROLL for (T i = 0; i < (T)count; i++)
        place = TYPED(smaller)(place, (i ^ flip) + (keys[i] != least) * 2 * RUN_LENGTH);
    return place ^ flip;
}

static void TYPED(keep_least)(T *least, T *places, const T *keys, T place, long count, T last) {
    FOR_RUN({
        T better = -(T)((keys[i] < least[i]) | ((keys[i] == least[i]) & last));
        places[i] ^= (places[i] ^ place) & better;
        least[i] = TYPED(smaller)(least[i], keys[i]);
    });
}

static long TYPED(least_in_line)(const struct ordering *p, const void *line, void *scratch) {
    T *keys = scratch, least = 0;
    long place = 0;
    for (long first = 0; first < p->lines.length; first += RUN_LENGTH) {
        long count = lesser(RUN_LENGTH, p->lines.length - first);
        make_keys(p, keys, element_at(line, p->lines.element, first), count, run_buffer(scratch, 1));
        long found = TYPED(least)(keys, count, p->last_of_equals);
        if (!first || keys[found] < least || (keys[found] == least && p->last_of_equals))
            least = keys[found], place = first + found;
    }
    return place;
}

/* For `count` lines side by side: in the input, or if they are short and contiguous, once transposed. */
static void TYPED(least_in_lines)(const struct ordering *p, int64_t *to, const void *input, long count, void *scratch) {
    T *keys = scratch, *least = run_buffer(scratch, 2), *places = memset(run_buffer(scratch, 3), 0, count * sizeof(T));
    long length = p->lines.length;
    if (p->lines.inner == 1) {
        make_keys(p, least, input, count * length, run_buffer(scratch, 1));
        pack_matrix(keys, least, sizeof(T), length, count, 1, length);
    }
    for (long row = 0; row < length; row++, keys += p->lines.inner == 1 ? count : 0) {
        if (p->lines.inner > 1)
            make_keys(p, keys, element_at(input, p->lines.element, row * p->lines.inner), count, run_buffer(scratch, 1));
        if (row)
            TYPED(keep_least)(least, places, keys, row, count, p->last_of_equals);
        else
            memcpy(least, keys, count * sizeof(T));
    }
    convert_run(to, INT64, places, sizeof(T) == 4 ? INT32 : INT64, count);
}

struct TYPED(list) {
    T *keys;
    int32_t *places;
};

/* A key's rank is how many come before it. That is quadratic, but has no branches. */
static void TYPED(sort_few)(struct TYPED(list) to, struct TYPED(list) from, long count) {
    typedef T some __attribute__((vector_size(sizeof(vec))));
    enum { AT_ONCE = sizeof(some) / sizeof(T) };
    some lanes = {0};
    UNROLL for (int lane = 0; lane < AT_ONCE; lane++)
        lanes[lane] = lane;
    for (long first = 0; first < count; first += AT_ONCE) {
        long width = lesser(AT_ONCE, count - first);
        some keys = (some)vec_load_part((const float *)(from.keys + first), width * sizeof(T) / sizeof(float)), ranks = {0};
        for (long j = 0; j < first; j++)
            ranks -= from.keys[j] <= keys;
        NO_UNROLL for (T j = 0; j < width; j++)
            ranks -= (from.keys[first + j] < keys) | ((from.keys[first + j] == keys) & (j < lanes));
        for (long j = first + width; j < count; j++)
            ranks -= from.keys[j] < keys;
        NO_UNROLL for (long i = 0; i < width; i++)
            to.keys[ranks[i]] = keys[i], to.places[ranks[i]] = from.places[first + i];
    }
}

/* A radix sort, which skips the bytes that all keys share. Returns whichever list holds the result. */
static struct TYPED(list) TYPED(sort)(struct TYPED(list) from, struct TYPED(list) to, long count) {
    if (count <= FEW_KEYS)
        return TYPED(sort_few)(to, from, count), to;
    T varying = 0;
    FOR_RUN(varying |= from.keys[i] ^ from.keys[0]);
    NO_UNROLL for (int shift = 0; shift < 8 * sizeof(T); shift += 8) {
        if (!(varying >> shift & 255))
            continue;
        uint32_t starts[257] = {0}, sign = shift == 8 * sizeof(T) - 8 ? 128 : 0;
        for (long i = 0; i < count; i++)
            starts[((from.keys[i] >> shift & 255) ^ sign) + 1]++;
        for (int digit = 1; digit < 256; digit++)
            starts[digit] += starts[digit - 1];
        for (long i = 0; i < count; i++) {
            uint32_t at = starts[(from.keys[i] >> shift & 255) ^ sign]++;
            to.keys[at] = from.keys[i], to.places[at] = from.places[i];
        }
        struct TYPED(list) sorted = to;
        to = from, from = sorted;
    }
    return from;
}

/* Moves the keys up to `bound` to the front, with their places, and returns their number. */
static long TYPED(keep_up_to)(struct TYPED(list) list, long length, T bound) {
    long kept = 0;
    for (long first = 0; first < length; first += KEY_GROUP) {
        T any = first + KEY_GROUP > length;
        if (!any)
            NO_UNROLL for (int i = 0; i < KEY_GROUP; i++)
                any |= list.keys[first + i] <= bound;
        for (long i = first; any && i < lesser(first + KEY_GROUP, length); i++) {
            T key = list.keys[kept] = list.keys[i];
            list.places[kept] = i;
            kept += key <= bound;
        }
    }
    return kept;
}

/* The places of the `wanted` least keys, in order. The keys start `space`, which has room for two lists.
 * If few are wanted, they are no greater than the same number of the least of some columns of the keys. */
static const int32_t *TYPED(first_places)(void *space, long length, long wanted) {
    T *keys = space;
    int32_t *places = (int32_t *)(keys + 2 * length);
    struct TYPED(list) all = {keys, places}, spare = {keys + length, places + length};
    long columns = round_up(wanted + wanted / 2, KEY_GROUP), count = length;
    if (3 * columns <= length) {
        struct TYPED(list) least = {memcpy(spare.keys, keys, columns * sizeof(T)), spare.places};
        for (long first = columns; first < length; first += columns) {
            count = lesser(columns, length - first);
            FOR_RUN(least.keys[i] = TYPED(smaller)(least.keys[i], keys[first + i]));
        }
        least = TYPED(sort)(least, (struct TYPED(list)){least.keys + columns, least.places + columns}, columns);
        count = TYPED(keep_up_to)(all, length, least.keys[wanted - 1]);
    } else {
        FOR_RUN(places[i] = i);
    }
    return TYPED(sort)(all, spare, count).places;
}

#undef T
