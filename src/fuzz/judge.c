#include "fuzz/judge.h"

#include <time.h>

#include "fuzz/recheck.h"

#define REPEATS 3
#define REPEATS_IF_VARIABLE 7

static struct weights weigh(void *context, edge_id edge)
{
    struct campaign *campaign = context;
    struct edge_table *table = runner_edges(campaign->executor.runner);
    struct weights weights = edge_table_get(table, edge)->weights;

    reach_add(&campaign->reach, table, edge);
    for (int metric = 0; metric < METRIC_COUNT; metric++)
        if (weights.of[metric] <= campaign->options->thresholds.of[metric])
            weights.of[metric] = 0;
    return weights;
}

void judge_start_afresh(struct campaign *campaign)
{
    const struct campaign_options *options = campaign->options;

    schedule_free(campaign->schedule);
    coverage_free(&campaign->coverage);
    power_free(&campaign->power);
    map_free(&campaign->reach.blocks);
    campaign->schedule = schedule_create(options->accounting, options->policy, weigh, campaign);
    campaign->coverage = (struct coverage){0};
    campaign->power = (struct power){.schedule = options->power};
}

struct dossier judge_dossier(const struct campaign *campaign, const struct origin *origin)
{
    return (struct dossier){.origin = *origin,
                            .time_ms = progress_age_ms(&campaign->progress),
                            .execs = campaign->stats.execs_done};
}

static bool sets_record(const struct campaign *campaign, const struct hits *hits)
{
    return campaign->options->keep_records && schedule_sets_record(campaign->schedule, hits);
}

int judge_calibrate(struct campaign *campaign, struct bytes input, const struct run *run,
                    const struct origin *origin, struct calibration *out, struct error *err)
{
    struct coverage *coverage = &campaign->coverage;
    const struct hits *first = &campaign->first_hits;

    coverage_copy_hits(&campaign->first_hits, run->hits);
    *out = (struct calibration){.run_us = executor_run_us(&campaign->executor, run),
                                .least_us = run->ending.time_us,
                                .sets_record = sets_record(campaign, first)};
    while (out->n_repeats < (out->variable ? REPEATS_IF_VARIABLE : REPEATS)) {
        struct run again;
        if (executor_run(&campaign->executor, input, campaign->executor.patience_ms, &again, err))
            return -1;
        out->n_repeats++;
        if (again.ending.outcome == OUTCOME_CRASHED &&
            crashes_take(&campaign->crashes, input, &again, judge_dossier(campaign, origin), err))
            return -1;
        if (!run_is_sound(&again))
            continue;
        out->n_sound++;
        /* Noise only ever adds time. */
        out->run_us = MIN(out->run_us, executor_run_us(&campaign->executor, &again));
        out->least_us = MIN(out->least_us, again.ending.time_us);
        out->n_with_new_edge += coverage_share_new_edge(coverage, first, again.hits);
        out->sets_record &= sets_record(campaign, again.hits);
        out->variable |= coverage_mark_unstable(coverage, first, again.hits);
    }
    return 0;
}

void judge_enrol(struct campaign *campaign, entry_id index, const struct hits *hits)
{
    struct entry *entry = &campaign->queue.entries.items[index];

    entry->n_edges = (uint32_t)hits->n_touched;
    coverage_add(&campaign->coverage, hits);
    schedule_add(campaign->schedule, entry_cost(entry), hits);
    campaign->stats.max_depth = MAX(campaign->stats.max_depth, entry->depth);
    if (entry->retired)
        schedule_retire(campaign->schedule, index);
    else
        power_add_entry(&campaign->power, entry, hits);
}

int judge_admit(struct campaign *campaign, struct bytes input, struct dossier dossier,
                const struct calibration *calibration, struct error *err)
{
    entry_id index = (entry_id)campaign->queue.entries.count;

    dossier.run_us = calibration->run_us;
    dossier.variable = calibration->variable;
    if (queue_save(&campaign->queue, dossier, input, err))
        return -1;
    campaign->queue.entries.items[index].handicap =
        (uint32_t)schedule_position(campaign->schedule).cycles;
    campaign->queue.entries.items[index].wall_us = (uint32_t)MIN(calibration->least_us, UINT32_MAX);
    recheck_note(campaign, index);
    judge_enrol(campaign, index, &campaign->first_hits);
    return 0;
}

static bool looks_new(struct campaign *campaign, const struct run *run)
{
    return run_is_sound(run) && (coverage_novelty(&campaign->coverage, run->hits) != NOVELTY_NONE ||
                                 sets_record(campaign, run->hits));
}

/* Admits an input only for what it shows again when repeated, so chance cannot fill the queue. */
static int consider(struct campaign *campaign, struct bytes input, const struct run *run,
                    const struct origin *origin, struct error *err)
{
    struct dossier dossier = judge_dossier(campaign, origin);
    struct calibration calibration;

    if (judge_calibrate(campaign, input, run, origin, &calibration, err))
        return -1;
    if (calibration.n_sound == 0)
        return 0;
    enum novelty novelty = coverage_stable_novelty(&campaign->coverage, &campaign->first_hits);
    if (2 * calibration.n_with_new_edge >= calibration.n_repeats)
        novelty = NOVELTY_EDGE;
    if (novelty == NOVELTY_NONE && !calibration.sets_record) {
        coverage_false_alarm(&campaign->coverage, &campaign->first_hits);
        return 0;
    }
    dossier.new_edge = novelty == NOVELTY_EDGE;
    dossier.new_record = novelty == NOVELTY_NONE;
    if (judge_admit(campaign, input, dossier, &calibration, err))
        return -1;
    *(origin->source ? &campaign->stats.corpus_imported : &campaign->stats.corpus_found) += 1;
    campaign->stats.last_find = (uint64_t)time(NULL);
    return 0;
}

static bool has_new_edge(struct campaign *campaign, const struct run *run)
{
    return coverage_novelty(&campaign->coverage, run->hits) == NOVELTY_EDGE;
}

/* Beyond the time limit, only an edge is worth an entry's cost. */
static bool is_too_slow(struct campaign *campaign, const struct run *run)
{
    const struct executor *executor = &campaign->executor;
    uint64_t time_ms = run->ending.time_us / 1000;

    return run->ending.outcome == OUTCOME_EXITED && time_ms > executor->timeout_ms &&
           (time_ms > executor->most_timeout_ms || !has_new_edge(campaign, run));
}

static int judge_ended(struct campaign *campaign, struct bytes input, struct run *run,
                       const struct origin *origin, struct error *err)
{
    if (run->ending.outcome == OUTCOME_CRASHED)
        return crashes_take(&campaign->crashes, input, run, judge_dossier(campaign, origin), err);
    if (run_is_sound(run))
        power_count_run(&campaign->power, run->hits);
    if (!looks_new(campaign, run))
        return 0;
    if (executor_vouch(&campaign->executor, input, run, err))
        return -1;
    if (run->ending.outcome == OUTCOME_CRASHED)
        return crashes_take(&campaign->crashes, input, run, judge_dossier(campaign, origin), err);
    return looks_new(campaign, run) ? consider(campaign, input, run, origin, err) : 0;
}

int judge_run(struct campaign *campaign, struct bytes input, struct run *run,
              const struct origin *origin, struct error *err)
{
    if (run->ending.outcome != OUTCOME_TIMED_OUT)
        return judge_ended(campaign, input, run, origin, err);
    if (hangs_take(&campaign->hangs, input, run, judge_dossier(campaign, origin),
                   has_new_edge(campaign, run), err))
        return -1;
    return is_too_slow(campaign, run) ? 0 : judge_ended(campaign, input, run, origin, err);
}

static int judge_waiting(struct campaign *campaign, struct error *err)
{
    struct origin origin;
    struct bytes input;
    struct run run;
    int result = hangs_run_waiting(&campaign->hangs, &input, &run, &origin, err);

    if (result == 0 && input.data && !is_too_slow(campaign, &run))
        result = judge_ended(campaign, input, &run, &origin, err);
    free(input.data);
    return result;
}

int judge_input(struct campaign *campaign, struct bytes input, const struct origin *origin,
                struct error *err)
{
    struct run run;

    if (executor_run(&campaign->executor, input, campaign->executor.timeout_ms, &run, err) ||
        judge_run(campaign, input, &run, origin, err) ||
        guarding_step(campaign, input, &run, origin, err) || judge_waiting(campaign, err))
        return -1;
    return progress_step(campaign, err);
}
