/* The heap guard's part in a campaign: checks in its own runs, and strict runs beside them. */
#ifndef FUZZ_FINDINGS_HEAP_CHECKS_H
#define FUZZ_FINDINGS_HEAP_CHECKS_H

#include "fuzz/findings/checked_runs.h"
#include "fuzz/findings/strict_runs.h"

/* The owner sets `crashes` and `corpus`, and zeroes the rest. It must not move once it is open. */
struct heap_checks {
    struct guard *guard; /* NULL if there are to be none */
    struct crashes *crashes;
    struct corpus *corpus;
    struct checked_runs checked;
    struct strict_runs strict;
    entry_id n_varied; /* entries that have been run in every variant */
    size_t n_resumed;  /* of those that were there at first, any that had a strict run are done */
    uint64_t n_steps, n_waited;
    uint64_t live_tags[GUARD_TAG_COUNT / 64]; /* that a strict run has had its look at */
    struct hits zeroed, parted;               /* the last is a set of edges */
    bool is_sound, wants_cost;
    bool told_of_cost, told_of_space;
};

/* Before the runner is opened with `tracer`. Where the guard cannot work, it says so. */
void heap_checks_open(struct heap_checks *checks, struct tracer_options *tracer);
/* After the runner is closed. */
void heap_checks_close(struct heap_checks *checks);

/* Gives the next run its turn's layout, and says whether that is an unusual one. */
bool heap_checks_vary(struct heap_checks *checks);
/* Takes each mutated input's first run, before it is judged. */
void heap_checks_note(struct heap_checks *checks, const struct run *run);
/* After each judged run, which was of `input`. It may run other inputs. */
int heap_checks_step(struct heap_checks *checks, struct bytes input, const struct origin *origin,
                     struct error *err);
/* Saves what is still unsaved, and says how many entries the guard has not seen, if any. */
void heap_checks_finish(struct heap_checks *checks);

#endif
