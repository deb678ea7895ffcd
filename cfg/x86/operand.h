/* An instruction's operand, and how to read it from a stopped thread's registers. */
#ifndef CFG_X86_OPERAND_H
#define CFG_X86_OPERAND_H

#include <sys/user.h>

#include "cfg/x86/insn.h"

enum operand_kind {
    OPERAND_REGISTER,
    OPERAND_HIGH_BYTE, /* ah, ch, dh or bh: the second byte of `base` */
    OPERAND_IMMEDIATE,
    OPERAND_MEMORY,       /* at segment + base + index * scale + value */
    OPERAND_RIP_RELATIVE, /* at the vaddr `value` */
};

enum operand_segment {
    SEGMENT_NONE,
    SEGMENT_FS,
    SEGMENT_GS
};

struct operand {
    uint64_t value;
    uint8_t kind;
    int8_t base, index; /* registers, numbered as in insn.h; a register operand is its base */
    uint8_t scale, segment;
    bool short_address; /* the sum wraps at 32 bits */
};

/* Fails for anything but a general register, an immediate or memory. */
bool operand_describe(const struct insn_detail *insn, unsigned position, struct operand *out);
/* Also for one that is implied, as by `movs` or `push`. */
struct operand operand_of_memory(const struct insn_detail *insn,
                                 const ZydisDecodedOperandMem *memory);

static inline struct operand operand_in_register(int number)
{
    return (struct operand){.kind = OPERAND_REGISTER, (int8_t)number, INSN_NO_REGISTER};
}

static inline bool operand_is_memory(const struct operand *operand)
{
    return operand->kind == OPERAND_MEMORY || operand->kind == OPERAND_RIP_RELATIVE;
}

uint64_t register_read(const struct user_regs_struct *registers, int reg);

/*
 * The value of a register or an immediate, cut to `width` bytes, or the run-time address of a
 * memory operand. `bias` is what the loader added to the module's vaddrs.
 */
uint64_t operand_evaluate(const struct operand *operand, unsigned width,
                          const struct user_regs_struct *registers, uint64_t bias);

static inline uint64_t cut_to_width(uint64_t value, unsigned width)
{
    return width < sizeof(value) ? value & ((1ULL << 8 * width) - 1) : value;
}

#endif
