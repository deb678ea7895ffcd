/* Shortens an entry by cutting out ever smaller pieces, while its buckets and records hold. */
#include <string.h>

#include "fuzz/stages/mending.h"

#define MIN_PIECE 4
#define FEWEST_PIECES 16
#define MOST_PIECES 1024
/* A format with offsets allows no cut at all, and finer passes are the dear ones. */
#define MAX_IDLE_PASSES 2

struct trim {
    struct round *round;
    struct hits reference, path;
    struct bytes best;
    struct input_layout layout; /* of `best` */
    bool has_changed;
};

static bool is_equivalent(const struct trim *trim, const struct hits *hits)
{
    struct corpus *corpus = trim->round->evaluator->corpus;

    return coverage_same_buckets(&corpus->coverage, &trim->reference, hits) &&
           schedule_keeps_records(corpus->schedule, trim->round->entry, hits);
}

/* Tries the round's scratch. Returns 1 if it has become `best`, 0 if not, or -1. */
static int offer(struct trim *trim, size_t size, struct error *err)
{
    struct round *round = trim->round;
    struct mended_input mended = {
        {round->scratch, size}, &round->scratch_layout, .scope = MEND_ALL};
    struct evaluation result = {.path = &trim->path};

    if (size < round->options->min_size)
        return 0;
    if (mending_try(round->mending, mended, &round->origin, &result, err))
        return -1;
    if (!result.is_sound || result.entry != ENTRY_NONE || !is_equivalent(trim, &trim->path))
        return 0;
    free(trim->best.data);
    trim->best = (struct bytes){mem_copy(round->scratch, size), size};
    layout_copy(&trim->layout, mended.layout);
    return trim->has_changed = true;
}

static int try_cut(struct trim *trim, size_t at, size_t length, struct error *err)
{
    struct round *round = trim->round;
    size_t size = trim->best.size - length;

    memcpy(round->scratch, trim->best.data, at);
    memcpy(round->scratch + at, trim->best.data + at + length, size - at);
    layout_copy(&round->scratch_layout, &trim->layout);
    layout_edit(&round->scratch_layout, at, length, 0);
    return offer(trim, size, err);
}

static int cut_records(struct trim *trim, struct error *err)
{
    for (size_t i = 0; i < trim->layout.fields.count && stage_goes_on(trim->round, MOST_PIECES);) {
        const struct layout_field *field = &trim->layout.fields.items[i];
        int taken = 0;
        if (field->role == LAYOUT_LENGTH) {
            struct layout_record record = layout_record_of(&trim->layout, field);
            taken = try_cut(trim, record.at, record.size, err);
        }
        if (taken < 0)
            return -1;
        i += !taken;
    }
    return 0;
}

static int cut_pieces(struct trim *trim, size_t piece, struct error *err)
{
    for (size_t at = 0; at < trim->best.size && stage_goes_on(trim->round, MOST_PIECES);) {
        size_t length = MIN(piece, trim->best.size - at);
        int taken = try_cut(trim, at, length, err);
        if (taken < 0)
            return -1;
        at += taken ? 0 : piece;
    }
    return 0;
}

static int search(struct trim *trim, struct error *err)
{
    size_t piece = MIN_PIECE;

    if (cut_records(trim, err))
        return -1;
    while (piece * FEWEST_PIECES < trim->best.size)
        piece *= 2;
    for (int idle = 0;
         piece >= MAX(MIN_PIECE, trim->best.size / MOST_PIECES) && idle < MAX_IDLE_PASSES;
         piece /= 2) {
        size_t before = trim->best.size;
        if (cut_pieces(trim, piece, err))
            return -1;
        idle = trim->best.size < before ? 0 : idle + 1;
    }
    return 0;
}

/* As in AFL++, the library's idea of smaller counts, even if that takes more bytes. */
static int search_with(struct trim *trim, struct mutator *mutator, struct error *err)
{
    struct round *round = trim->round;
    struct mutators *mutators = round->evaluator->runner->mutators;
    int32_t n_steps = mutator_init_trim(mutators, mutator, trim->best);

    round->scratch_layout.fields.count = 0;
    for (int32_t step = 0; step < n_steps && !mutators->failed && !stage_is_cancelled(round);) {
        struct bytes shorter = mutator_trim(mutators, mutator);
        if (shorter.size)
            memcpy(round->scratch, shorter.data, shorter.size);
        bool fits = mutators->post_processes || shorter.size <= round->options->max_size;
        int taken = fits ? offer(trim, shorter.size, err) : 0;
        if (taken < 0 || progress_step(round->evaluator->progress, err))
            return -1;
        step = mutator_post_trim(mutators, mutator, taken);
    }
    return mutators_check(mutators, err);
}

/* Ours would spoil the format of a custom mutator that trims. */
static int search_by_all(struct trim *trim, struct error *err)
{
    struct mutators *mutators = trim->round->evaluator->runner->mutators;

    if (!mutators_have(mutators, HOOK_TRIM))
        return search(trim, err);
    for (size_t i = 0; i < mutators->list.count; i++)
        if (mutators->list.items[i].hooks[HOOK_TRIM] &&
            search_with(trim, &mutators->list.items[i], err))
            return -1;
    return 0;
}

/* The shorter input replaces the entry only if it is still equivalent when cross-checked. */
static int commit(struct round *round, struct trim *trim, struct error *err)
{
    struct metered_runner *runner = round->evaluator->runner;
    struct corpus *corpus = round->evaluator->corpus;
    struct bytes processed = mutators_for_target(runner->mutators, trim->best);
    struct run run;

    if (metered_run(runner, processed, runner->patience_ms, &run, err))
        return -1;
    if (run_is_sound(&run) && metered_cross_check(runner, processed, &run, err))
        return -1;
    if (!run_is_sound(&run) || !is_equivalent(trim, run.hits))
        return 0;
    if (queue_rewrite(&corpus->queue, round->entry, trim->best, err))
        return -1;
    layout_copy(&round->layout, &trim->layout);
    layout_keep_right(&round->layout, trim->best);
    if (mending_set_layout(round->mending, round->entry, &round->layout, trim->best, err))
        return -1;
    corpus_note_libipt(corpus, round->entry, run.seen_by_libipt);
    round->input.size = trim->best.size;
    memcpy(round->input.data, trim->best.data, trim->best.size);

    struct entry *entry = corpus_entry(corpus, round->entry);
    uint32_t run_us = MIN(entry->run_us, metered_cost_us(runner, &run));
    corpus->power.total_run_us -= entry->run_us - run_us;
    entry->run_us = run_us;
    schedule_update(corpus->schedule, round->entry, entry_cost(entry), run.hits);
    return journal_note_time(round->evaluator->runner->output->folder, entry->id, run_us,
                             entry->variable, err);
}

static int run_trim(struct round *round, struct error *err)
{
    struct metered_runner *runner = round->evaluator->runner;
    struct trim trim = {round, .best.size = round->input.size};
    struct run run;

    if (round->input.size <= MIN_PIECE || round->options->skips_trimming)
        return 0;
    if (metered_run(runner, mutators_for_target(runner->mutators, round->input),
                    runner->patience_ms, &run, err))
        return -1;
    if (!run_is_sound(&run))
        return 0;
    hits_copy(&trim.reference, run.hits);
    trim.best.data = mem_copy(round->input.data, round->input.size);
    layout_copy(&trim.layout, &round->layout);
    bool failed = search_by_all(&trim, err) || (trim.has_changed && commit(round, &trim, err));
    free(trim.best.data);
    layout_free(&trim.layout);
    hits_free(&trim.reference);
    hits_free(&trim.path);
    return failed ? -1 : 0;
}

const struct stage trim_stage = {"trim", .once = true, .with_only_custom = true, .run = run_trim};
