#include "triage/steps.h"

#include <ctype.h>
#include <string.h>

#include "base/file.h"
#include "base/hash.h"
#include "base/hash_set.h"

#define MAX_STRING 256
/* Shorter strings, such as formats, are in many functions. */
#define MESSAGE_LENGTH 16
/* Rust ends a name with "17h", a hash of the crate in 16 digits, and "E". */
#define RUST_HASH_LENGTH 20

struct reading {
    const struct outline *outline;
    bool use_names, has_frame;
    bool names_source; /* the function passes __FILE__, and so most likely __LINE__ */
    step_list steps;
    hash_set messages;
    ARRAY(size_t) arguments; /* the steps that only load a number */
};

uint64_t steps_function_name(struct graph_function function)
{
    static const char *const suffixes[] = {"@", ".isra", ".constprop", ".lto_priv", ".llvm."};
    const struct cfg *cfg = function.outline->cfg;
    size_t part = count_up_to(&cfg->parts, function.outline->functions[function.index].start) - 1;
    const char *name = cfg->names.items + cfg->parts.items[part].name;
    size_t length = strlen(name);

    for (size_t i = 0; i < COUNT_OF(suffixes); i++)
        if (strstr(name, suffixes[i]))
            length = MIN(length, (size_t)(strstr(name, suffixes[i]) - name));
    if (length > RUST_HASH_LENGTH && strncmp(name + length - RUST_HASH_LENGTH, "17h", 3) == 0)
        length -= RUST_HASH_LENGTH;
    return length ? hash_bytes(name, length) : 0;
}

static bool is_source_name(const char *text)
{
    static const char *const extensions[] = {".c", ".cc", ".cpp", ".cxx", ".h", ".hh", ".hpp"};
    const char *extension = strrchr(text, '.');

    for (size_t i = 0; extension && i < COUNT_OF(extensions); i++)
        if (strcmp(extension, extensions[i]) == 0)
            return true;
    return false;
}

/* Anything but constant text is 0. A table of offsets may look like very short text. */
static uint64_t hash_string_at(struct reading *reading, uint64_t vaddr)
{
    const struct image *image = reading->outline->cfg->reader.image;
    const struct image_segment *segment = image_segment_at(image, vaddr);
    char text[MAX_STRING + 1] = {0};
    size_t length = 0;

    if (!segment || segment->writable || cfg_function_at(reading->outline->cfg, vaddr) != CFG_NONE)
        return 0;
    image_read(image, vaddr, text, MAX_STRING);
    while (isprint((unsigned char)text[length]) || isspace((unsigned char)text[length]))
        length++;
    if (text[length] || length < sizeof(uint32_t))
        return 0;
    if (!is_source_name(text)) {
        if (length >= MESSAGE_LENGTH)
            hash_set_add(&reading->messages, hash_bytes(text, length));
        return hash_bytes(text, length);
    }
    reading->names_source = true;
    return hash_bytes(file_name(text), strlen(file_name(text)));
}

/* Only in a program with fixed addresses can a constant be one. */
static bool is_address(const struct reading *reading, uint64_t value)
{
    size_t count = 0;
    const struct image_segment *segments =
        image_segments(reading->outline->cfg->reader.image, &count);
    const uint64_t room_for_bss = 256 << 20;

    return segments[0].vaddr && value >= segments[0].vaddr &&
           value < segments[count - 1].vaddr + room_for_bss;
}

static uint64_t hash_callee(const struct reading *reading, uint64_t target)
{
    const struct outline *outline = reading->outline;
    uint32_t callee = outline_function_at(outline, target);

    return callee != CFG_NONE && outline->functions[callee].start == target &&
                   (reading->use_names || outline->functions[callee].is_stub)
               ? steps_function_name((struct graph_function){outline, callee})
               : 0;
}

static bool is_stack(const struct reading *reading, ZydisRegister reg)
{
    return reg == ZYDIS_REGISTER_RSP || (reg == ZYDIS_REGISTER_RBP && reading->has_frame);
}

static uint64_t hash_memory(struct reading *reading, const struct insn_detail *insn,
                            const ZydisDecodedOperand *operand, struct step *step)
{
    const ZydisDecodedOperandMem *memory = &operand->mem;
    bool is_relative = memory->base == ZYDIS_REGISTER_RIP;

    if (memory->type == ZYDIS_MEMOP_TYPE_AGEN)
        return is_relative ? hash_string_at(reading, step->end + (uint64_t)memory->disp.value) : 0;
    if ((is_stack(reading, memory->base) && !memory->index) ||
        insn->in.meta.branch_type != ZYDIS_BRANCH_TYPE_NONE)
        return 0;
    if (!is_relative && !is_address(reading, (uint64_t)memory->disp.value))
        step->displacement = memory->disp.value;
    return hash_mix(operand->size * 2U + !!(operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE));
}

static uint64_t hash_constant(struct reading *reading, const struct insn_detail *insn,
                              const ZydisDecodedOperand *operand, const struct step *step)
{
    const ZydisDecodedOperand *first = &insn->operands[0];
    bool to_register = first->type == ZYDIS_OPERAND_TYPE_REGISTER;
    uint64_t value = operand->imm.value.u;

    if (operand->imm.is_relative)
        return hash_callee(reading, step->end + value);
    if (is_address(reading, value))
        return hash_string_at(reading, value);
    if (to_register && first->reg.value == ZYDIS_REGISTER_RSP)
        return 0;
    if (insn->in.mnemonic == ZYDIS_MNEMONIC_PUSH ||
        (insn->in.mnemonic == ZYDIS_MNEMONIC_MOV && to_register))
        array_push(&reading->arguments, reading->steps.count);
    return value ? hash_mix(~value) + 1 : 0;
}

static uint16_t operation_of(const struct insn_detail *insn)
{
    switch (insn->in.meta.category) {
    case ZYDIS_CATEGORY_NOP:
    case ZYDIS_CATEGORY_WIDENOP:
    case ZYDIS_CATEGORY_CET:
    case ZYDIS_CATEGORY_PUSH:
    case ZYDIS_CATEGORY_POP:
    case ZYDIS_CATEGORY_DATAXFER:
    case ZYDIS_CATEGORY_UNCOND_BR:
        return 0;
    default:
        return (uint16_t)insn->in.mnemonic;
    }
}

static struct step step_of(struct reading *reading, const struct insn_detail *insn)
{
    struct step step = {insn->vaddr, insn->vaddr + insn->in.length,
                        .operation = operation_of(insn)};

    if (insn->in.mnemonic == ZYDIS_MNEMONIC_NOP)
        return step;
    step.effect = insn_is_call(insn_kind_of(&insn->in));
    for (unsigned i = 0; i < insn->in.operand_count; i++) {
        const ZydisDecodedOperand *operand = &insn->operands[i];
        if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY)
            step.effect += hash_memory(reading, insn, operand, &step);
        else if (operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
            step.effect += hash_constant(reading, insn, operand, &step);
    }
    return step;
}

static struct reading read_function(struct graph_function function, bool use_names)
{
    const struct outline_function *whole = &function.outline->functions[function.index];
    const struct cfg *cfg = function.outline->cfg;
    struct reading reading = {function.outline, .use_names = use_names};
    struct insn_detail insn;
    uint32_t passage = 0;

    for (uint32_t i = 0; i < whole->block_count; i++, passage++) {
        const struct cfg_block *block = &cfg->blocks.items[whole->blocks[i]];
        reading.has_frame = cfg->parts.items[cfg_block_function(cfg, whole->blocks[i])].has_frame;
        for (uint64_t at = block->start;
             at < block->end && insn_read_detail(&cfg->reader, at, &insn); at += insn.in.length) {
            struct step step = step_of(&reading, &insn);
            step.block = whole->blocks[i];
            step.passage = passage;
            array_push(&reading.steps, step);
            passage += insn_is_call(insn_kind_of(&insn.in));
        }
    }
    for (size_t i = 0; reading.names_source && i < reading.arguments.count; i++)
        reading.steps.items[reading.arguments.items[i]].effect = 0;
    array_free(&reading.arguments);
    return reading;
}

step_list steps_read(struct graph_function function, bool use_names)
{
    struct reading reading = read_function(function, use_names);

    array_free(&reading.messages);
    return reading.steps;
}

static int compare_hashes(const void *left, const void *right)
{
    const uint64_t *a = left, *b = right;

    return (*a > *b) - (*a < *b);
}

size_t steps_messages(struct graph_function function, uint64_t *out, size_t most)
{
    struct reading reading = read_function(function, false);
    size_t count = MIN(reading.messages.count, most);

    if (count) {
        qsort(reading.messages.items, reading.messages.count, sizeof(*out), compare_hashes);
        memcpy(out, reading.messages.items, count * sizeof(*out));
    }
    array_free(&reading.messages);
    array_free(&reading.steps);
    return count;
}

static uint64_t last_compared(const struct outline *outline, uint32_t index)
{
    const struct cfg *cfg = outline->cfg;
    const struct cfg_block *block = &cfg->blocks.items[index];
    struct insn_detail insn;
    uint64_t hash = 0;

    for (uint64_t at = block->start; at < block->end && insn_read_detail(&cfg->reader, at, &insn);
         at += insn.in.length) {
        if (insn.in.mnemonic != ZYDIS_MNEMONIC_CMP && insn.in.mnemonic != ZYDIS_MNEMONIC_TEST)
            continue;
        uint64_t value = insn.operands[1].imm.value.u;
        bool is_number = insn.operands[1].type == ZYDIS_OPERAND_TYPE_IMMEDIATE &&
                         !is_address(&(struct reading){.outline = outline}, value);
        hash = is_number ? hash_mix(value) : 0;
    }
    return hash;
}

static bool only_jumps(const struct cfg *cfg, uint32_t block)
{
    struct insn insn;

    return insn_read(&cfg->reader, cfg->blocks.items[block].start, &insn) && insn.kind == INSN_JUMP;
}

/* Adds the constants of the branches and cases that lead straight to the block. Any block that does
 * nothing but jump there goes into `relays`. */
static void add_conditions(const struct outline *outline, uint32_t block, hash_set *constants,
                           hash_set *relays)
{
    const struct cfg *cfg = outline->cfg;
    const struct outline_function *function =
        &outline->functions[outline_function_of(outline, block)];

    for (uint32_t i = 0; i < function->block_count; i++) {
        size_t n_edges = 0;
        const struct cfg_edge *edges = cfg_successors(cfg, function->blocks[i], &n_edges);
        for (const struct cfg_edge *edge = edges; edge < edges + n_edges; edge++) {
            if (edge->block != block)
                continue;
            if (edge->kind == EDGE_TAKEN || edge->kind == EDGE_NOT_TAKEN)
                hash_set_add(constants, last_compared(outline, function->blocks[i]));
            else if (edge->kind == EDGE_JUMP && only_jumps(cfg, function->blocks[i]))
                hash_set_add(relays, function->blocks[i]);
        }
    }
    for (size_t i = 0; i < cfg->tables.count; i++) {
        const struct jump_table *table = &cfg->tables.items[i];
        for (uint32_t k = 0; k < table->count; k++)
            if (cfg->cases.items[table->first_case + k] == cfg->blocks.items[block].start)
                hash_set_add(constants, hash_mix(table->first + k));
    }
}

/* Each constant counts once, since compilers copy comparisons. */
uint64_t steps_condition(const struct outline *outline, uint32_t block)
{
    hash_set constants = {0}, blocks = {0};
    uint64_t hash = 0;

    hash_set_add(&blocks, block);
    for (size_t i = 0; i < blocks.count; i++)
        add_conditions(outline, (uint32_t)blocks.items[i], &constants, &blocks);
    for (size_t i = 0; i < constants.count; i++)
        hash += constants.items[i];
    array_free(&constants);
    array_free(&blocks);
    return hash;
}
