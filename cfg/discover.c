/*
 * Finds the instructions: first by following control from all that the tables name, then by
 * trying each gap that is left, so that code which only a computed address reaches is found too.
 */
#include "cfg/passes.h"

/* Zeros decode as `add [rax], al`, which no compiler writes. */
static bool read_code(const struct code *code, uint64_t vaddr, struct insn *insn)
{
    const uint8_t *bytes = NULL;

    if (image_code(code->cfg->reader.image, vaddr, &bytes) >= 2 && !bytes[0] && !bytes[1])
        return false;
    return insn_read(&code->cfg->reader, vaddr, insn);
}

/* Rust reaches even its own functions through the GOT, in slots that have no name. */
static uint64_t follow_slot(struct code *code, const struct insn *insn)
{
    uint64_t callee =
        insn->flags & INSN_LOADS_SLOT ? facts_fixed_pointer(&code->facts, insn->target) : 0;

    if (callee)
        code_add_note(code, insn->target,
                      NOTE_SLOT | (cfg_notes(code->cfg, callee) & NOTES_OF_CALLEE));
    return callee;
}

static void record_operands(struct code *code, uint64_t vaddr, const struct insn *insn)
{
    if (insn->flags & (INSN_LEA | INSN_IMMEDIATE)) {
        code_mark(code, insn->target)->pointed = true;
        if (image_segment_at(code->cfg->reader.image, insn->target) &&
            code->referenced.count < FACTS_MAX_ITEMS)
            map_put(&code->referenced, insn->target, 1);
    } else if (insn->flags & INSN_SETS_FRAME) {
        facts_add(&code->frame_setups, vaddr);
    } else if (insn->flags & INSN_LOADS_SLOT) {
        follow_slot(code, insn);
        code->loads_callees |= (cfg_notes(code->cfg, insn->target) & NOTES_OF_CALLEE) != 0;
    }
}

static void record(struct code *code, uint64_t vaddr, const struct insn *insn)
{
    struct mark *mark = code_mark(code, vaddr);
    /* A branch to the next instruction is a way to read rip, or to wait. */
    bool goes_on = insn->target == vaddr + insn->length;

    mark->length = insn->length;
    mark->kind = insn->kind;
    switch ((enum insn_kind)insn->kind) {
    case INSN_PLAIN:
        record_operands(code, vaddr, insn);
        break;
    case INSN_CALL:
        if (goes_on && !facts_starts_function(&code->facts, insn->target))
            mark->kind = INSN_PLAIN;
        else
            code_add_link(code, vaddr, insn->target, EDGE_CALL);
        break;
    case INSN_BRANCH:
        if (!goes_on)
            code_add_link(code, vaddr, insn->target, EDGE_TAKEN);
        break;
    case INSN_JUMP:
        code_add_link(code, vaddr, insn->target, EDGE_JUMP);
        break;
    case INSN_CALL_INDIRECT:
    case INSN_JUMP_INDIRECT: {
        uint64_t callee = follow_slot(code, insn);
        array_push(&code->indirect, vaddr);
        if (callee && insn->kind == INSN_CALL_INDIRECT)
            code_add_link(code, vaddr, callee, EDGE_CALL);
        break;
    }
    case INSN_NOP:
    case INSN_RETURN:
    case INSN_TRAP:
        break;
    }
}

static void decode_run(struct code *code, uint64_t vaddr)
{
    struct insn insn;

    while (!code_mark(code, vaddr)->length) {
        if (!read_code(code, vaddr, &insn) || (insn.kind >= INSN_CALL && !code_take_branch(code)))
            return;
        record(code, vaddr, &insn);
        if (!mark_falls_through(*code_mark(code, vaddr)))
            return;
        vaddr += insn.length;
        /* What follows a function's last call may be data. */
        if (insn_is_call(insn.kind) && facts_extent(&code->facts, vaddr - 1) &&
            !facts_extent(&code->facts, vaddr))
            return;
    }
    /* Overlapping instructions, as after a jump over a lock prefix, join without a branch. */
    if (__builtin_popcount(code_sources(code, vaddr).fall_lengths) > 1)
        code_mark(code, vaddr)->target = true;
}

void discover_pending(struct code *code)
{
    while (code->pending.count) {
        uint64_t vaddr = code->pending.items[--code->pending.count];
        if (!code_mark(code, vaddr)->length)
            decode_run(code, vaddr);
    }
}

static bool splits_instruction(struct code *code, uint64_t vaddr)
{
    if (code_mark(code, vaddr)->length)
        return false;
    for (unsigned distance = 1; distance < ZYDIS_MAX_INSTRUCTION_LENGTH; distance++)
        if (code_mark(code, vaddr - distance)->length > distance)
            return true;
    return false;
}

static bool fits(struct code *code, uint64_t vaddr, const struct insn *insn)
{
    const struct image *image = code->cfg->reader.image;

    for (unsigned offset = 1; offset < insn->length; offset++)
        if (code_mark(code, vaddr + offset)->length)
            return false;
    if (insn->kind != INSN_CALL && insn->kind != INSN_BRANCH && insn->kind != INSN_JUMP)
        return true;
    if (insn->target == 0) /* an absent weak function */
        return true;
    const struct image_segment *segment = image_segment_at(image, insn->target);
    if (!segment || !segment->executable)
        return code->facts.is_dump;
    return !splits_instruction(code, insn->target);
}

/*
 * Constants lie among the code of some assembly and some linkers, and decoding them would plant
 * false branches into true functions. So a guess must run cleanly to a jump, a return or known
 * code. Returns the address at which it does not, or `vaddr` with `*is_code` set.
 */
static uint64_t try_run(struct code *code, uint64_t vaddr, bool *is_code)
{
    bool in_function = facts_extent(&code->facts, vaddr);
    struct insn insn;

    *is_code = false;
    for (uint64_t at = vaddr; !code_mark(code, at)->length; at += insn.length) {
        if (!read_code(code, at, &insn) || !fits(code, at, &insn))
            return at;
        if ((insn.flags & INSN_UNUSUAL) && !in_function && !code->facts.is_dump)
            return at;
        bool is_padding = at == vaddr && insn.kind == INSN_NOP;
        if (insn.kind > INSN_BRANCH || insn.kind == INSN_CALL || is_padding)
            break;
    }
    *is_code = true;
    return vaddr;
}

/* Returns where to look next. */
static uint64_t guess(struct code *code, uint64_t vaddr)
{
    struct insn insn;
    bool is_code = false;
    uint64_t stop = try_run(code, vaddr, &is_code);

    if (!is_code || !insn_read(&code->cfg->reader, vaddr, &insn))
        return stop + 1;
    /* Padding says nothing about what follows it. */
    if (insn.kind == INSN_NOP || insn.kind == INSN_TRAP) {
        record(code, vaddr, &insn);
    } else {
        decode_run(code, vaddr);
        discover_pending(code);
    }
    return vaddr + insn.length;
}

static void sweep_gaps(struct code *code)
{
    uint64_t at = 0;

    for (size_t i = 0; i < code->facts.text.count; i++) {
        const struct extent *text = &code->facts.text.items[i];
        for (at = MAX(at, text->start); at < text->end && !code->cfg->gave_up;) {
            unsigned length = code_mark(code, at)->length;
            uint64_t next = length ? at + length : guess(code, at);
            if (next <= at)
                return; /* past the last address */
            at = next;
        }
    }
}

static void add_start(struct code *code, uint64_t vaddr, bool entered)
{
    struct mark *mark = code_mark(code, vaddr);

    mark->start = true;
    mark->entered |= entered;
    array_push(&code->pending, vaddr);
    discover_pending(code);
}

static void link_landing_pad(struct code *code, const struct try_range *range)
{
    for (uint64_t at = range->start; at < range->end && code_take_step(code);) {
        struct mark mark = *code_mark(code, at);
        if (!mark.length)
            break;
        if (insn_is_call(mark.kind) && code_take_branch(code))
            code_add_link(code, at, range->pad, EDGE_UNWIND);
        at += mark.length;
    }
}

void discover_code(struct code *code)
{
    const struct facts *facts = &code->facts;

    for (size_t i = 0; i < facts->extents.count; i++)
        add_start(code, facts->extents.items[i].start, false);
    for (size_t i = 0; i < facts->entries.count; i++)
        add_start(code, facts->entries.items[i], true);
    for (size_t i = 0; i < facts->symbols.count; i++)
        add_start(code, facts->symbols.items[i].vaddr, !is_cold_name(facts->symbols.items[i].name));
    for (size_t i = 0; i < facts->tries.count; i++) {
        uint64_t pad = facts->tries.items[i].pad;
        code_mark(code, pad)->target = true;
        code_add_note(code, pad, NOTE_PAD);
        array_push(&code->pending, pad);
    }
    discover_pending(code);
    for (size_t i = 0; i < facts->pointers.count; i++) {
        uint64_t target = facts->pointers.items[i].target;
        struct mark *mark = code_mark(code, target);
        bool is_new = !mark->length && !mark->pointed;
        mark->pointed = true;
        if (is_new && code->steps_left && !splits_instruction(code, target))
            code->steps_left -= MIN(code->steps_left, guess(code, target) - target);
    }
    sweep_gaps(code);
    for (size_t i = 0; i < facts->tries.count; i++)
        link_landing_pad(code, &facts->tries.items[i]);
}
