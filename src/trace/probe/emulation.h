/*
 * Does the work of the instruction under a breakpoint, for a stopped tracee. That saves lifting the
 * breakpoint and a single step, which is a second stop and, in a virtual machine, the dearer one.
 */
#ifndef TRACE_PROBE_EMULATION_H
#define TRACE_PROBE_EMULATION_H

#include <sys/types.h>

#include "cfg/x86/operand.h"

/* Zeroed at first. It holds nothing that depends on where the code is loaded. */
struct emulation {
    enum {
        EMULATE_UNDECODED,
        EMULATE_NOTHING,
        EMULATE_CMP,
        EMULATE_TEST,
        EMULATE_CALL,
    } kind;
    uint8_t size, width;
    struct operand operands[2]; /* of a call: the distance to its target, in the first `value` */
};

/*
 * The instruction at the registers' rip begins with `first_byte`. Takes the registers past it, and
 * leaves it to the caller to set them. Fails, with nothing changed, if the CPU must do it.
 */
bool emulation_run(struct emulation *emulation, pid_t tid, uint8_t first_byte,
                   struct user_regs_struct *registers);

#endif
