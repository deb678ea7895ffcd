#include "triage/lab.h"

#include "base/memory.h"

/* A crash may depend on chance, such as the order of threads. */
#define NATIVE_ATTEMPTS 3
#define GUARD_SLOWDOWN 3

/* Each is opened when it is first needed. */
struct bench {
    struct tracer_options options;
    struct inspector *inspector;
    struct runner *runner;
};

struct lab {
    enum guard_use use;
    unsigned timeout_ms;
    struct bench native, guarded;
    struct guard *guard;
    bool guard_failed;
    struct error why_unguarded;
    struct risky_list *risky;
    struct finding other, trial;
};

int lab_open(const struct tracer_options *target, enum guard_use use, unsigned timeout_ms,
             struct lab **out, struct error *err)
{
    struct lab *lab = mem_alloc(1, sizeof(*lab));
    struct tracer_options *options = &lab->native.options;

    lab->use = use;
    lab->timeout_ms = timeout_ms;
    *options = *target;
    options->single_run = true;
    options->for_campaign = options->show_output = false;
    options->start_at = NULL;
    if (inspector_open(&options->target, NULL, &lab->native.inspector, err) ||
        risky_list_load(NULL, &lab->risky, err)) {
        lab_close(lab);
        return -1;
    }
    *out = lab;
    return 0;
}

void lab_close(struct lab *lab)
{
    if (!lab)
        return;
    runner_close(lab->native.runner);
    runner_close(lab->guarded.runner);
    inspector_close(lab->guarded.inspector);
    guard_close(lab->guard);
    inspector_close(lab->native.inspector);
    risky_list_free(lab->risky);
    free(lab);
}

int lab_check_start(const struct lab *lab, struct error *err)
{
    struct tracer *tracer = NULL;
    int result = tracer_open(
        &(struct tracer_options){lab->native.options.target, TRACER_NONE, .exec_mode = EXEC_SPAWN},
        &tracer, err);

    tracer_close(tracer);
    return result;
}

int lab_explain_refusal(const struct finding *finding, struct error *err)
{
    error_set(err, "the program cannot start: %s", finding->seen.refusal);
    return error_remedy(err,
                        "run it by hand to see why; LD_LIBRARY_PATH can supply a missing library");
}

const char *lab_why_unguarded(const struct lab *lab)
{
    return lab->why_unguarded.cause[0] && lab->guard_failed ? lab->why_unguarded.cause : NULL;
}

static bool has_guard(struct lab *lab)
{
    if (lab->use == GUARD_OFF || lab->guard || lab->guard_failed)
        return lab->guard;
    lab->guard_failed = guard_open(&lab->native.options, &lab->guard, &lab->why_unguarded) != 0;
    if (lab->guard_failed)
        return false;
    lab->guarded.options = lab->native.options;
    guard_apply(lab->guard, &lab->guarded.options);
    return true;
}

static struct bench *bench_for(struct lab *lab, const struct finding *finding)
{
    if (!finding->is_guarded || !has_guard(lab))
        return &lab->native;
    guard_desk(lab->guard)->setting = finding->setting;
    return &lab->guarded;
}

static unsigned timeout_for(const struct lab *lab, const struct finding *finding)
{
    return lab->timeout_ms * (finding->is_guarded ? GUARD_SLOWDOWN : 1);
}

int lab_trace(struct lab *lab, struct bytes input, struct finding *finding, struct branches *out,
              struct error *err)
{
    struct bench *bench = bench_for(lab, finding);
    struct tracer_options options = bench->options;

    /* Symbols that are bound at the start leave the loader's branches out of the last ones. */
    options.for_campaign = true;
    if (!bench->runner && runner_open(&options, lab->risky, &bench->runner, err))
        return -1;
    return branches_trace(bench->runner, input, timeout_for(lab, finding), &finding->seen.crash,
                          out, err);
}

/* Nothing on the stack says where a wild return came from, but the trace does. */
static void find_source_of_jump(struct lab *lab, struct bytes input, struct finding *finding)
{
    struct sites *stack = &finding->seen.crash.stack;
    struct branches branches;
    struct error untraceable;

    if (finding->seen.crash.kind != CRASH_WILD_JUMP || stack->of[0].module != NO_MODULE ||
        lab_trace(lab, input, finding, &branches, &untraceable) || branches.count == 0)
        return;
    const struct branch *last = &branches.of[branches.count - 1];
    if (last->kind == TRANSFER_RETURN || stack->count == 1)
        stack->count = 2;
    stack->of[1] = last->from;
}

/* Runs the input in the way that `finding` names, and fills in what came of it. */
static int observe(struct lab *lab, struct bytes input, struct finding *finding, struct error *err)
{
    struct bench *bench = bench_for(lab, finding);

    if (!bench->inspector &&
        inspector_open(&bench->options.target, bench->options.preload, &bench->inspector, err))
        return -1;
    if (bench == &lab->guarded)
        guard_desk(lab->guard)->wants_stacks = true;
    int result =
        inspector_run(bench->inspector, input, timeout_for(lab, finding), &finding->seen, err);
    if (bench == &lab->guarded)
        guard_desk(lab->guard)->wants_stacks = false;
    if (result == 0 && finding->seen.outcome == OUTCOME_CRASHED)
        find_source_of_jump(lab, input, finding);
    return result;
}

static bool is_sharper(const struct crash *crash, const struct crash *known)
{
    return crash->kind == known->kind && !crash->found_late &&
           crash->block_size == known->block_size &&
           crash->allocated_at.of[0].vaddr == known->allocated_at.of[0].vaddr;
}

static int observe_guarded(struct lab *lab, struct bytes input, struct finding *out,
                           struct error *err)
{
    struct finding *trial = &lab->trial;
    struct guard_verdict verdict;

    out->is_guarded = trial->is_guarded = true;
    if (guard_examine_fully(lab->guard, input, timeout_for(lab, out), &verdict, err))
        return -1;
    trial->setting = guard_desk(lab->guard)->setting;
    out->seen.outcome = verdict.outcome;
    out->setting = verdict.setting;
    if (verdict.outcome != OUTCOME_CRASHED)
        return 0;
    if (observe(lab, input, out, err))
        return -1;
    if (out->seen.outcome != OUTCOME_CRASHED || !out->seen.crash.has_block)
        return 0;

    /* With that side of the block against a faulting page, the first byte too far is caught. */
    if (out->seen.crash.kind == CRASH_HEAP_UNDERFLOW)
        trial->setting = (struct guard_setting){GUARD_START, 0};
    if (trial->setting.layout == out->setting.layout &&
        trial->setting.aligned == out->setting.aligned)
        return 0;
    if (observe(lab, input, trial, err))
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

int lab_investigate(struct lab *lab, struct bytes input, struct finding *out, struct error *err)
{
    struct finding *guarded = &lab->other;

    out->seen.outcome = OUTCOME_EXITED;
    out->is_guarded = false;
    for (int i = 0; i < NATIVE_ATTEMPTS && out->seen.outcome == OUTCOME_EXITED; i++)
        if (observe(lab, input, out, err))
            return -1;
    bool is_native = out->is_native = out->seen.outcome == OUTCOME_CRASHED;
    if (out->seen.outcome == OUTCOME_TIMED_OUT || out->seen.refusal[0] ||
        (is_native && out->seen.crash.kind == CRASH_STACK_EXHAUSTION) || !has_guard(lab))
        return 0;
    if (observe_guarded(lab, input, guarded, err))
        return -1;
    if (guarded->seen.outcome == OUTCOME_CRASHED &&
        (!is_native || lab->use == GUARD_ALWAYS ||
         explains(&guarded->seen.crash, &out->seen.crash)))
        *out = *guarded;
    out->is_native = is_native;
    return 0;
}

int lab_repeat(struct lab *lab, struct bytes input, const struct finding *known, bool *same,
               struct error *err)
{
    struct finding *trial = &lab->trial;

    trial->is_guarded = known->is_guarded;
    trial->setting = known->setting;
    if (observe(lab, input, trial, err))
        return -1;
    *same = trial->seen.outcome == OUTCOME_CRASHED &&
            trial->seen.crash.kind == known->seen.crash.kind &&
            crash_is_same_bug(&trial->seen.crash, &known->seen.crash);
    if (!*same || !known->is_guarded || !known->is_native || lab->use == GUARD_ALWAYS)
        return 0;
    trial->is_guarded = false;
    if (observe(lab, input, trial, err))
        return -1;
    *same = trial->seen.outcome == OUTCOME_CRASHED;
    return 0;
}

struct reproduction lab_reproduction(struct lab *lab, const struct finding *finding,
                                     const char *input_path)
{
    return (struct reproduction){
        &lab->native.options.target,
        input_path,
        finding->is_guarded && has_guard(lab) ? guard_library_path(lab->guard) : NULL,
        finding->setting,
        finding->seen.crash.is_sanitized,
        finding->seen.crash.has_forked};
}
