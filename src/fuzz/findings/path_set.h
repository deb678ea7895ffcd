/*
 * Tells a new crash or hang from a duplicate, by AFL's rule: it is new if it takes an edge that
 * none before it took, or leaves out one that they all took. A zeroed set is empty.
 */
#ifndef FUZZ_FINDINGS_PATH_SET_H
#define FUZZ_FINDINGS_PATH_SET_H

#include "base/array.h"
#include "decoder/hits.h"

struct path_set {
    ARRAY(uint32_t) paths_through; /* by edge id */
    uint32_t n_paths;
    size_t n_common; /* edges that every path takes */
};

void path_set_free(struct path_set *set);
bool path_set_is_new(struct path_set *set, const struct hits *hits);
void path_set_add(struct path_set *set, const struct hits *hits);

#endif
