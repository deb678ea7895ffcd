#include "fuzz/stage.h"

#include <string.h>

/* A changed input is often slower than its parent, and some fixed work goes with every run. */
#define SLACK 3
#define LEAST_RUN_US 20

static const struct stage *const stages[] = {&solve_stage, &trim_stage, &havoc_stage,
                                             &splice_stage};

int stage_try(struct campaign *campaign, struct bytes input, const struct origin *origin,
              struct error *err)
{
    if (judge_input(campaign, input, origin, err))
        return -1;
    return campaign->progress.now_us >= campaign->sync.next_us ? sync_run(campaign, err) : 0;
}

bool stage_has_time(const struct campaign *campaign, const struct round *round, unsigned runs)
{
    uint64_t run_us = campaign->queue.entries.items[round->entry].run_us;

    return !campaign->executor.paced || campaign->executor.spent_us - round->stage_start_us <
                                            SLACK * (run_us + LEAST_RUN_US) * runs;
}

static int set_energy(struct campaign *campaign, struct round *round, struct error *err)
{
    struct executor *executor = &campaign->executor;
    struct run run = {0};

    if (power_needs_hits(&campaign->power) &&
        executor_run(executor, round->input, executor->patience_ms, &run, err))
        return -1;
    round->runs =
        power_runs(&campaign->power, &campaign->queue.entries.items[round->entry], run.hits);
    return 0;
}

static int run_stages(struct campaign *campaign, struct round *round, struct error *err)
{
    uint32_t id = round->origin.parent;

    for (size_t i = 0; i < COUNT_OF(stages) && !campaign->end; i++) {
        const struct stage *stage = stages[i];
        if (stage->once && chronicle_has_stage(&campaign->chronicle, id, stage->name))
            continue;
        round->origin.op = stage->name;
        round->stage_start_us = campaign->executor.spent_us;
        stats_set_text(campaign->stats.stage, stage->name);
        if (stage->run(campaign, round, err))
            return -1;
        if (stage->once && !campaign->end &&
            journal_note_stage(campaign->folder, &campaign->chronicle, id, stage->name, err))
            return -1;
    }
    return 0;
}

int stage_run_round(struct campaign *campaign, entry_id index, struct round *round,
                    struct error *err)
{
    struct entry *entry = &campaign->queue.entries.items[index];
    uint64_t start_us = campaign->executor.spent_us;
    struct bytes input;

    if (queue_read(&campaign->queue, index, &input, err)) {
        listener_say(campaign->listener, SEVERITY_WARNING, "an entry is set aside: %s", err->cause);
        entry->retired = true;
        schedule_retire(campaign->schedule, index);
        return 0;
    }
    executor_allow_for(&campaign->executor, entry->wall_us);
    round->entry = index;
    round->input.size = input.size;
    memcpy(round->input.data, input.data, input.size);
    round->origin = (struct origin){.parent = entry->id,
                                    .donor = ID_NONE,
                                    .depth = entry->depth + 1,
                                    .favour = schedule_favour(campaign->schedule, index)};
    if (set_energy(campaign, round, err) || run_stages(campaign, round, err))
        return -1;
    if (campaign->end)
        return 0;

    entry = &campaign->queue.entries.items[index];
    schedule_finish(campaign->schedule, index);
    schedule_charge(campaign->schedule, campaign->progress.culling,
                    campaign->executor.spent_us - start_us);
    return journal_note_rounds(campaign->folder, entry->id, ++entry->rounds, round->origin.favour,
                               progress_age_ms(&campaign->progress), err);
}
