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

/* Adds a mapping to those that the ranges are planned for. No traced address is given up for it. */
void filters_widen(struct process_space *space, struct code_mapping mapping);

/*
 * The ranges as the kernel reads them, or NULL for none; the caller frees it. `marks_exec` takes
 * one more range, and has the driver hand over its packets at every exec.
 */
char *filters_by_address(const struct layout *layout, bool marks_exec);

/*
 * For a kernel that refuses addresses. Plans one range for each traced mapping of a live process,
 * and returns their text; or plans none, unless the kernel is sure to understand them all.
 */
char *filters_plan_by_file(struct layout *layout, const struct process_space *space,
                           const struct proc_maps *maps, unsigned n_ranges);

/* Gives the ranges to an event. Returns 0, or -1 with errno. */
int filters_apply(const char *text, int event_fd);

#endif
