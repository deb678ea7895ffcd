/*
 * A compact, fixed set of edges: the words of a bitmap that are not zero. Ids are given in the
 * order of first sight, so edges that run together share words. A zeroed set is empty.
 */
#ifndef FUZZ_SCHEDULE_EDGE_SET_H
#define FUZZ_SCHEDULE_EDGE_SET_H

#include "decoder/hits.h"

#define EDGES_PER_WORD 64

struct edge_set {
    struct edge_word *words;
    uint32_t n_words;
};

/* `scratch` is a zeroed bitmap with room for every edge hit, and is left zeroed. */
struct edge_set edge_set_from_hits(const struct hits *hits, uint64_t *scratch);
void edge_set_free(struct edge_set *set);

/* Sets the bits of the set's edges. */
void edge_set_mark(const struct edge_set *set, uint64_t *bitmap);

#endif
