/*
 * Finds the place that takes the most memory. It watches the system calls by which a process grows,
 * so it works with any allocator, and takes a stack for every few megabytes.
 */
#ifndef TRIAGE_GROWTH_WATCH_H
#define TRIAGE_GROWTH_WATCH_H

#include "target/supervisor.h"
#include "triage/crash.h"

/*
 * Gives that place's stack, and its bytes as `block_size`. The run ends at one request of `enough`,
 * or when one place has asked for twice that.
 */
int growth_watch_run(struct supervisor *supervisor, unsigned timeout_ms, uint64_t enough,
                     struct crash *out, struct error *err);

#endif
