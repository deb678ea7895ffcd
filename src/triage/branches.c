#include "triage/branches.h"

#include "base/memory.h"
#include "cfg/x86/insn.h"

/* A jump back belongs to the endless loop if it is taken this share as often as the hottest. */
#define HOT_SHARE 16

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

static bool jumps_back(const struct edge_table *table, const struct edge *edge)
{
    struct insn_reader reader;
    struct insn insn;

    if (edge->src_module != edge->dst_module || edge->dst_vaddr > edge->src_vaddr)
        return false;
    insn_reader_init(&reader, edge_table_image(table, edge->src_module));
    return insn_read(&reader, edge->src_vaddr, &insn) && insn_ends_block(insn.kind) &&
           insn.kind != INSN_RETURN;
}

/* The trace may be cut short anywhere, which changes the counts but not the lowest target. */
static void find_loop(const struct edge_table *table, const struct hits *hits, struct crash *crash,
                      struct branches *out)
{
    const struct edge *lowest = NULL;
    uint32_t most = 0;

    for (size_t i = 0; i < hits->n_touched; i++)
        most = MAX(most, hits_on(hits, hits->touched[i]));
    for (size_t i = 0; i < hits->n_touched; i++) {
        const struct edge *edge = edge_table_get(table, hits->touched[i]);
        if (hits_on(hits, hits->touched[i]) > MAX(most / HOT_SHARE, 1) && jumps_back(table, edge) &&
            (!lowest || edge->dst_vaddr < lowest->dst_vaddr))
            lowest = edge;
    }
    out->has_loop = lowest;
    if (lowest)
        out->loop = site_of(table, (struct place){lowest->dst_module, lowest->dst_vaddr}, crash);
}

int branches_trace(struct runner *runner, struct bytes input, unsigned timeout_ms,
                   struct crash *crash, struct branches *out, struct error *err)
{
    const struct edge_table *table = runner_edges(runner);
    uint64_t least = UINT64_MAX;
    struct run run;

    *out = (struct branches){0};
    if (runner_run(runner, input, timeout_ms, &run, err))
        return -1;
    if (crash->kind == CRASH_HANG && run.ending.outcome == OUTCOME_TIMED_OUT)
        find_loop(table, run.hits, crash, out);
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
