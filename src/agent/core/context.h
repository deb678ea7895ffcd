/* The registers that the kernel saves for a signal handler. */
#ifndef AGENT_CORE_CONTEXT_H
#define AGENT_CORE_CONTEXT_H

#include <sys/ucontext.h>

#include "agent/abi.h"

static inline uint64_t *registers_of(ucontext_t *context)
{
    return (uint64_t *)context->uc_mcontext.gregs;
}

static inline uint64_t *mask_of(ucontext_t *context)
{
    return (uint64_t *)&context->uc_sigmask;
}

/* Where registers_of has an enum reg. */
static inline unsigned context_index(unsigned reg)
{
    static const uint8_t indices[REG_COUNT] = {
        REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP, REG_RSI, REG_RDI,
        REG_R8,  REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15,
    };

    return indices[reg];
}

#endif
