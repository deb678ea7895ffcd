#include "trace/soft/instruction.h"

#define BIT(reg) (1U << (reg))
#define MOD_DISP32 0x80
#define INVERTED_B 0x20 /* in the second byte of VEX, XOP and EVEX */

ZyanStatus instruction_decode(struct instruction *instruction, uint64_t pc, const uint8_t *bytes,
                              size_t size)
{
    ZydisDecoder decoder;

    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    ZydisDecoderEnableMode(&decoder, ZYDIS_DECODER_MODE_MPX, ZYAN_FALSE);
    instruction->pc = pc;
    instruction->bytes = bytes;
    return ZydisDecoderDecodeFull(&decoder, bytes, size, &instruction->is, instruction->operands);
}

/* The general register that `name` is a part of, or NO_REG. */
static uint8_t general_register(ZydisRegister name)
{
    ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name);

    return whole >= ZYDIS_REGISTER_RAX && whole <= ZYDIS_REGISTER_R15
               ? (uint8_t)(whole - ZYDIS_REGISTER_RAX)
               : NO_REG;
}

static unsigned register_bit(ZydisRegister name)
{
    uint8_t reg = general_register(name);

    return reg == NO_REG ? 0 : BIT(reg);
}

/* The general registers in the operands from `first` on, hidden ones included. */
static unsigned registers_used(const struct instruction *instruction, unsigned first)
{
    unsigned used = 0;

    for (unsigned i = first; i < instruction->is.operand_count; i++) {
        const ZydisDecodedOperand *operand = &instruction->operands[i];
        if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER)
            used |= register_bit(operand->reg.value);
        else if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY)
            used |= register_bit(operand->mem.base) | register_bit(operand->mem.index);
    }
    return used;
}

/* Only registers that need no REX prefix, which would turn ah into spl. */
static enum reg spare_register(unsigned used)
{
    static const enum reg candidates[] = {RSI, RDI, RBX, RBP, RDX, RCX};

    for (size_t i = 0; i < COUNT_OF(candidates); i++)
        if (!(used & BIT(candidates[i])))
            return candidates[i];
    return RAX;
}

static int memory_operand(const struct instruction *instruction)
{
    for (int i = 0; i < instruction->is.operand_count_visible; i++)
        if (instruction->operands[i].type == ZYDIS_OPERAND_TYPE_MEMORY)
            return i;
    return -1;
}

static bool is_rip_relative(const ZydisDecodedOperand *operand)
{
    return operand->mem.base == ZYDIS_REGISTER_RIP || operand->mem.base == ZYDIS_REGISTER_EIP;
}

static bool is_gs_relative(const ZydisDecodedOperand *operand)
{
    return operand->mem.segment == ZYDIS_REGISTER_GS && operand->mem.type == ZYDIS_MEMOP_TYPE_MEM;
}

static uint64_t relative_address(const struct instruction *instruction,
                                 const ZydisDecodedOperand *operand)
{
    uint64_t address = instruction_end(instruction) + (uint64_t)operand->mem.disp.value;

    return operand->mem.base == ZYDIS_REGISTER_EIP ? (uint32_t)address : address;
}

bool instruction_may_write_code(const struct instruction *instruction)
{
    for (unsigned i = 0; i < instruction->is.operand_count; i++) {
        const ZydisDecodedOperand *operand = &instruction->operands[i];
        if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY &&
            operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE &&
            operand->mem.base != ZYDIS_REGISTER_RSP)
            return true;
    }
    return false;
}

void writer_set_swapped(struct writer *writer, bool swapped)
{
    if (swapped && !writer->swapped)
        emit_swap(writer->out);
    if (!swapped && writer->swapped)
        emit_unswap(writer->out);
    writer->swapped = swapped;
}

static uint8_t state_flags(const struct writer *writer)
{
    return (writer->tracing ? MARK_TRACING : 0) | (writer->swapped ? MARK_SWAPPED : 0);
}

void writer_mark_boundary(struct writer *writer, uint64_t pc)
{
    cache_add_mark(writer->cache, (struct code_mark){.flags = state_flags(writer) | MARK_BOUNDARY,
                                                     .spilled = {NO_REG, NO_REG},
                                                     .pc = pc});
}

void writer_mark_fault(struct writer *writer, uint64_t pc, uint8_t spilled0, uint8_t spilled1)
{
    cache_add_mark(writer->cache, (struct code_mark){.flags = state_flags(writer),
                                                     .spilled = {spilled0, spilled1},
                                                     .pc = pc});
}

static void emit_encoded(struct emitter *out, const ZydisEncoderRequest *request)
{
    uint8_t bytes[ZYDIS_MAX_INSTRUCTION_LENGTH];
    ZyanUSize size = sizeof(bytes);

    if (ZYAN_SUCCESS(ZydisEncoderEncodeInstruction(request, bytes, &size)))
        emit_bytes(out, bytes, size);
    else
        EMIT(out, 0x0f, 0x0b); /* ud2 */
}

/* Emits `mov` or `lea` of a memory operand, without its segment, into a register. */
static void emit_operand_into(struct emitter *out, ZydisMnemonic mnemonic, enum reg reg,
                              const ZydisDecodedOperand *operand)
{
    ZydisEncoderRequest request = {
        .machine_mode = ZYDIS_MACHINE_MODE_LONG_64,
        .mnemonic = mnemonic,
        .operand_count = 2,
        .operands = {{.type = ZYDIS_OPERAND_TYPE_REGISTER, .reg.value = ZYDIS_REGISTER_RAX + reg},
                     {.type = ZYDIS_OPERAND_TYPE_MEMORY,
                      .mem = {operand->mem.base, operand->mem.index, operand->mem.scale,
                              operand->mem.disp.value, sizeof(uint64_t)}}},
    };

    emit_encoded(out, &request);
}

/* Puts the operand's address, without its segment, into `reg`. */
static void emit_address(struct emitter *out, enum reg reg, const struct instruction *instruction,
                         const ZydisDecodedOperand *operand)
{
    if (is_rip_relative(operand))
        emit_constant(out, reg, relative_address(instruction, operand));
    else if (!operand->mem.base && !operand->mem.index)
        emit_constant(out, reg, (uint64_t)operand->mem.disp.value);
    else
        emit_operand_into(out, ZYDIS_MNEMONIC_LEA, reg, operand);
}

/* The same bytes, but that [rip + n] becomes [base + 0]. `base` is not rsp or r12. */
static void emit_rebased(struct emitter *out, const struct instruction *instruction, enum reg base)
{
    const ZydisDecodedInstruction *is = &instruction->is;
    uint8_t *bytes = out->cache + out->at;

    emit_bytes(out, instruction->bytes, is->length);
    bytes[is->raw.modrm.offset] = (uint8_t)(MOD_DISP32 | is->raw.modrm.reg << 3 | (base & 7));
    memset(bytes + is->raw.disp.offset, 0, sizeof(uint32_t));
    if (is->encoding == ZYDIS_INSTRUCTION_ENCODING_VEX) {
        if (is->raw.vex.size == 3)
            bytes[is->raw.vex.offset + 1] |= INVERTED_B;
    } else if (is->encoding == ZYDIS_INSTRUCTION_ENCODING_XOP) {
        bytes[is->raw.xop.offset + 1] |= INVERTED_B;
    } else if (is->encoding == ZYDIS_INSTRUCTION_ENCODING_EVEX) {
        bytes[is->raw.evex.offset + 1] |= INVERTED_B;
    } else if (is->attributes & ZYDIS_ATTRIB_HAS_REX) {
        bytes[is->raw.rex.offset] = (uint8_t)((bytes[is->raw.rex.offset] & ~1) | base >> 3);
    }
}

/* The register that a plain load overwrites whole, and so can lend for the address; or NO_REG. */
static uint8_t lent_register(const struct instruction *instruction)
{
    const ZydisDecodedOperand *first = &instruction->operands[0];
    ZydisMnemonic mnemonic = instruction->is.mnemonic;

    if ((mnemonic != ZYDIS_MNEMONIC_MOV && mnemonic != ZYDIS_MNEMONIC_MOVZX &&
         mnemonic != ZYDIS_MNEMONIC_MOVSX && mnemonic != ZYDIS_MNEMONIC_MOVSXD) ||
        first->type != ZYDIS_OPERAND_TYPE_REGISTER || first->size < 32)
        return NO_REG;
    uint8_t reg = general_register(first->reg.value);
    return reg == RSP || reg == R12 ? NO_REG : reg;
}

/* The cache is out of a 32-bit displacement's reach. */
static void copy_rip_relative(struct writer *writer, const struct instruction *instruction,
                              const ZydisDecodedOperand *operand)
{
    const ZydisDecodedOperand *first = &instruction->operands[0];
    uint64_t address = relative_address(instruction, operand);
    uint8_t lent = lent_register(instruction);

    if (instruction->is.mnemonic == ZYDIS_MNEMONIC_LEA && first->size >= 32) {
        emit_constant(writer->out, general_register(first->reg.value),
                      first->size == 32 ? (uint32_t)address : address);
        return;
    }
    enum reg base = lent != NO_REG ? lent : spare_register(registers_used(instruction, 0));
    if (lent == NO_REG)
        emit_save(writer->out, base, THREAD_SPILL0);
    emit_constant(writer->out, base, address);
    writer_mark_fault(writer, instruction->pc, lent == NO_REG ? base : NO_REG, NO_REG);
    emit_rebased(writer->out, instruction, base);
    if (lent == NO_REG)
        emit_load(writer->out, base, THREAD_SPILL0);
}

/* The real gs is ours; the program's is a number in the thread. */
static void copy_gs_relative(struct writer *writer, const struct instruction *instruction,
                             int index)
{
    unsigned used = registers_used(instruction, 0);
    enum reg offset = spare_register(used), base = spare_register(used | BIT(offset));
    ZydisEncoderRequest request = {0};

    ZydisEncoderDecodedInstructionToEncoderRequest(&instruction->is, instruction->operands,
                                                   instruction->is.operand_count_visible, &request);
    request.prefixes &= ~ZYDIS_ATTRIB_HAS_SEGMENT_GS;
    request.address_size_hint = ZYDIS_ADDRESS_SIZE_HINT_NONE;
    request.operands[index].mem.base = ZYDIS_REGISTER_RAX + base;
    request.operands[index].mem.index = ZYDIS_REGISTER_RAX + offset;
    request.operands[index].mem.scale = 1;
    request.operands[index].mem.displacement = 0;

    emit_save(writer->out, offset, THREAD_SPILL0);
    emit_save(writer->out, base, THREAD_SPILL1);
    emit_address(writer->out, offset, instruction, &instruction->operands[index]);
    emit_load(writer->out, base, THREAD_GS);
    writer_mark_fault(writer, instruction->pc, offset, base);
    emit_encoded(writer->out, &request);
    emit_load(writer->out, offset, THREAD_SPILL0);
    emit_load(writer->out, base, THREAD_SPILL1);
}

static void copy_gs_base_access(struct emitter *out, const struct instruction *instruction)
{
    enum reg reg = general_register(instruction->operands[0].reg.value);
    bool writes = instruction->is.mnemonic == ZYDIS_MNEMONIC_WRGSBASE;

    if (writes)
        emit_save(out, reg, THREAD_GS);
    else
        emit_load(out, reg, THREAD_GS);
    if (instruction->operands[0].size == 64)
        return;
    if (writes) {
        EMIT(out, 0x65, 0xc7, 0x04, 0x25); /* mov dword gs:[its upper half], 0 */
        emit_u32(out, THREAD_GS + 4);
        emit_u32(out, 0);
    } else { /* mov reg32, reg32 */
        EMIT(out, reg >= R8 ? 0x45 : 0x40, 0x89, 0xc0 | (reg & 7) << 3 | (reg & 7));
    }
}

void instruction_copy(struct writer *writer, const struct instruction *instruction)
{
    ZydisMnemonic mnemonic = instruction->is.mnemonic;
    int index = memory_operand(instruction);

    if (mnemonic == ZYDIS_MNEMONIC_NOP || mnemonic == ZYDIS_MNEMONIC_ENDBR64)
        return;
    if (registers_used(instruction, 0) & BIT(R11))
        writer_set_swapped(writer, false);

    if (mnemonic == ZYDIS_MNEMONIC_RDGSBASE || mnemonic == ZYDIS_MNEMONIC_WRGSBASE) {
        copy_gs_base_access(writer->out, instruction);
    } else if (index >= 0 && is_gs_relative(&instruction->operands[index])) {
        copy_gs_relative(writer, instruction, index);
    } else if (index >= 0 && is_rip_relative(&instruction->operands[index])) {
        copy_rip_relative(writer, instruction, &instruction->operands[index]);
    } else {
        writer_mark_fault(writer, instruction->pc, NO_REG, NO_REG);
        emit_bytes(writer->out, instruction->bytes, instruction->is.length);
    }
}

void instruction_load_target(struct writer *writer, const struct instruction *instruction)
{
    const ZydisDecodedOperand *operand = &instruction->operands[0];
    struct emitter *out = writer->out;

    if (registers_used(instruction, 0) & BIT(R11))
        writer_set_swapped(writer, false);
    emit_save(out, RAX, THREAD_SPILL0);
    if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER) {
        enum reg reg = general_register(operand->reg.value);
        if (reg != RAX)
            EMIT(out, 0x48 | (reg >> 3) << 2, 0x89, 0xc0 | (reg & 7) << 3); /* mov rax, reg */
    } else if (is_gs_relative(operand)) {
        emit_save(out, RCX, THREAD_SPILL1);
        emit_address(out, RAX, instruction, operand);
        emit_load(out, RCX, THREAD_GS);
        writer_mark_fault(writer, instruction->pc, RAX, RCX);
        EMIT(out, 0x48, 0x8b, 0x04, 0x08); /* mov rax, [rax + rcx] */
        emit_load(out, RCX, THREAD_SPILL1);
    } else {
        writer_mark_fault(writer, instruction->pc, NO_REG, NO_REG);
        if (operand->mem.segment == ZYDIS_REGISTER_FS)
            EMIT(out, 0x64);
        if (is_rip_relative(operand)) {
            EMIT(out, 0x48, 0xa1); /* mov rax, [address] */
            emit_u64(out, relative_address(instruction, operand));
        } else {
            emit_operand_into(out, ZYDIS_MNEMONIC_MOV, RAX, operand);
        }
    }
}
