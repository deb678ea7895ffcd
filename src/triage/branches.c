#include "triage/branches.h"

static struct site site_of(const struct edge_table *table, struct place place, struct crash *crash)
{
    int module = place.module == MODULE_UNTRACED
                     ? NO_MODULE
                     : crash_module(crash, image_path(edge_table_image(table, place.module)));

    return (struct site){.module = module, .vaddr = place.vaddr};
}

static uint64_t distance(const struct site *a, const struct site *b)
{
    if (!b || a->module != b->module)
        return UINT64_MAX - 1;
    return a->vaddr < b->vaddr ? b->vaddr - a->vaddr : a->vaddr - b->vaddr;
}

static uint64_t distance_to_crash(const struct crash_branch *last, const struct crash *crash)
{
    /* After a wild jump, the first frame is where it went. */
    const struct site *place =
        crash->kind == CRASH_WILD_JUMP ? crash->stack.of : crash_place(crash);
    uint64_t from = distance(&last->from, place), to = distance(&last->to, place);

    return from < to ? from : to;
}

int branches_trace(struct runner *runner, struct bytes input, unsigned timeout_ms,
                   struct crash *crash, struct branches *out, struct error *err)
{
    const struct edge_table *table = runner_edges(runner);
    uint64_t least = UINT64_MAX;
    struct run run;

    out->count = 0;
    if (runner_run(runner, input, timeout_ms, &run, err))
        return -1;
    if (run.ending.outcome != OUTCOME_CRASHED || run.quality == TRACE_TRUNCATED)
        return 0;
    for (size_t stream = 0; stream < runner_stream_count(runner); stream++) {
        struct transfer transfers[MAX_BRANCHES];
        struct branches found = {.count =
                                     runner_last_branches(runner, stream, transfers, MAX_BRANCHES)};
        for (size_t i = 0; i < found.count; i++)
            found.of[i] =
                (struct crash_branch){transfers[i].kind, site_of(table, transfers[i].src, crash),
                                      site_of(table, transfers[i].dst, crash)};
        if (found.count && distance_to_crash(&found.of[found.count - 1], crash) <= least) {
            least = distance_to_crash(&found.of[found.count - 1], crash);
            *out = found;
        }
    }
    return 0;
}
