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
    if (options->heap_guard == GUARD_ALWAYS)
        options->tracer.preload = guard_preload(guard);
    return guard;
}

int guarded_run_examine(struct guard *guard, const struct run_options *options, struct bytes input,
                        struct guard_verdict *out, struct error *err)
{
    *out = (struct guard_verdict){.outcome = OUTCOME_EXITED};
    if (!guard)
        return 0;
    if (guard_examine_fully(guard, input, options->timeout_ms, out, err))
        return -1;
    /* A run that shows no error loses nothing by alignment, and is then as the program expects. */
    guard_control(guard)->setting = out->outcome == OUTCOME_CRASHED
                                        ? out->setting
                                        : (struct guard_setting){GUARD_END, GUARD_ALL_ALIGNED};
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
        char *line = describe_in_one_line(finding);
        cli_note("under the heap guard: %s", line);
        free(line);
    }
    analyzer_close(analyzer);
    free(finding);
}
