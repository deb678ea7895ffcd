#include "fuzz/processed.h"

int evaluate_processed(struct evaluator *evaluator, struct bytes input, const struct origin *origin,
                       struct evaluation *out, struct error *err)
{
    struct mutators *mutators = evaluator->runner->mutators;
    struct bytes processed = mutators_process(mutators, input);

    if (processed.size == 0) {
        *out = (struct evaluation){out->path, .entry = ENTRY_NONE};
        return mutators_check(mutators, err) ? -1 : progress_step(evaluator->progress, err);
    }
    if (evaluate(evaluator, processed, origin, out, err))
        return -1;
    if (out->timed_out) /* it may wait for a longer run */
        mutators_keep_last(mutators);
    return 0;
}
