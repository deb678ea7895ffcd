/* The runs and probes of one attempt, and the allowance that they use up. */
#ifndef FUZZ_STAGES_SOLVER_TRIES_H
#define FUZZ_STAGES_SOLVER_TRIES_H

#include "fuzz/stages/solver/colour.h"
#include "fuzz/stages/stage.h"

/* What a stage's attempts have cost and yielded. */
struct account {
    struct budget budget;
    uint64_t start_us;
    uint64_t excused_us; /* what followed its runs, such as examining a crash */
    struct stage_figures *figures;
};

/* Whether the stage has had less than its share, and would still if `margin_us` less had passed. */
bool account_has_time(const struct account *account, const struct round *round, uint64_t margin_us);

struct tries {
    struct round *round;
    struct account *account;
    const struct origin *origin;
    struct error *err;
    bool failed;       /* `err` is set */
    int64_t runs_left; /* a probe counts as the runs that would fit in its time */

    uint64_t start_us;
    /* Unless NULL, is told of each entry that a run adds, and says whether it is worth its cost. */
    bool (*on_find)(struct tries *tries, entry_id entry);

    /* Of the last run. */
    bool timed_out;
    uint64_t run_us;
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

/* It gets as many runs as a second holds, within limits, divided by `parts`. */
struct tries tries_begin(struct round *round, struct account *account, const struct origin *origin,
                         unsigned parts, struct error *err);
/* Charges the account, and returns -1 if anything has failed. */
int tries_end(struct tries *tries);

/* Runs a mended copy of an input, and has it judged like any other. Returns `tries->sound`. */
bool tries_run(struct tries *tries, struct bytes input, const struct input_layout *layout);
/* Whether the last run took this path, as far as the target's own noise lets one tell. */
bool tries_took_path(const struct tries *tries, const struct hits *path);

/* Writes a coloured twin of an input that takes `path`. The caller need not fill in the callback.
 */
void tries_colour(struct tries *tries, struct colouring colouring,
                  const struct input_layout *layout, const struct hits *path, uint8_t *twin);

/* Reads the sites in a native run of a mended copy. Returns whether there is anything in `log`. */
bool tries_probe(struct tries *tries, const site_list *sites, struct site_limits limits,
                 struct bytes input, const struct input_layout *layout, struct probe_log *log);

#endif
