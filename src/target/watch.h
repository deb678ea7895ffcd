/*
 * The supervisor's ptrace watch over a native run, for the crashes that no exit status shows: those
 * of children, and faults that the program catches. It stops a task only for signals and forks.
 */
#ifndef TARGET_WATCH_H
#define TARGET_WATCH_H

#include <sys/ptrace.h>
#include <sys/types.h>

#include "agent/abi.h"
#include "agent/caught.h"

#define WATCHED_FAULTS 16
#define WATCH_OPTIONS                                                                              \
    (PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_EXITKILL)

/* Zeroed but for `record`, for tasks that were seized with those options. */
struct watch {
    struct watched_fault {
        pid_t tid;
        bool entering; /* the task is taking one step, into its handler */
        struct caught caught;
    } faults[WATCHED_FAULTS];
    unsigned next;
    struct fault *record; /* where to note each failure; may be NULL */
};

/* Whether the stopped task is inside the handler of one of its faults. */
bool watch_is_handling(const struct watch *watch, pid_t tid, uint64_t rsp);

/* Takes any wait status, and lets a stopped task go on. Returns the signal of a crash, or 0. */
int watch_handle(struct watch *watch, pid_t tid, int status);

#endif
