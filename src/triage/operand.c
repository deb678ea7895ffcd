#include "triage/operand.h"

#include <Zydis/Zydis.h>

#include "trace/remote.h"

#define ADDRESS_BITS 47

struct instruction {
    ZydisDecodedInstruction is;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

static uint64_t value_of(const struct user_regs_struct *r, ZydisRegister name)
{
    const uint64_t values[] = {r->rax, r->rcx, r->rdx, r->rbx, r->rsp, r->rbp, r->rsi, r->rdi,
                               r->r8,  r->r9,  r->r10, r->r11, r->r12, r->r13, r->r14, r->r15};

    if (name >= ZYDIS_REGISTER_RAX && name <= ZYDIS_REGISTER_R15)
        return values[name - ZYDIS_REGISTER_RAX];
    if (name >= ZYDIS_REGISTER_EAX && name <= ZYDIS_REGISTER_R15D)
        return (uint32_t)values[name - ZYDIS_REGISTER_EAX];
    return 0;
}

static bool writes(const ZydisDecodedOperand *operand)
{
    return operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE;
}

static uint64_t address_of(const struct user_regs_struct *regs, const struct instruction *insn,
                           const ZydisDecodedOperand *operand)
{
    uint64_t address = value_of(regs, operand->mem.base) + (uint64_t)operand->mem.disp.value +
                       value_of(regs, operand->mem.index) * operand->mem.scale;

    if (operand->mem.base == ZYDIS_REGISTER_RIP)
        address += regs->rip + insn->is.length;
    if (operand->mem.segment == ZYDIS_REGISTER_FS)
        address += regs->fs_base;
    /* A push or a call writes below the stack pointer. */
    if (operand->visibility == ZYDIS_OPERAND_VISIBILITY_HIDDEN &&
        operand->mem.base == ZYDIS_REGISTER_RSP && writes(operand))
        address -= operand->size / 8;
    return address;
}

/* For an address that is not canonical, Linux reports none. */
static const ZydisDecodedOperand *find_culprit(const struct scene *scene, const siginfo_t *info,
                                               const struct instruction *insn)
{
    const ZydisDecodedOperand *first = NULL;

    for (unsigned i = 0; i < insn->is.operand_count; i++) {
        const ZydisDecodedOperand *operand = &insn->operands[i];
        if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY ||
            operand->mem.type == ZYDIS_MEMOP_TYPE_AGEN)
            continue;
        uint64_t address = address_of(&scene->regs, insn, operand);
        if (info->si_code == SI_KERNEL ? address >> ADDRESS_BITS
                                       : (uint64_t)info->si_addr - address < operand->size / 8U)
            return operand;
        first = first ? first : operand;
    }
    return first;
}

static bool is_branch(const struct instruction *insn)
{
    return insn->is.meta.branch_type != ZYDIS_BRANCH_TYPE_NONE;
}

/* A branch to an address that is not canonical faults before it leaves. */
static void note_wild_branch(const struct scene *scene, const struct instruction *insn,
                             const ZydisDecodedOperand *memory, struct crash *crash)
{
    crash->access = ACCESS_EXECUTE;
    crash->has_address = true;
    if (insn->operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER && insn->is.operand_count_visible)
        crash->address = value_of(&scene->regs, insn->operands[0].reg.value);
    else if (memory)
        remote_read(scene->tid, address_of(&scene->regs, insn, memory), &crash->address,
                    sizeof(crash->address));
}

static bool decode(const struct scene *scene, struct instruction *insn, struct crash *crash)
{
    uint8_t bytes[ZYDIS_MAX_INSTRUCTION_LENGTH];
    size_t size = remote_read(scene->tid, scene->regs.rip, bytes, sizeof(bytes));
    ZydisFormatter formatter;
    ZydisDecoder decoder;

    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    if (!ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, bytes, size, &insn->is, insn->operands)))
        return false;
    ZydisFormatterInit(&formatter, ZYDIS_FORMATTER_STYLE_INTEL);
    ZydisFormatterSetProperty(&formatter, ZYDIS_FORMATTER_PROP_HEX_UPPERCASE, ZYAN_FALSE);
    ZydisFormatterSetProperty(&formatter, ZYDIS_FORMATTER_PROP_ADDR_PADDING_ABSOLUTE,
                              (ZyanUPointer)ZYDIS_PADDING_DISABLED);
    ZydisFormatterFormatInstruction(&formatter, &insn->is, insn->operands,
                                    insn->is.operand_count_visible, crash->instruction,
                                    sizeof(crash->instruction), crash->stack.of[0].vaddr, NULL);
    return true;
}

uint64_t operand_examine(const struct scene *scene, const siginfo_t *info, struct crash *crash)
{
    bool is_memory_fault = info->si_signo == SIGSEGV || info->si_signo == SIGBUS;
    bool is_exact = is_memory_fault && info->si_code != SI_KERNEL;
    struct instruction insn;

    crash->has_address = is_exact;
    crash->address = is_exact ? (uint64_t)info->si_addr : 0;
    if (is_memory_fault && !scene_allows(scene, scene->regs.rip, 'x')) {
        crash->access = ACCESS_EXECUTE;
        crash->has_address = true;
        crash->address = scene->regs.rip;
        return 0;
    }
    if (!decode(scene, &insn, crash) || !is_memory_fault)
        return 0;

    const ZydisDecodedOperand *culprit = find_culprit(scene, info, &insn);
    uint64_t address = culprit ? address_of(&scene->regs, &insn, culprit) : 0;
    if (!is_exact && is_branch(&insn) && !(address >> ADDRESS_BITS)) {
        note_wild_branch(scene, &insn, culprit, crash);
        return 0;
    }
    if (!culprit)
        return 0;
    crash->access = writes(culprit) ? ACCESS_WRITE : ACCESS_READ;
    crash->access_size = culprit->size / 8U;
    crash->has_address = true;
    crash->address = is_exact ? crash->address : address;
    if (crash->address - address < crash->access_size)
        crash->access_start = address;
    return value_of(&scene->regs, culprit->mem.base);
}
