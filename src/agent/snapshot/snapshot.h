/*
 * A child of the fork server that undoes each run in place of ending. At a call that it cannot
 * undo, a translated one goes on and ends as any other child does, and a native one leaves the run
 * to a fork. No run is ever spoilt or lost by that.
 */
#ifndef AGENT_SNAPSHOT_SNAPSHOT_H
#define AGENT_SNAPSHOT_SNAPSHOT_H

#include <stdbool.h>
#include <stdint.h>

/*
 * Returns false at once, in PHASE_SNAPSHOT if all went well; and true before each later run.
 * It takes the descriptor over.
 */
bool snapshot_take(int server_memory);

/*
 * Sees a call that is not plain before it is made. Returns false if the snapshot had to be given up
 * for it. For a call that ends the process, it does not return.
 */
bool snapshot_admit(const uint64_t *regs);
/* For a handler of the host's signal: ends the run, if the host has seen it come to rest. */
void snapshot_end_if_at_rest(void);
/* Makes a call that was admitted. */
long snapshot_call(const uint64_t *regs);

/* The kernel's action for the signal is about to change. */
void snapshot_touch_signal(int signal);

/* Leaves PHASE_SNAPSHOT, and tells the host why: a system call's number or enum abandon_reason. */
void snapshot_abandon(uint64_t reason);

#endif
