/* The runner as a campaign uses it: runs are counted, and checked before anything is saved. */
#ifndef FUZZ_EXECUTOR_H
#define FUZZ_EXECUTOR_H

#include "fuzz/folder.h"
#include "fuzz/listener.h"
#include "fuzz/native.h"
#include "fuzz/runner.h"
#include "fuzz/stats.h"
#include "guard/guard.h"

struct executor {
    struct runner *runner;
    struct native native;
    struct ptfuzz_map *hashed; /* NULL but in the PTfuzz-equivalent profile */
    struct guard *guard;       /* NULL without the heap guard */
    bool guards_all;           /* the runner's target is under it */
    unsigned n_guard_lessons;
    unsigned usual_timeout_ms; /* for a mutated input */
    unsigned timeout_ms;       /* the same, or more while a slow entry is fuzzed */
    unsigned most_timeout_ms;  /* an input that takes longer is not wanted in the queue */
    unsigned patience_ms;   /* for one that should end, or may be a hang; at least `timeout_ms` */
    bool repeatable, paced; /* as in struct campaign_options */
    uint64_t spent_us;      /* in all runs since this start, as executor_run_us has it */
    uint64_t traced_bytes, verified_bytes;
    bool vouched_fully; /* libipt decoded the run that was vouched for last */
    struct stats *stats;
    struct folder *folder;
    const struct listener *listener;
};

int executor_run(struct executor *executor, struct bytes input, unsigned timeout_ms,
                 struct run *out, struct error *err);

/* The time that a run took; in a repeatable campaign, an estimate from its branches. */
uint32_t executor_run_us(const struct executor *executor, const struct run *run);

/* Whether a run may count as coverage. */
static inline bool run_is_sound(const struct run *run)
{
    return run->ending.outcome == OUTCOME_EXITED && run->quality == TRACE_COMPLETE;
}

/* Has libipt decode the last run, which was of `input`. A mismatch is counted and kept. */
void executor_verify(struct executor *executor, struct bytes input, struct run *run);
/* The same, if libipt has time. Says whether it had. */
bool executor_verify_if_time(struct executor *executor, struct bytes input, struct run *run);
/*
 * Makes sure of a sound last run before its input is saved: it must stand in a fresh process, if it
 * was in a restored one, and under libipt, if that has time. Any outcome may replace it.
 */
int executor_vouch(struct executor *executor, struct bytes input, struct run *run,
                   struct error *err);

/* Whether libipt has time left over for entries that it has not seen. */
bool executor_can_catch_up(const struct executor *executor);

/* Sets `timeout_ms` for the mutations of an entry that takes this long. */
void executor_allow_for(struct executor *executor, uint32_t entry_us);

#endif
