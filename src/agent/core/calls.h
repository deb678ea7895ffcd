/*
 * What each system call means for the start point and for snapshots. A call that is not listed
 * stops the first and ends the second, so an omission costs speed only.
 */
#ifndef AGENT_CORE_CALLS_H
#define AGENT_CORE_CALLS_H

#include <stdbool.h>
#include <stdint.h>

/* No call has a higher number. */
#define CALL_COUNT 512

/* The program's registers, by enum reg, as it is about to make a call. */
long calls_pass_on(const uint64_t *regs);
/* It only pretends to make the call by which a process closes its memory to the host. */
bool calls_is_ignored(const uint64_t *regs);

/* Whether it leaves nothing in the process that a snapshot would have to be told of. */
bool calls_is_plain(uint64_t number);

/* Whether making it once does for all runs: it does not touch the input, and forks keep its work.
 */
bool calls_may_precede_start(const uint64_t *regs);
/* The same without what only a server's or a function's set-up may do. */
bool calls_is_early(const uint64_t *regs);
/* Whether it reads from a pipe or the like that is empty. */
bool calls_would_block(const uint64_t *regs);

#endif
