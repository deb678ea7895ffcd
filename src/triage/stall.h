/* Runs that do not end, or that fill the memory: in which loop, or by which allocation. */
#ifndef TRIAGE_STALL_H
#define TRIAGE_STALL_H

#include "triage/analyzer.h"
#include "triage/graphs.h"

/* The owner sets the first group, and zeroes the rest. */
struct stalls {
    struct analyzer *analyzer; /* whose own limit is `timeout_ms` */
    struct graphs *graphs;
    unsigned timeout_ms, depth;

    struct map confirmed; /* the keys of those that have lasted a whole run */
};

void stalls_free(struct stalls *stalls);

/*
 * Runs the input natively. If it stalls, the outcome is OUTCOME_TIMED_OUT, and the crash is a
 * CRASH_HANG or a CRASH_MEMORY_BLOW_UP, whose `block_size` is what its place allocated. Any other
 * end, even a crash, gives OUTCOME_EXITED. `may_crash` says whether the analyzer should have a
 * look: the run had a fault, or was so short that more runs cost little.
 */
int stall_examine(struct stalls *stalls, struct bytes input, struct finding *out, bool *may_crash,
                  struct error *err);

/* The same in one short run, which can only tell that the input seems to stall. */
int stall_glance(struct stalls *stalls, struct bytes input, struct finding *out, struct error *err);

#endif
