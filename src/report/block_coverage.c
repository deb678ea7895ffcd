#include "report/block_coverage.h"

#include <assert.h>
#include <string.h>

#define NO_MODULE UINT32_MAX

static struct weights weigh_block(const struct cfg *cfg, uint32_t index)
{
    const struct cfg_block *block = &cfg->blocks.items[index];
    struct weights total = {0};
    struct insn insn;
    size_t n_edges;
    bool last;

    for (uint64_t at = block->start; at < block->end && insn_read(&cfg->reader, at, &insn);
         at += insn.length) {
        struct weights weights = cfg_weigh_insn(cfg, at, &insn, &last);
        total.of[METRIC_FUNC] += weights.of[METRIC_FUNC] && total.of[METRIC_FUNC] < UINT16_MAX;
        total.of[METRIC_BB] += weights.of[METRIC_BB] && total.of[METRIC_BB] < UINT16_MAX;
    }
    const struct cfg_edge *edges = cfg_successors(cfg, index, &n_edges);
    for (size_t i = 0; i < n_edges; i++)
        total.of[METRIC_LOOP] += edges[i].back && total.of[METRIC_LOOP] < UINT16_MAX;
    return total;
}

/* Code without a file, as the vDSO, and files that are gone by now have no place in an blocks. */
static uint32_t find_module(struct block_coverage *blocks, const char *path)
{
    struct block_coverage_module module = {0};
    struct error ignored;

    for (size_t i = 0; i < blocks->modules.count; i++)
        if (strcmp(image_path(blocks->modules.items[i].image), path) == 0)
            return (uint32_t)i;
    if (path[0] != '/' || image_open(path, &module.image, &ignored))
        return NO_MODULE;
    module.cfg = cfg_build(module.image, blocks->risky);
    module.outline = outline_build(module.cfg);
    module.blocks = mem_alloc(module.cfg->blocks.count, sizeof(*module.blocks));
    for (uint32_t i = 0; i < module.cfg->blocks.count; i++)
        module.blocks[i].weights = weigh_block(module.cfg, i);
    array_push(&blocks->modules, module);
    return (uint32_t)blocks->modules.count - 1;
}

/* The result is valid until the next call. */
static struct block_coverage_module *module_of(struct block_coverage *blocks,
                                               struct block_coverage_index *index,
                                               const struct edge_table *table, module_id id)
{
    if (id == MODULE_UNTRACED)
        return NULL;
    /* Each is stored plus 2, which keeps 0 for one not looked up yet and makes NO_MODULE 1. */
    array_reserve(&index->modules, (size_t)id + 1);
    if (index->modules.items[id] == 0)
        index->modules.items[id] = find_module(blocks, image_path(edge_table_image(table, id))) + 2;
    uint32_t found = index->modules.items[id] - 2;
    assert(found == NO_MODULE || blocks->modules.items);
    return found == NO_MODULE ? NULL : &blocks->modules.items[found];
}

/* A trace does not show the fall from one block into the next. */
static void reach(struct block_coverage_module *module, uint32_t block)
{
    while (block != CFG_NONE && !module->blocks[block].reached) {
        size_t n_edges;
        const struct cfg_edge *edges = cfg_successors(module->cfg, block, &n_edges);
        module->blocks[block].reached = true;
        module->n_reached++;
        block =
            n_edges && edges[n_edges - 1].kind == EDGE_FALL ? edges[n_edges - 1].block : CFG_NONE;
    }
}

static void take_source(struct block_coverage_module *module, uint64_t vaddr,
                        struct witness witness)
{
    uint32_t block = cfg_block_at(module->cfg, vaddr);
    struct insn insn;

    if (block == CFG_NONE)
        return;
    reach(module, block);
    struct witness *known = &module->blocks[block].witness;
    if (insn_read(&module->cfg->reader, vaddr, &insn) && insn_ends_block(insn.kind) &&
        (!known->file || witness.size < known->size))
        *known = witness;
}

void block_coverage_add_run(struct block_coverage *blocks, struct block_coverage_index *index,
                            const struct edge_table *table, const struct hits *hits,
                            struct witness witness)
{
    array_reserve(&index->smallest, edge_table_count(table));
    for (size_t i = 0; i < hits->n_touched; i++) {
        size_t *smallest = &index->smallest.items[hits->touched[i]];
        if (*smallest && *smallest <= witness.size + 1)
            continue;
        *smallest = witness.size + 1;

        const struct edge *edge = edge_table_get(table, hits->touched[i]);
        struct block_coverage_module *module = module_of(blocks, index, table, edge->src_module);
        if (module)
            take_source(module, edge->src_vaddr, witness);
        module = module_of(blocks, index, table, edge->dst_module);
        if (module)
            reach(module, cfg_block_at(module->cfg, edge->dst_vaddr));
    }
    blocks->n_inputs++;
}

void block_coverage_index_free(struct block_coverage_index *index)
{
    array_free(&index->modules);
    array_free(&index->smallest);
}

void block_coverage_free(struct block_coverage *blocks)
{
    for (size_t i = 0; i < blocks->modules.count; i++) {
        struct block_coverage_module *module = &blocks->modules.items[i];
        free(module->blocks);
        outline_free(module->outline);
        cfg_free(module->cfg);
        image_close(module->image);
    }
    array_free(&blocks->modules);
    array_free(&blocks->approaches);
    risky_list_free(blocks->risky);
}

void load_add(struct load *load, struct weights weights)
{
    for (int metric = 0; metric < METRIC_COUNT; metric++)
        load->of[metric] += weights.of[metric];
}

double load_rank(const struct load *load, const struct load *total)
{
    double rank = 0;

    for (int metric = 0; metric < METRIC_COUNT; metric++)
        rank += (double)load->of[metric] / (double)MAX(total->of[metric], 1);
    return rank;
}

struct load block_coverage_unreached_load(const struct block_coverage *blocks)
{
    struct load load = {0};

    for (size_t i = 0; i < blocks->modules.count; i++) {
        const struct block_coverage_module *module = &blocks->modules.items[i];
        for (size_t block = 0; block < module->cfg->blocks.count; block++)
            if (!module->blocks[block].reached)
                load_add(&load, module->blocks[block].weights);
    }
    return load;
}
