/*
 * Every instruction of a module passes through insn_read at each start of the fuzzer, so it looks
 * at the raw ModRM and SIB fields and skips the decoding of operands, which costs as much again.
 */
#include "cfg/x86/insn.h"

#define RSP 4
#define RBP 5
#define CANARY_OFFSET 0x28

void insn_reader_init(struct insn_reader *reader, const struct image *image)
{
    reader->image = image;
    ZydisDecoderInit(&reader->decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
}

enum insn_kind insn_kind_of(const ZydisDecodedInstruction *in)
{
    bool direct = in->raw.imm[0].is_relative;

    switch (in->meta.category) {
    case ZYDIS_CATEGORY_CALL:
        return direct ? INSN_CALL : INSN_CALL_INDIRECT;
    case ZYDIS_CATEGORY_UNCOND_BR:
        if (in->mnemonic != ZYDIS_MNEMONIC_JMP)
            return INSN_PLAIN; /* xabort */
        return direct ? INSN_JUMP : INSN_JUMP_INDIRECT;
    case ZYDIS_CATEGORY_COND_BR:
        /* A transaction's start and end are no branches in a trace. */
        return direct && in->mnemonic != ZYDIS_MNEMONIC_XBEGIN ? INSN_BRANCH : INSN_PLAIN;
    case ZYDIS_CATEGORY_RET:
    case ZYDIS_CATEGORY_SYSRET:
        return INSN_RETURN;
    case ZYDIS_CATEGORY_NOP:
    case ZYDIS_CATEGORY_WIDENOP:
        return INSN_NOP;
    default:
        break;
    }
    bool traps = in->mnemonic == ZYDIS_MNEMONIC_UD0 || in->mnemonic == ZYDIS_MNEMONIC_UD1 ||
                 in->mnemonic == ZYDIS_MNEMONIC_UD2 || in->mnemonic == ZYDIS_MNEMONIC_HLT ||
                 in->mnemonic == ZYDIS_MNEMONIC_INT3;
    return traps ? INSN_TRAP : INSN_PLAIN;
}

static bool is_rip_relative(const ZydisDecodedInstruction *in)
{
    return (in->attributes & ZYDIS_ATTRIB_HAS_MODRM) && in->raw.modrm.mod == 0 &&
           in->raw.modrm.rm == RBP;
}

/* The fourth bits of the base and index registers. VEX and its kin store them inverted. */
static void high_bits(const ZydisDecodedInstruction *in, bool *base, bool *index)
{
    switch (in->encoding) {
    case ZYDIS_INSTRUCTION_ENCODING_VEX:
        *base = !in->raw.vex.B, *index = !in->raw.vex.X;
        break;
    case ZYDIS_INSTRUCTION_ENCODING_EVEX:
        *base = !in->raw.evex.B, *index = !in->raw.evex.X;
        break;
    case ZYDIS_INSTRUCTION_ENCODING_XOP:
        *base = !in->raw.xop.B, *index = !in->raw.xop.X;
        break;
    default:
        *base = in->raw.rex.B, *index = in->raw.rex.X;
    }
}

static unsigned modrm_access(const ZydisDecodedInstruction *in)
{
    bool has_sib = in->attributes & ZYDIS_ATTRIB_HAS_SIB;
    unsigned base = has_sib ? in->raw.sib.base : in->raw.modrm.rm;
    bool high_base = false;
    bool high_index = false;

    high_bits(in, &high_base, &high_index);
    if (has_sib && (in->raw.sib.index != RSP || high_index))
        return INSN_ACCESS;
    if (base == RBP && in->raw.modrm.mod == 0) {
        bool in_thread_block = has_sib && (in->attributes & ZYDIS_ATTRIB_HAS_SEGMENT_FS);
        return in_thread_block && in->raw.disp.value == CANARY_OFFSET ? 0 : INSN_ACCESS;
    }
    if (high_base)
        return INSN_ACCESS;
    return base == RSP ? 0 : base == RBP ? INSN_RBP_SLOT : INSN_ACCESS;
}

static unsigned access_flags(const ZydisDecodedInstruction *in)
{
    const ZydisInstructionAttributes repeated =
        ZYDIS_ATTRIB_HAS_REP | ZYDIS_ATTRIB_HAS_REPE | ZYDIS_ATTRIB_HAS_REPNE;
    bool one_byte_opcode = in->opcode_map == ZYDIS_OPCODE_MAP_DEFAULT;

    if (in->meta.category == ZYDIS_CATEGORY_STRINGOP) {
        bool is_lods = (in->opcode & 0xfe) == 0xac;
        return INSN_ACCESS | (in->attributes & repeated && !is_lods ? INSN_COPY : 0);
    }
    if (in->mnemonic == ZYDIS_MNEMONIC_LEA || in->meta.category == ZYDIS_CATEGORY_PREFETCH ||
        in->meta.category == ZYDIS_CATEGORY_PREFETCHWT1)
        return 0;
    if ((in->attributes & ZYDIS_ATTRIB_HAS_MODRM) && in->raw.modrm.mod != 3)
        return modrm_access(in);
    bool is_movabs = one_byte_opcode && (in->opcode & 0xfc) == 0xa0;
    bool is_implicit = in->mnemonic == ZYDIS_MNEMONIC_XLAT ||
                       in->mnemonic == ZYDIS_MNEMONIC_MASKMOVDQU ||
                       in->mnemonic == ZYDIS_MNEMONIC_VMASKMOVDQU;
    return is_movabs || is_implicit ? INSN_ACCESS : 0;
}

static bool sets_frame(const ZydisDecodedInstruction *in)
{
    if (in->mnemonic != ZYDIS_MNEMONIC_MOV || in->raw.modrm.mod != 3 || !in->raw.rex.W ||
        in->raw.rex.R || in->raw.rex.B)
        return false;
    return (in->opcode == 0x89 && in->raw.modrm.reg == RSP && in->raw.modrm.rm == RBP) ||
           (in->opcode == 0x8b && in->raw.modrm.reg == RBP && in->raw.modrm.rm == RSP);
}

static void describe_plain(const ZydisDecodedInstruction *in, uint64_t next, struct insn *out)
{
    bool is_mov = in->mnemonic == ZYDIS_MNEMONIC_MOV;

    out->flags = access_flags(in);
    if ((is_mov || in->mnemonic == ZYDIS_MNEMONIC_PUSH) && in->raw.imm[0].size >= 32) {
        out->flags |= INSN_IMMEDIATE;
        out->target = in->raw.imm[0].value.u;
    } else if (is_rip_relative(in)) {
        out->target = next + (uint64_t)in->raw.disp.value;
        if (in->mnemonic == ZYDIS_MNEMONIC_LEA)
            out->flags |= INSN_LEA;
        else if (is_mov && in->opcode == 0x8b && in->raw.rex.W)
            out->flags |= INSN_LOADS_SLOT;
    } else if (sets_frame(in)) {
        out->flags |= INSN_SETS_FRAME;
    }
}

static bool is_unusual(const ZydisDecodedInstruction *in)
{
    return (in->attributes & ZYDIS_ATTRIB_IS_PRIVILEGED) ||
           in->meta.category == ZYDIS_CATEGORY_IO ||
           in->meta.category == ZYDIS_CATEGORY_IOSTRINGOP ||
           in->meta.branch_type == ZYDIS_BRANCH_TYPE_FAR;
}

bool insn_read(const struct insn_reader *reader, uint64_t vaddr, struct insn *out)
{
    ZydisDecodedInstruction in;
    const uint8_t *bytes = NULL;
    size_t size = image_code(reader->image, vaddr, &bytes);

    if (!size ||
        ZYAN_FAILED(ZydisDecoderDecodeInstruction(&reader->decoder, NULL, bytes, size, &in)))
        return false;
    uint64_t next = vaddr + in.length;
    *out = (struct insn){.length = in.length, .kind = insn_kind_of(&in)};
    if (out->kind == INSN_PLAIN) {
        describe_plain(&in, next, out);
    } else if (in.raw.imm[0].is_relative) {
        out->target = next + in.raw.imm[0].value.u;
    } else if ((out->kind == INSN_CALL_INDIRECT || out->kind == INSN_JUMP_INDIRECT) &&
               is_rip_relative(&in)) {
        out->flags = INSN_LOADS_SLOT;
        out->target = next + (uint64_t)in.raw.disp.value;
    }
    if (is_unusual(&in) && out->kind != INSN_TRAP)
        out->flags |= INSN_UNUSUAL;
    return true;
}

bool insn_read_bare(const struct insn_reader *reader, uint64_t vaddr, struct insn_detail *out)
{
    const uint8_t *bytes = NULL;
    size_t size = image_code(reader->image, vaddr, &bytes);

    out->vaddr = vaddr;
    return size && ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&reader->decoder, NULL, bytes, size,
                                                              &out->in));
}

bool insn_read_detail(const struct insn_reader *reader, uint64_t vaddr, struct insn_detail *out)
{
    const uint8_t *bytes = NULL;
    size_t size = image_code(reader->image, vaddr, &bytes);

    out->vaddr = vaddr;
    return size && ZYAN_SUCCESS(ZydisDecoderDecodeFull(&reader->decoder, bytes, size, &out->in,
                                                       out->operands));
}

int insn_register(ZydisRegister reg)
{
    ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, reg);

    if (whole < ZYDIS_REGISTER_RAX || whole > ZYDIS_REGISTER_R15)
        return INSN_NO_REGISTER;
    return (int)(whole - ZYDIS_REGISTER_RAX);
}

/* By the SDM's classes of exceptions, which have a few exceptions of their own. */
bool insn_needs_alignment(const uint8_t *code, size_t size)
{
    struct insn_reader reader;
    ZydisDecodedInstruction in;

    insn_reader_init(&reader, NULL);
    if (!ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&reader.decoder, NULL, code, size, &in)))
        return false;
    switch (in.meta.exception_class) {
    case ZYDIS_EXCEPTION_CLASS_SSE1:
    case ZYDIS_EXCEPTION_CLASS_SSE2:
    case ZYDIS_EXCEPTION_CLASS_AVX1:
    case ZYDIS_EXCEPTION_CLASS_E1:
    case ZYDIS_EXCEPTION_CLASS_E1NF:
        return true;
    case ZYDIS_EXCEPTION_CLASS_SSE4:
        return in.mnemonic != ZYDIS_MNEMONIC_MOVUPS && in.mnemonic != ZYDIS_MNEMONIC_MOVUPD &&
               in.mnemonic != ZYDIS_MNEMONIC_MOVDQU && in.mnemonic != ZYDIS_MNEMONIC_LDDQU &&
               in.mnemonic != ZYDIS_MNEMONIC_PCMPESTRI && in.mnemonic != ZYDIS_MNEMONIC_PCMPESTRM &&
               in.mnemonic != ZYDIS_MNEMONIC_PCMPISTRI && in.mnemonic != ZYDIS_MNEMONIC_PCMPISTRM;
    default:
        return false;
    }
}
