/* Cuts the marked instructions into blocks, and turns the links into their edges. */
#include "cfg/passes.h"

#include "base/search.h"

static int by_source(const void *left, const void *right)
{
    const struct link *a = left;
    const struct link *b = right;

    if (a->src != b->src)
        return compare_u64(a->src, b->src);
    return a->kind != b->kind ? a->kind - b->kind : compare_u64(a->dst, b->dst);
}

static void add_edge(struct cfg *cfg, uint64_t src, uint64_t dst, enum edge_kind kind)
{
    array_push(&cfg->edges, (struct cfg_edge){src, dst, CFG_NONE, .kind = kind});
}

/* `*link` is where the last search ended, which is nearly always where this one does. */
static void add_linked_edges(struct code *code, uint64_t src, size_t *link)
{
    const struct link *links = code->links.items;

    while (*link && links[*link - 1].src >= src)
        --*link;
    for (; *link < code->links.count && links[*link].src <= src; ++*link)
        if (links[*link].src == src)
            add_edge(code->cfg, src, links[*link].dst, links[*link].kind);
}

static void cut_block(struct code *code, uint64_t start, size_t *link)
{
    struct cfg *cfg = code->cfg;
    struct cfg_block block = {.start = start, .first_edge = (uint32_t)cfg->edges.count};

    for (uint64_t at = start;; at = block.end) {
        struct mark mark = *code_mark(code, at);
        code_mark(code, at)->in_block = true;
        block.end = at + mark.length;
        if (mark.kind == INSN_BRANCH)
            add_edge(cfg, at, block.end, EDGE_NOT_TAKEN);
        if (mark.kind >= INSN_CALL)
            add_linked_edges(code, at, link);
        if (mark.no_return && insn_is_call(mark.kind))
            code_add_note(code, at, NOTE_LAST_CALL);

        struct mark *next = code_mark(code, block.end);
        next->target |= mark.kind == INSN_BRANCH;
        if (insn_ends_block(mark.kind) || mark.no_return || !next->length)
            break;
        if (next->target || next->start || next->in_block) {
            add_edge(cfg, at, block.end, EDGE_FALL);
            break;
        }
    }
    block.edge_count = (uint32_t)cfg->edges.count - block.first_edge;
    array_push(&cfg->blocks, block);
}

static bool starts_block(struct mark mark)
{
    bool is_padding = mark.kind == INSN_NOP || (mark.kind == INSN_TRAP && mark.length == 1);

    return mark.length && !mark.in_block && (mark.target || mark.start || !is_padding);
}

void cut_blocks(struct code *code)
{
    struct cfg *cfg = code->cfg;
    size_t link = 0;

    map_free(&code->links_to);
    sort_array(&code->links, by_source);
    for (size_t i = 0; i < code->spans.count; i++) {
        const struct span *span = &code->spans.items[i];
        for (uint64_t offset = 0; offset < span->size; offset++)
            if (starts_block(span->marks[offset]))
                cut_block(code, span->vaddr + offset, &link);
    }
    array_free(&code->links);
    for (size_t i = 0; i < cfg->edges.count; i++) {
        struct cfg_edge *edge = &cfg->edges.items[i];
        size_t count = count_up_to(&cfg->blocks, edge->dst);
        if (count && cfg->blocks.items[count - 1].start == edge->dst)
            edge->block = (uint32_t)count - 1;
    }
}
