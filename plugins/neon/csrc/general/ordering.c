/* The layers that order elements. Each makes integer keys of them, so that the least key comes first. */

enum { FEW_KEYS = 8 * LANES, KEY_GROUP = 16 };

INLINE bool has_long_keys(const struct ordering *p) { return ELEMENT_BYTES[WORKING_ELEMENT[p->lines.element]] == 8; }

/* For at most RUN_LENGTH elements. */
static void make_keys(const struct ordering *p, void *keys, const void *from, long count, void *buffer) {
    enum element working = WORKING_ELEMENT[p->lines.element];
    WORKING_TYPES[working]->keys(p, keys, run_as(working, from, p->lines.element, count, buffer), count);
}

#define T int32_t
#include "ordering_keys.h"
#define T int64_t
#include "ordering_keys.h"

/* Tensors: output, input. Scratch: RUN_BUFFERS runs. */
static void arg_reduce(const void *parameters, void *const *tensors, long unit, void *scratch) {
    const struct ordering *p = parameters;
    const struct lines *lines = &p->lines;
    struct line_block block = line_block(lines, unit);
    bool is_long = has_long_keys(p), transposes = lines->inner == 1 && lines->length * 32 <= RUN_LENGTH;
    long step = transposes ? RUN_LENGTH / lines->length / LANES * LANES : 1, end = block.outer.first + block.outer.count;
    for (long outer = block.outer.first; outer < end; outer += step) {
        int64_t *to = (int64_t *)tensors[0] + outer * lines->inner + block.inner.first;
        const void *from = element_at(tensors[1], lines->element, outer * lines->length * lines->inner + block.inner.first);
        long count = transposes ? lesser(step, end - outer) : block.inner.count;
        if (lines->inner == 1 && !transposes)
            *to = (is_long ? least_in_line_int64_t : least_in_line_int32_t)(p, from, scratch);
        else
            (is_long ? least_in_lines_int64_t : least_in_lines_int32_t)(p, to, from, count, scratch);
    }
}

/* The places of the first `count` elements of a line. Scratch: two runs, then two lists of keys and places. */
static const int32_t *sort_line(const struct ordering *p, const void *line, void *scratch) {
    const struct lines *lines = &p->lines;
    bool is_long = has_long_keys(p);
    void *keys = run_buffer(scratch, 2);
    for (long first = 0; first < lines->length; first += RUN_LENGTH) {
        long count = lesser(RUN_LENGTH, lines->length - first);
        const void *from = element_at(line, lines->element, first * lines->inner);
        if (lines->inner > 1) {
            pack_matrix(scratch, from, ELEMENT_BYTES[lines->element], 1, count, 0, lines->inner);
            from = scratch;
        }
        make_keys(p, element_at(keys, is_long ? INT64 : INT32, first), from, count, run_buffer(scratch, 1));
    }
    return (is_long ? first_places_int64_t : first_places_int32_t)(keys, lines->length, p->count);
}

/* Tensors: output, input. A unit is a line. Scratch: that of sort_line. */
static void arg_sort(const void *parameters, void *const *tensors, long unit, void *scratch) {
    const struct ordering *p = parameters;
    long inner = p->lines.inner, column = take_index(&unit, inner), count = p->count;
    const void *line = element_at(tensors[1], p->lines.element, unit * p->lines.length * inner + column);
    const int32_t *places = sort_line(p, line, scratch);
    int64_t *to = (int64_t *)tensors[0] + unit * count * inner + column;
    FOR_RUN(to[i * inner] = places[i]);
}

enum { LOW_Y, LOW_X, HIGH_Y, HIGH_X, AREA, BOX_VALUES };

INLINE vec shared_side(vec low, vec high, float other_low, float other_high) {
    return vec_at_least(vec_at_most(high, vec_splat(other_high)) - vec_at_least(low, vec_splat(other_low)), vec_splat(0));
}

/* `picked` has a row of `limit` for each of the BOX_VALUES. */
static bool overlaps_any(const float *box, const float *picked, long count, long limit, float overlap) {
    ivec any = {0};
    for (long i = 0; i < count; i += LANES) {
        vec others[BOX_VALUES];
        UNROLL for (int value = 0; value < BOX_VALUES; value++)
            others[value] = vec_load_filled(picked + value * limit + i, lesser(LANES, count - i), NAN);
        vec shared = shared_side(others[LOW_Y], others[HIGH_Y], box[LOW_Y], box[HIGH_Y]) *
                     shared_side(others[LOW_X], others[HIGH_X], box[LOW_X], box[HIGH_X]);
        any |= shared / (others[AREA] + box[AREA] - shared) > overlap;
    }
    return vec_across(ADD, __builtin_convertvector(any, vec))[0] != 0;
}

/* Goes through the first boxes by score, and returns how many it picked. */
static long pick_boxes(int64_t *to, long limit, const int32_t *order, long count, const float *boxes, float overlap,
                       float *picked) {
    long found = 0;
    for (long i = 0; i < count && found < limit; i++) {
        const float *corners = boxes + 4L * order[i];
        float box[BOX_VALUES] = {smaller_float(corners[0], corners[2]), smaller_float(corners[1], corners[3]),
                                 larger_float(corners[0], corners[2]), larger_float(corners[1], corners[3])};
        box[AREA] = (box[HIGH_Y] - box[LOW_Y]) * (box[HIGH_X] - box[LOW_X]);
        if (overlaps_any(box, picked, found, limit, overlap))
            continue;
        for (int value = 0; value < BOX_VALUES; value++)
            picked[value * limit + found] = box[value];
        to[found++] = order[i];
    }
    return found;
}

/* Tensors: output, boxes, scores, overlap. A unit is a class of one image. Scratch: the picked boxes, in whole
 * multiples of 16, then that of sort_line. More boxes are sorted only if the first do not give enough. */
static void suppress_boxes(const void *parameters, void *const *tensors, long unit, void *scratch) {
    const struct suppression *p = parameters;
    const float *boxes = (const float *)tensors[1] + unit / p->classes * p->boxes * 4;
    const float *scores = (const float *)tensors[2] + unit * p->boxes;
    int64_t *to = (int64_t *)tensors[0] + unit * p->limit;
    long count = p->boxes, found = 0;
    int32_t candidates = 0;
    FOR_RUN(candidates += scores[i] > -INFINITY);
    struct ordering by_score = {.lines = {.length = p->boxes, .inner = 1, .element = FLOAT32}, .descending = true};
    while (found < p->limit && by_score.count < candidates) {
        by_score.count = lesser(candidates, 4 * greater(by_score.count, p->limit));
        const int32_t *order = sort_line(&by_score, scores, (float *)scratch + BOX_VALUES * round_up(p->limit, 16));
        found = pick_boxes(to, p->limit, order, by_score.count, boxes, *(const float *)tensors[3], scratch);
    }
    memset(to + found, -1, (p->limit - found) * sizeof *to);
}
