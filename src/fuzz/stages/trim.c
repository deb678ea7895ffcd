/* Shortens an entry by cutting out ever smaller pieces, while its buckets and records hold. */
#include <string.h>

#include "fuzz/stages/stage.h"

#define MIN_PIECE 4
#define FEWEST_PIECES 16
#define MOST_PIECES 1024
/* A format with offsets allows no cut at all, and finer passes are the dear ones. */
#define MAX_IDLE_PASSES 2

struct trim {
    struct round *round;
    struct hits reference, path;
    struct bytes best;
};

static bool is_equivalent(const struct trim *trim, const struct hits *hits)
{
    struct corpus *corpus = trim->round->evaluator->corpus;

    return coverage_same_buckets(&corpus->coverage, &trim->reference, hits) &&
           schedule_keeps_records(corpus->schedule, trim->round->entry, hits);
}

/* Tries `best` without `length` bytes at `at`. Returns 1 if it took the cut, 0 if not, or -1. */
static int try_cut(struct trim *trim, size_t at, size_t length, struct error *err)
{
    struct bytes shorter = {trim->round->scratch, trim->best.size - length};
    struct evaluation result = {.path = &trim->path};

    memcpy(shorter.data, trim->best.data, at);
    memcpy(shorter.data + at, trim->best.data + at + length, shorter.size - at);
    if (stage_try(trim->round, shorter, &trim->round->origin, &result, err))
        return -1;
    if (!result.is_sound || result.entry != ENTRY_NONE || !is_equivalent(trim, &trim->path))
        return 0;
    memcpy(trim->best.data + at, shorter.data + at, shorter.size - at);
    trim->best.size = shorter.size;
    return 1;
}

static int cut_pieces(struct trim *trim, size_t piece, struct error *err)
{
    size_t min_size = trim->round->options->min_size;

    for (size_t at = 0; at < trim->best.size && stage_goes_on(trim->round, MOST_PIECES);) {
        size_t length = MIN(piece, trim->best.size - at);
        int taken = trim->best.size - length >= min_size ? try_cut(trim, at, length, err) : 0;
        if (taken < 0)
            return -1;
        at += taken ? 0 : piece;
    }
    return 0;
}

static int search(struct trim *trim, struct error *err)
{
    size_t piece = MIN_PIECE;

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

/* The shorter input replaces the entry only if it is still equivalent when cross-checked. */
static int commit(struct round *round, struct trim *trim, struct error *err)
{
    struct metered_runner *runner = round->evaluator->runner;
    struct corpus *corpus = round->evaluator->corpus;
    struct run run;

    if (metered_run(runner, trim->best, runner->patience_ms, &run, err))
        return -1;
    if (run_is_sound(&run) && metered_cross_check(runner, trim->best, &run, err))
        return -1;
    if (!run_is_sound(&run) || !is_equivalent(trim, run.hits))
        return 0;
    if (queue_rewrite(&corpus->queue, round->entry, trim->best, err))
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

    if (round->input.size <= MIN_PIECE)
        return 0;
    if (metered_run(runner, round->input, runner->patience_ms, &run, err))
        return -1;
    if (!run_is_sound(&run))
        return 0;
    hits_copy(&trim.reference, run.hits);
    trim.best.data = mem_copy(round->input.data, round->input.size);
    bool failed =
        search(&trim, err) || (trim.best.size < round->input.size && commit(round, &trim, err));
    free(trim.best.data);
    hits_free(&trim.reference);
    hits_free(&trim.path);
    return failed ? -1 : 0;
}

const struct stage trim_stage = {"trim", .once = true, .run = run_trim};
