/* The stage that drives an entry's numbers and loops to their limits, while it has time. */
#include "fuzz/stages/bounds/bounds.h"

#define SHARE 0.35
#define HEAD_START_US 3000000

struct bounds {
    struct account account;
    struct frontier *sinks;
    stretch_turns turns;
};

static struct bounds *bounds_create(struct round *round, unsigned metrics)
{
    struct metered_runner *runner = round->evaluator->runner;
    struct bounds bounds = {{{SHARE, .head_start = HEAD_START_US},
                             metered_now_us(runner),
                             .figures = &runner->output->stats.bounds},
                            .sinks = frontier_create(round->evaluator->corpus->table, metrics)};

    return mem_copy(&bounds, sizeof(bounds));
}

static int run_bounds(struct round *round, struct error *err)
{
    unsigned metrics = campaign_steering_metrics(round->options);
    struct traced_entry entry = {round->input, .layout = &round->layout};
    struct origin origin = round->origin;

    if (!metrics || !round->options->solve_percent)
        return 0;
    if (!round->bounds)
        round->bounds = bounds_create(round, metrics);
    struct bounds *bounds = round->bounds;
    if (!account_has_time(&bounds->account, round, 0))
        return 0;

    struct tries tries = tries_begin(round, &bounds->account, &origin, 2, err);
    if (tries_run(&tries, entry.input, entry.layout) && tries.hits.n_touched) {
        hits_copy(&entry.path, &tries.hits);
        origin.op = "stretch";
        if (metrics & 1 << METRIC_LOOP)
            stretch_try(&tries, &bounds->turns, &entry);
        origin.op = bounds_stage.name;
        extremes_try(&tries, bounds->sinks, &entry);
    }
    hits_free(&entry.path);
    return tries_end(&tries);
}

static void close_bounds(struct round *round)
{
    struct bounds *bounds = round->bounds;

    if (!bounds)
        return;
    frontier_free(bounds->sinks);
    array_free(&bounds->turns);
    free(bounds);
}

const struct stage bounds_stage = {"bounds", .run = run_bounds, .close = close_bounds};
