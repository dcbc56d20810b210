/* Runs several layers band by band, so that the tensors between them are a few rows in the cache.
 *
 * The last stage pulls the rows that it needs from the stages before it. Each of those keeps its latest rows in a buffer,
 * and moves the ones that are still wanted to the front when that is full. */

#include <limits.h>

/* A stage's progress through one strip of one image. Its buffer holds the output's rows from `oldest` on. */
struct progress {
    long band, oldest;
};

struct strip {
    const struct chain *chain;
    void *const *tensors;
    char *scratch;
    long image;
    long *most_rows; /* If given, nothing is computed, and these get the most rows that each buffer must hold. */
    struct progress progress[MOST_STAGES];
};

INLINE long first_row_read(const struct link *link, long band) { return greater(band * link->step + link->first, 0); }

/* The first row of a stage's output that a later one has yet to read. */
static long first_row_wanted(const struct strip *s, long source) {
    long first = LONG_MAX;
    for (long index = source + 1; index < s->chain->stage_count; index++)
        for (const struct link *link = s->chain->stages[index].links + 1; link->role != END; link++)
            if (link->role == BUFFERED && link->index == source)
                first = lesser(first, first_row_read(link, s->progress[index].band));
    return first;
}

static void make_room(struct strip *s, long index) {
    const struct stage *stage = &s->chain->stages[index];
    struct progress *progress = &s->progress[index];
    long done = progress->band * stage->links[0].step, end = done + stage->links[0].step, row_bytes = stage->links[0].row_bytes;
    long kept = lesser(first_row_wanted(s, index), done);
    if (s->most_rows) {
        s->most_rows[index] = greater(s->most_rows[index], end - kept);
    } else if (kept == done || end - progress->oldest > stage->buffer_rows) {
        char *buffer = s->scratch + stage->buffer_offset;
        memmove(buffer, buffer + (kept - progress->oldest) * row_bytes, (done - kept) * row_bytes);
        progress->oldest = kept;
    }
}

/* Where a tensor would start if it were whole or, for a stage that sees `one_band`, where that band's rows start. */
static void *link_address(const struct strip *s, const struct link *link, bool one_band, long band) {
    long within = one_band ? s->image * link->image_bytes + band * link->step * link->row_bytes : 0;
    switch (link->role) {
    case FIXED: return (char *)link->address + within;
    case PASSED: return (char *)s->tensors[link->index] + within;
    default: {
        long absent = s->image * link->image_bytes + s->progress[link->index].oldest * link->row_bytes;
        return (void *)((uintptr_t)s->scratch + s->chain->stages[link->index].buffer_offset + within - absent);
    }
    }
}

static void run_band(const struct strip *s, const struct stage *stage, long band) {
    for (const struct part *part = stage->parts; part < stage->parts + stage->part_count; part++) {
        void *tensors[MOST_LINKS];
        for (int i = 0; i < MOST_LINKS; i++)
            tensors[i] = part->links[i] < 0 ? NULL : link_address(s, &stage->links[part->links[i]], stage->one_band, band);
        long first = stage->one_band ? 0 : (s->image * stage->bands + band) * part->units;
        for (long unit = first; unit < first + part->units; unit++)
            part->run(part->parameters, tensors, unit, s->scratch);
    }
}

/* Runs a stage until it has made the rows before `end`. */
static void pull_rows(struct strip *s, long index, long end) {
    const struct stage *stage = &s->chain->stages[index];
    for (long *band = &s->progress[index].band; *band < stage->bands && *band * stage->links[0].step < end; ++*band) {
        for (const struct link *link = stage->links + 1; link->role != END; link++)
            if (link->role == BUFFERED)
                pull_rows(s, link->index, *band * link->step + link->first + link->count);
        if (stage->links[0].role == BUFFERED)
            make_room(s, index);
        if (!s->most_rows)
            run_band(s, stage, *band);
    }
}

static void run_strip(struct strip *s, long unit) {
    long last = s->chain->stage_count - 1, bands = s->chain->stages[last].bands, strips = s->chain->strips;
    long strip = take_index(&unit, strips);
    s->image = unit, s->progress[last].band = bands * strip / strips;
    for (long index = last - 1; index >= 0; index--) {
        long rows = s->chain->stages[index].links[0].step, band = first_row_wanted(s, index) / rows;
        s->progress[index] = (struct progress){band, band * rows};
    }
    pull_rows(s, last, bands * (strip + 1) / strips * s->chain->stages[last].links[0].step);
}

static void measure_chain(const struct chain *chain, long *most_rows) {
    struct strip s = {.chain = chain, .most_rows = most_rows};
    for (long strip = 0; strip < chain->strips; strip++)
        run_strip(&s, strip);
}

/* Tensors: the output, then those that links say are PASSED. A unit is a strip of rows of one image.
 * Scratch: that of the stages' kernels, then the buffers. */
static void chain(const void *parameters, void *const *tensors, long unit, void *scratch) {
    run_strip(&(struct strip){.chain = parameters, .tensors = tensors, .scratch = scratch}, unit);
}
