#include "fuzz/recheck.h"

#include "fuzz/judge.h"

void recheck_note(struct campaign *campaign, entry_id index)
{
    campaign->queue.entries.items[index].verified = campaign->executor.vouched_fully;
    if (!campaign->executor.vouched_fully)
        campaign->first_unverified = MIN(campaign->first_unverified, index);
}

static int enrol_again(struct campaign *campaign, entry_id index, struct error *err)
{
    struct executor *executor = &campaign->executor;
    struct entry *entry = &campaign->queue.entries.items[index];
    struct run run = {.quality = TRACE_TRUNCATED};
    struct error unreadable;
    struct bytes input;

    if (!entry->retired && queue_read(&campaign->queue, index, &input, &unreadable) == 0) {
        if (executor_run(executor, input, executor->patience_ms, &run, err))
            return -1;
        if (run_is_sound(&run))
            executor_verify(executor, input, &run);
    }
    entry->verified = true;
    entry->retired = !run_is_sound(&run);
    judge_enrol(campaign, index, entry->retired ? &(struct hits){0} : run.hits);
    if (entry->rounds > 0)
        schedule_finish(campaign->schedule, index);
    return progress_step(campaign, err);
}

/* What the fast engine has said of the queue is mixed into all coverage and records. */
static int measure_queue_again(struct campaign *campaign, struct error *err)
{
    struct schedule_position position = schedule_position(campaign->schedule);

    judge_start_afresh(campaign);
    for (entry_id index = 0; index < campaign->queue.entries.count && !campaign->end; index++)
        if (enrol_again(campaign, index, err))
            return -1;
    schedule_seek(campaign->schedule, position);
    return 0;
}

int recheck_queue(struct campaign *campaign, struct error *err)
{
    struct executor *executor = &campaign->executor;

    while (campaign->first_unverified < campaign->queue.entries.count && !campaign->end &&
           executor_can_catch_up(executor)) {
        entry_id index = campaign->first_unverified++;
        struct entry *entry = &campaign->queue.entries.items[index];
        struct error unreadable; /* its turn to be fuzzed will report that */
        struct bytes input;
        struct run run;

        if (entry->verified || entry->retired ||
            queue_read(&campaign->queue, index, &input, &unreadable))
            continue;
        entry->verified = true;
        if (executor_run(executor, input, executor->patience_ms, &run, err))
            return -1;
        uint64_t n_mismatches = campaign->stats.decoder_mismatches;
        if (run_is_sound(&run))
            executor_verify(executor, input, &run);
        if (campaign->stats.decoder_mismatches > n_mismatches)
            return measure_queue_again(campaign, err);
        if (progress_step(campaign, err))
            return -1;
    }
    return 0;
}
