/* The havoc and splice stages. */
#include "fuzz/mutate/mutate.h"
#include "fuzz/stages/stage.h"

/* A round that keeps finding things is lengthened, up to this many times. */
#define MAX_EXTENSION 8
#define RUNS_PER_SPLICE 16
/* Long blocks come in after this many runs, or with the second cycle. */
#define EXECS_BEFORE_LARGE_BLOCKS 200000

static struct mutation begin(const struct round *round)
{
    struct output *output = round->evaluator->runner->output;

    return (struct mutation){
        .data = round->scratch,
        .min_size = round->options->min_size,
        .max_size = round->options->max_size,
        .rng = round->rng,
        .dictionary = round->dictionary,
        .is_text = mutate_looks_like_text(round->input),
        .large_blocks =
            output->stats.cycles_done > 0 || output->stats.execs_done > EXECS_BEFORE_LARGE_BLOCKS,
    };
}

static entry_id pick_donor(struct round *round)
{
    return (entry_id)rng_below(round->rng, round->evaluator->corpus->queue.entries.count);
}

/* For each run anew, since a run that finds something may evict it from the cache. */
static void load(const struct round *round, entry_id donor, struct mutation *mutation)
{
    struct corpus *corpus = round->evaluator->corpus;
    struct error ignored;

    mutation_load(mutation, round->input);
    if (corpus_entry(corpus, donor)->retired ||
        queue_read(&corpus->queue, donor, &mutation->donor, &ignored))
        mutation->donor = (struct bytes){0};
}

static int run_havoc(struct round *round, struct error *err)
{
    struct mutation mutation = begin(round);
    struct origin origin = round->origin;
    struct evaluation result = {0};
    entry_id donor = 0;

    for (unsigned done = 0, runs = round->runs; done < runs && stage_goes_on(round, runs); done++) {
        /* Keeping a donor for a while keeps it in the CPU's cache, however long the queue. */
        if (done % RUNS_PER_SPLICE == 0)
            donor = pick_donor(round);
        load(round, donor, &mutation);
        origin.stacked = mutate_havoc(&mutation);
        if (stage_try(round, (struct bytes){mutation.data, mutation.size}, &origin, &result, err))
            return -1;
        if (result.entry != ENTRY_NONE)
            runs = MIN(MAX(runs, done + round->runs), round->runs * MAX_EXTENSION);
    }
    return 0;
}

static int run_splice(struct round *round, struct error *err)
{
    struct mutation mutation = begin(round);
    struct origin origin = round->origin;
    /* Havoc borrows pieces too, so whole halves are for when it has stopped finding things. */
    unsigned runs =
        round->runs / (round->evaluator->runner->output->stats.cycles_wo_finds > 0 ? 2 : 8);
    struct evaluation result = {0};
    entry_id donor = 0;

    for (unsigned done = 0; done < runs && stage_goes_on(round, runs); done++) {
        if (done % RUNS_PER_SPLICE == 0)
            donor = pick_donor(round);
        load(round, donor, &mutation);
        if (!mutate_splice(&mutation))
            continue;
        origin.donor = corpus_entry(round->evaluator->corpus, donor)->id;
        origin.stacked = done % 4 ? mutate_havoc(&mutation) : 0;
        if (stage_try(round, (struct bytes){mutation.data, mutation.size}, &origin, &result, err))
            return -1;
    }
    return 0;
}

const struct stage havoc_stage = {"havoc", .run = run_havoc};
const struct stage splice_stage = {"splice", .run = run_splice};
