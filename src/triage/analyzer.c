#include "triage/analyzer.h"

#include "base/memory.h"
#include "target/probe/probe.h"

/* A crash may depend on chance, such as the order of threads. */
#define NATIVE_ATTEMPTS 3
#define GUARD_SLOWDOWN 3

struct analyzer {
    struct tracer_options options;
    enum guard_use use;
    unsigned timeout_ms;
    struct supervisor supervisor;
    struct guard *guard, *own_guard;
    bool guard_failed;
    struct error why_unguarded;
    struct runner *runner; /* for the last branches */
    bool runner_is_guarded;
    struct finding other, trial;
};

struct analyzer *analyzer_create(const struct tracer_options *target, enum guard_use use,
                                 struct guard *guard)
{
    struct analyzer *analyzer = mem_alloc(1, sizeof(*analyzer));
    struct tracer_options *options = &analyzer->options;

    analyzer->use = use;
    analyzer->guard = guard;
    *options = *target;
    options->single_run = true;
    options->for_campaign = options->show_output = false;
    options->start_at = NULL;
    options->preload = NULL;
    analyzer->supervisor = (struct supervisor){
        {options->target, guard ? guard_preload(guard) : NULL, .keeps_stderr = true},
        .state_size = PROBE_STATE_SIZE};
    return analyzer;
}

void analyzer_close(struct analyzer *analyzer)
{
    if (!analyzer)
        return;
    runner_close(analyzer->runner);
    supervisor_close(&analyzer->supervisor);
    guard_close(analyzer->own_guard);
    free(analyzer);
}

void analyzer_set_timeout(struct analyzer *analyzer, unsigned timeout_ms)
{
    analyzer->timeout_ms = timeout_ms;
}

struct supervisor *analyzer_supervisor(struct analyzer *analyzer)
{
    return &analyzer->supervisor;
}

int analyzer_check_start(const struct analyzer *analyzer, struct error *err)
{
    struct tracer *tracer = NULL;
    int result = tracer_open(
        &(struct tracer_options){analyzer->options.target, TRACER_NONE, .exec_mode = EXEC_SPAWN},
        &tracer, err);

    tracer_close(tracer);
    return result;
}

int analyzer_explain_refusal(const struct finding *finding, struct error *err)
{
    error_set(err, "the program cannot start: %s", finding->seen.refusal);
    return error_remedy(err,
                        "run it by hand to see why; LD_LIBRARY_PATH can supply a missing library");
}

const char *analyzer_why_unguarded(const struct analyzer *analyzer)
{
    return analyzer->why_unguarded.cause[0] && analyzer->guard_failed
               ? analyzer->why_unguarded.cause
               : NULL;
}

static bool has_guard(struct analyzer *analyzer)
{
    if (analyzer->use == GUARD_OFF || analyzer->guard || analyzer->guard_failed)
        return analyzer->guard;
    analyzer->guard_failed =
        guard_open(&analyzer->options, &analyzer->own_guard, &analyzer->why_unguarded) != 0;
    if (analyzer->guard_failed)
        return false;
    analyzer->guard = analyzer->own_guard;
    analyzer->supervisor.launch.preload = guard_preload(analyzer->guard);
    supervisor_stop(&analyzer->supervisor); /* it lacks the guard's descriptor */
    return true;
}

/* Says whether the next run is a guarded one, and sets the guard up for it. */
static bool use_guard(struct analyzer *analyzer, const struct finding *finding)
{
    if (!finding->is_guarded || !has_guard(analyzer))
        return false;
    guard_control(analyzer->guard)->setting = finding->setting;
    return true;
}

static unsigned timeout_for(const struct analyzer *analyzer, const struct finding *finding)
{
    return analyzer->timeout_ms * (finding->is_guarded ? GUARD_SLOWDOWN : 1);
}

int analyzer_trace(struct analyzer *analyzer, struct bytes input, struct finding *finding,
                   struct branches *out, struct error *err)
{
    struct tracer_options options = analyzer->options;
    bool is_guarded = use_guard(analyzer, finding);

    /* Symbols that are bound at the start leave the loader's branches out of the last ones. */
    options.for_campaign = true;
    options.preload = is_guarded ? guard_preload(analyzer->guard) : NULL;
    if (is_guarded != analyzer->runner_is_guarded) {
        runner_close(analyzer->runner);
        analyzer->runner = NULL;
    }
    analyzer->runner_is_guarded = is_guarded;
    if (!analyzer->runner && runner_open(&options, NULL, &analyzer->runner, err))
        return -1;
    return branches_trace(analyzer->runner, input, timeout_for(analyzer, finding),
                          &finding->seen.crash, out, err);
}

/* Nothing on the stack says where a wild return came from, but the trace does. */
static void find_source_of_jump(struct analyzer *analyzer, struct bytes input,
                                struct finding *finding)
{
    struct sites *stack = &finding->seen.crash.stack;
    struct branches branches;
    struct error untraceable;

    if (finding->seen.crash.kind != CRASH_WILD_JUMP || stack->of[0].module != NO_MODULE ||
        analyzer_trace(analyzer, input, finding, &branches, &untraceable) || branches.count == 0)
        return;
    const struct crash_branch *last = &branches.of[branches.count - 1];
    if (last->kind == TRANSFER_RETURN || stack->count == 1)
        stack->count = 2;
    stack->of[1] = last->from;
}

/* Runs the input in the way that `finding` names, and fills in what came of it. */
static int observe(struct analyzer *analyzer, struct bytes input, struct finding *finding,
                   struct error *err)
{
    bool is_guarded = use_guard(analyzer, finding);

    if (is_guarded)
        guard_control(analyzer->guard)->wants_stacks = true;
    int result = inspect_run(&analyzer->supervisor, is_guarded, input,
                             timeout_for(analyzer, finding), &finding->seen, err);
    if (is_guarded)
        guard_control(analyzer->guard)->wants_stacks = false;
    if (result == 0 && finding->seen.outcome == OUTCOME_CRASHED)
        find_source_of_jump(analyzer, input, finding);
    return result;
}

static bool is_sharper(const struct crash *crash, const struct crash *known)
{
    return crash->kind == known->kind && !crash->found_late &&
           crash->block_size == known->block_size &&
           crash->allocated_at.of[0].vaddr == known->allocated_at.of[0].vaddr;
}

static int observe_guarded(struct analyzer *analyzer, struct bytes input, struct finding *out,
                           struct error *err)
{
    struct finding *trial = &analyzer->trial;
    struct guard_verdict verdict;

    out->is_guarded = trial->is_guarded = true;
    if (guard_examine_fully(analyzer->guard, input, timeout_for(analyzer, out), &verdict, err))
        return -1;
    trial->setting = guard_control(analyzer->guard)->setting;
    out->seen.outcome = verdict.outcome;
    out->setting = verdict.setting;
    if (verdict.outcome != OUTCOME_CRASHED)
        return 0;
    if (observe(analyzer, input, out, err))
        return -1;
    if (out->seen.outcome != OUTCOME_CRASHED || !out->seen.crash.has_block)
        return 0;

    /* With that side of the block against a faulting page, the first byte too far is caught. */
    if (out->seen.crash.kind == CRASH_HEAP_UNDERFLOW)
        trial->setting = (struct guard_setting){GUARD_START, 0};
    if (trial->setting.layout == out->setting.layout &&
        trial->setting.aligned == out->setting.aligned)
        return 0;
    if (observe(analyzer, input, trial, err))
        return -1;
    if (trial->seen.outcome == OUTCOME_CRASHED && is_sharper(&trial->seen.crash, &out->seen.crash))
        *out = *trial;
    return 0;
}

/* A read that does no harm may come before many different crashes, and must not hide them. */
static bool explains(const struct crash *guarded, const struct crash *native)
{
    bool frees_wrongly = guarded->kind == CRASH_DOUBLE_FREE || guarded->kind == CRASH_INVALID_FREE;
    const struct site *here = crash_place(guarded), *there = crash_place(native);

    if (!guarded->has_block && !frees_wrongly)
        return false;
    return guarded->access != ACCESS_READ || guarded->kind == CRASH_USE_AFTER_FREE ||
           (here && there && here->vaddr == there->vaddr);
}

static int examine(struct analyzer *analyzer, struct bytes input, struct finding *out,
                   struct error *err)
{
    struct finding *guarded = &analyzer->other;

    out->seen.outcome = OUTCOME_EXITED;
    out->is_guarded = false;
    for (int i = 0; i < NATIVE_ATTEMPTS && out->seen.outcome == OUTCOME_EXITED; i++)
        if (observe(analyzer, input, out, err))
            return -1;
    bool is_native = out->is_native = out->seen.outcome == OUTCOME_CRASHED;
    if (out->seen.outcome == OUTCOME_TIMED_OUT || out->seen.refusal[0] ||
        (is_native && out->seen.crash.kind == CRASH_STACK_EXHAUSTION) || !has_guard(analyzer))
        return 0;
    if (observe_guarded(analyzer, input, guarded, err))
        return -1;
    if (guarded->seen.outcome == OUTCOME_CRASHED &&
        (!is_native || analyzer->use == GUARD_ALWAYS ||
         explains(&guarded->seen.crash, &out->seen.crash)))
        *out = *guarded;
    out->is_native = is_native;
    return 0;
}

int analyzer_examine(struct analyzer *analyzer, struct bytes input, struct finding *out,
                     struct error *err)
{
    int result = examine(analyzer, input, out, err);

    if (analyzer->guard) /* a campaign's own runs may be under it too */
        guard_rest(analyzer->guard);
    return result;
}

int analyzer_repeat(struct analyzer *analyzer, struct bytes input, const struct finding *known,
                    bool *same, struct error *err)
{
    struct finding *trial = &analyzer->trial;

    trial->is_guarded = known->is_guarded;
    trial->setting = known->setting;
    if (observe(analyzer, input, trial, err))
        return -1;
    *same = trial->seen.outcome == OUTCOME_CRASHED &&
            trial->seen.crash.kind == known->seen.crash.kind &&
            crash_is_same_bug(&trial->seen.crash, &known->seen.crash);
    if (!*same || !known->is_guarded || !known->is_native || analyzer->use == GUARD_ALWAYS)
        return 0;
    trial->is_guarded = false;
    if (observe(analyzer, input, trial, err))
        return -1;
    *same = trial->seen.outcome == OUTCOME_CRASHED;
    return 0;
}

struct reproduction analyzer_reproduction(struct analyzer *analyzer, const struct finding *finding,
                                          const char *input_path)
{
    return (struct reproduction){
        &analyzer->options.target,
        input_path,
        finding->is_guarded && has_guard(analyzer) ? guard_library_path(analyzer->guard) : NULL,
        finding->setting,
        finding->seen.crash.is_sanitized,
        finding->seen.crash.has_forked};
}
