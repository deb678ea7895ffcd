#include "fuzz/ptfuzz.h"

#include <math.h>

#include "cfg/graph.h"
#include "target/program.h"

#define NO_SLOT UINT32_MAX

int ptfuzz_configure(struct campaign_options *options, struct ptfuzz_map *map, struct error *err)
{
    if (program_find(options->tracer.target.argv[0], &map->program, err))
        return -1;
    options->tracer.modules = (const char *const *)&map->program;
    options->tracer.n_modules = 1;
    options->tracer.exec_mode = EXEC_SPAWN;
    options->accounting = ACCOUNTING_NONE;
    options->heap_guard = GUARD_OFF;
    options->solve_percent = 0;
    options->edge_view = (struct edge_view){ptfuzz_fold, map};
    options->libipt_share = 0; /* PTfuzz decodes once */
    options->long_run_share = options->stage_slack = INFINITY;
    return 0;
}

static bool is_stub(const struct cfg *cfg, uint64_t vaddr)
{
    uint32_t function = cfg_function_at(cfg, vaddr);

    return function != CFG_NONE && cfg->parts.items[function].is_stub;
}

static uint64_t next_branch(const struct cfg *cfg, uint64_t vaddr)
{
    struct insn insn;

    while (insn_read(&cfg->reader, vaddr, &insn) && insn.kind < INSN_CALL)
        vaddr += insn.length;
    return vaddr;
}

/* PTfuzz names a block by the branch that ends it, and sees .text only, so not the PLT. */
static uint32_t slot_of(struct edge_table *table, edge_id id)
{
    const struct edge edge = *edge_table_get(table, id);
    const struct cfg *cfg = edge_table_cfg(table, edge.dst_module);
    uint64_t block = edge.dst_vaddr;
    struct insn call;

    if (is_stub(cfg, edge.src_vaddr))
        return NO_SLOT;
    if (is_stub(cfg, block) && insn_read(&cfg->reader, edge.src_vaddr, &call))
        block = edge.src_vaddr + call.length;
    return (uint32_t)((edge.src_vaddr >> 1 ^ next_branch(cfg, block)) % PTFUZZ_SLOTS);
}

const struct hits *ptfuzz_fold(void *ptfuzz_map, struct edge_table *table, const struct hits *exact)
{
    struct ptfuzz_map *map = ptfuzz_map;

    for (edge_id id = (edge_id)map->slot_of_edge.count; id < edge_table_count(table); id++) {
        uint32_t slot = slot_of(table, id);
        array_push(&map->slot_of_edge, slot);
        if (slot != NO_SLOT && !map->owner[slot])
            map->owner[slot] = id + 1;
    }
    hits_clear(&map->hits);
    hits_reserve(&map->hits, exact->capacity);
    map->hits.has_gaps = exact->has_gaps;
    for (size_t i = 0; i < exact->n_touched; i++) {
        uint32_t slot = map->slot_of_edge.items[exact->touched[i]];
        if (slot != NO_SLOT)
            map->bytes[slot] += (uint8_t)exact->count[exact->touched[i]];
    }
    for (size_t i = 0; i < exact->n_touched; i++) {
        uint32_t slot = map->slot_of_edge.items[exact->touched[i]];
        if (slot == NO_SLOT || map->bytes[slot] == 0)
            continue;
        hits_add(&map->hits, map->owner[slot] - 1, map->bytes[slot]);
        map->bytes[slot] = 0;
    }
    return &map->hits;
}

void ptfuzz_free(struct ptfuzz_map *map)
{
    if (!map)
        return;
    array_free(&map->slot_of_edge);
    hits_free(&map->hits);
    free(map->program);
    free(map);
}
