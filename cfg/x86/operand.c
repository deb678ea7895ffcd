#include "cfg/x86/operand.h"

struct operand operand_of_memory(const struct insn_detail *insn,
                                 const ZydisDecodedOperandMem *memory)
{
    struct operand operand = {
        .kind = OPERAND_MEMORY,
        .value = (uint64_t)memory->disp.value,
        .base = (int8_t)insn_register(memory->base),
        .index = (int8_t)insn_register(memory->index),
        .scale = memory->scale,
        .segment = memory->segment == ZYDIS_REGISTER_FS   ? SEGMENT_FS
                   : memory->segment == ZYDIS_REGISTER_GS ? SEGMENT_GS
                                                          : SEGMENT_NONE,
        .short_address = insn->in.address_width == 32,
    };

    if (memory->base == ZYDIS_REGISTER_RIP || memory->base == ZYDIS_REGISTER_EIP) {
        operand.kind = OPERAND_RIP_RELATIVE;
        operand.value += insn->vaddr + insn->in.length;
    }
    return operand;
}

bool operand_describe(const struct insn_detail *insn, unsigned position, struct operand *out)
{
    const ZydisDecodedOperand *operand = &insn->operands[position];

    *out = (struct operand){.base = INSN_NO_REGISTER, .index = INSN_NO_REGISTER};
    if (position >= insn->in.operand_count_visible)
        return false;
    switch (operand->type) {
    case ZYDIS_OPERAND_TYPE_REGISTER: {
        ZydisRegister reg = operand->reg.value;
        bool is_high = reg >= ZYDIS_REGISTER_AH && reg <= ZYDIS_REGISTER_BH;
        out->kind = is_high ? OPERAND_HIGH_BYTE : OPERAND_REGISTER;
        out->base = (int8_t)insn_register(reg);
        return out->base != INSN_NO_REGISTER;
    }
    case ZYDIS_OPERAND_TYPE_IMMEDIATE:
        out->kind = OPERAND_IMMEDIATE;
        out->value = cut_to_width(operand->imm.value.u, insn->in.operand_width / 8U);
        return true;
    case ZYDIS_OPERAND_TYPE_MEMORY:
        *out = operand_of_memory(insn, &operand->mem);
        return true;
    default:
        return false;
    }
}

uint64_t register_read(const struct user_regs_struct *registers, int reg)
{
    const struct user_regs_struct *r = registers;
    const uint64_t values[INSN_REGISTER_COUNT] = {r->rax, r->rcx, r->rdx, r->rbx, r->rsp, r->rbp,
                                                  r->rsi, r->rdi, r->r8,  r->r9,  r->r10, r->r11,
                                                  r->r12, r->r13, r->r14, r->r15};

    return reg == INSN_NO_REGISTER ? 0 : values[reg];
}

uint64_t operand_evaluate(const struct operand *operand, unsigned width,
                          const struct user_regs_struct *registers, uint64_t bias)
{
    uint64_t sum = operand->value + register_read(registers, operand->base) +
                   register_read(registers, operand->index) * operand->scale;

    if (!operand_is_memory(operand))
        return cut_to_width(operand->kind == OPERAND_HIGH_BYTE ? sum >> 8 : sum, width);
    if (operand->kind == OPERAND_RIP_RELATIVE)
        sum += bias;
    if (operand->short_address)
        sum = (uint32_t)sum;
    if (operand->segment != SEGMENT_NONE)
        sum += operand->segment == SEGMENT_FS ? registers->fs_base : registers->gs_base;
    return sum;
}
