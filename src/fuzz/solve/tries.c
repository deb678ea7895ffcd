#include "fuzz/solve/tries.h"

#include "base/clock.h"

/* A probe pays for the start-up that a campaign's runs skip, and for its breakpoints. */
#define EXTRA_PROBE_MS 2000U
#define MAX_DOUBLINGS 4
#define MODEL_PROBE_US 2000
#define MODEL_READING_US 20
#define MAX_FAILED_PROBES 3

bool tries_run(struct tries *tries, struct bytes input)
{
    struct campaign *campaign = tries->campaign;
    size_t entries = campaign->queue.entries.count;
    uint64_t crashes = campaign->stats.saved_crashes;
    struct run run;

    tries->sound = tries->found = false;
    if (!tries_go_on(tries) || input.size < campaign->options->min_size ||
        input.size > campaign->options->max_size)
        return false;
    tries->runs_left--;
    tries->failed = executor_run(&campaign->executor, input, campaign->executor.timeout_ms, &run,
                                 tries->err) != 0;
    if (tries->failed)
        return false;
    if (run.ending.outcome == OUTCOME_TIMED_OUT)
        tries->runs_left -=
            (int64_t)(campaign->executor.timeout_ms * 1000ULL / typical_run_us(campaign));
    tries->sound = run_is_sound(&run);
    if (tries->sound)
        coverage_copy_hits(&tries->hits, run.hits);
    uint64_t before_us = clock_now_us();
    tries->failed = judge_run(campaign, input, &run, tries->origin, tries->err) ||
                    progress_step(campaign, tries->err);
    tries->found =
        campaign->queue.entries.count > entries || campaign->stats.saved_crashes > crashes;
    campaign->stats.solve_finds += tries->found;
    if (tries->found && !campaign->options->repeatable)
        campaign->solver->saving_us += clock_now_us() - before_us;
    for (entry_id entry = (entry_id)entries; entry < campaign->queue.entries.count; entry++)
        array_push(&campaign->solver->finds, (struct lead){entry, tries->near});
    return tries->sound;
}

bool tries_took_path(const struct tries *tries, const struct hits *path)
{
    struct coverage *coverage = &tries->campaign->coverage;

    return tries->sound &&
           (hits_equal(path, &tries->hits) ||
            (coverage->n_unstable && coverage_same_buckets(coverage, path, &tries->hits)));
}

/* The campaign is of use without this stage, so it goes on. */
static void note_failure(struct campaign *campaign, const struct error *err)
{
    struct solver *solver = campaign->solver;

    solver->broken = ++solver->failed_probes == MAX_FAILED_PROBES;
    if (solver->broken)
        listener_say(campaign->listener, SEVERITY_WARNING, "comparison solving is off: %s%s%s",
                     err->cause, err->remedy[0] ? "; " : "", err->remedy);
}

static void run_plan(struct campaign *campaign, const struct probe_plan *plan, struct bytes input,
                     struct probe_log *log)
{
    struct solver *solver = campaign->solver;
    struct error err = {0};

    if ((!solver->probe &&
         probe_open(&campaign->executor.native.options.target, &solver->probe, &err)) ||
        probe_run(solver->probe, plan, input, log, &err))
        note_failure(campaign, &err);
    else
        solver->failed_probes = 0;
}

bool tries_probe(struct tries *tries, const site_list *sites, uint32_t max_hits_each,
                 uint32_t max_readings, struct bytes input, struct probe_log *log)
{
    struct campaign *campaign = tries->campaign;
    struct edge_table *table = runner_edges(campaign->executor.runner);

    log->readings.count = 0;
    if (!tries_go_on(tries))
        return false;
    unsigned extra_ms = EXTRA_PROBE_MS << MIN(campaign->solver->late_probes, MAX_DOUBLINGS);
    size_t n_paths = edge_table_module_count(table);
    const char **paths = mem_alloc(n_paths, sizeof(*paths));
    struct probe_point *points = mem_alloc(sites->count, sizeof(*points));
    for (size_t i = 0; i < sites->count; i++) {
        points[i] = sites->items[i].point;
        paths[points[i].module] = image_path(edge_table_image(table, points[i].module));
    }
    run_plan(campaign,
             &(struct probe_plan){paths, n_paths, points, sites->count, max_hits_each, max_readings,
                                  campaign->executor.patience_ms + extra_ms},
             input, log);
    free(points);
    free(paths);

    uint64_t model_us = MODEL_PROBE_US + MODEL_READING_US * log->readings.count +
                        (log->timed_out ? extra_ms * 1000 : 0);
    campaign->solver->late_probes += log->timed_out && !log->readings.count;
    campaign->solver->model_us += model_us;
    campaign->stats.solve_probes++;
    tries->runs_left -= (int64_t)(model_us / typical_run_us(campaign) / 4) + 1;
    tries->failed = progress_step(campaign, tries->err) != 0;
    return log->readings.count > 0;
}
