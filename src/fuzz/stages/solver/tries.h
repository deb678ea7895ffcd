/* The runs and probes of one attempt, and the allowance that they use up. */
#ifndef FUZZ_STAGES_SOLVER_TRIES_H
#define FUZZ_STAGES_SOLVER_TRIES_H

#include "fuzz/stages/solver/solver.h"

struct tries {
    struct round *round;
    const struct origin *origin;
    struct error *err;
    bool failed;       /* `err` is set */
    uint32_t near;     /* for the leads that it finds */
    int64_t runs_left; /* a probe counts as the runs that would fit in its time */

    /* Of the last run. */
    bool sound, found; /* it ended whole; it joined the queue, or was a new crash */
    struct hits hits;
};

static inline bool tries_go_on(const struct tries *tries)
{
    return !tries->failed && !stage_is_cancelled(tries->round) && tries->runs_left > 0 &&
           !tries->round->solver->broken;
}

/* Runs an input and has it judged like any other. Returns `tries->sound`. */
bool tries_run(struct tries *tries, struct bytes input);
/* Whether the last run took this path, as far as the target's own noise lets one tell. */
bool tries_took_path(const struct tries *tries, const struct hits *path);

/* Reads the sites in a native run. Returns whether there is anything in `log`. */
bool tries_probe(struct tries *tries, const site_list *sites, uint32_t max_hits_each,
                 uint32_t max_readings, struct bytes input, struct probe_log *log);

#endif
