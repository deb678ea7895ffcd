/* Reads jump tables and links each jump to its cases. */
#include "cfg/passes.h"

#include <string.h>

#include "base/search.h"
#include "cfg/table_shape.h"

/* A switch inside a case has no path to its table's address until the outer one is resolved. */
#define MAX_NESTING 8
/* How far a case may lie from its jump in a function of unknown extent. */
#define NEARBY (1U << 16)

struct table_reader {
    struct code *code;
    const struct jump_table *table;
    const struct extent *extent; /* of the jump; may be NULL */
    uint8_t chunk[512];
    size_t chunk_size;
    ARRAY(uint64_t) targets;
};

static bool read_target(struct table_reader *reader, uint64_t index, uint64_t *target)
{
    const struct jump_table *table = reader->table;
    const struct facts *facts = &reader->code->facts;
    uint64_t place = table->vaddr + index * table->entry_size;
    size_t offset = index * table->entry_size % sizeof(reader->chunk);
    uint64_t entry = 0;

    if (offset == 0)
        reader->chunk_size = image_read(reader->code->cfg->reader.image, place, reader->chunk,
                                        sizeof(reader->chunk));
    if (offset + table->entry_size > reader->chunk_size)
        return false;
    memcpy(&entry, reader->chunk + offset, table->entry_size);
    /* Some linkers leave a relocated pointer at zero in the file. */
    entry = entry ? entry : facts_pointer(facts, place);
    *target = table->base + (table->entry_size == 4 ? (uint64_t)(int32_t)entry : entry);
    return true;
}

static bool is_inside(const struct table_reader *reader, uint64_t target)
{
    const struct extent *extent = reader->extent;

    if (extent)
        return target >= extent->start && target < extent->end;
    return target - reader->table->jump + NEARBY < 2 * NEARBY &&
           !code_mark(reader->code, target)->entered && !facts_extent(&reader->code->facts, target);
}

/* clang points the cases that cannot happen at the function's end. */
static bool is_impossible(const struct table_reader *reader, uint64_t target)
{
    return reader->extent && target == reader->extent->end;
}

/* Without a checked index, the table ends with the first entry that cannot be a case. */
static bool is_case(const struct table_reader *reader, uint64_t target)
{
    const struct image_segment *segment = image_segment_at(reader->code->cfg->reader.image, target);
    struct mark mark = *code_mark(reader->code, target);

    if (reader->table->count)
        return segment && segment->executable;
    if (!mark.length)
        return false;
    if (is_inside(reader, target))
        return true;
    /* One of the two may be a cold part. */
    const struct extent *other = facts_extent(&reader->code->facts, target);
    if (!other || !reader->extent)
        return false;
    if (reader->extent->mid_frame)
        return !mark.start;
    return other->start < reader->extent->start &&
           !code_mark(reader->code, other->start)->entered &&
           (other->mid_frame || reader->table->entry_size == 4);
}

/* Returns whether any target lies in the jump's function: a table of functions is no switch. */
static bool read_targets(struct table_reader *reader)
{
    const struct jump_table *table = reader->table;
    uint64_t count = table->count ? table->count : CFG_MAX_CASES;
    uint64_t target = 0;
    bool is_switch = reader->extent && reader->extent->mid_frame;

    for (uint64_t i = 0; i < count && code_take_step(reader->code); i++) {
        uint64_t place = table->vaddr + i * table->entry_size;
        bool other_data =
            !table->count && i && map_get(&reader->code->referenced, place) != MAP_NONE;
        if (other_data || !read_target(reader, i, &target))
            break;
        bool is_hole = is_impossible(reader, target);
        if (!is_hole && !is_case(reader, target))
            break;
        is_switch |= !is_hole && is_inside(reader, target);
        array_push(&reader->targets, target);
    }
    return is_switch && reader->targets.count;
}

static void keep_table(struct cfg *cfg, struct jump_table table, const uint64_t *cases,
                       size_t count)
{
    if (cfg->cases.count > FACTS_MAX_ITEMS)
        return;
    table.first_case = (uint32_t)cfg->cases.count;
    table.count = (uint32_t)count;
    array_push(&cfg->tables, table);
    for (size_t i = 0; i < count; i++)
        array_push(&cfg->cases, cases[i]);
}

static bool link_cases(struct code *code, const struct jump_table *table)
{
    struct table_reader reader = {code, table, .extent = facts_extent(&code->facts, table->jump)};
    bool is_switch = read_targets(&reader);

    if (is_switch) {
        const uint64_t *targets = reader.targets.items;
        keep_table(code->cfg, *table, targets, reader.targets.count);
        sort_array(&reader.targets, by_address);
        for (size_t i = 0; i < reader.targets.count; i++)
            if ((i == 0 || targets[i] != targets[i - 1]) && !is_impossible(&reader, targets[i]) &&
                code_take_branch(code))
                code_add_link(code, table->jump, targets[i], EDGE_TABLE);
        code_mark(code, table->jump)->resolved = true;
        code_add_note(code, table->load, NOTE_LOADS_TARGET);
    }
    array_free(&reader.targets);
    return is_switch;
}

/* Tables are all located before any is read, because where one begins, another ends. */
static bool resolve_round(struct code *code)
{
    ARRAY(struct jump_table) tables = {0};
    struct jump_table table;
    bool progress = false;

    for (size_t i = 0; i < code->indirect.count; i++) {
        uint64_t jump = code->indirect.items[i];
        struct mark mark = *code_mark(code, jump);
        if (mark.kind == INSN_JUMP_INDIRECT && !mark.resolved &&
            find_jump_table(code, jump, &table)) {
            array_push(&tables, table);
            map_put(&code->referenced, table.vaddr, 1);
        }
    }
    for (size_t i = 0; i < tables.count; i++)
        progress |= link_cases(code, &tables.items[i]);
    discover_pending(code);
    array_free(&tables);
    return progress;
}

void resolve_jump_tables(struct code *code)
{
    int round = 0;

    while (round < MAX_NESTING && resolve_round(code))
        round++;
    sort_array(&code->cfg->tables, by_address);
}
