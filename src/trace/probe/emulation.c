#include "trace/probe/emulation.h"

#include "target/remote.h"

#define STATUS_FLAGS                                                                               \
    (ZYDIS_CPUFLAG_CF | ZYDIS_CPUFLAG_PF | ZYDIS_CPUFLAG_AF | ZYDIS_CPUFLAG_ZF |                   \
     ZYDIS_CPUFLAG_SF | ZYDIS_CPUFLAG_OF)

static void decode(struct emulation *out, pid_t tid, uint8_t first_byte, uint64_t address)
{
    uint8_t code[ZYDIS_MAX_INSTRUCTION_LENGTH];
    size_t size = remote_read(tid, address, code, sizeof(code));
    struct insn_detail insn = {.vaddr = 0};
    struct insn_reader reader;

    code[0] = first_byte;
    out->kind = EMULATE_NOTHING;
    insn_reader_init(&reader, NULL);
    if (!ZYAN_SUCCESS(ZydisDecoderDecodeFull(&reader.decoder, code, size, &insn.in, insn.operands)))
        return;
    out->size = insn.in.length;
    out->width = insn.in.operand_width / 8;
    if (insn_kind_of(&insn.in) == INSN_CALL) {
        out->kind = EMULATE_CALL;
        out->operands[0].value = insn.operands[0].imm.value.u;
    } else if ((insn.in.mnemonic == ZYDIS_MNEMONIC_CMP ||
                insn.in.mnemonic == ZYDIS_MNEMONIC_TEST) &&
               operand_describe(&insn, 0, &out->operands[0]) &&
               operand_describe(&insn, 1, &out->operands[1])) {
        out->kind = insn.in.mnemonic == ZYDIS_MNEMONIC_CMP ? EMULATE_CMP : EMULATE_TEST;
    }
}

static bool load(const struct emulation *emulation, int side, pid_t tid,
                 const struct user_regs_struct *registers, uint64_t *out)
{
    const struct operand *operand = &emulation->operands[side];
    uint64_t value = operand_evaluate(operand, emulation->width, registers, registers->rip);

    *out = operand_is_memory(operand) ? 0 : value;
    return !operand_is_memory(operand) ||
           remote_read(tid, value, out, emulation->width) == emulation->width;
}

static uint64_t flags_of(const struct emulation *emulation, uint64_t a, uint64_t b)
{
    uint64_t sign = UINT64_C(1) << (8 * emulation->width - 1);
    uint64_t result = emulation->kind == EMULATE_CMP ? a - b : a & b;
    uint64_t flags = (result == 0 ? ZYDIS_CPUFLAG_ZF : 0) | (result & sign ? ZYDIS_CPUFLAG_SF : 0) |
                     (__builtin_parity((uint8_t)result) ? 0 : ZYDIS_CPUFLAG_PF);

    if (emulation->kind == EMULATE_TEST)
        return flags;
    return flags | (a < b ? ZYDIS_CPUFLAG_CF : 0) | ((a ^ b ^ result) & ZYDIS_CPUFLAG_AF) |
           ((a ^ b) & (a ^ result) & sign ? ZYDIS_CPUFLAG_OF : 0);
}

bool emulation_run(struct emulation *emulation, pid_t tid, uint8_t first_byte,
                   struct user_regs_struct *registers)
{
    if (emulation->kind == EMULATE_UNDECODED)
        decode(emulation, tid, first_byte, registers->rip);
    uint64_t next = registers->rip + emulation->size, a = 0, b = 0;

    if (emulation->kind == EMULATE_CALL) {
        if (!remote_write(tid, registers->rsp - sizeof(next), &next, sizeof(next)))
            return false;
        registers->rsp -= sizeof(next);
        registers->rip = next + emulation->operands[0].value;
        return true;
    }
    if (emulation->kind == EMULATE_NOTHING || !load(emulation, 0, tid, registers, &a) ||
        !load(emulation, 1, tid, registers, &b))
        return false;
    registers->eflags = (registers->eflags & ~(uint64_t)STATUS_FLAGS) | flags_of(emulation, a, b);
    registers->rip = next;
    return true;
}
