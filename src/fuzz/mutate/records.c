/* The havoc operators for inputs with known lengths. They change whole spans and records. */
#include <string.h>

#include "fuzz/mutate/mutate.h"

#define MAX_RECORD 32768
#define GROWTH_SIZES 9 /* up to 256 bytes */

/* A random one whose span lies in the input; or NULL. */
static const struct layout_field *pick_length(struct rng *rng, const struct input_layout *layout,
                                              size_t size)
{
    size_t count = layout_count(layout, LAYOUT_LENGTH), skipped = rng_below(rng, count);

    for (size_t i = 0; i < layout->fields.count; i++) {
        const struct layout_field *field = &layout->fields.items[i];
        if (field->role == LAYOUT_LENGTH && skipped-- == 0)
            return field->end <= size ? field : NULL;
    }
    return NULL;
}

static bool pick_record(struct rng *rng, const struct input_layout *layout, size_t size,
                        struct layout_record *out)
{
    const struct layout_field *length = pick_length(rng, layout, size);

    if (length)
        *out = layout_record_of(layout, length);
    return length && out->size <= MAX_RECORD && out->at + out->size <= size;
}

static bool delete_record(struct mutation *m)
{
    struct layout_record record;

    return pick_record(m->rng, m->layout, m->size, &record) &&
           mutation_resize(m, record.at, record.size, 0);
}

/* Puts one of the input's records, or of the donor's, in front of another. */
static bool insert_record(struct mutation *m)
{
    bool borrows = rng_percent(m->rng, 60);
    const struct input_layout *from = borrows ? &m->donor_layout : m->layout;
    struct bytes source = borrows ? m->donor : (struct bytes){m->data, m->size};
    struct layout_record record, sibling;
    uint8_t block[MAX_RECORD];

    if (!pick_record(m->rng, from, source.size, &record) ||
        !pick_record(m->rng, m->layout, m->size, &sibling) || m->size + record.size > m->max_size)
        return false;
    memcpy(block, source.data + record.at, record.size);
    memmove(m->data + sibling.at + record.size, m->data + sibling.at, m->size - sibling.at);
    memcpy(m->data + sibling.at, block, record.size);
    m->size += record.size;
    layout_insert_record(m->layout, sibling, from, record);
    return true;
}

/* The new bytes are noise, or repeat what comes before them. */
static bool grow_span(struct mutation *m)
{
    const struct layout_field *length = pick_length(m->rng, m->layout, m->size);
    size_t added = 1 + rng_below(m->rng, UINT64_C(1) << rng_below(m->rng, GROWTH_SIZES));

    if (!length)
        return false;
    size_t end = length->end, period = rng_below(m->rng, MIN(end - length->start, 16) + 1);
    if (!mutation_resize(m, end, 0, added))
        return false;
    for (size_t at = end; at < end + added; at++)
        m->data[at] = period ? m->data[at - period] : (uint8_t)rng_next(m->rng);
    return true;
}

static bool shrink_span(struct mutation *m)
{
    const struct layout_field *length = pick_length(m->rng, m->layout, m->size);

    if (!length || length->start == length->end)
        return false;
    size_t size = length->end - length->start;
    size_t removed = 1 + rng_below(m->rng, rng_percent(m->rng, 50) ? size : MIN(size, 4));
    return mutation_resize(m, length->end - removed, removed, 0);
}

bool mutate_record(struct mutation *mutation)
{
    static bool (*const operators[])(struct mutation *) = {
        delete_record, insert_record, insert_record, grow_span, grow_span, shrink_span};

    return operators[rng_below(mutation->rng, COUNT_OF(operators))](mutation);
}
