/*
 * The heap guard's part in a campaign. Within a small share of the time it takes each queue entry
 * in each layout, and when none is waiting, a mutated input now and then.
 */
#ifndef FUZZ_FINDINGS_HEAP_CHECKS_H
#define FUZZ_FINDINGS_HEAP_CHECKS_H

#include "fuzz/corpus.h"
#include "fuzz/findings/crashes.h"

#define STRICT_PASSES 3

/* The owner sets the first three, and zeroes the rest. */
struct heap_checks {
    struct guard *guard; /* NULL if there are to be none */
    struct crashes *crashes;
    struct corpus *corpus;
    entry_id next[STRICT_PASSES];
    bool is_sound;
    uint64_t spent_us, n_inputs, n_samples;
    bool told_of_slowness, told_of_spill;
};

/* Before the runner is opened with `tracer`. Where the guard cannot work, it says so. */
void heap_checks_open(struct heap_checks *checks, struct tracer_options *tracer);
/* After the runner is closed. */
void heap_checks_close(struct heap_checks *checks);

/* Takes each mutated input's first run, before it is judged. */
void heap_checks_note(struct heap_checks *checks, const struct run *run);
/* After each judged run, which was of `input`. It may run other inputs. */
int heap_checks_step(struct heap_checks *checks, struct bytes input, const struct origin *origin,
                     struct error *err);
/* Says how many entries the guard has not seen, if any. */
void heap_checks_finish(const struct heap_checks *checks);

#endif
