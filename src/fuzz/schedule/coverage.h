/*
 * What the queue has reached, by AFL's rule: edges, and for each the buckets of its hit count
 * (1, 2, 3, 4-7, 8-15, 16-31, 32-127, 128 and more). A zeroed struct is empty. Every function
 * costs what the runs touched, not the size of the edge table.
 */
#ifndef FUZZ_SCHEDULE_COVERAGE_H
#define FUZZ_SCHEDULE_COVERAGE_H

#include "base/array.h"
#include "decoder/hits.h"

struct edge_coverage {
    uint8_t buckets;      /* one bit for each that the queue has shown */
    bool unstable;        /* its bucket has varied between runs of one input */
    uint8_t false_alarms; /* times that it made a run look new, and did not come again */
};

struct coverage {
    ARRAY(struct edge_coverage) edges;
    size_t n_reached;       /* by the queue */
    size_t n_unstable;      /* whether the queue reaches them or not */
    size_t n_only_unstable; /* unstable, and not reached by the queue */
};

enum novelty {
    NOVELTY_NONE,
    NOVELTY_BUCKET, /* a new bucket on a stable edge */
    NOVELTY_EDGE,   /* an edge that the queue lacks */
};

void coverage_free(struct coverage *coverage);

/*
 * What a single run shows. An unstable edge is new only once, whatever its count, and not at all
 * after a few false alarms.
 */
enum novelty coverage_novelty(struct coverage *coverage, const struct hits *hits);
/* The same, leaving out the unstable edges. */
enum novelty coverage_stable_novelty(struct coverage *coverage, const struct hits *hits);
/* Whether both runs take one edge that the queue lacks. */
bool coverage_share_new_edge(struct coverage *coverage, const struct hits *a, const struct hits *b);
/* Notes that a run was turned down because its new edges did not come again. */
void coverage_false_alarm(struct coverage *coverage, const struct hits *hits);
void coverage_add(struct coverage *coverage, const struct hits *hits);

/* Whether two runs have equal buckets on all stable edges. */
bool coverage_same_buckets(struct coverage *coverage, const struct hits *a, const struct hits *b);
/* Marks the edges on which two runs of one input differ, unless one has gaps. Returns whether any
 * was stable before. */
bool coverage_mark_unstable(struct coverage *coverage, const struct hits *a, const struct hits *b);
/* The percentage of edges that never varied. */
double coverage_stability(const struct coverage *coverage);

/* Equal for runs with equal buckets. */
uint64_t coverage_path_hash(const struct hits *hits);

#endif
