#include "triage/analyzer.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/memory.h"
#include "trace/probe/probe.h"
#include "triage/excuse.h"
#include "triage/unset.h"

/* A crash may depend on chance, such as the order of threads. */
#define NATIVE_ATTEMPTS 3
#define GUARD_SLOWDOWN 3
/* An error may take three steps to get past. */
#define MAX_STEPS (GUARD_MAX_EXCUSES + 8)

struct analyzer {
    struct tracer_options options;
    enum guard_use use;
    unsigned timeout_ms;
    struct supervisor supervisor;
    struct guard *guard, *own_guard;
    bool guard_failed;
    struct error why_unguarded;
    struct prober *prober;
    struct runner *runner; /* for the last branches */
    bool runner_is_guarded;
    struct finding trial;
    ARRAY(struct finding) errors; /* that the guard has found in the last input */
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
        .state_size = OBSERVER_STATE_SIZE};
    analyzer->prober = prober_create(options);
    return analyzer;
}

void analyzer_close(struct analyzer *analyzer)
{
    if (!analyzer)
        return;
    runner_close(analyzer->runner);
    prober_close(analyzer->prober);
    supervisor_close(&analyzer->supervisor);
    guard_close(analyzer->own_guard);
    array_free(&analyzer->errors);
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

struct prober *analyzer_prober(struct analyzer *analyzer)
{
    return analyzer->prober;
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

static bool is_static(const struct analyzer *analyzer)
{
    return analyzer->guard && guard_preload(analyzer->guard)->program;
}

const char *analyzer_why_unguarded(const struct analyzer *analyzer)
{
    if (is_static(analyzer) && analyzer->options.target.detections & DETECT_UNSET)
        return GUARD_NO_UNSET_IF_STATIC;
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

static int open_runner(struct analyzer *analyzer, bool is_guarded, struct error *err)
{
    struct tracer_options options = analyzer->options;

    /* Symbols that are bound at the start leave the loader's branches out of the last ones. */
    options.for_campaign = true;
    options.preload = is_guarded ? guard_preload(analyzer->guard) : NULL;
    if (is_guarded != analyzer->runner_is_guarded) {
        runner_close(analyzer->runner);
        analyzer->runner = NULL;
    }
    analyzer->runner_is_guarded = is_guarded;
    return analyzer->runner ? 0 : runner_open(&options, NULL, &analyzer->runner, err);
}

int analyzer_trace(struct analyzer *analyzer, struct bytes input, struct finding *finding,
                   struct branches *out, struct error *err)
{
    out->count = 0;
    /* The last branches of a leak are those of any exit, and a static copy's are the guard's. */
    if (finding->is_guarded && (finding->seen.crash.kind == CRASH_MEMORY_LEAK ||
                                (has_guard(analyzer) && is_static(analyzer))))
        return 0;
    return open_runner(analyzer, use_guard(analyzer, finding), err) ||
                   branches_trace(analyzer->runner, input, timeout_for(analyzer, finding),
                                  &finding->seen.crash, out, err)
               ? -1
               : 0;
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

/* The guarded copy of a static program has the same addresses. */
static void name_original(const struct guard *guard, struct crash *crash)
{
    const char *copy = guard_preload(guard)->program;

    for (int i = 0; copy && i < crash->n_modules; i++)
        if (strcmp(crash->modules[i], copy) == 0 &&
            !realpath(guard_program_path(guard), crash->modules[i]))
            snprintf(crash->modules[i], sizeof(crash->modules[i]), "%s", copy);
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
    if (result || finding->seen.outcome != OUTCOME_CRASHED)
        return result;
    if (is_guarded)
        name_original(analyzer->guard, &finding->seen.crash);
    find_source_of_jump(analyzer, input, finding);
    return 0;
}

static int observe_guarded(struct analyzer *analyzer, struct bytes input, struct finding *out,
                           struct error *err)
{
    struct finding *trial = &analyzer->trial;
    struct guard_verdict verdict;

    out->is_guarded = trial->is_guarded = true;
    if (guard_examine_fully(analyzer->guard, input, timeout_for(analyzer, out), &verdict, err))
        return -1;
    out->seen.outcome = verdict.outcome;
    out->setting = verdict.setting;
    if (verdict.outcome != OUTCOME_CRASHED)
        return 0;
    if (observe(analyzer, input, out, err))
        return -1;
    if (out->seen.outcome != OUTCOME_CRASHED || !out->seen.crash.has_block ||
        out->seen.crash.kind == CRASH_MEMORY_LEAK)
        return 0;

    /* With that side of the block against a faulting page, the first byte too far is caught. */
    trial->setting = guard_setting(
        analyzer->guard, out->seen.crash.kind == CRASH_HEAP_UNDERFLOW ? GUARD_START : GUARD_END,
        out->setting.patterned);
    if (trial->setting.layout == out->setting.layout &&
        trial->setting.aligned == out->setting.aligned)
        return 0;
    if (observe(analyzer, input, trial, err))
        return -1;
    /* If that is an earlier error, this one comes again once that is excused. */
    if (trial->seen.outcome == OUTCOME_CRASHED && trial->seen.crash.has_block &&
        !trial->seen.crash.found_late)
        *out = *trial;
    return 0;
}

static bool can_see_unset(struct analyzer *analyzer)
{
    return analyzer->options.target.detections & DETECT_UNSET && has_guard(analyzer) &&
           !is_static(analyzer);
}

static int open_search(struct analyzer *analyzer, struct bytes input,
                       const struct guard_excuses *excuses, struct unset_search *out,
                       struct error *err)
{
    int result = open_runner(analyzer, true, err);

    *out = (struct unset_search){analyzer->runner, guard_control(analyzer->guard),
                                 guard_setting(analyzer->guard, GUARD_END, true), input,
                                 analyzer->timeout_ms * GUARD_SLOWDOWN};
    out->setting.aligned = GUARD_ALL_ALIGNED;
    out->setting.finds_leaks = false;
    out->setting.excuses = *excuses;
    return result;
}

int analyzer_sees_unset(struct analyzer *analyzer, struct bytes input,
                        const struct guard_excuses *excuses, bool *sees, struct error *err)
{
    struct unset_search search;

    *sees = false;
    return can_see_unset(analyzer) && (open_search(analyzer, input, excuses, &search, err) ||
                                       unset_detect(&search, sees, err))
               ? -1
               : 0;
}

/* The library stops a native run where it makes the block, which gives that block's stack. */
static int observe_unset(struct analyzer *analyzer, struct bytes input,
                         const struct guard_excuses *excuses, struct finding *out,
                         struct error *err)
{
    struct crash *crash = &out->seen.crash;
    struct unset_search search;
    bool parts = false;
    uint64_t block = 0;

    out->seen.outcome = OUTCOME_EXITED;
    if (open_search(analyzer, input, excuses, &search, err) || unset_detect(&search, &parts, err) ||
        (parts && unset_find_block(&search, &block, err)))
        return -1;
    if (!block)
        return 0;
    out->is_guarded = true;
    out->setting = search.setting;
    search.control->last_patterned = block;
    int result = observe(analyzer, input, out, err);
    search.control->last_patterned = 0;
    if (result || out->seen.outcome != OUTCOME_CRASHED ||
        crash->kind != CRASH_UNINITIALISED_VALUE) {
        out->seen.outcome = OUTCOME_EXITED;
        return result;
    }
    crash->signal = 0;
    crash->has_address = crash->was_raised = false;
    snprintf(crash->message, sizeof(crash->message),
             "a branch depends on what was never written in a block of %" PRIu64 " byte%s",
             crash->block_size, crash->block_size == 1 ? "" : "s");
    result = unset_find_branch(&search, block, crash, err);
    if (crash->stack.count == 0)
        crash->stack = crash->allocated_at;
    return result;
}

static bool is_heap_error(const struct crash *crash)
{
    return crash->has_block || crash->kind == CRASH_DOUBLE_FREE ||
           crash->kind == CRASH_INVALID_FREE;
}

static bool are_at_one_place(const struct crash *a, const struct crash *b)
{
    const struct site *here = crash_place(a), *there = crash_place(b);

    return here && there && here->vaddr == there->vaddr;
}

/* Any other crash behind an excused error may be the doing of the excuse. */
static bool is_further_error(const struct analyzer *analyzer, const struct finding *finding)
{
    for (size_t i = 0; i < analyzer->errors.count; i++)
        if (crash_is_same_bug(&analyzer->errors.items[i].seen.crash, &finding->seen.crash))
            return false;
    return analyzer->errors.count == 0 || is_heap_error(&finding->seen.crash) ||
           finding->setting.patterned;
}

/* Excuses each error in turn, until the run ends well or as the `native` one, if any, did. */
static int list_errors(struct analyzer *analyzer, struct bytes input, const struct crash *native,
                       struct finding *next, struct error *err)
{
    struct guard_excuses excuses = {0};
    bool seeks_unset = false, goes_on = true;

    for (int step = 0; step < MAX_STEPS && goes_on; step++) {
        guard_excuse(analyzer->guard, &excuses);
        if (!seeks_unset && observe_guarded(analyzer, input, next, err))
            return -1;
        seeks_unset |= next->seen.outcome == OUTCOME_EXITED && !native && can_see_unset(analyzer);
        if (seeks_unset && observe_unset(analyzer, input, &excuses, next, err))
            return -1;
        if (next->seen.outcome != OUTCOME_CRASHED)
            break;
        next->is_native = false;
        if (is_further_error(analyzer, next))
            array_push(&analyzer->errors, *next);
        goes_on = excuse_crash(&excuses, &next->seen.crash) &&
                  !(native && are_at_one_place(&next->seen.crash, native));
    }
    for (struct finding *error = analyzer->errors.items;
         error < analyzer->errors.items + analyzer->errors.count; error++)
        error->excuse = error->seen.crash.has_block
                            ? guard_excuses_get(&excuses, error->seen.crash.block_site)
                            : (struct guard_excuse){0};
    return 0;
}

/* 0 for an error that cannot have caused the `native` crash, if there is one. */
static unsigned weight_of(const struct crash *error, const struct crash *native)
{
    bool is_optional = error->kind == CRASH_MEMORY_LEAK || error->kind == CRASH_UNINITIALISED_VALUE;
    bool does_harm = is_heap_error(error) && !is_optional &&
                     (error->access != ACCESS_READ || error->kind == CRASH_USE_AFTER_FREE);

    /* A read that does no harm may come before many different crashes, and must not hide them. */
    if (native)
        return is_heap_error(error) && are_at_one_place(error, native) ? 2 : does_harm;
    return is_optional ? 1 : does_harm ? 3 : 2;
}

/* Among equals the last, since those before it are more likely to be in every run. */
static void take_most_telling(struct analyzer *analyzer, struct finding *out)
{
    struct finding *errors = analyzer->errors.items;
    bool is_native = out->is_native, has_say = is_native && analyzer->use != GUARD_ALWAYS;
    size_t count = analyzer->errors.count, best = count;
    unsigned most = 1;

    for (size_t i = 0; i < count; i++) {
        unsigned weight = weight_of(&errors[i].seen.crash, has_say ? &out->seen.crash : NULL);
        best = weight >= most ? i : best;
        most = MAX(most, weight);
    }
    if (best < count)
        *out = errors[best];
    out->is_native = is_native;
    analyzer->errors.count = 0;
    for (size_t i = 0; i < count; i++)
        if (i != best && (!is_native || is_heap_error(&errors[i].seen.crash)))
            memmove(&errors[analyzer->errors.count++], &errors[i], sizeof(*errors));
}

int analyzer_examine(struct analyzer *analyzer, struct bytes input, struct finding *out,
                     struct error *err)
{
    analyzer->errors.count = 0;
    out->seen.outcome = OUTCOME_EXITED;
    out->is_guarded = false;
    out->excuse = (struct guard_excuse){0};
    for (int i = 0; i < NATIVE_ATTEMPTS && out->seen.outcome == OUTCOME_EXITED; i++)
        if (observe(analyzer, input, out, err))
            return -1;
    out->is_native = out->seen.outcome == OUTCOME_CRASHED;
    if (out->seen.outcome == OUTCOME_TIMED_OUT || out->seen.refusal[0] ||
        (out->is_native && out->seen.crash.kind == CRASH_STACK_EXHAUSTION) || !has_guard(analyzer))
        return 0;

    struct finding *next = mem_alloc(1, sizeof(*next));
    int result = list_errors(analyzer, input, out->is_native ? &out->seen.crash : NULL, next, err);
    free(next);
    take_most_telling(analyzer, out);
    return result;
}

const struct finding *analyzer_more_findings(const struct analyzer *analyzer, size_t *count)
{
    *count = analyzer->errors.count;
    return analyzer->errors.items;
}

int analyzer_repeat(struct analyzer *analyzer, struct bytes input, const struct finding *known,
                    bool *same, struct error *err)
{
    struct finding *trial = &analyzer->trial;

    trial->is_guarded = known->is_guarded;
    trial->setting = known->setting;
    if (finding_is_unset(known) && can_see_unset(analyzer)
            ? observe_unset(analyzer, input, &known->setting.excuses, trial, err)
            : observe(analyzer, input, trial, err))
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
    bool is_guarded = finding->is_guarded && !finding_is_unset(finding) && has_guard(analyzer);

    return (struct reproduction){&analyzer->options.target,
                                 input_path,
                                 is_guarded ? guard_library_path(analyzer->guard) : NULL,
                                 finding->setting,
                                 finding->seen.crash.is_sanitized,
                                 finding->seen.crash.has_forked,
                                 is_guarded ? guard_preload(analyzer->guard)->program : NULL,
                                 finding_is_unset(finding)};
}
