/* Runs the trials that have no record yet: interleaved, and each in a pinned process. */
#ifndef COMPARE_TRIAL_POOL_H
#define COMPARE_TRIAL_POOL_H

#include <signal.h>

#include "compare/results.h"

struct trial_pool_options {
    const char *folder; /* absolute */
    unsigned n_jobs;
    const bool *wants_program, *wants_configuration;
    uint64_t last_start_ms; /* no round of configurations begins later than this; 0 for no limit */
    bool discards_folders;
    const volatile sig_atomic_t *stop; /* SIGTERM must set it, in the trials' processes too */

    /* Before the first trial, if there is one. */
    void (*planned)(size_t n_trials, uint64_t budget_ms, unsigned n_jobs);
    /* With the record of a finished trial, or else with what went wrong. */
    void (*ended)(const char *name, size_t n_left, const struct record *, const struct error *);
};

/* A trial that fails leaves no record, is counted in `n_failed`, and does not stop the others. */
int trial_pool_run(const struct results *results, const struct trial_pool_options *options,
                   size_t *n_failed, struct error *err);

#endif
