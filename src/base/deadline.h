/*
 * The time by which this process must have stopped: after a limit such as -V, or a signal. Whatever
 * waits for a target looks at it, so that no run or analysis can hold the end up.
 */
#ifndef BASE_DEADLINE_H
#define BASE_DEADLINE_H

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

/* Stop in this many microseconds, unless an earlier stop is set. Safe in a signal handler. */
void deadline_set(uint64_t in_us);
void deadline_clear(void);

/* Work in hand, such as the analysis of a crash, has had its few seconds to finish. */
bool deadline_is_overdue(void);
/* Fails if it is overdue. */
int deadline_check(struct error *err);

#endif
