/*
 * The heap guard's part in a campaign. Within a small share of the time it takes each queue entry
 * in each layout, and when none is waiting, a mutated input now and then.
 */
#ifndef FUZZ_FINDINGS_STRICT_RUNS_H
#define FUZZ_FINDINGS_STRICT_RUNS_H

#include "fuzz/findings/crashes.h"
#include "fuzz/queue.h"

#define STRICT_PASSES 3

/* The owner sets the first three, and zeroes the rest. */
struct strict_runs {
    struct guard *guard; /* NULL if there are to be none */
    struct crashes *crashes;
    const struct queue *queue;
    entry_id next[STRICT_PASSES];
    uint64_t spent_us, n_inputs, n_samples;
    bool told_of_slowness, told_of_spill;
};

/* After each judged run, which was of `input`. It may run other inputs. */
int strict_runs_step(struct strict_runs *strict, struct bytes input, bool is_sound,
                     const struct origin *origin, struct error *err);
/* Says how many entries the guard has not seen, if any. */
void strict_runs_finish(const struct strict_runs *strict);

#endif
