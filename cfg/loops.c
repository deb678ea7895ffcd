/* Back edges by depth-first search, which marks an edge in every cycle, reducible or not. */
#include "cfg/passes.h"

#include "base/search.h"

enum colour {
    UNSEEN,
    ON_PATH,
    DONE
};

struct visit {
    uint32_t block;
    uint32_t step; /* the block's edges are gone through twice, the second time for landing pads */
};

struct search {
    struct cfg *cfg;
    uint8_t *colours;
    ARRAY(struct visit) path;
};

static void enter(struct search *search, uint32_t block)
{
    search->colours[block] = ON_PATH;
    array_push(&search->path, (struct visit){block, 0});
}

static void search_from(struct search *search, uint32_t root)
{
    struct cfg *cfg = search->cfg;
    uint32_t function = cfg_block_function(cfg, root);

    if (search->colours[root] == UNSEEN)
        enter(search, root);
    while (search->path.count) {
        struct visit *visit = &search->path.items[search->path.count - 1];
        const struct cfg_block *block = &cfg->blocks.items[visit->block];
        if (visit->step == 2 * block->edge_count) {
            search->colours[visit->block] = DONE;
            search->path.count--;
            continue;
        }
        bool for_pads = visit->step >= block->edge_count;
        uint32_t index = visit->step++ - (for_pads ? block->edge_count : 0);
        struct cfg_edge *edge = &cfg->edges.items[block->first_edge + index];
        if (edge->kind == EDGE_CALL || (edge->kind == EDGE_UNWIND) != for_pads ||
            edge->block == CFG_NONE || cfg_block_function(cfg, edge->block) != function)
            continue;
        edge->back = search->colours[edge->block] == ON_PATH;
        if (search->colours[edge->block] == UNSEEN)
            enter(search, edge->block);
    }
}

int compare_edges(const void *left, const void *right)
{
    const struct cfg_edge *a = left;
    const struct cfg_edge *b = right;

    return a->src != b->src ? compare_u64(a->src, b->src) : compare_u64(a->dst, b->dst);
}

void find_loops(struct code *code)
{
    struct cfg *cfg = code->cfg;
    struct search search = {cfg, .colours = mem_alloc(cfg->blocks.count, 1)};

    for (uint32_t i = 0; i < cfg->parts.count; i++)
        if (cfg->parts.items[i].function == i)
            search_from(&search, cfg->parts.items[i].first_block);
    for (uint32_t i = 0; i < cfg->blocks.count; i++)
        search_from(&search, i);
    free(search.colours);
    array_free(&search.path);

    array_reserve(&cfg->notable, 1);
    for (size_t i = 0; i < cfg->edges.count; i++) {
        const struct cfg_edge *edge = &cfg->edges.items[i];
        if (edge->back && edge->kind == EDGE_FALL)
            code_add_note(code, edge->src, NOTE_LATCH);
        else if (edge->back || edge->kind == EDGE_TABLE)
            array_push(&cfg->notable, *edge);
    }
    sort_array(&cfg->notable, compare_edges);
}
