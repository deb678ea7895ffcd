#include "fuzz/schedule/coverage.h"

#include "base/map.h"

#define MAX_FALSE_ALARMS 8

/* A table, because counts are too irregular for branches to be predicted. */
static uint8_t bucket_of(uint32_t count)
{
    static const uint8_t buckets[129] = {
        0, 1, 2, 4, [4 ... 7] = 8, [8 ... 15] = 16, [16 ... 31] = 32, [32 ... 127] = 64, 128,
    };

    return buckets[MIN(count, 128)];
}

/* A count with gaps may belong in any higher bucket, so it is news only if it is above all known.
 */
static bool is_known(struct edge_coverage edge, const struct hits *hits, edge_id id)
{
    uint8_t bucket = bucket_of(hits->count[id]);

    return hits->has_gaps ? edge.buckets >= bucket : (edge.buckets & bucket) != 0;
}

static struct edge_coverage *edges_for(struct coverage *coverage, const struct hits *hits)
{
    return array_reserve(&coverage->edges, hits->capacity);
}

void coverage_free(struct coverage *coverage)
{
    array_free(&coverage->edges);
}

static enum novelty find_novelty(struct coverage *coverage, const struct hits *hits,
                                 bool with_unstable)
{
    const struct edge_coverage *edges = edges_for(coverage, hits);
    enum novelty novelty = NOVELTY_NONE;

    for (size_t i = 0; i < hits->n_touched; i++) {
        edge_id id = hits->touched[i];
        struct edge_coverage edge = edges[id];

        if (is_known(edge, hits, id))
            continue;
        if (edge.buckets == 0 &&
            (!edge.unstable || (with_unstable && edge.false_alarms < MAX_FALSE_ALARMS)))
            return NOVELTY_EDGE;
        if (!edge.unstable)
            novelty = NOVELTY_BUCKET;
    }
    return novelty;
}

enum novelty coverage_novelty(struct coverage *coverage, const struct hits *hits)
{
    return find_novelty(coverage, hits, true);
}

enum novelty coverage_stable_novelty(struct coverage *coverage, const struct hits *hits)
{
    return find_novelty(coverage, hits, false);
}

bool coverage_share_new_edge(struct coverage *coverage, const struct hits *a, const struct hits *b)
{
    const struct edge_coverage *edges = edges_for(coverage, a);

    for (size_t i = 0; i < a->n_touched; i++)
        if (edges[a->touched[i]].buckets == 0 && hits_on(b, a->touched[i]))
            return true;
    return false;
}

void coverage_false_alarm(struct coverage *coverage, const struct hits *hits)
{
    struct edge_coverage *edges = edges_for(coverage, hits);

    for (size_t i = 0; i < hits->n_touched; i++) {
        struct edge_coverage *edge = &edges[hits->touched[i]];
        edge->false_alarms += edge->buckets == 0 && edge->false_alarms < MAX_FALSE_ALARMS;
    }
}

void coverage_add(struct coverage *coverage, const struct hits *hits)
{
    struct edge_coverage *edges = edges_for(coverage, hits);

    for (size_t i = 0; i < hits->n_touched; i++) {
        struct edge_coverage *edge = &edges[hits->touched[i]];
        if (edge->buckets == 0) {
            coverage->n_reached++;
            coverage->n_only_unstable -= edge->unstable;
        }
        if (!is_known(*edge, hits, hits->touched[i]))
            edge->buckets |= bucket_of(hits->count[hits->touched[i]]);
    }
}

/* The next stable edge of `a`, from position `*at` on, whose bucket differs in `b`; or NULL. */
static struct edge_coverage *next_difference(struct coverage *coverage, const struct hits *a,
                                             const struct hits *b, size_t *at)
{
    struct edge_coverage *edges = edges_for(coverage, a);

    while (*at < a->n_touched) {
        edge_id id = a->touched[(*at)++];
        if (bucket_of(a->count[id]) != bucket_of(hits_on(b, id)) && !edges[id].unstable)
            return &edges[id];
    }
    return NULL;
}

bool coverage_same_buckets(struct coverage *coverage, const struct hits *a, const struct hits *b)
{
    return !next_difference(coverage, a, b, &(size_t){0}) &&
           !next_difference(coverage, b, a, &(size_t){0});
}

static void mark_differences(struct coverage *coverage, const struct hits *a, const struct hits *b)
{
    struct edge_coverage *edge;

    for (size_t at = 0; (edge = next_difference(coverage, a, b, &at));) {
        edge->unstable = true;
        coverage->n_unstable++;
        coverage->n_only_unstable += edge->buckets == 0;
    }
}

bool coverage_mark_unstable(struct coverage *coverage, const struct hits *a, const struct hits *b)
{
    size_t before = coverage->n_unstable;

    if (a->has_gaps || b->has_gaps)
        return false;
    mark_differences(coverage, a, b);
    mark_differences(coverage, b, a);
    return coverage->n_unstable > before;
}

double coverage_stability(const struct coverage *coverage)
{
    size_t all = coverage->n_reached + coverage->n_only_unstable;

    return all ? 100.0 * (double)(all - coverage->n_unstable) / (double)all : 100;
}

uint64_t coverage_path_hash(const struct hits *hits)
{
    uint64_t sum = 0;

    for (size_t i = 0; i < hits->n_touched; i++)
        sum += hash_mix((uint64_t)hits->touched[i] << 8 | bucket_of(hits->count[hits->touched[i]]));
    return sum;
}
