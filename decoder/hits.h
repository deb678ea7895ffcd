/* One run's exact edge counts. A zeroed struct is empty; it grows with the edge table. */
#ifndef DECODER_HITS_H
#define DECODER_HITS_H

#include <stdbool.h>

#include "decoder/edges.h"

struct hits {
    uint32_t *count;  /* by edge id, below `capacity`; saturates at UINT32_MAX */
    edge_id *touched; /* the ids whose count is not 0, in no particular order */
    size_t n_touched, capacity;
    bool has_gaps; /* the CPU dropped packets: the edges are true, the counts only lower bounds */
};

/* Makes room for the ids below `n_edges`. */
void hits_reserve(struct hits *hits, size_t n_edges);
/* Costs what was touched, not the size of the table. */
void hits_clear(struct hits *hits);
bool hits_equal(const struct hits *a, const struct hits *b);
/* Makes `to` equal to `from`. */
void hits_copy(struct hits *to, const struct hits *from);
void hits_add_all(struct hits *to, const struct hits *from);
/* Takes back counts that were added. */
void hits_subtract(struct hits *hits, const struct hits *part);
/* Whether both can be of one path, given that counts with gaps may be too low. */
bool hits_may_be_equal(const struct hits *a, const struct hits *b);
/* Makes up for the gaps in `hits`, if it has any, from another run of the same input. One without
 * gaps replaces them. */
void hits_fill_gaps(struct hits *hits, const struct hits *again);
void hits_free(struct hits *hits);

/* Of any edge, reserved or not. */
static inline uint32_t hits_on(const struct hits *hits, edge_id edge)
{
    return edge < hits->capacity ? hits->count[edge] : 0;
}

/* `edge` must be reserved, and `times` above 0. */
static inline void hits_add(struct hits *hits, edge_id edge, uint32_t times)
{
    uint32_t before = hits->count[edge];

    if (before == 0)
        hits->touched[hits->n_touched++] = edge;
    hits->count[edge] = before > UINT32_MAX - times ? UINT32_MAX : before + times;
}

#endif
