/* The supervisor's own process, and the page on which it takes the host's orders. */
#ifndef TARGET_SUPERVISOR_LOOP_H
#define TARGET_SUPERVISOR_LOOP_H

#include <signal.h>

#include "target/supervisor.h"

/* Only a hint to look at the orders, so a target that signals its parent does no harm. */
#define WAKE_SIGNAL SIGUSR1

enum supervisor_order {
    SUPERVISOR_LAUNCH = 1,
    SUPERVISOR_ATTACH = 2,
    SUPERVISOR_KILL_RUN = 4,
    SUPERVISOR_KILL_ROOT = 8,
    SUPERVISOR_QUIT = 16,
    SUPERVISOR_WATCH = 32,
};

/* Shared by ptortoise, the supervisor and, until it calls exec, the root. */
struct supervisor_page {
    struct supervisor_news news;
    _Atomic uint32_t orders;
    _Atomic uint32_t doomed; /* the run to be killed, by the count of the agent's orders */

    /* For a launch or an attachment. The supervisor is a fork of the host, so pointers to code
     * hold. */
    const struct observer *observer;
    struct launch_mode mode;
    pid_t tid;
    _Atomic uint32_t answered;
    int entry_errno, ptrace_errno;
    max_align_t state[];
};

/* In a child of `host` that has all signals blocked. */
_Noreturn void supervisor_loop(const struct supervisor *supervisor, pid_t host);

#endif
