/* The stage that changes a server's input as a dialogue. */
#include "fuzz/mutate/messages.h"

#include "fuzz/stages/messages.h"

#define RUNS_PER_DONOR 4

static struct bytes read_donor(const struct round *round, entry_id donor)
{
    struct corpus *corpus = round->evaluator->corpus;
    struct bytes input = {0};
    struct error unreadable;

    if (corpus_entry(corpus, donor)->retired ||
        queue_read(&corpus->queue, donor, &input, &unreadable))
        return (struct bytes){0};
    return input;
}

static int run_messages(struct round *round, struct error *err)
{
    const struct campaign_options *options = round->options;

    if (!options->tracer.target.socket || options->only_custom_mutators)
        return 0;
    struct mutation mutation = {round->scratch,
                                .min_size = options->min_size,
                                .max_size = options->max_size,
                                .rng = round->rng,
                                .dictionary = round->dictionary,
                                .is_text = mutate_looks_like_text(round->input)};
    uint8_t *spare = mem_resize(NULL, options->max_size, 1);
    struct origin origin = round->origin;
    struct evaluation evaluation = {0};
    entry_id donor = 0;
    int result = 0;

    for (unsigned done = 0; result == 0 && done < round->runs && stage_goes_on(round, round->runs);
         done++) {
        if (done % RUNS_PER_DONOR == 0)
            donor = (entry_id)rng_below(round->rng, round->evaluator->corpus->queue.entries.count);
        mutation.donor = read_donor(round, donor);
        origin.stacked = mutate_messages(&mutation, round->input, spare);
        result = stage_try(round, (struct bytes){mutation.data, mutation.size}, &origin,
                           &evaluation, err);
    }
    free(spare);
    return result;
}

const struct stage messages_stage = {"messages", .run = run_messages};
