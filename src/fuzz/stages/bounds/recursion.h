/* Which of a run's calls are part of a recursion. */
#ifndef FUZZ_STAGES_BOUNDS_RECURSION_H
#define FUZZ_STAGES_BOUNDS_RECURSION_H

#include "base/map.h"
#include "decoder/hits.h"

/* Of the calls with so many hits, adds the edge ids of those that lie on or between cycles. */
void recursion_find(struct edge_table *table, const struct hits *path, uint32_t least_hits,
                    struct map *out);

#endif
