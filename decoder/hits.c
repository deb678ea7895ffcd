#include "decoder/hits.h"

#include <string.h>

#include "base/memory.h"

void hits_reserve(struct hits *hits, size_t n_edges)
{
    if (n_edges <= hits->capacity)
        return;
    /* Powers of two, or two that take each other's counts would outgrow each other for ever. */
    size_t capacity = 1;
    while (capacity < n_edges)
        capacity *= 2;
    hits->count = mem_resize(hits->count, capacity, sizeof(*hits->count));
    hits->touched = mem_resize(hits->touched, capacity, sizeof(*hits->touched));
    memset(hits->count + hits->capacity, 0, (capacity - hits->capacity) * sizeof(*hits->count));
    hits->capacity = capacity;
}

void hits_clear(struct hits *hits)
{
    for (size_t i = 0; i < hits->n_touched; i++)
        hits->count[hits->touched[i]] = 0;
    hits->n_touched = 0;
    hits->has_gaps = false;
}

bool hits_equal(const struct hits *a, const struct hits *b)
{
    if (a->n_touched != b->n_touched)
        return false;
    for (size_t i = 0; i < a->n_touched; i++) {
        edge_id edge = a->touched[i];
        if (edge >= b->capacity || a->count[edge] != b->count[edge])
            return false;
    }
    return true;
}

void hits_free(struct hits *hits)
{
    free(hits->count);
    free(hits->touched);
    *hits = (struct hits){0};
}

void hits_add_all(struct hits *to, const struct hits *from)
{
    hits_reserve(to, from->capacity);
    for (size_t i = 0; i < from->n_touched; i++)
        hits_add(to, from->touched[i], from->count[from->touched[i]]);
    to->has_gaps |= from->has_gaps;
}

void hits_copy(struct hits *to, const struct hits *from)
{
    hits_clear(to);
    hits_add_all(to, from);
}

void hits_subtract(struct hits *hits, const struct hits *part)
{
    size_t n_kept = 0;

    for (size_t i = 0; i < hits->n_touched; i++) {
        uint32_t *count = &hits->count[hits->touched[i]];
        if (*count != UINT32_MAX)
            *count -= MIN(*count, hits_on(part, hits->touched[i]));
        if (*count > 0)
            hits->touched[n_kept++] = hits->touched[i];
    }
    hits->n_touched = n_kept;
}

static bool is_within(const struct hits *part, const struct hits *whole)
{
    for (size_t i = 0; i < part->n_touched; i++)
        if (part->count[part->touched[i]] > hits_on(whole, part->touched[i]))
            return false;
    return true;
}

bool hits_may_be_equal(const struct hits *a, const struct hits *b)
{
    return (b->has_gaps || is_within(a, b)) && (a->has_gaps || is_within(b, a));
}

void hits_fill_gaps(struct hits *hits, const struct hits *again)
{
    if (!hits->has_gaps)
        return;
    if (!again->has_gaps)
        hits_clear(hits);
    hits_reserve(hits, again->capacity);
    for (size_t i = 0; i < again->n_touched; i++) {
        edge_id edge = again->touched[i];
        if (again->count[edge] > hits->count[edge])
            hits_add(hits, edge, again->count[edge] - hits->count[edge]);
    }
}
