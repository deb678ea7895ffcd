/* One instruction, reduced to what control flow and the metrics ask about. */
#ifndef CFG_X86_INSN_H
#define CFG_X86_INSN_H

#include <Zydis/Zydis.h>
#include <stdbool.h>

#include "cfg/elf/image.h"

enum insn_kind {
    INSN_PLAIN,
    INSN_NOP,
    INSN_CALL,
    INSN_CALL_INDIRECT,
    /* From here on, each ends a block. */
    INSN_BRANCH, /* conditional */
    INSN_JUMP,
    INSN_JUMP_INDIRECT,
    INSN_RETURN,
    INSN_TRAP, /* ud2, hlt, int3 */
};

enum insn_flag {
    INSN_ACCESS = 1 << 0,     /* reads or writes memory that is no spill slot or canary */
    INSN_RBP_SLOT = 1 << 1,   /* the same, unless rbp is the frame pointer */
    INSN_COPY = 1 << 2,       /* rep movs, stos, cmps or scas */
    INSN_SETS_FRAME = 1 << 3, /* mov rbp, rsp */
    INSN_UNUSUAL = 1 << 4,    /* not found in user programs, so a sign of data */
    INSN_LEA = 1 << 5,        /* computes `target` from rip */
    INSN_IMMEDIATE = 1 << 6,  /* moves or pushes the constant `target` */
    INSN_LOADS_SLOT = 1 << 7, /* loads a pointer, or branches through one, stored at `target` */
};

struct insn {
    uint64_t target; /* of a direct branch, or as the flags say */
    uint8_t length, kind, flags;
};

/* Registers go by their number in the encoding: rax 0, rcx 1 ... r15 15. */
#define INSN_REGISTER_COUNT 16
#define INSN_NO_REGISTER (-1)

/* The same instruction with its operands, for the few places that follow values. */
struct insn_detail {
    uint64_t vaddr;
    ZydisDecodedInstruction in;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

struct insn_reader {
    const struct image *image;
    ZydisDecoder decoder;
};

void insn_reader_init(struct insn_reader *reader, const struct image *image);

/* These fail outside the code, and on bytes that are no instruction. */
bool insn_read(const struct insn_reader *reader, uint64_t vaddr, struct insn *out);
bool insn_read_detail(const struct insn_reader *reader, uint64_t vaddr, struct insn_detail *out);
/* Leaves out the operands, which halves the cost. */
bool insn_read_bare(const struct insn_reader *reader, uint64_t vaddr, struct insn_detail *out);

enum insn_kind insn_kind_of(const ZydisDecodedInstruction *in);

/* Whether the first instruction of `code` faults on a vector that is not aligned. */
bool insn_needs_alignment(const uint8_t *code, size_t size);

/* The general register of which `reg` is a part, or INSN_NO_REGISTER. */
int insn_register(ZydisRegister reg);

static inline bool insn_ends_block(enum insn_kind kind)
{
    return kind >= INSN_BRANCH;
}

static inline bool insn_is_call(enum insn_kind kind)
{
    return kind == INSN_CALL || kind == INSN_CALL_INDIRECT;
}

#endif
