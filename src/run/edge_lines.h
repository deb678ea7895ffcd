/* Edge counts as the lines that `ptortoise trace` prints. */
#ifndef RUN_EDGE_LINES_H
#define RUN_EDGE_LINES_H

#include "decoder/hits.h"

/*
 * "MODULE+0xSRC MODULE+0xDST COUNT" for each branch, sorted by name and number. Entries from
 * untraced code are no branches, and are left out. The caller frees the text.
 */
char *edge_lines(const struct edge_table *table, const struct hits *hits, size_t *n_lines);

#endif
