/*
 * How many branches and calls lie between each edge and a named place, in the graphs of all traced
 * modules together. A call through a pointer counts once a run has made it.
 */
#ifndef RUN_DISTANCES_H
#define RUN_DISTANCES_H

#include "run/runner.h"

#define DISTANCE_UNKNOWN UINT32_MAX

struct distances;

/* The runner, and the options with which it was opened, must outlive the result. */
struct distances *distances_create(const char *place, const struct runner *runner,
                                   const struct tracer_options *options);
void distances_free(struct distances *distances);

/* Takes in the modules and edges that runs have shown since. Distances only ever shrink. */
void distances_update(struct distances *distances);
/* Fails, saying what is amiss, if the place is in no module so far. */
int distances_check(const struct distances *distances, struct error *err);

/* From where an edge leads, as of the last update. It is 0 in the place itself. */
uint32_t distances_of_edge(const struct distances *distances, edge_id edge);
/* The least among a run's edges, after an update. */
uint32_t distances_of_run(struct distances *distances, const struct hits *hits);

#endif
