#include "decoder/hits.h"

#include <string.h>

#include "base/memory.h"

void hits_reserve(struct hits *hits, size_t n_edges)
{
    if (n_edges <= hits->capacity)
        return;
    size_t capacity = MAX(n_edges, hits->capacity * 2);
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

void hits_copy(struct hits *to, const struct hits *from)
{
    hits_clear(to);
    hits_reserve(to, from->capacity);
    for (size_t i = 0; i < from->n_touched; i++)
        hits_add(to, from->touched[i], from->count[from->touched[i]]);
}
