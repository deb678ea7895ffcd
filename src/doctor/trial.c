#include "doctor/trial.h"

#include <string.h>

#include "base/memory.h"
#include "doctor/bug_report.h"
#include "run/edge_lines.h"

#define TIMEOUT_MS 20000
#define ATTEMPTS 3
/* It reads a few MB a second. */
#define MOST_FOR_LIBIPT (1 << 20)

int trial_open_with(struct selftest_trial *trial, const struct tracer_options *options,
                    struct error *err)
{
    if (runner_open(options, NULL, &trial->runner, err))
        return -1;
    runner_trust_snapshots(trial->runner); /* or a fresh run would hide a wrong one */
    return 0;
}

int trial_open(struct selftest_trial *trial, struct specimen *specimen, enum tracer_kind kind,
               enum exec_mode exec_mode, struct error *err)
{
    *trial = (struct selftest_trial){.specimen = specimen};
    return trial_open_with(trial,
                           &(struct tracer_options){
                               .kind = kind, .exec_mode = exec_mode, .target.argv = specimen->argv},
                           err);
}

void trial_close(struct selftest_trial *trial)
{
    runner_close(trial->runner);
    free(trial->evidence);
}

int trial_run_input(struct selftest_trial *trial, const char *name, struct bytes input,
                    struct error *err)
{
    const struct ending *ending = &trial->run.ending;

    if (runner_run(trial->runner, input, TIMEOUT_MS, &trial->run, err))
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

int trial_run(struct selftest_trial *trial, struct specimen_request request, struct error *err)
{
    return trial_run_input(trial, habit_name(request.habit),
                           (struct bytes){(uint8_t *)&request, sizeof(request)}, err);
}

/* Whether each line of `part` is in `whole`, with a count that is no lower. Both are sorted alike.
 */
static bool lines_are_within(const char *part, const char *whole)
{
    for (; *part; part = strchr(part, '\n') + 1) {
        size_t length = (size_t)((char *)memrchr(part, ' ', strcspn(part, "\n")) + 1 - part);

        while (*whole && strncmp(whole, part, length) != 0)
            whole = strchr(whole, '\n') + 1;
        if (!*whole || strtoull(part + length, NULL, 10) > strtoull(whole + length, NULL, 10))
            return false;
    }
    return true;
}

bool trial_edges_fit(const struct run *run, const char *traced, const char *expected)
{
    return run->quality == TRACE_GAPPED ? traced[0] && lines_are_within(traced, expected)
                                        : strcmp(traced, expected) == 0;
}

static bool is_lossy(const struct run *run)
{
    return run->quality == TRACE_TRUNCATED;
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

    if (trial->run.quality > TRACE_GAPPED) {
        error_write_cause(err, 0, "the trace of the program \"%s\" is %s: %s", name,
                          trace_quality_name(trial->run.quality),
                          runner_why_damaged(trial->runner));
        result = is_lossy(&trial->run) ? TRIAL_LOSSY : TRIAL_WRONG;
    } else if (!trial_edges_fit(&trial->run, traced, stepped)) {
        error_write_cause(err, 0,
                          "the edges of the program \"%s\" are not those of single-stepping", name);
    } else if (!engines_agree) {
        error_write_cause(err, 0, "the two engines decode the program \"%s\" differently", name);
    } else {
        result = TRIAL_EQUAL;
    }
    if (result != TRIAL_EQUAL && trial->run.restored)
        error_write_cause(err, 0, "in a restored process, %s", err->cause);
    trial->n_gapped += result == TRIAL_EQUAL && trial->run.quality == TRACE_GAPPED;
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
