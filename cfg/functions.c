/* Splits the blocks into parts, then joins the parts that are one function. */
#include "cfg/passes.h"

#include <string.h>

#include "base/search.h"
#include "cfg/values.h"

#define PUSH_RBP "\x55"
/* Compilers schedule a few instructions between push rbp and mov rbp, rsp. */
#define MAX_PROLOGUE_GAP 32

/* How sure we are that a part holds its function's entry. */
enum standing {
    COLD,
    GUESSED,
    DESCRIBED,
    ENTERED
};

static uint32_t add_name(struct cfg *cfg, const char *name, const char *suffix)
{
    size_t offset = cfg->names.count;

    if (!name || offset > IMAGE_MAX_TABLE_SIZE)
        return 0;
    cfg->names.count += strlen(name) + strlen(suffix) + 1;
    array_reserve(&cfg->names, cfg->names.count);
    stpcpy(stpcpy(cfg->names.items + offset, name), suffix);
    return (uint32_t)offset;
}

static uint32_t part_name(const struct code *code, uint64_t start)
{
    const char *name = facts_name(&code->facts, start);
    uint32_t index = map_get(&code->stub_slots, start);

    if (name || index == MAP_NONE)
        return add_name(code->cfg, name, "");
    const struct slot *slot = &code->facts.slots.items[index];
    return add_name(code->cfg, slot->name ? slot->name : facts_name(&code->facts, slot->local),
                    "@plt");
}

static void open_part(struct code *code, uint32_t block)
{
    struct cfg *cfg = code->cfg;
    uint64_t start = cfg->blocks.items[block].start;
    struct cfg_part part = {.start = start,
                            .name = part_name(code, start),
                            .first_block = block,
                            .function = (uint32_t)cfg->parts.count,
                            .is_stub = (cfg_notes(cfg, start) & NOTE_STUB) != 0};

    array_push(&cfg->parts, part);
}

/* The furthest address below `limit` to which a block jumps or falls. */
static uint64_t furthest_target(const struct cfg *cfg, const struct cfg_block *block,
                                uint64_t limit)
{
    uint64_t furthest = 0;

    for (uint32_t i = 0; i < block->edge_count; i++) {
        const struct cfg_edge *edge = &cfg->edges.items[block->first_edge + i];
        if (edge->kind != EDGE_CALL && edge->dst < limit)
            furthest = MAX(furthest, edge->dst);
    }
    return furthest;
}

static uint64_t next_known_start(struct code *code, size_t block)
{
    while (++block < code->cfg->blocks.count)
        if (code_mark(code, code->cfg->blocks.items[block].start)->start)
            return code->cfg->blocks.items[block].start;
    return UINT64_MAX;
}

/* Where no table gives its extent, a function ends after the last block that it jumps to. */
static void split_into_parts(struct code *code)
{
    struct cfg *cfg = code->cfg;
    uint64_t reach = 0;
    uint64_t limit = 0;

    for (uint32_t i = 0; i < cfg->blocks.count; i++) {
        struct cfg_block *block = &cfg->blocks.items[i];
        bool known = i == 0 || code_mark(code, block->start)->start;
        if (known)
            limit = next_known_start(code, i);
        if (known || (block->start > reach && !facts_extent(&code->facts, block->start))) {
            open_part(code, i);
            reach = 0;
        }
        uint64_t furthest = furthest_target(cfg, block, limit);
        reach = MAX(reach, furthest);
        block->part = (uint32_t)cfg->parts.count - 1;
        struct cfg_part *part = &cfg->parts.items[block->part];
        part->block_count++;
        part->end = MAX(part->end, block->end);
    }
}

static enum standing standing_of(struct code *code, const struct cfg_part *part)
{
    const struct extent *extent = facts_extent(&code->facts, part->start);
    struct mark mark = *code_mark(code, part->start);

    if (mark.entered)
        return ENTERED;
    if (part->name || (extent && extent->mid_frame))
        return COLD; /* any other name would have made it entered */
    return mark.pointed ? ENTERED : extent ? DESCRIBED : GUESSED;
}

static uint32_t root_of(struct cfg_part *parts, uint32_t part)
{
    while (parts[part].function != part)
        part = parts[part].function = parts[parts[part].function].function;
    return part;
}

/*
 * A jump to the start of another part may be a tail call. It is not if that part is known to be
 * cold, or if it is a conditional one to a lower address: gcc makes no conditional tail calls, and
 * linkers put cold code first.
 */
static bool stays_in_function(const struct cfg_edge *edge, const struct cfg_part *to,
                              enum standing standing)
{
    if (edge->dst != to->start || standing == COLD)
        return true;
    return standing != ENTERED && edge->kind != EDGE_JUMP && edge->dst < edge->src;
}

static void join(struct cfg_part *parts, const uint8_t *standings, uint32_t a, uint32_t b)
{
    a = root_of(parts, a);
    b = root_of(parts, b);
    if (a == b || (standings[a] == ENTERED && standings[b] == ENTERED))
        return;
    /* Of two described parts the lower is the cold one; of two guessed ones, the higher. */
    bool a_leads = standings[a] != standings[b] ? standings[a] > standings[b]
                                                : (a > b) == (standings[a] == DESCRIBED);
    parts[a].function = parts[b].function = a_leads ? a : b;
}

static void join_cold_parts(struct code *code)
{
    struct cfg *cfg = code->cfg;
    struct cfg_part *parts = cfg->parts.items;
    uint8_t *standings = mem_alloc(cfg->parts.count, 1);

    for (size_t i = 0; i < cfg->parts.count; i++)
        standings[i] = standing_of(code, &parts[i]);
    for (size_t i = 0; i < cfg->blocks.count; i++) {
        const struct cfg_block *block = &cfg->blocks.items[i];
        for (uint32_t e = 0; e < block->edge_count; e++) {
            const struct cfg_edge *edge = &cfg->edges.items[block->first_edge + e];
            if (edge->kind == EDGE_CALL || edge->kind <= EDGE_NOT_TAKEN || edge->block == CFG_NONE)
                continue;
            uint32_t to = cfg->blocks.items[edge->block].part;
            /* A guess may be data, which must not drag a described function into another. */
            if (standings[block->part] == GUESSED && facts_extent(&code->facts, edge->dst))
                continue;
            if (stays_in_function(edge, &parts[to], standings[to]))
                join(parts, standings, block->part, to);
        }
    }
    free(standings);
    for (uint32_t i = 0; i < cfg->parts.count; i++)
        parts[i].function = root_of(parts, i);
}

/* Optimised code also copies rsp to rbp just to point at a buffer, but not right after the push. */
static bool follows_push_rbp(struct code *code, uint64_t vaddr)
{
    struct insn_detail insn;

    for (int i = 0; i < MAX_PROLOGUE_GAP; i++) {
        unsigned lengths = code_sources(code, vaddr).fall_lengths;
        if (!lengths)
            return false;
        vaddr -= (unsigned)__builtin_ctz(lengths);
        if (code_matches(code, vaddr, PUSH_RBP))
            return true;
        if (!insn_read_detail(&code->cfg->reader, vaddr, &insn) || insn_writes(&insn, REGISTER_RSP))
            return false;
    }
    return false;
}

void group_functions(struct code *code)
{
    add_name(code->cfg, "", "");
    split_into_parts(code);
    join_cold_parts(code);
    for (size_t i = 0; i < code->frame_setups.count; i++) {
        uint32_t function = cfg_function_at(code->cfg, code->frame_setups.items[i]);
        if (function != CFG_NONE && follows_push_rbp(code, code->frame_setups.items[i]))
            code->cfg->parts.items[function].has_frame = true;
    }
}
