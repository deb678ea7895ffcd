#include "fuzz/mend/lone_mender.h"

#include "base/clock.h"
#include "fuzz/mend/study.h"

/* For checksums, and as much again for lengths. */
#define STUDY_US 5000000
#define EXTRA_PROBE_MS 2000

static bool goes_on(void *context)
{
    const struct lone_mender *lone = context;

    return !*lone->stop && clock_now_us() < lone->deadline_us;
}

static const struct hits *run(void *context, struct bytes input, const struct input_layout *layout)
{
    struct lone_mender *lone = context;
    struct error ignored;
    struct run result;

    (void)layout;
    lone->n_runs++;
    if (runner_run(lone->runner, input, lone->timeout_ms, &result, &ignored))
        return NULL;
    return result.ending.outcome != OUTCOME_TIMED_OUT && run_has_usable_trace(&result) ? result.hits
                                                                                       : NULL;
}

static bool probe(void *context, const site_list *sites, struct site_limits limits,
                  struct bytes input, struct probe_log *log)
{
    struct lone_mender *lone = context;
    struct error ignored;

    limits.timeout_ms = lone->timeout_ms + EXTRA_PROBE_MS;
    sites_probe(lone->prober, lone->mender.table, sites, limits, input, log, &ignored);
    return log->readings.count > 0;
}

void lone_mender_free(struct lone_mender *lone)
{
    frontier_free(lone->mender.frontier);
    mender_free(&lone->mender);
}

void lone_mender_study(struct lone_mender *lone, struct bytes input, struct input_layout *layout)
{
    struct edge_table *table = runner_edges(lone->runner);
    struct study study;

    lone->mender = (struct mender){
        run, probe, goes_on, lone, table, frontier_create(table, 0), .max_size = MAX_INPUT_SIZE};
    lone->deadline_us = clock_now_us() + STUDY_US;
    if (study_begin(&study, &lone->mender, input, layout, true)) {
        study_checksums(&study);
        lone->deadline_us = clock_now_us() + STUDY_US;
        study_lengths(&study);
    }
    study_end(&study);
    layout_keep_right(layout, input);
}

void lone_mender_mend(struct lone_mender *lone, struct bytes input, struct input_layout *layout)
{
    if (layout_count(layout, LAYOUT_OPAQUE))
        mender_run(&lone->mender, input, layout, MEND_ALL, true);
    else
        layout_mend(layout, input, MEND_ALL);
}
