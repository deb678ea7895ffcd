/*
 * Runs under the strict guard, which sees what the arena cannot: every read of a freed block, and
 * all blocks of the start-up. They are dear, so they get a share of the time, and accounting
 * chooses:
 *
 *   1. a run with a sensitive edge that no strict run has had
 *   2. the queue's entries, each in both layouts
 *   3. a run with a new set of sensitive edges or a new record; and failing that, any
 */
#ifndef FUZZ_FINDINGS_STRICT_RUNS_H
#define FUZZ_FINDINGS_STRICT_RUNS_H

#include "fuzz/corpus.h"
#include "fuzz/findings/crashes.h"

#define STRICT_PASSES 4

/* The owner sets the first two, and zeroes the rest. */
struct strict_runs {
    struct crashes *crashes;
    struct corpus *corpus;
    entry_id next[STRICT_PASSES];
    ARRAY(uint8_t) edges; /* an enum edge_state for each */
    struct map sets;      /* hashes of what the chosen runs had */
    enum strict_choice {
        STRICT_NONE,
        STRICT_SAMPLE,
        STRICT_URGENT
    } choice; /* of the last run */
    uint64_t spent_us, n_inputs, n_samples, n_declined;
    uint32_t n_partings;
    bool told_of_slowness, told_of_spill;
};

void strict_runs_free(struct strict_runs *runs);

/* Takes each mutated input's first run. */
void strict_runs_note(struct strict_runs *runs, const struct run *run);
/* Then makes one strict run, of that input or an entry, if one is due. */
int strict_runs_step(struct strict_runs *runs, struct bytes input, const struct origin *origin,
                     struct error *err);
/* Makes one now, with the search for branches on unset memory if that is asked for. */
int strict_runs_examine(struct strict_runs *runs, struct bytes input, enum guard_layout layout,
                        const struct origin *origin, struct error *err);

/* Whether an entry has had none yet. */
bool strict_runs_lack(const struct strict_runs *runs, entry_id index);
struct origin strict_runs_origin(const struct strict_runs *runs, entry_id index);

#endif
