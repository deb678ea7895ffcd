#include "cli/guarded_run.h"

#include "triage/describe.h"

struct guard *guarded_run_open(struct run_options *options)
{
    struct guard *guard = NULL;
    struct error why;

    if (options->heap_guard == GUARD_OFF)
        return NULL;
    if (guard_open(&options->tracer, &guard, &why)) {
        if (why.cause[0])
            cli_warn("%s", why.cause);
        return NULL;
    }
    /* Until an input has shown what the program can do without. */
    guard_control(guard)->setting.aligned = GUARD_ALL_ALIGNED;
    bool is_static = guard_preload(guard)->program;
    if (is_static && options->tracer.target.detections & DETECT_UNSET)
        cli_warn(GUARD_NO_UNSET_IF_STATIC);
    if (options->heap_guard == GUARD_ALWAYS && !is_static)
        options->tracer.preload = guard_preload(guard);
    return guard;
}

static int look_for_unset(struct guard *guard, const struct run_options *options,
                          struct bytes input, struct guard_verdict *out, struct error *err)
{
    struct analyzer *analyzer = analyzer_create(&options->tracer, GUARD_QUEUE, guard);
    bool sees = false;

    analyzer_set_timeout(analyzer, options->timeout_ms);
    int result = analyzer_sees_unset(analyzer, input, &(struct guard_excuses){0}, &sees, err);
    analyzer_close(analyzer);
    out->outcome = sees ? OUTCOME_CRASHED : OUTCOME_EXITED;
    return result;
}

int guarded_run_examine(struct guard *guard, const struct run_options *options, struct bytes input,
                        struct guard_verdict *out, struct error *err)
{
    *out = (struct guard_verdict){.outcome = OUTCOME_EXITED};
    if (!guard)
        return 0;
    if (guard_examine_fully(guard, input, options->timeout_ms, out, err) ||
        (out->outcome == OUTCOME_EXITED && look_for_unset(guard, options, input, out, err)))
        return -1;
    /* A run that shows no error loses nothing by alignment, and is then as the program expects. */
    guard_control(guard)->setting =
        out->outcome == OUTCOME_CRASHED ? out->setting : guard_setting(guard, GUARD_END, false);
    if (out->outcome != OUTCOME_CRASHED)
        guard_control(guard)->setting.aligned = GUARD_ALL_ALIGNED;
    return 0;
}

void guarded_run_explain(const struct tracer_options *target, struct bytes input,
                         unsigned timeout_ms)
{
    struct finding *finding = mem_alloc(1, sizeof(*finding));
    struct analyzer *analyzer = analyzer_create(target, GUARD_ALWAYS, NULL);
    struct error err;

    analyzer_set_timeout(analyzer, timeout_ms);
    if (analyzer_examine(analyzer, input, finding, &err)) {
        cli_warn("the target crashes under the heap guard, but %s", err.cause);
    } else if (finding->seen.outcome != OUTCOME_CRASHED) {
        cli_note("the target crashed under the heap guard, but not every time");
    } else {
        size_t n_more;
        const struct finding *more = analyzer_more_findings(analyzer, &n_more);
        for (size_t i = 0; i <= n_more; i++) {
            char *line = describe_in_one_line(i ? &more[i - 1] : finding);
            cli_note("under the heap guard: %s", line);
            free(line);
        }
    }
    analyzer_close(analyzer);
    free(finding);
}
