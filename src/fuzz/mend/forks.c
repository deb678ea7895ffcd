#include "fuzz/mend/forks.h"

#include "cfg/graph.h"

#define NEAR_SITE 64
#define MAX_PLACES 32 /* that are walked from a site */

static uint64_t source_of(const struct edge_table *table, edge_id id)
{
    const struct edge *edge = edge_table_get(table, id);

    return edge->src_module == MODULE_UNTRACED ? 0 : hash_mix(edge->src_vaddr) + edge->src_module;
}

/* A return to another caller decides nothing: the runs have parted before the call. */
static bool is_return(struct edge_table *table, edge_id id)
{
    const struct edge *edge = edge_table_get(table, id);
    struct insn insn;

    return insn_read(&edge_table_cfg(table, edge->src_module)->reader, edge->src_vaddr, &insn) &&
           insn.kind == INSN_RETURN;
}

size_t forks_find(struct edge_table *table, const struct hits *path, const struct hits *hits,
                  struct fork *out, size_t most)
{
    struct map left = {0}; /* the edges that the run took less often, by their source */
    size_t count = 0;

    for (size_t i = 0; i < path->n_touched; i++)
        if (hits_on(hits, path->touched[i]) < path->count[path->touched[i]])
            map_put(&left, source_of(table, path->touched[i]), path->touched[i]);
    for (size_t i = 0; i < hits->n_touched && count < most; i++) {
        edge_id id = hits->touched[i];
        uint64_t source = hits_on(path, id) ? 0 : source_of(table, id);
        if (source && map_get(&left, source) != MAP_NONE && !is_return(table, id))
            out[count++] = (struct fork){map_get(&left, source), id};
    }
    map_free(&left);
    return count;
}

/* Steps over calls. */
static struct place next_branch(struct edge_table *table, struct place place)
{
    const struct insn_reader *reader = &edge_table_cfg(table, place.module)->reader;
    struct insn insn;

    while (insn_read(reader, place.vaddr, &insn) && !insn_ends_block(insn.kind))
        place.vaddr += insn.length;
    return place;
}

static bool leaves(const struct edge *edge, struct place branch)
{
    return edge->src_vaddr == branch.vaddr && edge->src_module == branch.module;
}

struct fork forks_nearest(struct edge_table *table, const struct hits *hits,
                          const struct compare_site *site, const struct fork *forks, size_t count)
{
    struct place places[MAX_PLACES] = {{site->point.module, site->point.vaddr}};
    struct map taken = {0};
    size_t n_places = 1;

    for (size_t next = 0; next < n_places && count > 1; next++) {
        struct place branch = next_branch(table, places[next]);
        for (size_t i = 0; i < count; i++) {
            if (leaves(edge_table_get(table, forks[i].rejects), branch)) {
                map_free(&taken);
                return forks[i];
            }
        }
        for (size_t i = 0; i < hits->n_touched && n_places < MAX_PLACES; i++) {
            const struct edge *edge = edge_table_get(table, hits->touched[i]);
            if (!leaves(edge, branch) || map_get(&taken, hits->touched[i]) != MAP_NONE)
                continue;
            map_put(&taken, hits->touched[i], 0);
            places[n_places++] = (struct place){edge->dst_module, edge->dst_vaddr};
        }
    }
    map_free(&taken);
    return forks[0];
}

bool forks_follows_site(const struct edge_table *table, const struct compare_site *site, edge_id id)
{
    const struct edge *edge = edge_table_get(table, id);

    return edge->src_module == site->point.module &&
           edge->src_vaddr - site->point.vaddr <= NEAR_SITE;
}
