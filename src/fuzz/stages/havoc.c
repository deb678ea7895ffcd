/* The havoc and splice stages. */
#include "fuzz/mutate/mutate.h"
#include "fuzz/stages/mending.h"

/* Error paths have bugs too, so some inputs keep wrong lengths, and some wrong checksums as well.
 */
#define WRONG_LENGTHS_PERCENT 10
#define UNMENDED_PERCENT 4
/* Without a checksum to confirm their spans, some lengths have been misread. */
#define DOUBTED_LENGTHS_PERCENT 50
/* A checksum is often over a block of fixed size and place, so some inputs keep their size. */
#define RIGID_PERCENT 50
/* How often a length that havoc has overwritten gets that many bytes, and the most that it gains.
 */
#define OBEY_PERCENT 60
#define MAX_GROWTH 4096
#define RUNS_PER_SPLICE 16
/* Long blocks come in after this many runs, or with the second cycle. */
#define EXECS_BEFORE_LARGE_BLOCKS 200000

static struct mutation begin(struct round *round)
{
    struct output *output = round->evaluator->runner->output;

    return (struct mutation){
        .data = round->scratch,
        .layout = &round->scratch_layout,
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

static enum mend_scope pick_scope(const struct round *round)
{
    const struct input_layout *layout = &round->layout;
    uint64_t ticket = layout->fields.count ? rng_below(round->rng, 100) : 0;
    bool has_checksum =
        layout_count(layout, LAYOUT_CHECKSUM) || layout_count(layout, LAYOUT_OPAQUE);

    if (ticket < UNMENDED_PERCENT)
        return MEND_NOTHING;
    return ticket < (has_checksum ? WRONG_LENGTHS_PERCENT : DOUBTED_LENGTHS_PERCENT)
               ? MEND_CHECKSUMS
               : MEND_ALL;
}

/* For each run anew, since a run that finds something may evict it from the cache. */
static void load(const struct round *round, entry_id donor, struct mutation *mutation)
{
    struct corpus *corpus = round->evaluator->corpus;
    struct error ignored;

    mutation_load(mutation, round->input);
    layout_copy(mutation->layout, &round->layout);
    mutation->scope = pick_scope(round);
    mutation->donor_layout = mending_layout(round->mending, donor);
    if (corpus_entry(corpus, donor)->retired ||
        queue_read(&corpus->queue, donor, &mutation->donor, &ignored))
        mutation->donor = (struct bytes){0};
}

/* Nothing is known of what a custom mutator does, so fields stay only if the size does. */
static unsigned havoc(const struct round *round, struct mutation *mutation)
{
    struct bytes input = {mutation->data, mutation->size};

    if (mutators_havoc(round->evaluator->runner->mutators, round->rng, &input) &&
        input.size != mutation->size) {
        mutation->size = input.size;
        layout_keep_right(mutation->layout, input);
    }
    if (layout_count(mutation->layout, LAYOUT_CHECKSUM) && rng_percent(round->rng, RIGID_PERCENT))
        mutation->min_size = mutation->max_size = mutation->size;
    unsigned stacked = mutate_havoc(mutation);
    mutation->min_size = round->options->min_size;
    mutation->max_size = round->options->max_size;
    return stacked;
}

static int try_mutation(struct round *round, const struct mutation *mutation,
                        const struct origin *origin, struct evaluation *out, struct error *err)
{
    struct mended_input mended = {
        {mutation->data, mutation->size}, mutation->layout, mutation->scope, .is_random = true};

    if (mended.scope == MEND_ALL && rng_percent(round->rng, OBEY_PERCENT))
        layout_obey_length(mended.layout, &mended.input,
                           MIN(mutation->max_size, mutation->size + MAX_GROWTH));
    return mending_try(round->mending, mended, origin, out, err);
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
        origin.stacked = havoc(round, &mutation);
        if (try_mutation(round, &mutation, &origin, &result, err))
            return -1;
        if (result.entry != ENTRY_NONE)
            runs = stage_extend(round, runs, done);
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
        origin.stacked = done % 4 ? havoc(round, &mutation) : 0;
        if (try_mutation(round, &mutation, &origin, &result, err))
            return -1;
    }
    return 0;
}

const struct stage havoc_stage = {"havoc", .run = run_havoc};
const struct stage splice_stage = {"splice", .run = run_splice};
