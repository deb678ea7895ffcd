/* The stage in which each custom mutator makes inputs from the entry. */
#include <string.h>

#include "fuzz/mutate/mutate.h"
#include "fuzz/stages/stage.h"

/* AFL++ passes no shorter entry for splicing. */
#define MIN_DONOR_SIZE 4

/* A copy, since the library may write to it. Without one, `origin` names none either. */
static struct bytes pick_donor(struct round *round, struct origin *origin)
{
    struct corpus *corpus = round->evaluator->corpus;
    entry_id index = (entry_id)rng_below(round->rng, corpus->queue.entries.count);
    struct error unreadable;
    struct bytes donor;

    origin->donor = ID_NONE;
    if (index == round->entry || queue_read(&corpus->queue, index, &donor, &unreadable) ||
        donor.size < MIN_DONOR_SIZE)
        return (struct bytes){0};
    origin->donor = corpus_entry(corpus, index)->id;
    return (struct bytes){memcpy(round->scratch, donor.data, donor.size), donor.size};
}

static int fuzz_with(struct round *round, struct mutator *mutator, struct error *err)
{
    struct mutators *mutators = round->evaluator->runner->mutators;
    bool counts = mutator->hooks[HOOK_FUZZ_COUNT];
    unsigned runs = counts ? mutator_fuzz_count(mutators, mutator, round->input) : round->runs;
    struct mutation fitted = {round->scratch, .min_size = round->options->min_size,
                              .max_size = round->options->max_size};
    struct origin origin = round->origin;
    struct evaluation result = {0};

    round->stage_start_us = round->evaluator->runner->spent_us;
    for (unsigned done = 0;
         done < runs && (counts ? !stage_is_cancelled(round) : stage_goes_on(round, runs));
         done++) {
        struct bytes donor =
            mutator->hooks[HOOK_SPLICE_OPTOUT] ? (struct bytes){0} : pick_donor(round, &origin);
        struct bytes input = mutator_fuzz(mutators, mutator, round->input, donor);
        if (!input.data)
            break;
        if (input.size == 0) {
            if (progress_step(round->evaluator->progress, err))
                return -1;
            continue;
        }
        /* A size limit is on what the target gets, and a cut would spoil any other format. */
        if (mutators->post_processes)
            fitted = (struct mutation){round->scratch, .min_size = 1, .max_size = MAX_INPUT_SIZE};
        mutation_load(&fitted, input);
        origin.description = mutator_describe(mutators, mutator);
        if (stage_try(round, (struct bytes){fitted.data, fitted.size}, &origin, &result, err))
            return -1;
        if (result.entry != ENTRY_NONE && !counts)
            runs = stage_extend(round, runs, done);
    }
    return mutators_check(mutators, err);
}

static int run_custom(struct round *round, struct error *err)
{
    struct mutators *mutators = round->evaluator->runner->mutators;

    for (size_t i = 0; i < mutators->list.count; i++)
        if (mutators->list.items[i].hooks[HOOK_FUZZ] &&
            fuzz_with(round, &mutators->list.items[i], err))
            return -1;
    return 0;
}

const struct stage custom_stage = {"custom", .with_only_custom = true, .run = run_custom};
