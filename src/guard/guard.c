#include "guard/guard.h"

#include <string.h>

#include "base/memory.h"
#include "guard/library.h"
#include "target/shared_file.h"

#define EXIT_CODE_COUNT 256
/* What overruns a block by more than the widest vector does so in an aligned one too. */
#define NEAR_MISS 64

struct guard {
    struct tracer_options options;
    struct tracer *tracer;
    struct shared_file control;
    struct preload preload;
    char *library;
    struct fault fault; /* of the last crash */
    uint64_t aligned;   /* the classes that are known to need it */
    uint64_t n_runs;
    bool is_usual[EXIT_CODE_COUNT]; /* the program has exited so with all blocks aligned */
};

struct guard_control *guard_control(const struct guard *guard)
{
    return (struct guard_control *)guard->control.bytes;
}

const char *guard_library_path(const struct guard *guard)
{
    return guard->library;
}

uint64_t guard_run_count(const struct guard *guard)
{
    return guard->n_runs;
}

const struct preload *guard_preload(const struct guard *guard)
{
    return &guard->preload;
}

static bool starts_unguarded(struct tracer_options options)
{
    struct tracer *tracer = NULL;
    struct error why;

    options.preload = NULL;
    bool starts = tracer_open(&options, &tracer, &why) == 0;
    tracer_close(tracer);
    return starts;
}

static int start(struct guard *guard, struct error *err)
{
    const struct guard_control *control = guard_control(guard);
    const char *name = guard->options.target.argv[0];

    if (tracer_open(&guard->options, &guard->tracer, err))
        return starts_unguarded(guard->options)
                   ? error_set(err, "the heap guard cannot work: with it, %s", err->cause)
                   : error_set(err, "%s", "");
    if (!control->loaded)
        return error_set(err,
                         "the heap guard cannot work: %s is linked statically, or loads no "
                         "library from LD_PRELOAD",
                         name);
    if (control->has_rival)
        return error_set(err, "the heap guard cannot work: %s has a malloc of its own", name);
    return 0;
}

int guard_open(const struct tracer_options *options, struct guard **out, struct error *err)
{
    struct guard *guard = mem_alloc(1, sizeof(*guard));

    if (guard_library_install(&guard->library, err) ||
        shared_file_create(&guard->control, "guard", GUARD_PAGE, err))
        goto fail;
    guard_control(guard)->limit_bytes = options->target.memory_limit_mb << 20;
    guard->preload = (struct preload){guard->library, GUARD_VARIABLE, guard->control.fd,
                                      .run = &guard_control(guard)->run};
    /* Forked at its entry point, so that the blocks which it makes early get each layout too. */
    guard->options = (struct tracer_options){
        .kind = TRACER_NONE,
        .exec_mode = options->exec_mode == EXEC_SPAWN ? EXEC_SPAWN : EXEC_AUTO,
        .target = options->target,
        .single_run = true,
        .for_campaign = options->for_campaign,
        .preload = &guard->preload,
    };
    if (start(guard, err))
        goto fail;
    *out = guard;
    return 0;
fail:
    guard_close(guard);
    return -1;
}

void guard_close(struct guard *guard)
{
    if (!guard)
        return;
    tracer_close(guard->tracer);
    shared_file_close(&guard->control);
    free(guard->library);
    free(guard);
}

/* One input's examination. After a failure every run seems to time out, which ends it. */
struct exam {
    struct guard *guard;
    struct bytes input;
    unsigned timeout_ms;
    struct error *err;
    bool failed;
};

static struct ending run(struct exam *exam, struct guard_setting setting)
{
    struct guard *guard = exam->guard;
    struct execution execution;

    guard_control(guard)->setting = setting;
    guard->n_runs++;
    exam->failed = exam->failed ||
                   tracer_run(guard->tracer, exam->input, exam->timeout_ms, &execution, exam->err);
    if (exam->failed)
        return (struct ending){.outcome = OUTCOME_TIMED_OUT};
    if (execution.ending.fault) {
        memcpy(&guard->fault, execution.ending.fault, sizeof(guard->fault));
        execution.ending.fault = &guard->fault;
    }
    return execution.ending;
}

static bool are_alike(struct ending a, struct ending b)
{
    return a.outcome == b.outcome && a.status == b.status;
}

static bool tolerates(struct exam *exam, uint64_t misaligned, struct ending usual)
{
    return are_alike(run(exam, (struct guard_setting){GUARD_LOOSE, ~misaligned}), usual);
}

/*
 * Misaligns ever smaller groups of classes, keeping those that the program does not mind. With 8
 * classes, of which 2 and 3 need alignment:
 *
 *     width 4   0-3 fails   4-7 passes, and stays misaligned from here on
 *     width 2   0-1 passes  2-3 fails
 *     width 1   2 fails     3 fails, so these two are left
 */
static uint64_t find_classes_in_need(struct exam *exam, struct ending usual)
{
    uint64_t unknown = ~exam->guard->aligned, harmless = 0;

    for (unsigned width = GUARD_CLASS_COUNT / 2; width && !exam->failed; width /= 2) {
        for (unsigned first = 0; first < GUARD_CLASS_COUNT; first += width) {
            uint64_t group = unknown & ((UINT64_C(1) << width) - 1) << first;
            if (group && tolerates(exam, harmless | group, usual)) {
                harmless |= group;
                unknown &= ~group;
            }
        }
    }
    return unknown;
}

static struct guard_verdict verdict_of(struct ending ending, struct guard_setting setting)
{
    return (struct guard_verdict){ending.outcome,
                                  ending.outcome == OUTCOME_CRASHED ? ending.status : 0, setting,
                                  .fault = ending.fault};
}

static bool is_overrun(struct ending ending)
{
    return ending.fault && ending.fault->address >= GUARD_PAGE &&
           ending.fault->address % GUARD_PAGE < NEAR_MISS;
}

/*
 * A crash with misaligned blocks counts if it also happens with aligned ones. Otherwise it must be
 * a fault at the start of a page, which goes away when the same misaligned blocks have room after
 * them. All else is put down to alignment.
 */
static struct guard_verdict examine_ends(struct exam *exam)
{
    const struct guard_setting safe = {GUARD_END, GUARD_ALL_ALIGNED};
    struct guard *guard = exam->guard;
    struct guard_setting tight = {GUARD_END, guard->aligned};
    struct ending ending = run(exam, tight);

    if (ending.outcome == OUTCOME_TIMED_OUT || tight.aligned == safe.aligned ||
        (ending.outcome == OUTCOME_EXITED && guard->is_usual[ending.status % EXIT_CODE_COUNT]))
        return verdict_of(ending, tight);
    struct ending usual = run(exam, safe);
    if (usual.outcome != OUTCOME_EXITED)
        return verdict_of(usual, safe);
    guard->is_usual[usual.status % EXIT_CODE_COUNT] = true;
    if (are_alike(ending, usual))
        return verdict_of(usual, safe);
    if (!tolerates(exam, ~tight.aligned, usual))
        tight.aligned = guard->aligned |= find_classes_in_need(exam, usual);
    ending = run(exam, tight);
    return verdict_of(is_overrun(ending) ? ending : usual, tight);
}

void guard_rest(struct guard *guard)
{
    guard_control(guard)->setting = (struct guard_setting){GUARD_END, guard->aligned};
}

int guard_examine(struct guard *guard, struct bytes input, enum guard_layout layout,
                  unsigned timeout_ms, struct guard_verdict *out, struct error *err)
{
    struct exam exam = {guard, input, timeout_ms, err, false};
    struct guard_setting at_start = {GUARD_START, 0};
    uint64_t before = guard->aligned;

    *out = layout == GUARD_START ? verdict_of(run(&exam, at_start), at_start) : examine_ends(&exam);
    out->learned = guard->aligned != before;
    guard_rest(guard);
    return exam.failed ? -1 : 0;
}

int guard_examine_fully(struct guard *guard, struct bytes input, unsigned timeout_ms,
                        struct guard_verdict *out, struct error *err)
{
    struct guard_verdict second;

    if (guard_examine(guard, input, GUARD_END, timeout_ms, out, err))
        return -1;
    if (out->outcome != OUTCOME_EXITED)
        return 0;
    if (guard_examine(guard, input, GUARD_START, timeout_ms, &second, err))
        return -1;
    if (second.outcome == OUTCOME_CRASHED)
        *out = second;
    return 0;
}
