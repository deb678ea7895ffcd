#include "fuzz/mend/forks.h"

#include "cfg/graph.h"

#define NEAR_SITE 64
#define MAX_PLACES 32 /* that are walked from a site or a fork */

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

static struct place end_of(const struct edge_table *table, edge_id id)
{
    const struct edge *edge = edge_table_get(table, id);

    return (struct place){edge->dst_module, edge->dst_vaddr};
}

/* The first call, return or choice from a place on. */
static struct place next_turn(struct edge_table *table, struct place place)
{
    const struct insn_reader *reader = &edge_table_cfg(table, place.module)->reader;
    struct insn insn;

    for (unsigned n_jumps = 0; n_jumps < MAX_PLACES && insn_read(reader, place.vaddr, &insn) &&
                               (insn.kind <= INSN_NOP || insn.kind == INSN_JUMP);
         n_jumps += insn.kind == INSN_JUMP)
        place.vaddr = insn.kind == INSN_JUMP ? insn.target : place.vaddr + insn.length;
    return place;
}

static uint64_t times_left(const struct edge_table *table, const struct hits *hits,
                           struct place branch)
{
    uint64_t times = 0;

    for (size_t i = 0; i < hits->n_touched; i++)
        if (leaves(edge_table_get(table, hits->touched[i]), branch))
            times += hits->count[hits->touched[i]];
    return times;
}

bool forks_rejoins(struct edge_table *table, const struct hits *path, const struct hits *hits,
                   struct fork fork)
{
    struct place turn = next_turn(table, end_of(table, fork.passes));

    /* A call that leaves the traced code is no edge. */
    return times_left(table, hits, turn) >= MAX(times_left(table, path, turn), 1);
}

static bool is_among(const struct place *places, size_t count, struct place place)
{
    for (size_t i = 0; i < count; i++)
        if (places[i].vaddr == place.vaddr && places[i].module == place.module)
            return true;
    return false;
}

/* The fork that the run came to soonest after a place, or NULL if none is near. */
static const struct fork *first_after(struct edge_table *table, const struct hits *hits,
                                      struct place start, const struct fork *forks, size_t count)
{
    struct place places[MAX_PLACES] = {start};
    size_t n_places = 1;

    for (size_t next = 0; next < n_places; next++) {
        struct place branch = next_branch(table, places[next]);
        for (size_t i = 0; i < count; i++)
            if (leaves(edge_table_get(table, forks[i].rejects), branch))
                return &forks[i];
        for (size_t i = 0; i < hits->n_touched && n_places < MAX_PLACES; i++)
            if (leaves(edge_table_get(table, hits->touched[i]), branch) &&
                !is_among(places, n_places, end_of(table, hits->touched[i])))
                places[n_places++] = end_of(table, hits->touched[i]);
    }
    return NULL;
}

struct fork forks_nearest(struct edge_table *table, const struct hits *hits,
                          const struct compare_site *site, const struct fork *forks, size_t count)
{
    struct place start = {site->point.module, site->point.vaddr};
    const struct fork *near = count > 1 ? first_after(table, hits, start, forks, count) : NULL;

    return near ? *near : forks[0];
}

struct fork forks_earliest(struct edge_table *table, const struct hits *hits,
                           const struct fork *forks, size_t count)
{
    const struct fork *earliest = forks;

    for (const struct fork *fork = forks + 1; fork < forks + count; fork++)
        if (first_after(table, hits, end_of(table, fork->rejects), earliest, 1) &&
            !first_after(table, hits, end_of(table, earliest->rejects), fork, 1))
            earliest = fork;
    return *earliest;
}

bool forks_follows_site(const struct edge_table *table, const struct compare_site *site, edge_id id)
{
    const struct edge *edge = edge_table_get(table, id);

    return edge->src_module == site->point.module &&
           edge->src_vaddr - site->point.vaddr <= NEAR_SITE;
}
