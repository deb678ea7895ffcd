#include "run/distances.h"

#include <string.h>

#include "base/hash.h"
#include "cfg/outline.h"
#include "run/place.h"
#include "trace/selection.h"

#define NO_NODE UINT32_MAX
/* Code that takes a function's address is probably some way from calling it. */
#define POINTER_STEPS 4

/* A block, or a name by which modules call one another. */
struct node {
    uint32_t distance;
    uint32_t first_way;
};

/* One of the ways into a node. */
struct way_in {
    uint32_t from, next;
    uint32_t steps;
};

struct distances {
    char *text;
    struct named_place place;
    struct edge_table *table;
    struct selection selection;
    bool is_placed;

    ARRAY(struct node) nodes;
    ARRAY(struct way_in) ways;
    ARRAY(uint32_t) first_nodes; /* by module; NO_NODE if it is not traced */
    ARRAY(uint32_t) edge_nodes;  /* by edge: where it leads, or NO_NODE */
    struct map names;
    ARRAY(uint32_t) nearer; /* nodes whose predecessors have yet to learn of that */
};

struct distances *distances_create(const char *place, const struct runner *runner,
                                   const struct tracer_options *options)
{
    struct distances distances = {
        mem_strdup(place), place_parse(place, runner_choice(runner)->program_path),
        runner_edges(runner), .selection = {options->modules, options->n_modules}};

    return mem_copy(&distances, sizeof(distances));
}

void distances_free(struct distances *distances)
{
    if (!distances)
        return;
    free(distances->text);
    place_free(&distances->place);
    array_free(&distances->nodes);
    array_free(&distances->ways);
    array_free(&distances->first_nodes);
    array_free(&distances->edge_nodes);
    map_free(&distances->names);
    array_free(&distances->nearer);
    free(distances);
}

static uint32_t add_node(struct distances *distances)
{
    array_push(&distances->nodes, (struct node){DISTANCE_UNKNOWN, NO_NODE});
    return (uint32_t)distances->nodes.count - 1;
}

static void lower(struct distances *distances, uint32_t node, uint64_t distance)
{
    if (distance >= distances->nodes.items[node].distance)
        return;
    distances->nodes.items[node].distance = (uint32_t)distance;
    array_push(&distances->nearer, node);
}

static void add_way(struct distances *distances, uint32_t from, uint32_t to, uint32_t steps)
{
    if (from == NO_NODE || to == NO_NODE)
        return;
    struct node *node = &distances->nodes.items[to];
    array_push(&distances->ways, (struct way_in){from, node->first_way, steps});
    node->first_way = (uint32_t)distances->ways.count - 1;
    lower(distances, from, (uint64_t)node->distance + steps);
}

static uint32_t node_at(struct distances *distances, module_id module, uint64_t vaddr)
{
    if (module == MODULE_UNTRACED || distances->first_nodes.items[module] == NO_NODE)
        return NO_NODE;
    uint32_t block = cfg_block_at(edge_table_cfg(distances->table, module), vaddr);
    return block == CFG_NONE ? NO_NODE : distances->first_nodes.items[module] + block;
}

static uint32_t node_named(struct distances *distances, const char *symbol)
{
    uint64_t key = hash_bytes(symbol, strcspn(symbol, "@"));

    if (map_get(&distances->names, key) == MAP_NONE)
        map_put(&distances->names, key, add_node(distances));
    return map_get(&distances->names, key);
}

static void link_names(struct distances *distances, module_id module, const struct cfg *cfg)
{
    for (size_t i = 0; i < cfg->parts.count; i++) {
        const struct cfg_part *part = &cfg->parts.items[i];
        if (!part->name || part->function != i)
            continue;
        uint32_t entry = node_at(distances, module, part->start);
        uint32_t name = node_named(distances, cfg->names.items + part->name);
        add_way(distances, part->is_stub ? entry : name, part->is_stub ? name : entry, 0);
    }
}

static void link_block(struct distances *distances, module_id module, const struct cfg *cfg,
                       uint32_t block)
{
    uint32_t first = distances->first_nodes.items[module];
    size_t count = 0;
    const struct cfg_edge *edges = cfg_successors(cfg, block, &count);
    struct insn insn;

    for (size_t i = 0; i < count; i++)
        if (edges[i].block != CFG_NONE)
            add_way(distances, first + block, first + edges[i].block,
                    edges[i].kind != EDGE_FALL && edges[i].kind != EDGE_JUMP);
    for (uint64_t at = cfg->blocks.items[block].start;
         at < cfg->blocks.items[block].end && insn_read(&cfg->reader, at, &insn);
         at += insn.length) {
        uint32_t function =
            insn.flags & (INSN_LEA | INSN_IMMEDIATE) ? cfg_function_at(cfg, insn.target) : CFG_NONE;
        if (function != CFG_NONE && cfg->parts.items[function].start == insn.target)
            add_way(distances, first + block, node_at(distances, module, insn.target),
                    POINTER_STEPS);
    }
}

static void add_module(struct distances *distances, module_id module)
{
    bool is_traced = selection_includes(&distances->selection,
                                        image_path(edge_table_image(distances->table, module)));
    uint32_t first = is_traced ? (uint32_t)distances->nodes.count : NO_NODE;
    block_list goals = {0};

    array_push(&distances->first_nodes, first);
    if (!is_traced)
        return;
    const struct cfg *cfg = edge_table_cfg(distances->table, module);
    for (size_t i = 0; i < cfg->blocks.count; i++)
        add_node(distances);
    for (uint32_t block = 0; block < cfg->blocks.count; block++)
        link_block(distances, module, cfg, block);
    link_names(distances, module, cfg);
    place_find(&distances->place, cfg, &goals);
    for (size_t i = 0; i < goals.count; i++)
        lower(distances, first + goals.items[i], 0);
    distances->is_placed |= goals.count > 0;
    array_free(&goals);
}

static void add_edge(struct distances *distances, const struct edge *edge)
{
    uint32_t from = node_at(distances, edge->src_module, edge->src_vaddr);
    uint32_t to = node_at(distances, edge->dst_module, edge->dst_vaddr);
    struct insn insn;

    array_push(&distances->edge_nodes, to);
    if (from != NO_NODE &&
        insn_read(&edge_table_cfg(distances->table, edge->src_module)->reader, edge->src_vaddr,
                  &insn) &&
        (insn.kind == INSN_CALL_INDIRECT || insn.kind == INSN_JUMP_INDIRECT))
        add_way(distances, from, to, 1);
}

void distances_update(struct distances *distances)
{
    while (distances->first_nodes.count < edge_table_module_count(distances->table))
        add_module(distances, (module_id)distances->first_nodes.count);
    while (distances->edge_nodes.count < edge_table_count(distances->table))
        add_edge(distances, edge_table_get(distances->table, (edge_id)distances->edge_nodes.count));
    for (size_t i = 0; i < distances->nearer.count; i++) {
        struct node node = distances->nodes.items[distances->nearer.items[i]];
        for (uint32_t way = node.first_way; way != NO_NODE; way = distances->ways.items[way].next)
            lower(distances, distances->ways.items[way].from,
                  (uint64_t)node.distance + distances->ways.items[way].steps);
    }
    distances->nearer.count = 0;
}

int distances_check(const struct distances *distances, struct error *err)
{
    if (distances->is_placed)
        return 0;
    if (distances->place.function) {
        error_set(err, "--target: no traced module has or calls a function '%s'", distances->text);
        return error_remedy(err,
                            "`nm -D` lists the names; without one, give MODULE+0xADDRESS;\n"
                            "if it is in a plugin, add a seed that makes the program load that");
    }
    error_set(err, "--target: %s is not in the code of a traced module", distances->text);
    error_remedy(err, "give an instruction's address as `objdump -d` shows it, in one of:");
    for (module_id module = 0; module < distances->first_nodes.count; module++)
        if (distances->first_nodes.items[module] != NO_NODE)
            error_remedy(err, "%s %s", err->remedy,
                         file_name(image_path(edge_table_image(distances->table, module))));
    return -1;
}

uint32_t distances_of_edge(const struct distances *distances, edge_id edge)
{
    uint32_t node =
        edge < distances->edge_nodes.count ? distances->edge_nodes.items[edge] : NO_NODE;

    return node == NO_NODE ? DISTANCE_UNKNOWN : distances->nodes.items[node].distance;
}

uint32_t distances_of_run(struct distances *distances, const struct hits *hits)
{
    uint32_t least = DISTANCE_UNKNOWN;

    distances_update(distances);
    for (size_t i = 0; i < hits->n_touched; i++)
        least = MIN(least, distances_of_edge(distances, hits->touched[i]));
    return least;
}
