/* Shell commands that run a target on a saved input, with or without the guard. */
#ifndef TRIAGE_COMMANDS_H
#define TRIAGE_COMMANDS_H

#include "guard/abi.h"
#include "target/target.h"

struct reproduction {
    const struct target *target;
    const char *input_path;
    const char *library; /* the guard's; NULL to run without it */
    struct guard_setting setting;
    bool is_sanitized;   /* the crash is a sanitizer's report */
    bool has_forked;     /* it may be in a child */
    const char *program; /* unless NULL, the guarded copy of a static program */
    bool is_silent;      /* a branch on unset memory, which no single run shows: Valgrind does */
};

/* These work from any folder, on a copy of the input, and put back a file that was at -f. The
 * caller frees them. */
char *reproduce_command(const struct reproduction *reproduction);
char *reproduce_in_gdb(const struct reproduction *reproduction);

#endif
