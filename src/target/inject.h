/* The observer that stops a new program, maps the agent into it, and lets go. */
#ifndef TARGET_INJECT_H
#define TARGET_INJECT_H

#include <sys/user.h>

#include "target/supervisor.h"

enum inject_stage {
    INJECT_AWAITS_EXEC,
    INJECT_AWAITS_START,
    INJECT_OPENS_AGENT,
    INJECT_MAPS_AGENT,
    INJECT_DONE,
    INJECT_FAILED, /* the process has been killed */
};

/* The observer's state. */
struct injection {
    struct agent_boot boot;
    char code_path[AGENT_PATH_SIZE];
    pid_t pid;     /* of a process that calls exec during a run; otherwise 0 */
    uint64_t mask; /* the signals that the program has blocked */

    enum inject_stage stage;      /* the one that was reached */
    int failure;                  /* an errno */
    struct user_regs_struct regs; /* where the program goes on */
    uint64_t trap_at, patched,
        original; /* the end of our code in its memory, and the word that it lies in */
};

/*
 * A native agent takes over at the program's entry point, after the loader; a translating one at
 * once. A thread that runs int3 in place of exec, its way of saying that exec failed, is let go.
 */
extern const struct observer inject_observer;

/* As supervisor_prepare. The caller then adds to `boot` the flags, the slot and a translator's
 * files. */
struct injection *inject_prepare(struct supervisor *supervisor, struct error *err);

#endif
