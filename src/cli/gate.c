#include "cli/gate.h"

#include <stdio.h>

#include "base/clock.h"
#include "base/deadline.h"
#include "cli/cli.h"

int gate_open(struct campaign_gate *gate, struct error *err)
{
    if (!gate->baseline_path)
        return 0;
    if (!gate->fails_on_bug) {
        error_set(err, "--baseline only says which bugs --fail-on-bug lets pass");
        return error_remedy(err, "give both, or compare afterwards with `ptortoise triage`");
    }
    if (baseline_read(gate->baseline_path, &gate->baseline, err) == 0)
        return 0;
    baseline_free(&gate->baseline);
    return -1;
}

static void on_progress(void *context, const struct stats *stats, bool fuzzing)
{
    struct campaign_gate *gate = context;
    uint64_t now_us = clock_now_us();

    status_listener(&gate->status).progress(context, stats, fuzzing);
    if (!fuzzing || !gate->last_find_us || stats->last_find != gate->last_find ||
        stats->corpus_count != gate->corpus_count)
        gate->last_find_us = now_us;
    gate->last_find = stats->last_find;
    gate->corpus_count = stats->corpus_count;
    if (gate->idle_limit_s && !*gate->stop &&
        (now_us - gate->last_find_us) / 1000000 >= gate->idle_limit_s) {
        gate->went_idle = true;
        *gate->stop = 1;
    }
}

struct listener gate_listener(struct campaign_gate *gate)
{
    struct listener listener = status_listener(&gate->status);

    listener.progress = on_progress;
    return listener;
}

/* The campaign knows its bugs by their places only, which mean nothing in another build. */
static int judge_by_baseline(const struct campaign_gate *gate, const char *out_path)
{
    const struct triage_options options = {
        .only_group = true, .no_hangs = true, .baseline = &gate->baseline};
    struct triage triage;
    struct error err;

    deadline_clear();
    int failed = triage_folder(out_path, &options, &triage, &err);
    size_t n_new = triage_count_new(&triage.bugs);
    if (!failed)
        printf("bugs that are not in the baseline: %zu of %zu\n", n_new, triage.bugs.count);
    triage_free(&triage);
    return failed ? cli_fail(&err) : n_new ? EXIT_BUG_FOUND : 0;
}

int gate_close(struct campaign_gate *gate, const char *out_path, const char *why_ended)
{
    bool has_bugs = gate->status.bugs.count;
    int code = 0;

    status_close(&gate->status, why_ended && gate->went_idle
                                    ? "after AFL_EXIT_ON_TIME without a find"
                                    : why_ended);
    if (why_ended && gate->fails_on_bug && has_bugs)
        code = gate->baseline_path ? judge_by_baseline(gate, out_path) : EXIT_BUG_FOUND;
    baseline_free(&gate->baseline);
    return code;
}
