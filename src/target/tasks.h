/*
 * Whether every thread and process of a run is asleep, and in which system call. It is read from
 * /proc, so it is the same for native, translated and ptraced runs, and costs the target nothing.
 */
#ifndef TARGET_TASKS_H
#define TARGET_TASKS_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/array.h"

/* What a task is waiting for. */
enum sleep_kind {
    SLEEP_DESCRIPTORS, /* read, accept, poll and their kin */
    SLEEP_TIME,
    SLEEP_LOCK,
    SLEEP_CHILD,
    SLEEP_EVENT, /* a signal, a condition or a semaphore; or /proc does not tell */
};

struct sleeper {
    pid_t tid;
    enum sleep_kind kind;
    int64_t call; /* its number */
    uint64_t arguments[6], sp, pc;
    bool is_first; /* of its process's threads */
};

/* Whose tasks count. */
struct task_scope {
    pid_t supervisor;    /* all below it */
    pid_t spared;        /* but for this child, the fork server; may be 0 */
    pid_t sole;          /* unless 0, the one task that the run is known to have */
    bool has_other_core; /* they may run elsewhere than we do */
};

/* Zeroed at first. */
struct tasks {
    ARRAY(struct sleeper) sleepers;
    ARRAY(struct seen_process {
        pid_t pid;
        uint64_t cpu_ns;
    })
    processes;
    pid_t sole;
    int sole_call_fd, sole_stat_fd;
};

/* Says whether there are tasks and all were asleep at one moment. `sleepers` then lists them. */
bool tasks_are_asleep(struct tasks *tasks, struct task_scope scope);
void tasks_free(struct tasks *tasks);

/* The CPU time of the processes at the last look. */
uint64_t tasks_cpu_ns(const struct tasks *tasks);

/* How many seconds the call waits at most: UINT64_MAX for ever, 0 for less than one or unknown. */
uint64_t sleeper_limit_s(const struct sleeper *sleeper);

static inline bool sleeper_is_at(const struct sleeper *sleeper, const struct sleeper *place)
{
    return sleeper->sp == place->sp && sleeper->pc == place->pc;
}

#endif
