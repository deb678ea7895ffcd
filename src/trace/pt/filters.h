/* The CPU's few address ranges, spent on any number of modules. */
#ifndef TRACE_PT_FILTERS_H
#define TRACE_PT_FILTERS_H

#include "trace/pt/spaces.h"

/*
 * Sets layout->filters to at most `n_ranges` ranges that cover every traced mapping and as little
 * other code as can be. No range at all means that the CPU traces everything.
 */
void filters_plan(struct layout *layout, const struct process_space *space, unsigned n_ranges);

bool filters_cover(const struct layout *layout, const struct code_mapping *mapping);

/* Whether the ranges let any generated code of `space` into the packets. */
bool filters_admit_generated(const struct layout *layout, const struct process_space *space);

/* Gives the ranges to an event. Returns 0, or -1 with errno. */
int filters_apply(const struct layout *layout, int event_fd);

#endif
