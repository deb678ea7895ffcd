/* The branches at which two runs part, and which of them a comparison decides. */
#ifndef FUZZ_MEND_FORKS_H
#define FUZZ_MEND_FORKS_H

#include "fuzz/stages/solver/site.h"

/* A branch that an input takes one way, and a changed copy the other. */
struct fork {
    edge_id passes, rejects;
};

/* Writes up to `most` at which `hits` leaves `path`, in no order, and returns how many. */
size_t forks_find(struct edge_table *table, const struct hits *path, const struct hits *hits,
                  struct fork *out, size_t most);

/*
 * The one that the run came to soonest after the site, or the first if none is near. The later
 * ones handle the error, and may handle every other error too.
 */
struct fork forks_nearest(struct edge_table *table, const struct hits *hits,
                          const struct compare_site *site, const struct fork *forks, size_t count);

/* For a check whose comparison is unknown: the one that the run came to before the others. */
struct fork forks_earliest(struct edge_table *table, const struct hits *hits,
                           const struct fork *forks, size_t count);

/* Whether `hits` is back on `path` by its next call, return or choice. That turns nothing away. */
bool forks_rejoins(struct edge_table *table, const struct hits *path, const struct hits *hits,
                   struct fork fork);

/* Whether the edge leaves the code that directly follows the site. */
bool forks_follows_site(const struct edge_table *table, const struct compare_site *site,
                        edge_id id);

#endif
