#include "fuzz/stages/solver/frontier.h"

#include <string.h>

#include "cfg/graph.h"
#include "cfg/outline.h"
#include "fuzz/stages/solver/sinks.h"

#define NO_AREA MAP_NONE
#define MAX_PAUSE_LOG2 20

/* A basic block. */
struct frontier_block {
    module_id module;
    uint32_t block;
    uint32_t first_site, n_sites;
    uint32_t turns, pause; /* times chosen, and the runs that must reach it before the next time */
    bool closed;           /* the queue has taken every way out */
    bool marked, entered;  /* these three are scratch, and zero between calls */
    int64_t passes;
};

struct edge_ends {
    bool known, covered;
    uint32_t areas[2];
};

struct frontier {
    struct edge_table *table;
    unsigned sink_metrics;
    ARRAY(struct compares *) compares; /* by module */
    ARRAY(struct frontier_block) areas;
    struct map area_of_block;
    site_list sites;
    ARRAY(struct edge_ends) edges; /* by edge id */
    struct map covered;
    ARRAY(uint32_t) marked;
};

struct frontier *frontier_create(struct edge_table *table, unsigned sink_metrics)
{
    return mem_copy(&(struct frontier){.table = table, sink_metrics}, sizeof(struct frontier));
}

void frontier_free(struct frontier *frontier)
{
    if (!frontier)
        return;
    for (size_t i = 0; i < frontier->compares.capacity; i++)
        compares_free(frontier->compares.items[i]);
    array_free(&frontier->compares);
    array_free(&frontier->areas);
    map_free(&frontier->area_of_block);
    array_free(&frontier->sites);
    array_free(&frontier->edges);
    map_free(&frontier->covered);
    array_free(&frontier->marked);
    free(frontier);
}

const struct compares *frontier_compares(struct frontier *frontier, module_id module)
{
    array_reserve(&frontier->compares, (size_t)module + 1);
    if (!frontier->compares.items[module])
        frontier->compares.items[module] = compares_find(edge_table_cfg(frontier->table, module));
    return frontier->compares.items[module];
}

static uint64_t edge_key(module_id module, uint64_t src, uint64_t dst)
{
    return hash_mix(hash_mix(src) + module) ^ dst;
}

void frontier_update(struct frontier *frontier, const struct coverage *coverage)
{
    size_t count = MIN(coverage->edges.capacity, edge_table_count(frontier->table));

    array_reserve(&frontier->edges, count);
    for (edge_id id = 0; id < count; id++) {
        if (frontier->edges.items[id].covered || !coverage->edges.items[id].buckets)
            continue;
        const struct edge *edge = edge_table_get(frontier->table, id);
        frontier->edges.items[id].covered = true;
        map_put(&frontier->covered, edge_key(edge->src_module, edge->src_vaddr, edge->dst_vaddr),
                0);
    }
}

bool frontier_has_edge(const struct frontier *frontier, module_id module, uint64_t src,
                       uint64_t dst)
{
    return map_get(&frontier->covered, edge_key(module, src, dst)) != MAP_NONE;
}

static uint32_t area_of(struct frontier *frontier, module_id module, uint32_t block)
{
    uint64_t key = (uint64_t)module << 32 | block;
    uint32_t index = map_get(&frontier->area_of_block, key);

    if (index != NO_AREA)
        return index;
    struct frontier_block area = {module, block, .first_site = (uint32_t)frontier->sites.count};
    struct cfg *cfg = edge_table_cfg(frontier->table, module);
    if (frontier->sink_metrics)
        sinks_of_block(cfg, block, module, frontier->sink_metrics, &frontier->sites);
    else
        sites_of_block(cfg, frontier_compares(frontier, module), block, module, &frontier->sites);
    area.n_sites = (uint32_t)frontier->sites.count - area.first_site;
    map_put(&frontier->area_of_block, key, (uint32_t)frontier->areas.count);
    array_push(&frontier->areas, area);
    return (uint32_t)frontier->areas.count - 1;
}

static uint32_t area_at(struct frontier *frontier, module_id module, uint64_t vaddr)
{
    /* A probe finds code by its file, so the vDSO and generated code are out of its reach. */
    if (module == MODULE_UNTRACED ||
        image_descriptor(edge_table_image(frontier->table, module)) < 0)
        return NO_AREA;
    uint32_t block = cfg_block_at(edge_table_cfg(frontier->table, module), vaddr);
    return block == CFG_NONE ? NO_AREA : area_of(frontier, module, block);
}

static const struct edge_ends *ends_of(struct frontier *frontier, edge_id id)
{
    array_reserve(&frontier->edges, (size_t)id + 1);
    struct edge_ends *ends = &frontier->edges.items[id];

    if (!ends->known) {
        const struct edge *edge = edge_table_get(frontier->table, id);
        ends->known = true;
        ends->areas[0] = area_at(frontier, edge->src_module, edge->src_vaddr);
        ends->areas[1] = area_at(frontier, edge->dst_module, edge->dst_vaddr);
    }
    return ends;
}

static void mark(struct frontier *frontier, uint32_t index, int64_t passes)
{
    struct frontier_block *area = &frontier->areas.items[index];

    if (!area->marked)
        array_push(&frontier->marked, index);
    area->marked = true;
    area->passes += passes;
}

static void mark_hits(struct frontier *frontier, const struct hits *hits, int64_t sign)
{
    for (size_t i = 0; i < hits->n_touched; i++) {
        const struct edge_ends *ends = ends_of(frontier, hits->touched[i]);
        for (int end = 0; end < 2; end++)
            if (ends->areas[end] != NO_AREA)
                mark(frontier, ends->areas[end], sign * hits->count[hits->touched[i]]);
        if (ends->areas[1] != NO_AREA)
            frontier->areas.items[ends->areas[1]].entered = true;
    }
}

static bool falls_through(const struct cfg *cfg, uint32_t block)
{
    size_t count = 0;
    const struct cfg_edge *edges = cfg_successors(cfg, block, &count);

    return count && edges[count - 1].kind == EDGE_FALL && block + 1 < cfg->blocks.count;
}

/*
 * A block that is entered and left without a branch shows in no edge, nor does the one in which
 * runs begin. That one may fall into a block that is also jumped to, which only `doubtful` allows
 * for.
 */
static void mark_neighbours(struct frontier *frontier, bool doubtful)
{
    for (size_t i = 0; i < frontier->marked.count; i++) {
        struct frontier_block area = frontier->areas.items[frontier->marked.items[i]];
        const struct cfg *cfg = edge_table_cfg(frontier->table, area.module);
        if (area.passes > 0 && (doubtful || !area.entered) && area.block > 0 &&
            falls_through(cfg, area.block - 1))
            mark(frontier, area_of(frontier, area.module, area.block - 1), 1);
        if (area.passes > 0 && falls_through(cfg, area.block))
            mark(frontier, area_of(frontier, area.module, area.block + 1), 1);
    }
}

/* One that ends in no choice stays open: what it compares is used somewhere else. */
static bool is_open(const struct frontier *frontier, struct frontier_block *area)
{
    size_t count = 0, choices = 0;

    if (area->closed)
        return false;
    const struct cfg_edge *edges =
        cfg_successors(edge_table_cfg(frontier->table, area->module), area->block, &count);
    for (const struct cfg_edge *edge = edges; edge < edges + count; edge++) {
        if (edge->kind != EDGE_TAKEN && edge->kind != EDGE_NOT_TAKEN && edge->kind != EDGE_TABLE)
            continue;
        if (!frontier_has_edge(frontier, area->module, edge->src, edge->dst))
            return true;
        choices++;
    }
    area->closed = choices > 0;
    return !area->closed;
}

static bool takes_turn(struct frontier_block *area, bool open)
{
    if (area->pause) {
        area->pause--;
        return false;
    }
    area->pause = (1U << MIN(open ? area->turns : 2 * area->turns + 2, MAX_PAUSE_LOG2)) - 1;
    area->turns++;
    return true;
}

/* At one place, the site that knows most comes first. */
static int by_place(const void *left, const void *right)
{
    const struct compare_site *a = left, *b = right;

    if (a->point.module != b->point.module)
        return compare_u64(a->point.module, b->point.module);
    if (a->point.file_offset != b->point.file_offset)
        return compare_u64(a->point.file_offset, b->point.file_offset);
    return compare_u64(a->kind, b->kind);
}

/* One comparison may have several uses. */
static void merge_duplicates(site_list *sites)
{
    size_t kept = 0;

    sort_array(sites, by_place);
    for (size_t i = 0; i < sites->count; i++) {
        const struct compare_site *site = &sites->items[i];
        struct compare_site *last = &sites->items[kept ? kept - 1 : 0];
        if (!kept || last->point.module != site->point.module ||
            last->point.file_offset != site->point.file_offset) {
            sites->items[kept++] = *site;
            continue;
        }
        last->ordered |= site->ordered;
        last->open |= site->open;
        last->cases = last->cases ? last->cases : site->cases;
    }
    sites->count = kept;
}

static void collect_marked(struct frontier *frontier, enum choice choice, site_list *out)
{
    mark_neighbours(frontier, choice == CHOOSE_ALL);
    out->count = 0;
    for (size_t i = 0; i < frontier->marked.count; i++) {
        struct frontier_block *area = &frontier->areas.items[frontier->marked.items[i]];
        bool wanted = area->passes > 0 && area->n_sites, open = wanted && is_open(frontier, area);
        area->marked = area->entered = false;
        area->passes = 0;
        if (!wanted ||
            !(choice == CHOOSE_ALL || takes_turn(area, open) || (open && choice == CHOOSE_OPEN)))
            continue;
        for (uint32_t n = 0; n < area->n_sites; n++) {
            array_push(out, frontier->sites.items[area->first_site + n]);
            out->items[out->count - 1].open = open;
        }
    }
    frontier->marked.count = 0;
    merge_duplicates(out);
}

void frontier_choose(struct frontier *frontier, const struct hits *hits, enum choice choice,
                     site_list *out)
{
    mark_hits(frontier, hits, 1);
    collect_marked(frontier, choice, out);
}

void frontier_choose_risen(struct frontier *frontier, const struct hits *before,
                           const struct hits *after, site_list *out)
{
    mark_hits(frontier, after, 1);
    mark_hits(frontier, before, -1);
    collect_marked(frontier, CHOOSE_ALL, out);
}

bool frontier_is_passed(struct frontier *frontier, const struct hits *hits,
                        const struct compare_site *site)
{
    uint32_t area = site ? area_at(frontier, site->point.module, site->point.vaddr) : NO_AREA;

    for (size_t i = 0; i < hits->n_touched; i++) {
        const struct edge_ends *ends = ends_of(frontier, hits->touched[i]);
        struct weights weights = edge_table_get(frontier->table, hits->touched[i])->weights;
        if (!ends->covered &&
            (weights_are_sensitive(weights) || (area != NO_AREA && ends->areas[0] == area)))
            return true;
    }
    return false;
}

void frontier_reward(struct frontier *frontier, const struct compare_site *site)
{
    uint32_t index = area_at(frontier, site->point.module, site->point.vaddr);

    if (index != NO_AREA)
        frontier->areas.items[index].turns = frontier->areas.items[index].pause = 0;
}
