/*
 * The host's wait for news from the target. Waking a process on another core takes several times
 * longer than translating a block, so while requests follow each other closely, both sides poll.
 */
#ifndef TARGET_DOORBELL_H
#define TARGET_DOORBELL_H

#include <stdbool.h>

#include "agent/abi.h"

struct doorbell {
    bool has_other_core;
    unsigned rest, next_rest;             /* waits to go without polling, since it failed */
    unsigned yield_rest, next_yield_rest; /* the same for yielding */
};

struct doorbell doorbell_create(void);
/* Returns when the bell's count is no longer `rung`, or after about `timeout_us`. */
void doorbell_wait(struct doorbell *doorbell, struct agent_run *run, uint32_t rung,
                   bool expects_request, uint64_t timeout_us);
/*
 * A pause before the next look at a target that rings no bell when it comes to rest. `quiet_us` is
 * the time since the last news.
 */
void doorbell_pause(struct doorbell *doorbell, struct agent_run *run, uint32_t rung,
                    uint64_t quiet_us);

#endif
