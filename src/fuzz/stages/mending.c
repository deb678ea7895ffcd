#include "fuzz/stages/mending.h"

#include <string.h>

/* For reading opaque checksums on behalf of havoc, at the price of a probe and a run each. */
#define READ_SHARE 0.1
#define READ_HEAD_START_US 5000000
/* To see which checks an input failed takes a copy of its path. */
#define RUNS_PER_SAMPLE 8
#define SAVE_INTERVAL_US 2000000

static struct metered_runner *runner_of(const struct mending *mending)
{
    return mending->round->evaluator->runner;
}

bool mending_is_on(const struct campaign_options *options)
{
    return options->solve_percent && !options->skips_mending && !options->only_custom_mutators;
}

static struct entry_layout *slot_of(struct mending *mending, entry_id index)
{
    return &array_reserve(&mending->entries, (size_t)index + 1)[index];
}

/* What a study's experiment finds has been mended by a theory, which may yet prove wrong. */
static void keep_proven(struct input_layout *layout, struct bytes input)
{
    size_t kept = 0;

    for (size_t i = 0; i < layout->fields.count; i++)
        if (layout_is_size(&layout->fields.items[i]) || layout->fields.items[i].check)
            layout->fields.items[kept++] = layout->fields.items[i];
    layout->fields.count = kept;
    layout_keep_right(layout, input);
}

struct input_layout mending_layout(struct mending *mending, entry_id index)
{
    struct corpus *corpus = mending->round->evaluator->corpus;
    struct entry_layout *slot = slot_of(mending, index);
    struct error unreadable; /* its own turn will report that */
    struct bytes input;

    if (slot->is_loaded || !mending_is_on(mending->round->options))
        return slot->layout;
    slot->is_loaded = true;
    layouts_read(mending->path, corpus_entry(corpus, index)->id, &slot->layout);
    if (slot->layout.fields.count && queue_read(&corpus->queue, index, &input, &unreadable) == 0)
        keep_proven(&slot->layout, input);
    else
        slot->layout.fields.count = 0;
    return slot->layout;
}

int mending_set_layout(struct mending *mending, entry_id index, const struct input_layout *layout,
                       struct bytes input, struct error *err)
{
    struct entry_layout *slot = slot_of(mending, index);

    slot->is_loaded = true;
    if (!layout->fields.count && !slot->layout.fields.count)
        return 0;
    layout_copy(&slot->layout, layout);
    keep_proven(&slot->layout, input);
    return layouts_write(runner_of(mending)->output->folder,
                         corpus_entry(mending->round->evaluator->corpus, index)->id, &slot->layout,
                         err);
}

static bool goes_on(void *context)
{
    const struct mending *mending = context;
    const struct mending_call *call = &mending->call;

    return !call->failed && !stage_is_cancelled(mending->round) &&
           metered_now_us(runner_of(mending)) - call->result->extra_us < call->deadline_us;
}

/* The call's result gathers the finds of all its runs. */
static const struct hits *run(void *context, struct bytes input, const struct input_layout *layout)
{
    struct mending *mending = context;
    struct mending_call *call = &mending->call;
    struct evaluation *all = call->result, one = {.path = all->path};

    if (!one.path && call->wants_path)
        one.path = &mending->path_hits;
    if (call->failed || input.size < mending->round->options->min_size)
        return NULL;
    call->failed = stage_try(mending->round, input, call->origin, &one, call->err) ||
                   (one.entry != ENTRY_NONE &&
                    mending_set_layout(mending, one.entry, layout, input, call->err));
    if (call->failed)
        return NULL;
    all->is_sound = one.is_sound;
    all->timed_out = one.timed_out;
    all->run_us = one.run_us;
    all->entry = one.entry == ENTRY_NONE ? all->entry : one.entry;
    all->is_new_crash |= one.is_new_crash;
    all->extra_us += one.timed_out ? 0 : one.extra_us;
    return one.is_sound ? one.path : NULL;
}

static bool probe(void *context, const site_list *sites, struct site_limits limits,
                  struct bytes input, struct probe_log *log)
{
    struct mending *mending = context;
    struct mending_call *call = &mending->call;

    log->readings.count = 0;
    if (call->failed || stage_is_cancelled(mending->round))
        return false;
    probing_run(&mending->round->probing, sites, limits, input, log);
    call->failed = progress_step(mending->round->evaluator->progress, call->err) != 0;
    return log->readings.count > 0;
}

struct mending *mending_open(struct round *round)
{
    struct metered_runner *runner = round->evaluator->runner;
    struct mending *mending = mem_alloc(1, sizeof(*mending));
    stored_checks stored = {0};

    *mending = (struct mending){
        {run, probe, goes_on, mending, runner_edges(runner->inner), round->probing.frontier,
         .max_size = round->options->max_size},
        round,
        folder_path(runner->output->folder, "."),
        .reads = {READ_SHARE, .head_start = READ_HEAD_START_US},
        .start_us = metered_now_us(runner),
    };
    layouts_read_checks(mending->path, &stored);
    for (size_t i = 0; i < stored.count; i++)
        array_push(&mending->mender.checks,
                   (struct mender_check){stored.items[i], .rejects = EDGE_NONE});
    array_free(&stored);
    return mending;
}

int mending_save_checks(struct mending *mending, struct error *err)
{
    const struct mender *mender = &mending->mender;
    stored_checks stored = {0};

    mending->next_save_us = metered_now_us(runner_of(mending)) + SAVE_INTERVAL_US;
    for (size_t i = 0; i < mender->checks.count; i++)
        array_push(&stored, mender->checks.items[i].stored);
    int result =
        stored.count ? layouts_write_checks(runner_of(mending)->output->folder, &stored, err) : 0;
    array_free(&stored);
    return result;
}

void mending_close(struct mending *mending)
{
    struct error ignored; /* only the latest counts are lost */

    if (!mending)
        return;
    mending_save_checks(mending, &ignored);
    for (size_t i = 0; i < mending->entries.capacity; i++)
        layout_free(&mending->entries.items[i].layout);
    array_free(&mending->entries);
    array_free(&mending->rejected);
    mender_free(&mending->mender);
    hits_free(&mending->path_hits);
    free(mending->path);
    free(mending);
}

/* An entry that has lost its checksum explores the error path, and says nothing of the mending. */
static bool is_tested_by(const struct input_layout *parent, const struct mender_check *check)
{
    for (size_t i = 0; i < parent->fields.count; i++)
        if (parent->fields.items[i].check == check->stored.key)
            return true;
    return !check->stored.algorithm[0];
}

static int take_sample(struct mending *mending, const struct hits *hits, struct error *err)
{
    for (size_t i = 0; i < mending->mender.checks.count; i++) {
        struct mender_check *check = &mending->mender.checks.items[i];
        if (check->rejects == EDGE_NONE || !is_tested_by(&mending->round->layout, check))
            continue;
        check->stored.n_sampled++;
        check->stored.n_rejected += hits_on(hits, check->rejects) > 0;
    }
    return metered_now_us(runner_of(mending)) < mending->next_save_us
               ? 0
               : mending_save_checks(mending, err);
}

int mending_try(struct mending *mending, struct mended_input mended, const struct origin *origin,
                struct evaluation *out, struct error *err)
{
    struct metered_runner *runner = runner_of(mending);
    bool reads = mended.scope != MEND_NOTHING && layout_count(mended.layout, LAYOUT_OPAQUE);
    bool is_sample = mended.is_random && mending->mender.checks.count &&
                     ++mending->n_random % RUNS_PER_SAMPLE == 0;
    bool is_charged = reads && mended.is_random;
    uint64_t from_us = is_charged ? metered_now_us(runner) : 0;

    if (is_charged)
        reads = budget_allows(&mending->reads, from_us - mending->start_us);
    *out = (struct evaluation){out->path, .entry = ENTRY_NONE};
    mending->call = (struct mending_call){origin, out, err, .wants_path = reads || is_sample,
                                          .deadline_us = UINT64_MAX};
    uint64_t n_reads = mending->mender.n_reads;
    const struct hits *hits =
        mender_run(&mending->mender, mended.input, mended.layout, mended.scope, reads);
    if (mending->call.failed)
        return -1;
    if (is_charged && mending->mender.n_reads > n_reads) {
        uint64_t earlier_ms = mending->reads.spent / 1000;
        mending->reads.spent += metered_now_us(runner) - from_us - out->extra_us;
        runner->output->stats.mend_ms += mending->reads.spent / 1000 - earlier_ms;
    }
    return is_sample && hits ? take_sample(mending, hits, err) : 0;
}
