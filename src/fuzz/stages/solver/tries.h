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
    struct bytes copy; /* of its input, as mended */
    struct input_layout layout;
};

static inline bool tries_go_on(const struct tries *tries)
{
    return !tries->failed && !stage_is_cancelled(tries->round) && tries->runs_left > 0 &&
           !tries->round->probing.broken;
}

void tries_free(struct tries *tries);

/* Runs a mended copy of an input, and has it judged like any other. Returns `tries->sound`. */
bool tries_run(struct tries *tries, struct bytes input, const struct input_layout *layout);
/* Whether the last run took this path, as far as the target's own noise lets one tell. */
bool tries_took_path(const struct tries *tries, const struct hits *path);

/* Reads the sites in a native run of a mended copy. Returns whether there is anything in `log`. */
bool tries_probe(struct tries *tries, const site_list *sites, struct site_limits limits,
                 struct bytes input, const struct input_layout *layout, struct probe_log *log);

#endif
