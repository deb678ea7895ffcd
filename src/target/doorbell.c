#include "target/doorbell.h"

#include <sched.h>

#include "base/clock.h"
#include "base/memory.h"
#include "target/shared_file.h"

#define POLL_US 100
#define LONGEST_REST 1024
#define YIELDING_US 300
/* A yield that takes so long has given the core to a stranger, or to a run that is in no hurry. */
#define SLOW_YIELD_US 1000
#define LONGEST_PAUSE_US 10000

struct doorbell doorbell_create(void)
{
    cpu_set_t allowed;

    return (struct doorbell){.has_other_core = !sched_getaffinity(0, sizeof(allowed), &allowed) &&
                                               CPU_COUNT(&allowed) > 1};
}

static bool poll_for_ring(struct agent_run *run, uint32_t rung)
{
    uint64_t start_us = clock_now_us();

    run->polling_cpu = (uint32_t)sched_getcpu() + 1;
    while (run->doorbell == rung && clock_now_us() - start_us < POLL_US)
        __builtin_ia32_pause();
    return run->doorbell != rung;
}

void doorbell_wait(struct doorbell *doorbell, struct agent_run *run, uint32_t rung,
                   bool expects_request, uint64_t timeout_us)
{
    if (doorbell->has_other_core) {
        if (expects_request && doorbell->rest) {
            doorbell->rest--;
        } else if (expects_request) {
            if (poll_for_ring(run, rung)) {
                doorbell->next_rest /= 2;
                return;
            }
            doorbell->rest = doorbell->next_rest;
            doorbell->next_rest = MIN(doorbell->next_rest * 2 + 1, LONGEST_REST);
        }
        run->polling_cpu = 0;
    }
    shared_word_wait(&run->doorbell, rung, timeout_us);
}

/* On a shared core, a yield returns just when the target goes to sleep, and needs no timer. */
void doorbell_pause(struct doorbell *doorbell, struct agent_run *run, uint32_t rung,
                    uint64_t quiet_us)
{
    run->polling_cpu = 0;
    if (quiet_us >= YIELDING_US || doorbell->yield_rest) {
        doorbell->yield_rest -= doorbell->yield_rest > 0;
        shared_word_wait(&run->doorbell, rung, MIN(quiet_us / 8 + 1, LONGEST_PAUSE_US));
        return;
    }
    uint64_t start_us = clock_now_us();
    sched_yield();
    if (clock_now_us() - start_us < SLOW_YIELD_US) {
        doorbell->next_yield_rest -= doorbell->next_yield_rest > 0;
        return;
    }
    doorbell->yield_rest = doorbell->next_yield_rest;
    doorbell->next_yield_rest = MIN(doorbell->next_yield_rest * 2 + 16, 8 * LONGEST_REST);
}
