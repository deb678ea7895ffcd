/* The part of the agent that both tracers use: start-up and the fork server. */
#ifndef AGENT_CORE_AGENT_H
#define AGENT_CORE_AGENT_H

#include <stdbool.h>

#include "agent/abi.h"

#define CONTROL ((struct agent_control *)AGENT_CONTROL)
#define FAULT ((struct fault *)AGENT_FAULT)
#define RUN ((struct agent_run *)AGENT_RUN)

/* What the program is doing, which decides the system calls that the agent must see. */
enum phase {
    PHASE_LOADING,   /* on its way to the entry point */
    PHASE_ADVANCING, /* on its way to the input: every call is looked at */
    PHASE_RUNNING,   /* a run in a process that will end */
    PHASE_SNAPSHOT,  /* a run that will be undone */
};

extern struct agent_boot boot; /* our copy of what the host left */
extern enum phase phase;

/* Called by the host with the program stopped. */
_Noreturn void agent_main(const struct agent_boot *from_host);

/* Maps one of the host's files, or ends the process. */
void agent_map(enum agent_file file, uint64_t address, uint64_t size, uint64_t offset, int access);
void agent_ring(void);
/* Tells the host where the calling thread has failed. */
void agent_note_fault(int signal, uint64_t pc, uint64_t sp, uint64_t address);

/*
 * Waits for the host's orders, and returns with `phase` set, in the process that is to go on: once
 * for each run. The caller has blocked signals, and its stack is private to the process.
 * `stopped_at` is the system call that the program is about to make, or -1. Says whether the
 * process has been restored.
 */
bool server_await(int64_t stopped_at);
/* Waits for the host to let a run begin. */
void server_pass_gate(void);

/* Runs the program's own code, as the pt tracer needs. */
_Noreturn void native_start(void);

/* In switch.S. */
_Noreturn void call_on_stack(void (*function)(void), void *stack_top);
_Noreturn void resume_natively(void);
_Noreturn void sigreturn_from(uint64_t rsp);
/* Goes on in a signal handler, as if the kernel had called that one with this frame. */
_Noreturn void enter_handler(int signal, void *info, void *context, uint64_t function);
/* The child runs `start(stack)` on the stack that lies below that address. */
long clone_onto(uint64_t flags, void *stack, uint64_t parent_tid, uint64_t child_tid, uint64_t tls,
                void (*start)(void *));
extern const char signal_restorer[];

#endif
