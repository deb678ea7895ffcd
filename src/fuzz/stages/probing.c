#include "fuzz/stages/probing.h"

/* A probe pays for the start-up that a campaign's runs skip, and for its breakpoints. */
#define EXTRA_PROBE_MS 2000U
#define MAX_DOUBLINGS 4
#define MODEL_PROBE_US 2000
#define MODEL_READING_US 20
#define MAX_FAILED_PROBES 3

/* The campaign is of use without probes, so it goes on. */
static void note_failure(struct probing *probing, const struct error *err)
{
    probing->broken = ++probing->n_failed == MAX_FAILED_PROBES;
    if (probing->broken)
        listener_say(probing->evaluator->runner->output->listener, SEVERITY_WARNING,
                     "comparison solving is off: %s%s%s", err->cause, err->remedy[0] ? "; " : "",
                     err->remedy);
}

uint64_t probing_run(struct probing *probing, const site_list *sites, struct site_limits limits,
                     struct bytes input, struct probe_log *log)
{
    struct metered_runner *runner = probing->evaluator->runner;
    unsigned extra_ms = EXTRA_PROBE_MS << MIN(probing->n_late, MAX_DOUBLINGS);
    struct error err = {0};

    log->readings.count = 0;
    if (probing->broken)
        return 0;
    limits.timeout_ms = runner->patience_ms + extra_ms;
    if (sites_probe(analyzer_prober(probing->evaluator->crashes->findings->analyzer),
                    runner_edges(runner->inner), sites, limits,
                    mutators_for_target(runner->mutators, input), log, &err))
        note_failure(probing, &err);
    else
        probing->n_failed = 0;

    uint64_t model_us = MODEL_PROBE_US + MODEL_READING_US * log->readings.count +
                        (log->timed_out ? extra_ms * 1000 : 0);
    probing->n_late += log->timed_out && !log->readings.count;
    metered_charge(runner, model_us);
    return model_us;
}
