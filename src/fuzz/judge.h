/* Decides what becomes of an input that was run: a queue entry, a crash, a hang or nothing. */
#ifndef FUZZ_JUDGE_H
#define FUZZ_JUDGE_H

#include "fuzz/state.h"

/* Judges the executor's last run, which was of `input`. It may run the input again. */
int judge_run(struct campaign *campaign, struct bytes input, struct run *run,
              const struct origin *origin, struct error *err);
/* Runs the input, judges it, and keeps the clocks and files up to date. */
int judge_input(struct campaign *campaign, struct bytes input, const struct origin *origin,
                struct error *err);

/* What repeating an input has shown. */
struct calibration {
    uint32_t run_us;   /* by which it is scheduled */
    uint64_t least_us; /* as measured */
    unsigned n_repeats, n_sound;
    unsigned n_with_new_edge; /* repeats that shared an edge which the queue lacks */
    bool sets_record;         /* in every sound repeat */
    bool variable;
};

/* Copies a sound run's hits to `first_hits`, repeats the input, and marks the edges that vary. */
int judge_calibrate(struct campaign *campaign, struct bytes input, const struct run *run,
                    const struct origin *origin, struct calibration *out, struct error *err);
/* Saves the input that was just calibrated as a queue entry. */
int judge_admit(struct campaign *campaign, struct bytes input, struct dossier dossier,
                const struct calibration *calibration, struct error *err);
/* Tells coverage and the schedules of the next entry that they do not know yet. */
void judge_enrol(struct campaign *campaign, entry_id index, const struct hits *hits);

struct dossier judge_dossier(const struct campaign *campaign, const struct origin *origin);

/* The paper's cost of an entry. */
static inline uint64_t entry_cost(const struct entry *entry)
{
    return (uint64_t)entry->run_us * entry->size;
}

/* Forgets all coverage and records. Every entry has to be enrolled again. */
void judge_start_afresh(struct campaign *campaign);

#endif
