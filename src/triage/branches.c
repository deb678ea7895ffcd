#include "triage/branches.h"

#include "base/map.h"

/* Enough for several turns of most loops. */
#define LOOP_BRANCHES 4096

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

/* Of a loop's jumps backwards, that of the outermost loop goes furthest. Calls are passed over. */
static const struct transfer *find_loop(const struct transfer *transfers, size_t count)
{
    const struct transfer *best = NULL;
    int depth = 0, best_depth = 0;
    struct map seen = {0};

    for (const struct transfer *at = transfers; at < transfers + count; at++) {
        bool is_traced = at->dst.module != MODULE_UNTRACED;
        depth +=
            (at->kind == TRANSFER_CALL && is_traced) - (at->kind == TRANSFER_RETURN && is_traced);
        if (at->kind > TRANSFER_JUMP || at->dst.module != at->src.module ||
            at->dst.vaddr > at->src.vaddr)
            continue;
        uint64_t key = hash_mix(at->dst.vaddr) + at->dst.module;
        if (map_get(&seen, key) != MAP_NONE &&
            (!best || depth < best_depth ||
             (depth == best_depth && at->dst.vaddr < best->dst.vaddr))) {
            best = at;
            best_depth = depth;
        }
        map_put(&seen, key, 0);
    }
    map_free(&seen);
    return best;
}

static bool passes(const struct edge_table *table, const struct transfer *transfers, size_t count,
                   struct crash *crash)
{
    const struct site *head = crash->stack.of;

    for (const struct transfer *at = transfers; at < transfers + count; at++)
        if (at->dst.vaddr == head->vaddr && site_of(table, at->dst, crash).module == head->module)
            return true;
    return false;
}

static void read_stream(struct runner *runner, size_t stream, struct crash *crash,
                        struct branches *out)
{
    const struct edge_table *table = runner_edges(runner);
    bool is_hang = crash->kind == CRASH_HANG;
    size_t most = is_hang ? LOOP_BRANCHES : MAX_BRANCHES;
    struct transfer *transfers = mem_alloc(most, sizeof(*transfers));
    size_t count = runner_last_branches(runner, stream, transfers, most);
    const struct transfer *loop = is_hang ? find_loop(transfers, count) : NULL;

    /* The buffer may have filled long before the loop began. */
    if (crash->is_in_loop && !passes(table, transfers, count, crash))
        count = 0;
    *out = (struct branches){.count = MIN(count, MAX_BRANCHES), .has_loop = loop};
    if (loop)
        out->loop = site_of(table, loop->dst, crash);
    for (size_t i = 0; i < out->count; i++) {
        const struct transfer *transfer = &transfers[count - out->count + i];
        out->of[i] = (struct crash_branch){transfer->kind, site_of(table, transfer->src, crash),
                                           site_of(table, transfer->dst, crash)};
    }
    free(transfers);
}

int branches_trace(struct runner *runner, struct bytes input, unsigned timeout_ms,
                   struct crash *crash, struct branches *out, struct error *err)
{
    uint64_t least = UINT64_MAX;
    struct run run;

    *out = (struct branches){0};
    if (runner_run(runner, input, timeout_ms, &run, err))
        return -1;
    if (crash->kind == CRASH_HANG
            ? run.ending.outcome != OUTCOME_TIMED_OUT
            : run.ending.outcome != OUTCOME_CRASHED || run.quality == TRACE_TRUNCATED)
        return 0;
    for (size_t stream = 0; stream < runner_stream_count(runner); stream++) {
        struct branches found;
        read_stream(runner, stream, crash, &found);
        if (found.count && distance_to_crash(&found.of[found.count - 1], crash) <= least) {
            least = distance_to_crash(&found.of[found.count - 1], crash);
            *out = found;
        }
    }
    return 0;
}
