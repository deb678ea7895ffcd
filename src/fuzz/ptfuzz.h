/*
 * The PTfuzz-equivalent profile, a baseline for comparisons: PTfuzz's design on our tracers. Only
 * `--profile ptfuzz` reaches this file.
 */
#ifndef FUZZ_PTFUZZ_H
#define FUZZ_PTFUZZ_H

#include "base/array.h"
#include "decoder/hits.h"
#include "fuzz/options.h"

#define PTFUZZ_SLOTS 65536

/* PTfuzz's map of wrapping bytes. A zeroed one is empty. */
struct ptfuzz_map {
    ARRAY(uint32_t) slot_of_edge;
    /* 1 + the first edge that fell into a slot, whose id stands for the slot; 0 if none has. */
    uint32_t owner[PTFUZZ_SLOTS];
    uint8_t bytes[PTFUZZ_SLOTS];
    struct hits hits;
    char *program;
};

/* Overrules what the profile fixes. `options` then points to `map`. */
int ptfuzz_configure(struct campaign_options *options, struct ptfuzz_map *map, struct error *err);

/* What PTfuzz would see of a run: edges that share a slot add up, and 256 hits are none. */
const struct hits *ptfuzz_fold(void *ptfuzz_map, struct edge_table *table,
                               const struct hits *exact);
/* Frees `map` itself too. */
void ptfuzz_free(struct ptfuzz_map *map);

#endif
