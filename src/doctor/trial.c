#include "doctor/trial.h"

#include <string.h>

#include "base/memory.h"
#include "doctor/bug_report.h"
#include "run/edge_lines.h"

#define TIMEOUT_MS 20000
#define ATTEMPTS 3
/* It reads a few MB a second. */
#define MOST_FOR_LIBIPT (1 << 20)

int trial_open(struct selftest_trial *trial, struct specimen *specimen, enum tracer_kind kind,
               enum exec_mode exec_mode, struct error *err)
{
    struct tracer_options options = {
        .kind = kind, .exec_mode = exec_mode, .target.argv = specimen->argv};

    *trial = (struct selftest_trial){.specimen = specimen};
    return runner_open(&options, NULL, &trial->runner, err);
}

void trial_close(struct selftest_trial *trial)
{
    runner_close(trial->runner);
    free(trial->evidence);
}

int trial_run(struct selftest_trial *trial, struct specimen_request request, struct error *err)
{
    const struct ending *ending = &trial->run.ending;
    const char *name = habit_name(request.habit);

    if (runner_run(trial->runner, (struct bytes){(uint8_t *)&request, sizeof(request)}, TIMEOUT_MS,
                   &trial->run, err))
        return -1;
    switch (ending->outcome) {
    case OUTCOME_CRASHED:
        return error_set(err, "the program \"%s\" crashed: %s", name, strsignal(ending->status));
    case OUTCOME_TIMED_OUT:
        return error_set(err, "the program \"%s\" hung", name);
    case OUTCOME_EXITED:
        break;
    }
    return ending->status
               ? error_set(err, "the program \"%s\" exited with %d", name, ending->status)
               : 0;
}

static bool is_lossy(const struct run *run)
{
    return run->quality == TRACE_TRUNCATED || run->quality == TRACE_GAPPED;
}

static void keep_evidence(struct selftest_trial *trial, const char *stepped, const char *traced)
{
    struct error ignored; /* then the report has the edges alone */

    runner_save_trace(trial->runner, trial->specimen->folder, &ignored);
    free(trial->evidence);
    trial->evidence = bug_report_evidence(stepped, traced, trial->specimen->folder);
}

static enum trial_result judge(struct selftest_trial *trial, const char *name, const char *stepped,
                               struct error *err)
{
    bool engines_agree = trial->run.trace_size > MOST_FOR_LIBIPT ||
                         runner_decode_with_libipt(trial->runner, &trial->run);
    char *traced = edge_lines(runner_edges(trial->runner), trial->run.hits, &trial->n_edges);
    enum trial_result result = TRIAL_WRONG;

    if (trial->run.quality != TRACE_COMPLETE) {
        error_write_cause(err, 0, "the trace of the program \"%s\" is %s: %s", name,
                          trace_quality_name(trial->run.quality),
                          runner_why_damaged(trial->runner));
        result = is_lossy(&trial->run) ? TRIAL_LOSSY : TRIAL_WRONG;
    } else if (strcmp(traced, stepped) != 0) {
        error_write_cause(err, 0,
                          "the edges of the program \"%s\" are not those of single-stepping", name);
    } else if (!engines_agree) {
        error_write_cause(err, 0, "the two engines decode the program \"%s\" differently", name);
    } else {
        result = TRIAL_EQUAL;
    }
    if (result != TRIAL_EQUAL)
        keep_evidence(trial, stepped, traced);
    free(traced);
    return result;
}

enum trial_result trial_compare(struct selftest_trial *trial, struct specimen_request request,
                                struct error *err)
{
    char *stepped = NULL;

    for (int attempt = 0; attempt < ATTEMPTS && (attempt == 0 || is_lossy(&trial->run)); attempt++)
        if (trial_run(trial, request, err))
            return TRIAL_WRONG;
    if (specimen_edges(trial->specimen, request, &stepped, err))
        return TRIAL_WRONG;
    enum trial_result result = judge(trial, habit_name(request.habit), stepped, err);
    free(stepped);
    return result;
}
