/*
 * A program that catches a fault has crashed if it exits while the handler still runs. If the
 * handler returned or jumped out, the program has dealt with the fault.
 */
#ifndef AGENT_CAUGHT_H
#define AGENT_CAUGHT_H

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

/* No handler that reports and exits needs more stack. */
#define CAUGHT_STACK_DEPTH (256 << 10)
/* With the signal unblocked, the handler has most likely left, and its frame is a leftover. */
#define UNBLOCKED_STACK_DEPTH 1536

struct caught {
    uint64_t frame;          /* where the handler's return address lies; 0 without a fault */
    uint64_t return_address; /* what lay there */
    int signal;
    bool blocks_itself; /* the signal is blocked while the handler runs */
};

static inline bool is_crash_signal(int signal)
{
    return signal == SIGSEGV || signal == SIGBUS || signal == SIGILL || signal == SIGFPE ||
           signal == SIGABRT;
}

/* Whether the signal comes from the program's own failure, and not from another process. */
static inline bool is_failure(const siginfo_t *info)
{
    return is_crash_signal(info->si_signo) &&
           (info->si_code > 0 || (info->si_signo == SIGABRT && info->si_code == SI_TKILL));
}

/* If this holds, and `return_address` still lies at `frame`, the handler is running. */
static inline bool caught_may_be_running(const struct caught *caught, uint64_t rsp, uint64_t mask)
{
    bool unblocked = caught->blocks_itself && !(mask >> (caught->signal - 1) & 1);

    return caught->frame &&
           caught->frame - rsp < (unblocked ? UNBLOCKED_STACK_DEPTH : CAUGHT_STACK_DEPTH);
}

#endif
