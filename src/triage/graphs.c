#include "triage/graphs.h"

#include <gelf.h>
#include <string.h>

#define MOST_ENTRY_INSTRUCTIONS 20

struct module_graph {
    char *path;
    struct image *image; /* NULL if the file cannot be read, and then so are the others */
    struct cfg *cfg;
    struct outline *outline;
    passage_list passages;
};

void graphs_free(struct graphs *graphs)
{
    for (size_t i = 0; i < graphs->modules.count; i++) {
        struct module_graph *module = &graphs->modules.items[i];
        array_free(&module->passages);
        outline_free(module->outline);
        cfg_free(module->cfg);
        image_close(module->image);
        free(module->path);
    }
    array_free(&graphs->modules);
    risky_list_free(graphs->risky);
    graphs->risky = NULL;
}

static const struct outline *outline_for(struct graphs *graphs, const char *path)
{
    struct error unreadable;

    for (size_t i = 0; i < graphs->modules.count; i++)
        if (strcmp(graphs->modules.items[i].path, path) == 0)
            return graphs->modules.items[i].outline;
    struct module_graph module = {.path = mem_strdup(path)};
    if (path[0] == '/' &&
        (graphs->risky || risky_list_load(NULL, &graphs->risky, &unreadable) == 0) &&
        image_open(path, &module.image, &unreadable) == 0) {
        module.cfg = cfg_build(module.image, graphs->risky);
        module.outline = outline_build(module.cfg);
    }
    array_push(&graphs->modules, module);
    return module.outline;
}

bool graphs_find(struct graphs *graphs, const struct crash *crash, const struct site *site,
                 struct graph_function *out)
{
    out->outline =
        site->module == NO_MODULE ? NULL : outline_for(graphs, crash->modules[site->module]);
    out->index =
        out->outline ? outline_function_at(out->outline, site->vaddr - site->is_caller) : CFG_NONE;
    return out->index != CFG_NONE;
}

passage_list *graphs_passages(struct graphs *graphs, const struct outline *outline)
{
    struct module_graph *module = graphs->modules.items;

    while (module->outline != outline)
        module++;
    return &module->passages;
}

bool graphs_is_main(struct graph_function function)
{
    const struct insn_reader *reader = &function.outline->cfg->reader;
    uint64_t last_address = 0;
    struct insn insn;
    GElf_Ehdr header;

    if (!gelf_getehdr(image_elf(reader->image), &header) || !header.e_entry)
        return false;
    uint64_t at = header.e_entry;
    for (int i = 0;
         i < MOST_ENTRY_INSTRUCTIONS && insn_read(reader, at, &insn) && !insn_ends_block(insn.kind);
         i++, at += insn.length) {
        if (insn_is_call(insn.kind))
            return last_address == function.outline->functions[function.index].start;
        if (insn.flags & (INSN_LEA | INSN_IMMEDIATE))
            last_address = insn.target;
    }
    return false;
}

/* Every way into an inner loop leads through the outer one's head, so breadth first will do. */
size_t graphs_loop_heads(struct graph_function function, uint64_t *heads, size_t most)
{
    const struct cfg *cfg = function.outline->cfg;
    uint32_t entry = cfg_block_at(cfg, function.outline->functions[function.index].start);
    ARRAY(uint32_t) order = {0};
    struct map is_head = {0}; /* has every block that was reached */
    size_t count = 0;

    if (entry == CFG_NONE)
        return 0;
    array_push(&order, entry);
    map_put(&is_head, entry, false);
    for (size_t next = 0; next < order.count; next++) {
        size_t n_edges = 0;
        const struct cfg_edge *edges = cfg_successors(cfg, order.items[next], &n_edges);
        for (const struct cfg_edge *edge = edges; edge < edges + n_edges; edge++) {
            if (edge->kind == EDGE_CALL || edge->block == CFG_NONE ||
                outline_function_of(function.outline, edge->block) != function.index)
                continue;
            uint32_t known = map_get(&is_head, edge->block);
            if (known == MAP_NONE)
                array_push(&order, edge->block);
            map_put(&is_head, edge->block, edge->back || known == true);
        }
    }
    for (size_t i = 0; i < order.count && count < most; i++)
        if (map_get(&is_head, order.items[i]))
            heads[count++] = cfg->blocks.items[order.items[i]].start;
    array_free(&order);
    map_free(&is_head);
    return count;
}
