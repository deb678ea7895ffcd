/* The blocks that runs have gone through, their sites, and which of them are worth reading now. */
#ifndef FUZZ_STAGES_SOLVER_FRONTIER_H
#define FUZZ_STAGES_SOLVER_FRONTIER_H

#include "fuzz/schedule/coverage.h"
#include "fuzz/stages/solver/site.h"

struct frontier;

/*
 * The table must outlive the frontier. Its sites are the comparisons, or if `sink_metrics` is not
 * 0, the sinks of those metrics.
 */
struct frontier *frontier_create(struct edge_table *table, unsigned sink_metrics);
void frontier_free(struct frontier *frontier);

/* Found on the first call for a module. */
const struct compares *frontier_compares(struct frontier *frontier, module_id module);

/* Takes note of the edges that the queue has gained. */
void frontier_update(struct frontier *frontier, const struct coverage *coverage);
bool frontier_has_edge(const struct frontier *frontier, module_id module, uint64_t src,
                       uint64_t dst);

enum choice {
    /*
     * A block is left out for ever more of the runs that reach it, since its operands are mostly
     * those of the last time. That ends when frontier_reward names one of its sites.
     */
    CHOOSE_DUE,
    CHOOSE_OPEN, /* those, and every block with a way out that the queue lacks */
    CHOOSE_ALL,
};

/* Both replace `out` with sites that a run went through, in the order of a probe's plan. */
void frontier_choose(struct frontier *frontier, const struct hits *hits, enum choice choice,
                     site_list *out);
/* Takes the blocks that `after` went through more often than `before`. */
void frontier_choose_risen(struct frontier *frontier, const struct hits *before,
                           const struct hits *after, site_list *out);
/* Whether a run took an edge, new since the last update, that is sensitive or leaves the site's
 * block. The site may be NULL. */
bool frontier_is_passed(struct frontier *frontier, const struct hits *hits,
                        const struct compare_site *site);
void frontier_reward(struct frontier *frontier, const struct compare_site *site);

#endif
