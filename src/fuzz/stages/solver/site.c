#include "fuzz/stages/solver/site.h"

#include "agent/abi.h"
#include "cfg/graph.h"
#include "cfg/values.h"

/* How far after a call, or a difference, its use is looked for. */
#define MAX_STEPS_TO_USE 8
/* The stack protector keeps its value at %fs:0x28. */
#define CANARY_OFFSET 0x28

struct scan {
    const struct cfg *cfg;
    const struct cfg_block *block;
    uint32_t module;
    site_list *out;
};

void site_add(const struct cfg *cfg, uint32_t module, uint64_t vaddr, struct compare_site site,
              site_list *out)
{
    const struct image_segment *segment = image_segment_at(cfg->reader.image, vaddr);

    if (!segment)
        return;
    site.point.module = module;
    site.point.vaddr = vaddr;
    site.point.file_offset = vaddr - segment->vaddr + segment->file_offset;
    array_push(out, site);
}

static void add(const struct scan *scan, uint64_t vaddr, struct compare_site site)
{
    site_add(scan->cfg, scan->module, vaddr, site, scan->out);
}

struct compare_site site_of_values(enum site_kind kind, struct operand left, struct operand right,
                                   unsigned width)
{
    return (struct compare_site){{.operands = {left, right}, PROBE_VALUES, (uint8_t)width},
                                 .kind = kind};
}

static struct compare_site pointees_site(enum site_kind kind, int left, int right, int length)
{
    return (struct compare_site){
        {.operands = {operand_in_register(left), operand_in_register(right)},
         .kind = PROBE_POINTEES,
         .length = (int8_t)length},
        .kind = kind};
}

static bool are_one_register(const struct operand *a, const struct operand *b)
{
    return a->kind == OPERAND_REGISTER && b->kind == OPERAND_REGISTER && a->base == b->base;
}

static void add_compare(const struct scan *scan, const struct compare *compare)
{
    enum site_kind kind = compare->kind != COMPARE_TEST                       ? SITE_NUMBERS
                          : are_one_register(&compare->left, &compare->right) ? SITE_ZERO
                                                                              : SITE_BITS;
    struct compare_site site = site_of_values(kind, compare->left, compare->right, compare->width);

    if (compare->right.segment == SEGMENT_FS && compare->right.value == CANARY_OFFSET)
        return;
    site.ordered = compare->condition != IF_EQUAL && compare->condition != IF_NOT_EQUAL;
    add(scan, compare->vaddr, site);
}

static void add_listed(const struct scan *scan, const struct compares *compares)
{
    const struct operand none = {.kind = OPERAND_IMMEDIATE, INSN_NO_REGISTER, INSN_NO_REGISTER};
    uint64_t before = MAX(scan->block->start, 1) - 1, last = scan->block->end - 1;

    for (size_t i = count_up_to(&compares->compares, before);
         i < count_up_to(&compares->compares, last); i++)
        add_compare(scan, &compares->compares.items[i]);
    for (size_t i = count_up_to(&compares->switches, before);
         i < count_up_to(&compares->switches, last); i++) {
        const struct switch_site *cases = &compares->switches.items[i];
        struct compare_site site = site_of_values(SITE_SWITCH, cases->index, none, cases->width);
        site.cases = cases;
        add(scan, cases->vaddr, site);
    }
    for (size_t i = count_up_to(&compares->calls, before); i < count_up_to(&compares->calls, last);
         i++) {
        const struct comparer *function = compares->calls.items[i].function;
        add(scan, compares->calls.items[i].vaddr,
            pointees_site(function->stops_at_nul ? SITE_STRINGS : SITE_BYTES, function->left,
                          function->right,
                          function->searches ? INSN_NO_REGISTER : function->length));
    }
}

/* What follows finds the comparisons that set no flags for a branch, so the CFG does not list. */

static bool has_register(const struct insn_detail *insn, int number, ZydisOperandActions actions)
{
    for (unsigned i = 0; i < insn->in.operand_count_visible; i++)
        if (operand_register(&insn->operands[i]) == number && insn->operands[i].actions & actions)
            return true;
    return false;
}

/* Whether one of the next instructions in a straight line reads a register, in a fitting way. */
static bool is_used(const struct scan *scan, const struct insn_detail *after, int number,
                    bool (*fits)(const struct insn_detail *use))
{
    uint64_t at = after->vaddr + after->in.length;
    struct insn_detail use;

    for (int i = 0; i < MAX_STEPS_TO_USE && insn_read_detail(&scan->cfg->reader, at, &use); i++) {
        if (has_register(&use, number, ZYDIS_OPERAND_ACTION_MASK_READ) && fits(&use))
            return true;
        if (insn_kind_of(&use.in) >= INSN_CALL)
            return use.in.mnemonic == ZYDIS_MNEMONIC_RET && number == RAX && fits(&use);
        at += use.in.length;
    }
    return false;
}

/* An int or a bool that is looked at, kept or passed on. A pointer is no answer. */
static bool takes_answer(const struct insn_detail *use)
{
    return use->in.mnemonic == ZYDIS_MNEMONIC_RET || use->in.operand_width <= 32;
}

/* As in `differences |= a ^ b`, or a function that returns `a - b`. */
static bool gathers_difference(const struct insn_detail *use)
{
    ZydisMnemonic mnemonic = use->in.mnemonic;

    return mnemonic == ZYDIS_MNEMONIC_OR || mnemonic == ZYDIS_MNEMONIC_MOVZX ||
           mnemonic == ZYDIS_MNEMONIC_MOVD || mnemonic == ZYDIS_MNEMONIC_MOVQ ||
           mnemonic == ZYDIS_MNEMONIC_RET;
}

/* `count += a < b` is a cmp and an adc. */
static void scan_carry(const struct scan *scan, const struct insn_detail *insn)
{
    struct operand left, right;
    struct insn_detail next;

    if (!insn_read_bare(&scan->cfg->reader, insn->vaddr + insn->in.length, &next) ||
        (next.in.mnemonic != ZYDIS_MNEMONIC_ADC && next.in.mnemonic != ZYDIS_MNEMONIC_SBB) ||
        !operand_describe(insn, 0, &left) || !operand_describe(insn, 1, &right))
        return;
    struct compare_site site =
        site_of_values(SITE_NUMBERS, left, right, insn->operands[0].size / 8);
    site.ordered = true;
    add(scan, insn->vaddr, site);
}

static void scan_difference(const struct scan *scan, const struct insn_detail *insn)
{
    struct operand left, right;
    unsigned width = insn->operands[0].size / 8;

    if (!operand_describe(insn, 0, &left) || !operand_describe(insn, 1, &right) ||
        left.kind != OPERAND_REGISTER || are_one_register(&left, &right) ||
        (insn->in.mnemonic == ZYDIS_MNEMONIC_ADD && right.kind != OPERAND_IMMEDIATE))
        return;
    struct insn_detail next;
    bool branches = insn_read_bare(&scan->cfg->reader, insn->vaddr + insn->in.length, &next) &&
                    insn_kind_of(&next.in) == INSN_BRANCH;
    if (insn->in.mnemonic == ZYDIS_MNEMONIC_ADD)
        right.value = cut_to_width(-right.value, width);
    if (branches || is_used(scan, insn, left.base, gathers_difference))
        add(scan, insn->vaddr, site_of_values(SITE_NUMBERS, left, right, width));
}

static bool describe_vector(const struct insn_detail *insn, unsigned position, struct operand *out)
{
    const ZydisDecodedOperand *operand = &insn->operands[position];

    if (operand->type != ZYDIS_OPERAND_TYPE_REGISTER)
        return operand_describe(insn, position, out) && operand_is_memory(out);
    ZydisRegisterClass class = ZydisRegisterGetClass(operand->reg.value);
    *out = operand_in_register(ZydisRegisterGetId(operand->reg.value));
    return (class == ZYDIS_REGCLASS_XMM || class == ZYDIS_REGCLASS_YMM) &&
           out->base < INSN_REGISTER_COUNT;
}

/* The sources are the last two operands, apart from an immediate. */
static void scan_vectors(const struct scan *scan, const struct insn_detail *insn,
                         enum site_kind kind)
{
    unsigned last = insn->in.operand_count_visible - 1U;
    struct operand left, right;

    if (insn->in.operand_count_visible < 2) /* the string instruction that is also named cmpsd */
        return;
    last -= insn->operands[last].type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
    if (!describe_vector(insn, last - 1, &left) || !describe_vector(insn, last, &right) ||
        are_one_register(&left, &right))
        return;
    struct compare_site site = site_of_values(kind, left, right, insn->operands[last].size / 8);
    site.point.kind = PROBE_VECTORS;
    site.ordered = kind == SITE_NUMBERS;
    if (kind == SITE_BYTES || site.point.width <= sizeof(uint64_t))
        add(scan, insn->vaddr, site);
}

static void scan_call(const struct scan *scan, const struct insn_detail *insn)
{
    if (is_used(scan, insn, RAX, takes_answer))
        add(scan, insn->vaddr, (struct compare_site){{.kind = PROBE_ARGUMENTS}, .kind = SITE_CALL});
}

static void scan_instruction(const struct scan *scan, const struct insn_detail *insn)
{
    switch (insn->in.mnemonic) {
    case ZYDIS_MNEMONIC_XOR:
    case ZYDIS_MNEMONIC_SUB:
    case ZYDIS_MNEMONIC_ADD:
        scan_difference(scan, insn);
        break;
    case ZYDIS_MNEMONIC_CMP:
        scan_carry(scan, insn);
        break;
    case ZYDIS_MNEMONIC_PCMPEQB:
    case ZYDIS_MNEMONIC_PCMPEQW:
    case ZYDIS_MNEMONIC_PCMPEQD:
    case ZYDIS_MNEMONIC_PCMPEQQ:
    case ZYDIS_MNEMONIC_PXOR:
    case ZYDIS_MNEMONIC_XORPS:
    case ZYDIS_MNEMONIC_VPCMPEQB:
    case ZYDIS_MNEMONIC_VPCMPEQW:
    case ZYDIS_MNEMONIC_VPCMPEQD:
    case ZYDIS_MNEMONIC_VPCMPEQQ:
    case ZYDIS_MNEMONIC_VPCMPB:
    case ZYDIS_MNEMONIC_VPCMPD:
    case ZYDIS_MNEMONIC_VPXOR:
        scan_vectors(scan, insn, SITE_BYTES);
        break;
    case ZYDIS_MNEMONIC_CMPSS:
    case ZYDIS_MNEMONIC_CMPSD:
    case ZYDIS_MNEMONIC_VCMPSS:
    case ZYDIS_MNEMONIC_VCMPSD:
    case ZYDIS_MNEMONIC_COMISS:
    case ZYDIS_MNEMONIC_COMISD:
    case ZYDIS_MNEMONIC_UCOMISS:
    case ZYDIS_MNEMONIC_UCOMISD:
    case ZYDIS_MNEMONIC_VCOMISS:
    case ZYDIS_MNEMONIC_VCOMISD:
    case ZYDIS_MNEMONIC_VUCOMISS:
    case ZYDIS_MNEMONIC_VUCOMISD:
        scan_vectors(scan, insn, SITE_NUMBERS);
        break;
    case ZYDIS_MNEMONIC_CMPSB:
        if (insn->in.attributes & ZYDIS_ATTRIB_HAS_REPE)
            add(scan, insn->vaddr, pointees_site(SITE_BYTES, RSI, RDI, RCX));
        break;
    case ZYDIS_MNEMONIC_CALL:
        scan_call(scan, insn);
        break;
    default:
        break;
    }
}

void sites_of_block(const struct cfg *cfg, const struct compares *compares, uint32_t block,
                    uint32_t module, site_list *out)
{
    struct scan scan = {cfg, &cfg->blocks.items[block], module, out};
    struct insn_detail insn;
    size_t first = out->count;

    add_listed(&scan, compares);
    for (uint64_t at = scan.block->start;
         at < scan.block->end && insn_read_detail(&cfg->reader, at, &insn); at += insn.in.length)
        scan_instruction(&scan, &insn);

    bool several = false;
    for (size_t i = first; i < out->count; i++)
        several |= out->items[i].point.vaddr != out->items[first].point.vaddr;
    for (size_t i = first; several && i < out->count; i++)
        out->items[i].group = (uint32_t)first + 1;
}

int sites_probe(struct prober *prober, const struct edge_table *table, const site_list *sites,
                struct site_limits limits, struct bytes input, struct probe_log *log,
                struct error *err)
{
    size_t n_paths = edge_table_module_count(table);
    const char **paths = mem_alloc(n_paths, sizeof(*paths));
    struct probe_point *points = mem_alloc(sites->count, sizeof(*points));

    for (size_t i = 0; i < sites->count; i++) {
        points[i] = sites->items[i].point;
        paths[points[i].module] = image_path(edge_table_image(table, points[i].module));
    }
    int result =
        probe_run(prober,
                  &(struct probe_plan){paths, n_paths, points, sites->count, limits.hits_each,
                                       limits.readings, limits.timeout_ms},
                  input, log, err);
    free(points);
    free(paths);
    return result;
}
