/* What it would take to pass a gate, as far as the code before its branch tells. */
#ifndef REPORT_HINT_H
#define REPORT_HINT_H

#include "cfg/compares.h"
#include "cfg/x86/disassembly.h"
#include "report/frontier.h"

#define HINT_MAX_TOKEN 64

/* Any of these may be empty. */
struct hint {
    char need[160];                       /* such as "a value equal to 0x464c457f" */
    char token[4 * HINT_MAX_TOKEN + 3];   /* as a line of a dictionary */
    char instructions[2][INSN_TEXT_SIZE]; /* the comparison and the branch */
};

/* `compares` are those of the gate's module. */
struct hint hint_for(const struct gate *gate, const struct compares *compares);

#endif
