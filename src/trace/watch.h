/*
 * The keeper's ptrace watch over a native run, for the crashes that no exit status shows: those of
 * children, and faults that the program catches. It stops a task only for signals and forks.
 */
#ifndef TRACE_WATCH_H
#define TRACE_WATCH_H

#include <sys/types.h>

#include "trace/agent/abi.h"
#include "trace/agent/caught.h"

#define WATCHED_FAULTS 16

struct watch {
    struct watched_fault {
        pid_t tid;
        bool entering; /* the task is taking one step, into its handler */
        struct caught caught;
    } faults[WATCHED_FAULTS];
    unsigned next;
    struct fault *record; /* where to note each failure; may be NULL */
};

/* Where ptrace is refused, the run goes unwatched. */
void watch_begin(struct watch *watch, pid_t pid, struct fault *record, bool stops_at_exit);

/* Whether the stopped task is inside the handler of one of its faults. */
bool watch_is_handling(const struct watch *watch, pid_t tid, uint64_t rsp);

/* Takes any wait status, and lets a stopped task go on. Returns the signal of a crash, or 0. */
int watch_handle(struct watch *watch, pid_t tid, int status);

#endif
