/*
 * Code that the supervisor runs, in its own process, for each ptrace stop and each death of the
 * target's tasks. Injection, probes and the inspection of crashes are observers.
 */
#ifndef TARGET_OBSERVER_H
#define TARGET_OBSERVER_H

#include <sys/types.h>

#include "target/launch.h"

/* Enough for the state of any. Little of it is ever touched. */
#define OBSERVER_STATE_SIZE (64 << 20)

struct observation {
    const struct launch *launch;
    pid_t root;  /* the process that was launched, or the thread that was attached to */
    void *state; /* see supervisor_prepare; the supervisor's own heap is closed to the host */
};

enum observer_result {
    OBSERVER_GOES_ON,
    OBSERVER_DETACHED, /* the target goes on without it */
    OBSERVER_ENDS_RUN,
};

struct observer {
    unsigned ptrace_options; /* with 0, it is told of deaths only */
    /* Takes a wait status. It must let a stopped task go on. */
    enum observer_result (*handle)(const struct observation *, pid_t tid, int status);
    /* Frees what it holds, however the observation ends. May be NULL. */
    void (*finish)(const struct observation *);
    bool interrupts; /* the task that it is attached to, so that it gets a first stop */
};

#endif
