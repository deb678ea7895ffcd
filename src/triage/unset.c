#include "triage/unset.h"

#include "base/memory.h"

#define ALL_BLOCKS UINT64_MAX
#define MAX_TRANSFERS ((size_t)1 << 20)
/* Runs with either content that must agree among themselves, so that chance is ruled out. */
#define REPEATS 4

/* With `n_patterned` 0, all blocks hold zeroes. */
static int trace(const struct unset_search *search, uint64_t n_patterned, struct run *out,
                 struct error *err)
{
    search->control->setting = search->setting;
    search->control->setting.patterned = n_patterned > 0;
    search->control->last_patterned = n_patterned;
    int result = runner_run(search->runner, search->input, search->timeout_ms, out, err);
    search->control->last_patterned = 0;
    return result;
}

static bool is_whole(const struct run *run)
{
    return run->ending.outcome == OUTCOME_EXITED && run->quality == TRACE_COMPLETE;
}

int unset_detect(const struct unset_search *search, bool *parts, struct error *err)
{
    struct hits first[2] = {{0}, {0}};
    struct run run;
    int result = 0;

    *parts = true;
    for (int i = 0; i < 2 * REPEATS && *parts && result == 0; i++) {
        result = trace(search, i % 2 ? ALL_BLOCKS : 0, &run, err);
        *parts = result == 0 && is_whole(&run);
        if (*parts && i < 2)
            hits_copy(&first[i], run.hits);
        *parts = *parts && hits_equal(run.hits, &first[i % 2]) &&
                 (i == 0 || !hits_equal(&first[0], &first[1]));
    }
    hits_free(&first[0]);
    hits_free(&first[1]);
    return result;
}

int unset_find_block(const struct unset_search *search, uint64_t *block, struct error *err)
{
    struct hits zeroed = {0};
    struct run run;
    uint64_t harmless = 0, before = search->control->n_blocks;
    int result = trace(search, 0, &run, err);

    if (result)
        return -1;
    hits_copy(&zeroed, run.hits);
    for (*block = search->control->n_blocks - before; harmless + 1 < *block && result == 0;) {
        uint64_t middle = harmless + (*block - harmless) / 2;
        result = trace(search, middle, &run, err);
        *(result == 0 && hits_equal(run.hits, &zeroed) ? &harmless : block) = middle;
    }
    hits_free(&zeroed);
    return result;
}

/* The branches of a run's threads and processes, one after another. */
struct flow {
    struct transfer *transfers;
    size_t count;
    struct hits hits;
};

static int trace_flow(const struct unset_search *search, uint64_t n_patterned, struct flow *out,
                      struct error *err)
{
    struct run run;

    out->transfers = mem_alloc(MAX_TRANSFERS, sizeof(*out->transfers));
    if (trace(search, n_patterned, &run, err))
        return -1;
    hits_copy(&out->hits, run.hits);
    for (size_t i = 0; i < runner_stream_count(search->runner) &&
                       run.trace_size <= MAX_LIBIPT_SIZE && out->count < MAX_TRANSFERS;
         i++)
        out->count += runner_last_branches(search->runner, i, out->transfers + out->count,
                                           MAX_TRANSFERS - out->count);
    if (out->count == MAX_TRANSFERS) /* its beginning is gone */
        out->count = 0;
    return 0;
}

static bool is_same_place(struct place a, struct place b)
{
    return a.module == b.module && a.vaddr == b.vaddr;
}

static const struct place *first_parting(const struct flow *a, const struct flow *b)
{
    for (size_t i = 0; i < MIN(a->count, b->count); i++)
        if (!is_same_place(a->transfers[i].src, b->transfers[i].src) ||
            !is_same_place(a->transfers[i].dst, b->transfers[i].dst))
            return &a->transfers[i].src;
    return NULL;
}

/* For a run too long to follow: a block that one run leaves more often by one edge, and the other
 * by another. */
static bool find_parting_by_counts(const struct edge_table *table, const struct hits *a,
                                   const struct hits *b, struct place *out)
{
    for (size_t i = 0; i < a->n_touched; i++) {
        const struct edge *ours = edge_table_get(table, a->touched[i]);
        for (size_t k = 0; a->count[a->touched[i]] > hits_on(b, a->touched[i]) && k < b->n_touched;
             k++) {
            const struct edge *theirs = edge_table_get(table, b->touched[k]);
            if (b->count[b->touched[k]] > hits_on(a, b->touched[k]) &&
                ours->src_module == theirs->src_module && ours->src_vaddr == theirs->src_vaddr) {
                *out = (struct place){ours->src_module, ours->src_vaddr};
                return true;
            }
        }
    }
    return false;
}

int unset_find_branch(const struct unset_search *search, uint64_t block, struct crash *crash,
                      struct error *err)
{
    const struct edge_table *table = runner_edges(search->runner);
    struct flow zeroed = {0}, patterned = {0};
    struct place place = {.module = MODULE_UNTRACED};
    bool failed = trace_flow(search, 0, &zeroed, err) || trace_flow(search, block, &patterned, err);
    const struct place *first = first_parting(&zeroed, &patterned);

    if (first)
        place = *first;
    else
        find_parting_by_counts(table, &zeroed.hits, &patterned.hits, &place);
    crash->stack.count = place.module != MODULE_UNTRACED;
    if (crash->stack.count)
        crash->stack.of[0] =
            (struct site){crash_module(crash, image_path(edge_table_image(table, place.module))),
                          .vaddr = place.vaddr};
    hits_free(&zeroed.hits);
    hits_free(&patterned.hits);
    free(zeroed.transfers);
    free(patterned.transfers);
    return failed ? -1 : 0;
}
