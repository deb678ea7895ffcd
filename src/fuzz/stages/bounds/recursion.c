#include "fuzz/stages/bounds/recursion.h"

#include "cfg/graph.h"

struct function_call {
    uint64_t from, to;
    edge_id edge;
};

typedef ARRAY(struct function_call) function_calls;

/* Jumps count too, for the PLT and for tail calls. */
static bool read_call(struct edge_table *table, edge_id id, struct function_call *out)
{
    const struct edge *edge = edge_table_get(table, id);
    struct insn insn;

    if (edge->src_module == MODULE_UNTRACED)
        return false;
    const struct cfg *cfg = edge_table_cfg(table, edge->src_module);
    uint32_t callee = cfg_function_at(edge_table_cfg(table, edge->dst_module), edge->dst_vaddr);
    *out = (struct function_call){(uint64_t)edge->src_module << 32 |
                                      cfg_function_at(cfg, edge->src_vaddr),
                                  (uint64_t)edge->dst_module << 32 | callee, id};
    if (!insn_read(&cfg->reader, edge->src_vaddr, &insn))
        return false;
    return insn_is_call(insn.kind) || (insn.kind != INSN_RETURN && out->from != out->to);
}

/* Drops the calls that no call leads to, or that lead to none. Says whether there were any. */
static bool prune(function_calls *calls)
{
    struct map callers = {0}, callees = {0};
    size_t count = calls->count;

    for (size_t i = 0; i < count; i++) {
        map_put(&callers, calls->items[i].from, 0);
        map_put(&callees, calls->items[i].to, 0);
    }
    calls->count = 0;
    for (size_t i = 0; i < count; i++)
        if (map_get(&callees, calls->items[i].from) != MAP_NONE &&
            map_get(&callers, calls->items[i].to) != MAP_NONE)
            calls->items[calls->count++] = calls->items[i];
    map_free(&callers);
    map_free(&callees);
    return calls->count < count;
}

void recursion_find(struct edge_table *table, const struct hits *path, uint32_t least_hits,
                    struct map *out)
{
    function_calls calls = {0};
    struct function_call call;

    for (size_t i = 0; i < path->n_touched; i++)
        if (path->count[path->touched[i]] >= least_hits &&
            read_call(table, path->touched[i], &call))
            array_push(&calls, call);
    while (prune(&calls))
        continue;
    for (size_t i = 0; i < calls.count; i++)
        map_put(out, calls.items[i].edge, 0);
    array_free(&calls);
}
