/*
 * The threads that a start-up makes. A fork copies one thread only, so on the way to the start
 * point they take turns on the process's own: each runs until it would wait. At the start point
 * they have ended, or are *sleepers*, kept as registers. A snapshot's runs leave those asleep,
 * unless they might be needed; any other run first makes them real threads.
 *
 * Whatever does not fit this ends the process, and the host starts one that stops before its first
 * thread.
 */
#ifndef AGENT_CORE_HELPERS_H
#define AGENT_CORE_HELPERS_H

#include <stdbool.h>

#include "agent/abi.h"

/* A thread that is about to make a system call. */
struct thread_state {
    uint64_t regs[REG_COUNT], rflags, pc, mask, gs;
    uint64_t vectors; /* where the tracer keeps those registers: low on the thread's own stack */
};

struct clone_call {
    uint64_t flags, stack, parent_tid, child_tid, tls;
};

enum early_step {
    EARLY_MAKE_CALL,
    EARLY_GO_ON, /* as `state` now says, which may be that of another thread */
    EARLY_START, /* this is the start point */
};

/* Comes before each system call on the way to the start point. */
enum early_step helpers_step(struct thread_state *state);

struct sleeper {
    struct thread_state state;
    struct clone_call call;
    uint64_t robust_list[2]; /* the arguments of set_robust_list */
};

/* Has `start` make a thread of each, once. It returns what clone does. A failure ends the run. */
void helpers_wake(long (*start)(const struct sleeper *));

/* Whether, in a run, a call with this number may need a sleeper; and whether this very call does.
 */
bool helpers_watch(uint64_t number);
bool helpers_are_needed(const uint64_t *regs);

#endif
