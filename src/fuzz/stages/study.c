/* The stage that learns an entry's checksums and lengths, and when there is time for it. */
#include <string.h>

#include "fuzz/mend/study.h"
#include "fuzz/stages/mending.h"

#define HEAD_START_US 15000000
/* Once the program is known to have a checksum, an entry is of little use without its own fields.
 */
#define UNPROVEN_SHARE 0.005
#define CHECKSUM_SHARE 0.08
#define LENGTH_SHARE 0.02
/* Other entries inherit most of their fields, so they get this part of a seed's allowance. */
#define QUICK_DIVISOR 8
#define THOROUGH_SEEDS 4
#define MAX_REJECTED 4

struct subject {
    const char *name; /* in the journal */
    void (*find)(struct study *);
    uint64_t allowance_us, allowance_runs; /* a seed gets the greater of the two */
};

static const struct subject of_checksums = {"study-checksums", study_checksums, 1500000, 1000};
static const struct subject of_lengths = {"study-lengths", study_lengths, 400000, 200};

/* Lists the algorithms of all checks, each once. */
static void name_algorithms(const struct mender *mender, struct stats *stats)
{
    char names[2 * STATS_TEXT_SIZE + 2] = "";

    for (size_t i = 0; i < mender->checks.count && strlen(names) < STATS_TEXT_SIZE; i++) {
        const char *algorithm = mender->checks.items[i].stored.algorithm;
        bool is_new = algorithm[0];
        for (size_t earlier = 0; earlier < i && is_new; earlier++)
            is_new = strcmp(mender->checks.items[earlier].stored.algorithm, algorithm) != 0;
        if (is_new)
            stpcpy(stpcpy(names + strlen(names), names[0] ? ", " : ""), algorithm);
    }
    stats_set_text(stats->checksum_kinds, names);
}

static void count_fields(const struct input_layout *layout, struct stats *stats)
{
    size_t n_checksums =
        layout_count(layout, LAYOUT_CHECKSUM) + layout_count(layout, LAYOUT_OPAQUE);

    stats->most_checksums = MAX(stats->most_checksums, n_checksums);
    stats->most_lengths = MAX(stats->most_lengths, layout_count(layout, LAYOUT_LENGTH));
    stats->most_offsets = MAX(stats->most_offsets, layout_count(layout, LAYOUT_OFFSET));
}

/* Many seeds are mostly alike, and none should wait long for its checksums. */
static bool is_thorough(const struct entry *entry, struct study_account *account)
{
    if (entry->depth > 1 || strstr(entry->name, ",sync:"))
        return false;
    uint64_t number = ++account->n_seeds;
    return number <= THOROUGH_SEEDS || (number & (number - 1)) == 0;
}

static int study_entry(struct round *round, const struct subject *subject,
                       struct study_account *account, struct error *err)
{
    struct mending *mending = round->mending;
    struct metered_runner *runner = round->evaluator->runner;
    struct stats *stats = &runner->output->stats;
    const struct entry *entry = corpus_entry(round->evaluator->corpus, round->entry);
    uint64_t from_us = metered_now_us(runner), execs = stats->execs_done;
    uint64_t allowance_us = MAX(subject->allowance_us, subject->allowance_runs * entry->run_us);
    bool thorough = is_thorough(entry, account);
    struct evaluation result = {.entry = ENTRY_NONE};
    struct study study;

    mending->call = (struct mending_call){
        &round->origin, &result, err, .wants_path = true,
        .deadline_us = from_us + allowance_us / (thorough ? 1 : QUICK_DIVISOR)};
    if (study_begin(&study, &mending->mender, round->input, &round->layout, thorough))
        subject->find(&study);
    study_end(&study);

    uint64_t earlier_ms = account->spent_us / 1000;
    account->spent_us += metered_now_us(runner) - from_us - result.extra_us;
    stats->mend_ms += account->spent_us / 1000 - earlier_ms;
    stats->mend_execs += stats->execs_done - execs;
    layout_keep_right(&round->layout, round->input);
    count_fields(&round->layout, stats);
    name_algorithms(&mending->mender, stats);
    if (mending->call.failed ||
        mending_set_layout(mending, round->entry, &round->layout, round->input, err) ||
        mending_save_checks(mending, err))
        return -1;
    if (stage_is_cancelled(round) ||
        journal_has_stage(&runner->output->journal, round->origin.parent, subject->name))
        return 0;
    return output_note_stage(runner->output, round->origin.parent, subject->name, err);
}

/*
 * Behind a failed check lie the error paths and the program's other formats. The solver's own
 * inputs are mended and never go there, so it is handed the first finds that do.
 */
static void note_rejected(struct round *round, entry_id first)
{
    struct queue *queue = &round->evaluator->corpus->queue;
    struct mending *mending = round->mending;
    struct input_layout layout = {0};
    struct error unreadable;
    struct bytes input;

    for (entry_id index = first;
         index < queue->entries.count && mending->rejected.count < MAX_REJECTED; index++) {
        layout_copy(&layout, &round->layout);
        if (queue_read(queue, index, &input, &unreadable) == 0)
            layout_keep_right(&layout, input);
        if (layout_count(&layout, LAYOUT_CHECKSUM) < layout_count(&round->layout, LAYOUT_CHECKSUM))
            array_push(&mending->rejected, index);
    }
    layout_free(&layout);
}

static bool has_time(const struct round *round, double share, uint64_t spent_us)
{
    if (!round->evaluator->runner->output->stats.most_checksums)
        share = UNPROVEN_SHARE;
    return !stage_is_cancelled(round) &&
           budget_allows(&(struct budget){share, HEAD_START_US, spent_us},
                         metered_now_us(round->evaluator->runner) - round->mending->start_us);
}

/* Edges have no lasting names, so a resumed campaign has to meet each check again. */
static bool has_unmet_check(const struct round *round)
{
    for (size_t i = 0; i < round->layout.fields.count; i++) {
        const struct layout_field *field = &round->layout.fields.items[i];
        const struct mender_check *check = mender_find_check(&round->mending->mender, field->check);
        if (!layout_is_size(field) && (!check || check->rejects == EDGE_NONE))
            return true;
    }
    return false;
}

static int run_study(struct round *round, struct error *err)
{
    struct mending *mending = round->mending;
    const struct output *output = round->evaluator->runner->output;
    uint32_t id = round->origin.parent;

    if (!mending_is_on(round->options))
        return 0;
    bool *is_studied = &mending->entries.items[round->entry].is_studied;
    bool is_known = journal_has_stage(&output->journal, id, of_checksums.name);
    if (!*is_studied && (!is_known || has_unmet_check(round)) &&
        has_time(round, CHECKSUM_SHARE, mending->of_checksums.spent_us)) {
        entry_id first_find = (entry_id)round->evaluator->corpus->queue.entries.count;
        *is_studied = true;
        if (study_entry(round, &of_checksums, &mending->of_checksums, err))
            return -1;
        note_rejected(round, first_find);
    }
    if (journal_has_stage(&output->journal, id, of_lengths.name) ||
        !has_time(round, LENGTH_SHARE, mending->of_lengths.spent_us))
        return 0;
    return study_entry(round, &of_lengths, &mending->of_lengths, err);
}

const struct stage study_stage = {"study", .run = run_study};
