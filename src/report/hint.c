#include "report/hint.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define RAX 0

static void set_token(struct hint *hint, const uint8_t *data, size_t size)
{
    char *end = stpcpy(hint->token, "\"");

    for (size_t i = 0; i < size; i++)
        if (data[i] == '"' || data[i] == '\\')
            end += sprintf(end, "\\%c", data[i]);
        else
            end += sprintf(end, data[i] >= ' ' && data[i] <= '~' ? "%c" : "\\x%02x", data[i]);
    stpcpy(end, "\"");
}

/* A character is often compared as an int, so the zeroes above a value are left out. */
static void set_number_token(struct hint *hint, uint64_t value)
{
    uint8_t bytes[sizeof(value)];
    size_t size = 0;

    for (; value; value >>= 8)
        bytes[size++] = (uint8_t)value;
    if (size > 0)
        set_token(hint, bytes, size);
}

static void explain_switch(struct hint *hint, const struct gate *gate,
                           const struct compares *compares)
{
    size_t count = count_up_to(&compares->switches, gate->edge->src);
    const struct switch_site *site = count ? &compares->switches.items[count - 1] : NULL;

    for (uint32_t i = 0; site && site->jump == gate->edge->src && i < site->count; i++) {
        if (site->cases[i] != gate->edge->dst)
            continue;
        uint64_t value = cut_to_width(site->first + i, site->width);
        snprintf(hint->need, sizeof(hint->need), "case 0x%" PRIx64 " of a switch", value);
        set_number_token(hint, value);
        return;
    }
}

/* The call to one of the memcmp family whose result `compare` tests, or NULL. */
static const struct compare_call *
call_tested(const struct gate *gate, const struct compare *compare, const struct compares *compares)
{
    const struct cfg *cfg = gate->module->cfg;
    size_t count = count_up_to(&compares->calls, compare->vaddr);
    const struct compare_call *call = count ? &compares->calls.items[count - 1] : NULL;
    struct insn insn;

    if (!call || call->vaddr < cfg->blocks.items[gate->block].start ||
        compare->left.kind != OPERAND_REGISTER || compare->left.base != RAX)
        return NULL;
    for (uint64_t at = call->vaddr; at < compare->vaddr; at += insn.length)
        if (!insn_read(&cfg->reader, at, &insn) || (at > call->vaddr && insn_is_call(insn.kind)))
            return NULL;
    return call;
}

static void explain_call(struct hint *hint, const struct image *image,
                         const struct compare_call *call, bool wants_zero)
{
    const struct comparer *function = call->function;
    bool wants_match = wants_zero != function->searches;
    uint8_t data[HINT_MAX_TOKEN];

    snprintf(hint->need, sizeof(hint->need), "%s in %s", wants_match ? "a match" : "a mismatch",
             function->name);
    for (int side = 0; wants_match && side < 2 && !hint->token[0]; side++) {
        uint64_t vaddr = side ? call->left : call->right;
        const struct image_segment *segment = vaddr ? image_segment_at(image, vaddr) : NULL;
        if (!segment || segment->writable)
            continue;
        size_t size = image_read(image, vaddr, data, sizeof(data));
        if (call->length || !function->stops_at_nul)
            size = MIN(size, call->length);
        if (function->stops_at_nul)
            size = strnlen((const char *)data, size);
        if (size > 0)
            set_token(hint, data, size);
    }
}

static void explain_test(struct hint *hint, const struct compare *compare, enum condition wanted)
{
    const struct operand *left = &compare->left, *right = &compare->right;
    bool with_itself = left->kind == right->kind && left->base == right->base;

    if (right->kind == OPERAND_IMMEDIATE && (wanted == IF_EQUAL || wanted == IF_NOT_EQUAL))
        snprintf(hint->need, sizeof(hint->need), "a value with %s of the bits 0x%" PRIx64,
                 wanted == IF_EQUAL ? "none" : "any", cut_to_width(right->value, compare->width));
    else if (with_itself && (wanted == IF_EQUAL || wanted == IF_NOT_EQUAL))
        snprintf(hint->need, sizeof(hint->need), "a value %s 0",
                 wanted == IF_EQUAL ? "equal to" : "other than");
}

static void explain_compare(struct hint *hint, const struct compare *compare, enum condition wanted)
{
    static const char *const relations[IF_GREATER + 1] = {
        [IF_BELOW] = "below",
        [IF_NOT_BELOW] = "of at least",
        [IF_EQUAL] = "equal to",
        [IF_NOT_EQUAL] = "other than",
        [IF_NOT_ABOVE] = "of at most",
        [IF_ABOVE] = "above",
        [IF_LESS] = "below",
        [IF_NOT_LESS] = "of at least",
        [IF_NOT_GREATER] = "of at most",
        [IF_GREATER] = "above",
    };
    bool is_immediate = compare->right.kind == OPERAND_IMMEDIATE;
    uint64_t value =
        cut_to_width(is_immediate ? compare->right.value : compare->constant, compare->width);

    /* A constant in a register may be on either side, which matters for all but equality. */
    if (!relations[wanted] ||
        !(is_immediate || (value && (wanted == IF_EQUAL || wanted == IF_NOT_EQUAL))))
        return;
    const char *kind = compare->left.kind == OPERAND_RIP_RELATIVE ? "global variable" : "value";
    snprintf(hint->need, sizeof(hint->need), "a %s%s %s %#" PRIx64,
             wanted >= IF_LESS ? "signed " : "", kind, relations[wanted], value);
    if (wanted == IF_EQUAL)
        set_number_token(hint, value);
}

struct hint hint_for(const struct gate *gate, const struct compares *compares)
{
    struct hint hint = {0};
    size_t count;
    const struct compare *compare = compares_feeding(compares, gate->edge->src, &count);

    disassemble_at(gate->module->image, gate->edge->src, hint.instructions[1]);
    if (gate->edge->kind == EDGE_TABLE) {
        explain_switch(&hint, gate, compares);
    } else if (count > 0) {
        /* The encoding pairs each condition with its opposite. */
        enum condition wanted = compare->condition ^ (gate->edge->kind == EDGE_NOT_TAKEN);
        const struct compare_call *call = call_tested(gate, compare, compares);
        disassemble_at(gate->module->image, compare->vaddr, hint.instructions[0]);
        if (call && (wanted == IF_EQUAL || wanted == IF_NOT_EQUAL))
            explain_call(&hint, gate->module->image, call, wanted == IF_EQUAL);
        else if (compare->kind == COMPARE_TEST)
            explain_test(&hint, compare, wanted);
        else
            explain_compare(&hint, compare, wanted);
    }
    return hint;
}
