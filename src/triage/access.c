#include "triage/access.h"

#include "cfg/x86/operand.h"
#include "target/remote.h"

#define ADDRESS_BITS 47

static bool writes(const ZydisDecodedOperand *operand)
{
    return operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE;
}

static uint64_t address_of(const struct user_regs_struct *regs, const struct insn_detail *insn,
                           const ZydisDecodedOperand *operand)
{
    struct operand memory = operand_of_memory(insn, &operand->mem);
    uint64_t address = operand_evaluate(&memory, 0, regs, 0);

    /* A push or a call writes below the stack pointer. */
    if (operand->visibility == ZYDIS_OPERAND_VISIBILITY_HIDDEN &&
        operand->mem.base == ZYDIS_REGISTER_RSP && writes(operand))
        address -= operand->size / 8;
    return address;
}

/* For an address that is not canonical, Linux reports none. */
static const ZydisDecodedOperand *find_culprit(const struct tracee *tracee, const siginfo_t *info,
                                               const struct insn_detail *insn)
{
    const ZydisDecodedOperand *first = NULL;

    for (unsigned i = 0; i < insn->in.operand_count; i++) {
        const ZydisDecodedOperand *operand = &insn->operands[i];
        if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY ||
            operand->mem.type == ZYDIS_MEMOP_TYPE_AGEN)
            continue;
        uint64_t address = address_of(&tracee->regs, insn, operand);
        if (info->si_code == SI_KERNEL ? address >> ADDRESS_BITS
                                       : (uint64_t)info->si_addr - address < operand->size / 8U)
            return operand;
        first = first ? first : operand;
    }
    return first;
}

static bool is_branch(const struct insn_detail *insn)
{
    return insn->in.meta.branch_type != ZYDIS_BRANCH_TYPE_NONE;
}

/* A branch to an address that is not canonical faults before it leaves. */
static void note_wild_branch(const struct tracee *tracee, const struct insn_detail *insn,
                             const ZydisDecodedOperand *memory, struct crash *crash)
{
    crash->access = ACCESS_EXECUTE;
    crash->has_address = true;
    if (insn->operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER && insn->in.operand_count_visible)
        crash->address = register_read(&tracee->regs, insn_register(insn->operands[0].reg.value));
    else if (memory)
        remote_read(tracee->tid, address_of(&tracee->regs, insn, memory), &crash->address,
                    sizeof(crash->address));
}

static bool decode(const struct tracee *tracee, struct insn_detail *insn, struct crash *crash)
{
    uint8_t bytes[ZYDIS_MAX_INSTRUCTION_LENGTH];
    size_t size = remote_read(tracee->tid, tracee->regs.rip, bytes, sizeof(bytes));
    ZydisDecoder decoder;

    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    if (!ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, bytes, size, &insn->in, insn->operands)))
        return false;
    insn->vaddr = tracee->regs.rip;
    disassemble(bytes, size, crash->stack.of[0].vaddr, crash->instruction);
    return true;
}

uint64_t access_examine(const struct tracee *tracee, const siginfo_t *info, struct crash *crash)
{
    bool is_memory_fault = info->si_signo == SIGSEGV || info->si_signo == SIGBUS;
    bool is_exact = is_memory_fault && info->si_code != SI_KERNEL;
    struct insn_detail insn;

    crash->has_address = is_exact;
    crash->address = is_exact ? (uint64_t)info->si_addr : 0;
    if (is_memory_fault && !proc_maps_allow(&tracee->maps, tracee->regs.rip, PROT_EXEC)) {
        crash->access = ACCESS_EXECUTE;
        crash->has_address = true;
        crash->address = tracee->regs.rip;
        return 0;
    }
    if (!decode(tracee, &insn, crash) || !is_memory_fault)
        return 0;

    const ZydisDecodedOperand *culprit = find_culprit(tracee, info, &insn);
    uint64_t address = culprit ? address_of(&tracee->regs, &insn, culprit) : 0;
    if (!is_exact && is_branch(&insn) && !(address >> ADDRESS_BITS)) {
        note_wild_branch(tracee, &insn, culprit, crash);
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
    return register_read(&tracee->regs, insn_register(culprit->mem.base));
}
