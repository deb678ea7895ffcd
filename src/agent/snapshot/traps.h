/* The seccomp filter by which a native process sees just the system calls that need undoing. */
#ifndef AGENT_SNAPSHOT_TRAPS_H
#define AGENT_SNAPSHOT_TRAPS_H

#include <stdbool.h>

/* From here on, each of those calls raises SIGSYS, unless the agent makes it. That is for good. */
bool traps_install(void);

#endif
