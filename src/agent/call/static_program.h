/* A static program has no loader to preload the driver, so the driver loads it. */
#ifndef AGENT_CALL_STATIC_PROGRAM_H
#define AGENT_CALL_STATIC_PROGRAM_H

#include "agent/call_plan.h"

typedef void constructor(int, char **, char **);

/*
 * Maps the program, with `hook` in the place of its last constructor. Gives what to add to a vaddr,
 * and returns the entry point; or 0 if it cannot.
 */
uint64_t static_program_load(const char *path, const struct call_static *layout, constructor *hook,
                             char **environment, uint64_t *base);

/* Starts it on the stack that Linux gave us. The driver's own C library is of no use after that. */
_Noreturn void static_program_enter(uint64_t entry, char **argv);

#endif
