#include "fuzz/stages/solver/sinks.h"

#include "agent/abi.h"
#include "cfg/outline.h"

static const struct operand no_operand = {
    .kind = OPERAND_IMMEDIATE, INSN_NO_REGISTER, INSN_NO_REGISTER};

static bool closes_loop(struct cfg *cfg, uint32_t block)
{
    size_t count = 0;
    const struct cfg_edge *edges = cfg_successors(cfg, block, &count);

    for (size_t i = 0; i < count; i++)
        if ((edges[i].kind == EDGE_TAKEN || edges[i].kind == EDGE_NOT_TAKEN) &&
            cfg_weigh(cfg, edges[i].src, edges[i].dst).of[METRIC_LOOP])
            return true;
    return false;
}

static bool take_operands(const struct insn_detail *insn, enum site_kind kind,
                          struct compare_site *out)
{
    unsigned count = insn->in.operand_count_visible;
    struct operand left, right = no_operand;

    if (kind == SITE_FACTORS || kind == SITE_DIVISOR) /* unless it names another */
        right = operand_in_register(RAX);
    if (!count || !operand_describe(insn, count == 3, &left) ||
        (count > 1 && !operand_describe(insn, count - 1, &right)))
        return false;
    *out = site_of_values(kind, left, right, insn->operands[0].size / 8);
    return true;
}

/* Without a scale, either register may be the index. */
static bool take_index(const struct insn_detail *insn, struct compare_site *out)
{
    for (unsigned i = 0; i < insn->in.operand_count_visible; i++) {
        struct operand memory;
        if (!operand_describe(insn, i, &memory) || memory.kind != OPERAND_MEMORY ||
            memory.index == INSN_NO_REGISTER)
            continue;
        bool is_ambiguous = memory.scale == 1 && memory.base != INSN_NO_REGISTER;
        *out = site_of_values(SITE_INDEX, operand_in_register(memory.index),
                              is_ambiguous ? operand_in_register(memory.base) : no_operand,
                              sizeof(uint64_t));
        return true;
    }
    return false;
}

static bool take_arithmetic(const struct insn_detail *insn, struct compare_site *out)
{
    switch (insn->in.mnemonic) {
    case ZYDIS_MNEMONIC_DIV:
    case ZYDIS_MNEMONIC_IDIV:
        return take_operands(insn, SITE_DIVISOR, out);
    case ZYDIS_MNEMONIC_MUL:
    case ZYDIS_MNEMONIC_IMUL:
        return take_operands(insn, SITE_FACTORS, out);
    /* An int is widened on its way to being an index or a size, often before it is scaled. */
    case ZYDIS_MNEMONIC_CDQE:
        *out = site_of_values(SITE_INDEX, operand_in_register(RAX), no_operand, sizeof(uint32_t));
        return true;
    default:
        return false;
    }
}

/* The address may be summed before the access, as it always is in code that is not optimised. */
static bool take_sum(const struct insn_detail *insn, struct compare_site *out)
{
    if (insn->in.mnemonic == ZYDIS_MNEMONIC_LEA)
        return take_index(insn, out);
    return insn->in.mnemonic == ZYDIS_MNEMONIC_ADD && insn->operands[0].size == 64 &&
           insn->operands[1].type != ZYDIS_OPERAND_TYPE_IMMEDIATE &&
           take_operands(insn, SITE_INDEX, out);
}

/* `weights` are those of the instruction, and `whole` those of its block. */
static bool take_sink(const struct insn_detail *insn, struct weights weights, struct weights whole,
                      unsigned metrics, struct compare_site *out)
{
    if (metrics & 1 << METRIC_FUNC && weights.of[METRIC_FUNC]) {
        *out = site_of_values(SITE_SIZE, operand_in_register(RCX), no_operand, sizeof(uint64_t));
        if (insn_kind_of(&insn->in) != INSN_PLAIN) /* a call, and no string instruction */
            out->point.kind = PROBE_SIZES;
        return true;
    }
    if (metrics & 1 << METRIC_LOOP && whole.of[METRIC_LOOP] &&
        (insn->in.mnemonic == ZYDIS_MNEMONIC_CMP || insn->in.mnemonic == ZYDIS_MNEMONIC_DEC))
        return take_operands(insn, SITE_LOOP_BOUND, out);
    return metrics & 1 << METRIC_BB &&
           (take_arithmetic(insn, out) || (weights.of[METRIC_BB] && take_index(insn, out)) ||
            (whole.of[METRIC_BB] && take_sum(insn, out)));
}

void sinks_of_block(struct cfg *cfg, uint32_t block, uint32_t module, unsigned metrics,
                    site_list *out)
{
    const struct cfg_block *code = &cfg->blocks.items[block];
    struct weights whole = cfg_weigh(cfg, CFG_OUTSIDE, code->start);
    bool is_last;
    struct insn_detail detail;
    struct compare_site site;
    struct insn insn;

    whole.of[METRIC_LOOP] = closes_loop(cfg, block);
    for (uint64_t at = code->start; at < code->end && insn_read(&cfg->reader, at, &insn) &&
                                    insn_read_detail(&cfg->reader, at, &detail);
         at += insn.length)
        if (insn.length > 1 &&
            take_sink(&detail, cfg_weigh_insn(cfg, at, &insn, &is_last), whole, metrics, &site))
            site_add(cfg, module, at, site, out);
}
