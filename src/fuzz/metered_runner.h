/* The runner as a campaign uses it: with time limits, counters, a clock, and libipt's share. */
#ifndef FUZZ_METERED_RUNNER_H
#define FUZZ_METERED_RUNNER_H

#include "base/budget.h"
#include "fuzz/mutate/custom.h"
#include "fuzz/options.h"
#include "fuzz/output.h"
#include "run/runner.h"

struct metered_runner {
    struct runner *inner;
    struct output *output;
    const struct campaign_options *options;
    /* Unless NULL, makes each run in place of runner_run. It may take several to get the result. */
    int (*checked_run)(void *checker, struct bytes input, unsigned timeout_ms, struct run *out,
                       struct error *err);
    void *checker;
    struct mutators *mutators; /* callers post-process; inputs here are the target's */

    unsigned usual_timeout_ms; /* for a mutated input */
    unsigned timeout_ms;       /* the same, or more while a slow entry is fuzzed */
    unsigned most_timeout_ms;  /* an input that takes longer is not wanted in the queue */
    unsigned patience_ms; /* for one that should end, or may be a hang; at least `timeout_ms` */

    uint64_t spent_us;   /* in all runs since this start, as metered_cost_us has it */
    uint64_t charged_us; /* see metered_charge */
    struct budget libipt;
};

struct metered_runner metered_create(const struct campaign_options *options, struct output *output);

/* Sets all the limits from the one that suits the seeds, as far as the options leave that open. */
void metered_set_timeout(struct metered_runner *runner, uint64_t timeout_ms);
/* Sets `timeout_ms` for the mutations of an entry that takes this long. */
void metered_allow_for(struct metered_runner *runner, uint32_t entry_us);

int metered_run(struct metered_runner *runner, struct bytes input, unsigned timeout_ms,
                struct run *out, struct error *err);

/* The time that a run took; in a repeatable campaign, an estimate from its branches. */
uint32_t metered_cost_us(const struct metered_runner *runner, const struct run *run);
/* The time since this start: by the clock, or in a repeatable campaign the sum of all estimates. */
uint64_t metered_now_us(const struct metered_runner *runner);
/* Adds the estimate for work other than its runs. */
void metered_charge(struct metered_runner *runner, uint64_t estimate_us);

/* Has libipt decode the last run, which was of `input`. A mismatch is counted and kept. */
void metered_decode_with_libipt(struct metered_runner *runner, struct bytes input, struct run *run);
/* Whether libipt has time for a new find, or else for an entry that has waited. */
bool metered_libipt_has_time(const struct metered_runner *runner, bool is_for_new_find);

/*
 * A sound last run must stand in a fresh process, if it was in a restored one, and under libipt, if
 * that has time. Any outcome may replace it.
 */
int metered_cross_check(struct metered_runner *runner, struct bytes input, struct run *run,
                        struct error *err);

#endif
