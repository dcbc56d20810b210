/* Gathering and scattering slices, and listing what is not zero. Scratch: RUN_BUFFERS runs. */

/* The numbers of the slices that some indices name, with at most RUN_LENGTH coordinates. NULL after a fault. */
static const int64_t *slice_numbers(const struct indexing *p, const void *indices, struct span some, void *scratch) {
    long count = some.count, depth = p->depth;
    const void *first = element_at(indices, p->index, some.first * depth);
    const int64_t *coordinates = run_as(INT64, first, p->index, count * depth, run_buffer(scratch, 1));
    uint64_t *numbers = memset(scratch, 0, count * sizeof *numbers);
    NO_UNROLL for (long axis = 0; axis < depth; axis++, coordinates++) {
        uint64_t size = p->sizes[axis], wrap = p->index == UINT64 ? 0 : size, outside = 0;
        FOR_RUN({
            uint64_t index = coordinates[i * depth] + (coordinates[i * depth] >> 63 & wrap);
            outside |= index >= size;
            numbers[i] = numbers[i] * size + index;
        });
        for (const int64_t *index = coordinates; outside; index += depth)
            if (*index + (*index >> 63 & wrap) >= size) {
                report_fault(p->fault, INDEX_OUT_OF_RANGE, *index, size);
                return NULL;
            }
    }
    return scratch;
}

/* With a constant size, a copy is one load and one store. */
#define FOR_EACH_SLICE(to, from, bytes) \
    switch (bytes) { \
    case 1: FOR_RUN(memcpy(to, from, 1)); break; \
    case 2: FOR_RUN(memcpy(to, from, 2)); break; \
    case 4: FOR_RUN(memcpy(to, from, 4)); break; \
    case 8: FOR_RUN(memcpy(to, from, 8)); break; \
    default: FOR_RUN(memcpy(to, from, bytes)); \
    }

/* Tensors: output, input, indices. */
static void gather_slices(const void *parameters, void *const *tensors, long unit, void *scratch) {
    const struct indexing *p = parameters;
    struct span part = take_block(&unit, p->slice, p->slice_block), some = take_block(&unit, p->count, p->count_block);
    struct span outer = take_block(&unit, p->outer, p->outer_block);
    const int64_t *numbers = slice_numbers(p, p->table ? p->table : tensors[2], some, scratch);
    long count = some.count, slice = p->slice, slices = 1;
    NO_UNROLL for (long axis = 0; axis < p->depth; axis++)
        slices *= p->sizes[axis];
    for (long o = outer.first; numbers && o < outer.first + outer.count; o++) {
        char *to = (char *)tensors[0] + (o * p->count + some.first) * slice + part.first;
        const char *from = (const char *)tensors[1] + o * slices * slice + part.first;
        FOR_EACH_SLICE(to + i * slice, from + numbers[i] * slice, part.count)
    }
}

/* Tensors: output, which holds the input already, indices, updates. A unit applies all updates to a part of the slices. */
static void scatter_slices(const void *parameters, void *const *tensors, long unit, void *scratch) {
    const struct indexing *p = parameters;
    struct span part = take_block(&unit, p->slice, p->slice_block);
    long slice = p->slice, elements = part.count / ELEMENT_BYTES[p->element];
    for (long first = 0; first < p->count; first += p->count_block) {
        long count = lesser(p->count_block, p->count - first);
        const int64_t *numbers = slice_numbers(p, tensors[1], (struct span){first, count}, scratch);
        if (!numbers)
            return;
        char *to = (char *)tensors[0] + part.first;
        const char *from = (const char *)tensors[2] + first * slice + part.first;
        for (long i = 0; i < count; i++) {
            char *target = to + numbers[i] * slice;
            if (p->operation != REPLACE)
                WORKING_TYPES[p->element]->combine(p->operation, target, target, from + i * slice, elements);
            else
                copy_lanes(target, from + i * slice, part.count, sizeof(float), 1);
        }
    }
}

/* Tensors: output, which it leaves alone, input. A unit is a block. */
static void count_non_zero(const void *parameters, void *const *tensors, long unit, void *scratch) {
    const struct non_zero *p = parameters;
    p->counts[unit] = 0;
    for (long first = unit * p->block, end = lesser(first + p->block, p->size); first < end; first += RUN_LENGTH) {
        long count = lesser(RUN_LENGTH, end - first);
        const uint8_t *flags = run_as(BOOL, element_at(tensors[1], p->element, first), p->element, count, scratch);
        uint16_t found = 0;
        FOR_RUN(found += flags[i] != 0);
        p->counts[unit] += found;
    }
}

/* Writes the coordinates of rising positions. Only a new row needs divisions. */
static void write_coordinates(const struct non_zero *p, int64_t *to, const int64_t *positions, long count) {
    long last = p->rank - 1, row_end = 0, coordinates[10];
    for (long i = 0; i < count; i++) {
        if (positions[i] >= row_end) {
            long row = positions[i] / p->shape[last];
            row_end = (row + 1) * p->shape[last];
            NO_UNROLL for (long axis = last - 1; axis >= 0; axis--)
                coordinates[axis] = take_index(&row, p->shape[axis]);
        }
        NO_UNROLL for (long axis = 0; axis < last; axis++)
            to[axis * p->count + i] = coordinates[axis];
        to[last * p->count + i] = positions[i] - row_end + p->shape[last];
    }
}

/* Follows count_non_zero, with the same tensors and units. */
static void list_non_zero(const void *parameters, void *const *tensors, long unit, void *scratch) {
    const struct non_zero *p = parameters;
    long written = 0, total = 0;
    NO_UNROLL for (long block = 0; block * p->block < p->size; block++) {
        written = block == unit ? total : written;
        total += p->counts[block];
    }
    if (total != p->count)
        return report_fault(p->fault, WRONG_COUNT, total, p->count);
    int64_t *positions = run_buffer(scratch, 1);
    for (long first = unit * p->block, end = lesser(first + p->block, p->size); first < end; first += RUN_LENGTH) {
        long count = lesser(RUN_LENGTH, end - first), found = 0;
        const uint8_t *flags = run_as(BOOL, element_at(tensors[1], p->element, first), p->element, count, scratch);
        for (long i = 0; i < count; found += flags[i++] != 0)
            positions[found] = first + i;
        found = lesser(found, total - written); /* Another thread of the caller's may have changed the input. */
        write_coordinates(p, (int64_t *)tensors[0] + written, positions, found);
        written += found;
    }
}
