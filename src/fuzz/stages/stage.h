/* What is done with a queue entry when its turn comes. round.c lists the stages in their order. */
#ifndef FUZZ_STAGES_STAGE_H
#define FUZZ_STAGES_STAGE_H

#include "fuzz/mutate/dictionary.h"
#include "fuzz/stages/probing.h"
#include "fuzz/sync.h"
#include "layout/layout.h"

/* One entry's turn. The first group stays the same from round to round. */
struct round {
    const struct campaign_options *options;
    struct evaluator *evaluator;
    struct sync *sync;
    struct rng *rng;
    struct dictionary *dictionary;
    struct solver *solver; /* NULL until its stage first runs */
    struct bounds *bounds; /* the same */
    struct probing probing;
    struct mending *mending;
    uint8_t *scratch; /* MAX_INPUT_SIZE bytes */
    struct input_layout scratch_layout;

    entry_id entry;
    struct bytes input;         /* a copy of the entry, which a stage that rewrites it updates */
    struct input_layout layout; /* the same for its fields */
    struct origin origin;       /* for the inputs made from it; `op` is the stage's name */
    unsigned runs;              /* its energy */
    uint64_t stage_start_us;    /* the runner's `spent_us` when the present stage began */
};

/*
 * A stage makes inputs and hands each to stage_try, until it is done or the campaign has ended.
 * Trying an input may add entries, so a pointer to one does not outlive the call.
 */
struct stage {
    const char *name;
    bool once;             /* for each entry, across resumes; otherwise in every round */
    bool with_only_custom; /* it runs under AFL_CUSTOM_MUTATOR_ONLY too */
    int (*run)(struct round *round, struct error *err);
    void (*close)(struct round *round); /* at the campaign's end; may be NULL */
};

extern const struct stage study_stage, solve_stage, trim_stage, bounds_stage, custom_stage,
    havoc_stage, splice_stage;

/* As evaluate, after any post-process hook. It also takes in the finds of others when that is due.
 */
int stage_try(struct round *round, struct bytes input, const struct origin *origin,
              struct evaluation *out, struct error *err);

static inline bool stage_is_cancelled(const struct round *round)
{
    return round->evaluator->progress->end;
}

/* False also once the stage has taken far longer than so many runs of the entry itself would. */
bool stage_goes_on(const struct round *round, unsigned runs);
/* The runs that a stage gets in all, since its run number `done` has found something. */
unsigned stage_extend(const struct round *round, unsigned runs, unsigned done);

#endif
