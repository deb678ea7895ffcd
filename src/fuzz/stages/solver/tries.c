#include "fuzz/stages/solver/tries.h"

/* A probe pays for the start-up that a campaign's runs skip, and for its breakpoints. */
#define EXTRA_PROBE_MS 2000U
#define MAX_DOUBLINGS 4
#define MODEL_PROBE_US 2000
#define MODEL_READING_US 20
#define MAX_FAILED_PROBES 3

bool tries_run(struct tries *tries, struct bytes input)
{
    struct round *round = tries->round;
    struct metered_runner *runner = round->evaluator->runner;
    struct evaluation result = {.path = &tries->hits};

    tries->sound = tries->found = false;
    if (!tries_go_on(tries) || input.size < round->options->min_size ||
        input.size > round->options->max_size)
        return false;
    tries->runs_left--;
    tries->failed = stage_try(round, input, tries->origin, &result, tries->err) != 0;
    if (tries->failed)
        return false;
    if (result.timed_out)
        tries->runs_left -= (int64_t)(runner->timeout_ms * 1000ULL /
                                      corpus_typical_run_us(round->evaluator->corpus));
    tries->found = result.entry != ENTRY_NONE || result.is_new_crash;
    runner->output->stats.solve_finds += tries->found;
    round->solver->excused_us += result.timed_out ? 0 : result.extra_us;
    if (result.entry != ENTRY_NONE)
        array_push(&round->solver->finds, (struct lead){result.entry, tries->near});
    return tries->sound = result.is_sound;
}

bool tries_took_path(const struct tries *tries, const struct hits *path)
{
    struct coverage *coverage = &tries->round->evaluator->corpus->coverage;

    return tries->sound &&
           (hits_equal(path, &tries->hits) ||
            (coverage->n_unstable && coverage_same_buckets(coverage, path, &tries->hits)));
}

/* The campaign is of use without this stage, so it goes on. */
static void note_failure(struct round *round, const struct error *err)
{
    struct solver *solver = round->solver;

    solver->broken = ++solver->failed_probes == MAX_FAILED_PROBES;
    if (solver->broken)
        listener_say(round->evaluator->runner->output->listener, SEVERITY_WARNING,
                     "comparison solving is off: %s%s%s", err->cause, err->remedy[0] ? "; " : "",
                     err->remedy);
}

static void run_plan(struct round *round, const struct probe_plan *plan, struct bytes input,
                     struct probe_log *log)
{
    struct solver *solver = round->solver;
    struct error err = {0};

    if (probe_run(analyzer_supervisor(round->evaluator->crashes->findings->analyzer), plan, input,
                  log, &err))
        note_failure(round, &err);
    else
        solver->failed_probes = 0;
}

bool tries_probe(struct tries *tries, const site_list *sites, uint32_t max_hits_each,
                 uint32_t max_readings, struct bytes input, struct probe_log *log)
{
    struct round *round = tries->round;
    struct metered_runner *runner = round->evaluator->runner;
    struct edge_table *table = runner_edges(runner->inner);

    log->readings.count = 0;
    if (!tries_go_on(tries))
        return false;
    unsigned extra_ms = EXTRA_PROBE_MS << MIN(round->solver->late_probes, MAX_DOUBLINGS);
    size_t n_paths = edge_table_module_count(table);
    const char **paths = mem_alloc(n_paths, sizeof(*paths));
    struct probe_point *points = mem_alloc(sites->count, sizeof(*points));
    for (size_t i = 0; i < sites->count; i++) {
        points[i] = sites->items[i].point;
        paths[points[i].module] = image_path(edge_table_image(table, points[i].module));
    }
    run_plan(round,
             &(struct probe_plan){paths, n_paths, points, sites->count, max_hits_each, max_readings,
                                  runner->patience_ms + extra_ms},
             input, log);
    free(points);
    free(paths);

    uint64_t model_us = MODEL_PROBE_US + MODEL_READING_US * log->readings.count +
                        (log->timed_out ? extra_ms * 1000 : 0);
    round->solver->late_probes += log->timed_out && !log->readings.count;
    metered_charge(runner, model_us);
    round->evaluator->runner->output->stats.solve_probes++;
    tries->runs_left -=
        (int64_t)(model_us / corpus_typical_run_us(round->evaluator->corpus) / 4) + 1;
    tries->failed = progress_step(round->evaluator->progress, tries->err) != 0;
    return log->readings.count > 0;
}
