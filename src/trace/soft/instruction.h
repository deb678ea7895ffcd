/* One of the program's instructions, and how it is made to work from the cache. */
#ifndef TRACE_SOFT_INSTRUCTION_H
#define TRACE_SOFT_INSTRUCTION_H

#include <Zydis/Zydis.h>

#include "trace/soft/cache.h"

struct instruction {
    uint64_t pc;
    const uint8_t *bytes;
    ZydisDecodedInstruction is;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

/* The state of the machine at the place where code is being emitted. */
struct writer {
    struct code_cache *cache;
    struct emitter *out;
    bool tracing; /* packets are on */
    bool swapped; /* r11 holds the trace pointer */
};

ZyanStatus instruction_decode(struct instruction *instruction, uint64_t pc, const uint8_t *bytes,
                              size_t size);

static inline uint64_t instruction_end(const struct instruction *instruction)
{
    return instruction->pc + instruction->is.length;
}

/* Whether it stores to memory other than the stack, and so could change the code that follows. */
bool instruction_may_write_code(const struct instruction *instruction);

void writer_set_swapped(struct writer *writer, bool swapped);
/* The next code starts the program's instruction at `pc`. */
void writer_mark_boundary(struct writer *writer, uint64_t pc);
/* The next instruction may fault on behalf of `pc`, with these registers (or NO_REG) spilled. */
void writer_mark_fault(struct writer *writer, uint64_t pc, uint8_t spilled0, uint8_t spilled1);

/* Emits the equivalent of an instruction that is no branch. */
void instruction_copy(struct writer *writer, const struct instruction *instruction);
/* Spills rax and loads it with the target of an indirect jump or call. */
void instruction_load_target(struct writer *writer, const struct instruction *instruction);

#endif
