/*
 * Finds the loop that a run does not leave. Half way through its time, the run's stack is taken,
 * and each loop of the functions on it gets a breakpoint for one use. The outermost that is still
 * reached goes on for ever; those inside it end and begin again. A trace alone cannot tell that,
 * since a tight loop fills its buffer within a fraction of a second.
 */
#ifndef TRIAGE_LOOP_WATCH_H
#define TRIAGE_LOOP_WATCH_H

#include "target/supervisor.h"
#include "triage/graphs.h"

struct loop_watch_limits {
    unsigned timeout_ms;
    uint64_t large_resident; /* is noted */
    uint64_t huge_resident;  /* ends the run, as if it were out of memory; 0 for no such limit */
};

struct loop_watch_result {
    enum wait_result ending;
    bool was_large, was_busy, had_fault;
};

/* `out` means something only if the run was late. */
int loop_watch_run(struct supervisor *supervisor, struct graphs *graphs,
                   struct loop_watch_limits limits, struct loop_watch_result *result,
                   struct crash *out, struct error *err);

#endif
