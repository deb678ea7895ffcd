#include "report/frontier.h"

/* A search outward from all of a module's gates at once. */
struct flood {
    const struct block_coverage_module *module;
    uint32_t *owner; /* by block: 1 + the index of its gate, or 0 */
    ARRAY(uint32_t) order;
};

static bool claim(struct flood *flood, uint32_t block, uint32_t owner)
{
    if (block == CFG_NONE || flood->module->blocks[block].reached || flood->owner[block])
        return false;
    flood->owner[block] = owner;
    array_push(&flood->order, block);
    return true;
}

static void find_gates(struct flood *flood, gates *found)
{
    const struct block_coverage_module *module = flood->module;

    for (uint32_t block = 0; block < module->cfg->blocks.count; block++) {
        size_t n_edges;
        const struct cfg_edge *edges = cfg_successors(module->cfg, block, &n_edges);
        for (size_t i = 0; module->blocks[block].witness.file && i < n_edges; i++) {
            bool is_choice = edges[i].kind == EDGE_TAKEN || edges[i].kind == EDGE_NOT_TAKEN ||
                             edges[i].kind == EDGE_TABLE;
            if (is_choice && claim(flood, edges[i].block, (uint32_t)found->count + 1))
                array_push(found, (struct gate){module, block, .edge = &edges[i]});
        }
    }
}

static void spread(struct flood *flood)
{
    for (size_t next = 0; next < flood->order.count; next++) {
        uint32_t block = flood->order.items[next];
        size_t n_edges;
        const struct cfg_edge *edges = cfg_successors(flood->module->cfg, block, &n_edges);
        for (size_t i = 0; i < n_edges; i++)
            claim(flood, edges[i].block, flood->owner[block]);
    }
}

/* Goes function by function, so that each gate can tell which holds most of its load. */
static void weigh_gates(const struct flood *flood, const struct load *total, gates *found)
{
    const struct outline *outline = flood->module->outline;
    struct tally {
        uint32_t function;
        double rank_before, best; /* the gate's when the function began; the most that one added */
    } *tallies = mem_alloc(found->count, sizeof(*tallies));

    for (uint32_t index = 0; index < outline->function_count; index++) {
        const struct outline_function *function = &outline->functions[index];
        for (uint32_t i = 0; i < function->block_count; i++) {
            uint32_t block = function->blocks[i], owner = flood->owner[block];
            if (!owner || function->is_stub)
                continue;
            struct gate *gate = &found->items[owner - 1];
            struct tally *tally = &tallies[owner - 1];
            if (tally->function != index)
                *tally = (struct tally){index, gate->rank, tally->best};
            gate->n_blocks++;
            load_add(&gate->load, flood->module->blocks[block].weights);
            gate->rank = load_rank(&gate->load, total);
            if (gate->rank - tally->rank_before > tally->best) {
                tally->best = gate->rank - tally->rank_before;
                gate->heaviest_function = index;
            }
        }
    }
    free(tallies);
}

static int heaviest_first(const void *left, const void *right)
{
    const struct gate *a = left, *b = right;

    if (a->rank != b->rank)
        return a->rank > b->rank ? -1 : 1;
    return compare_u64(a->edge->dst, b->edge->dst);
}

gates frontier_find(const struct block_coverage *blocks)
{
    struct load total = block_coverage_unreached_load(blocks);
    gates found = {0};

    for (size_t i = 0; i < blocks->modules.count; i++) {
        const struct block_coverage_module *module = &blocks->modules.items[i];
        struct flood flood = {module,
                              .owner = mem_alloc(module->cfg->blocks.count, sizeof(uint32_t))};
        find_gates(&flood, &found);
        spread(&flood);
        if (found.count > 0)
            weigh_gates(&flood, &total, &found);
        free(flood.owner);
        array_free(&flood.order);
    }
    sort_array(&found, heaviest_first);
    while (found.count > 0 && found.items[found.count - 1].rank == 0)
        found.count--;
    return found;
}
