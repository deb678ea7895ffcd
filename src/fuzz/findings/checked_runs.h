/*
 * The campaign's own runs, under the heap guard. A run that the guard cuts short is made again with
 * the error excused, or else unchecked, so the rest of the campaign sees the program as it is.
 */
#ifndef FUZZ_FINDINGS_CHECKED_RUNS_H
#define FUZZ_FINDINGS_CHECKED_RUNS_H

#include "fuzz/findings/crashes.h"
#include "fuzz/findings/rotation.h"
#include "guard/link.h"

/* The owner sets the first, and zeroes the rest. It must not move. */
struct checked_runs {
    struct crashes *crashes;
    struct guard_link link; /* closed if the runs are not checked */
    struct rotation rotation;
    enum variant next; /* for the next run only */

    bool has_begun, minds_pattern;
    uint64_t n_runs;
    struct guard_excuses start_up_excuses;
    uint32_t typical_use[GUARD_SLOT_SIZES]; /* of slots, times 256 */
    struct map native;                      /* keys of symptoms that need no guard */
    struct budget reruns;
    struct fault faults[2];
};

/* Puts the runner that `tracer` will open under the arena, or with `is_strict` under the strict
 * guard. */
int checked_runs_open(struct checked_runs *runs, bool is_strict, struct tracer_options *tracer,
                      struct error *err);
/* After the runner is closed. */
void checked_runs_close(struct checked_runs *runs);

/* Makes a run that the campaign does not count. `out` is as from runner_run. */
int checked_runs_run(struct checked_runs *runs, struct bytes input, enum variant variant,
                     unsigned timeout_ms, struct run *out, struct error *err);

#endif
