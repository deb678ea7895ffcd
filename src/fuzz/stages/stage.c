#include "fuzz/stages/stage.h"

#include "fuzz/processed.h"

/* Some fixed work goes with every run. */
#define LEAST_RUN_US 20
/* A round that keeps finding things is lengthened, up to this many times. */
#define MAX_EXTENSION 8

int stage_try(struct round *round, struct bytes input, const struct origin *origin,
              struct evaluation *out, struct error *err)
{
    if (evaluate_processed(round->evaluator, input, origin, out, err))
        return -1;
    return round->evaluator->progress->now_us >= round->sync->next_us ? sync_run(round->sync, err)
                                                                      : 0;
}

bool stage_goes_on(const struct round *round, unsigned runs)
{
    uint64_t run_us = corpus_entry(round->evaluator->corpus, round->entry)->run_us;
    struct budget budget = {round->options->stage_slack,
                            .spent = round->evaluator->runner->spent_us - round->stage_start_us};

    return !stage_is_cancelled(round) && budget_allows(&budget, (run_us + LEAST_RUN_US) * runs);
}

unsigned stage_extend(const struct round *round, unsigned runs, unsigned done)
{
    return MIN(MAX(runs, done + round->runs), round->runs * MAX_EXTENSION);
}
