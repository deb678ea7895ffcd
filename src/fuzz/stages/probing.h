/* A campaign's probes, which the solver and the mender share. */
#ifndef FUZZ_STAGES_PROBING_H
#define FUZZ_STAGES_PROBING_H

#include "fuzz/evaluator.h"
#include "fuzz/stages/solver/frontier.h"

/* The owner sets the first two, and zeroes the rest. */
struct probing {
    struct evaluator *evaluator;
    struct frontier *frontier;
    bool broken;       /* probes cannot run here, and the user has been told */
    unsigned n_failed; /* in a row */
    unsigned n_late;   /* that timed out before they read anything */
};

/* Replaces what `log` held. Returns an estimate of the time taken, which is the same everywhere. */
uint64_t probing_run(struct probing *probing, const site_list *sites, struct site_limits limits,
                     struct bytes input, struct probe_log *log);

#endif
