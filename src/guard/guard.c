#include "guard/guard.h"

#include <string.h>

#include "base/memory.h"
#include "guard/link.h"
#include "guard/static_copy.h"
#include "target/program.h"

#define EXIT_CODE_COUNT 256
/* What overruns a block by more than the widest vector does so in an aligned one too. */
#define NEAR_MISS 64
#define TRIAL_TIMEOUT_MS 1000

struct guard {
    struct tracer_options options;
    struct tracer *tracer;
    struct guard_link link;
    char *program, *static_copy;
    struct fault fault;        /* of the last crash */
    struct guard_setting base; /* with the classes that are known to need alignment */
    uint64_t n_runs, n_misalignments;
    bool is_usual[EXIT_CODE_COUNT]; /* the program has exited so with all blocks aligned */
};

struct guard_control *guard_control(const struct guard *guard)
{
    return guard->link.control;
}

const char *guard_library_path(const struct guard *guard)
{
    return guard->link.library;
}

const char *guard_program_path(const struct guard *guard)
{
    return guard->program;
}

uint64_t guard_run_count(const struct guard *guard)
{
    return guard->n_runs;
}

uint64_t guard_misalignment_count(const struct guard *guard)
{
    return guard->n_misalignments;
}

void guard_align_more(struct guard *guard, uint64_t seen)
{
    uint64_t *aligned = &guard->base.aligned;

    for (int n = *aligned == seen ? (__builtin_popcountll(~seen) + 1) / 2 : 0; n > 0; n--)
        *aligned |= *aligned + 1;
}

const struct preload *guard_preload(const struct guard *guard)
{
    return &guard->link.preload;
}

struct guard_setting guard_setting(const struct guard *guard, enum guard_layout layout,
                                   bool patterned)
{
    struct guard_setting setting = guard->base;

    setting.layout = layout;
    setting.patterned = patterned;
    setting.aligned = layout == GUARD_START ? 0 : setting.aligned;
    return setting;
}

void guard_excuse(struct guard *guard, const struct guard_excuses *excuses)
{
    guard->base.excuses = *excuses;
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

static int open_tracer(struct guard *guard, struct error *err)
{
    guard_control(guard)->setting = guard->base;
    if (tracer_open(&guard->options, &guard->tracer, err) == 0)
        return 0;
    if (!starts_unguarded(guard->options))
        return error_set(err, "%s", "");
    /* An error in a library's constructor owes nothing to the input. */
    guard->base.starts_late = guard_control(guard)->setting.starts_late = true;
    return tracer_open(&guard->options, &guard->tracer, err)
               ? error_set(err, "with it, %s", err->cause)
               : 0;
}

static int copy_if_static(struct guard *guard, struct error *err)
{
    char *folder = file_folder(guard->link.library);
    struct error absent;
    int result = program_find(guard->options.target.argv[0], &guard->program, &absent)
                     ? 0
                     : static_copy_write(guard->program, folder, &guard->static_copy, err);

    guard->link.preload.program = guard->static_copy;
    free(folder);
    return result;
}

static int start(struct guard *guard, struct error *err)
{
    const struct guard_control *control = guard_control(guard);
    const char *name = guard->options.target.argv[0];
    struct execution trial;

    if (copy_if_static(guard, err) || open_tracer(guard, err))
        return -1;
    if (guard->static_copy)
        return 0;
    /* A loader that is itself the command has loaded nothing at its entry point. */
    if (!control->loaded &&
        tracer_run(guard->tracer, (struct bytes){0}, TRIAL_TIMEOUT_MS, &trial, err))
        return -1;
    if (!control->loaded)
        return error_set(err, "%s loads no library from LD_PRELOAD", name);
    return control->has_rival ? error_set(err, "%s has a malloc of its own", name) : 0;
}

int guard_open(const struct tracer_options *options, struct guard **out, struct error *err)
{
    struct guard *guard = mem_alloc(1, sizeof(*guard));

    guard->base.finds_leaks = options->target.detections & DETECT_LEAKS;
    /* Forked at its entry point, so that the blocks which it makes early get each layout too. */
    guard->options = (struct tracer_options){
        .kind = TRACER_NONE,
        .exec_mode = options->exec_mode == EXEC_SPAWN ? EXEC_SPAWN : EXEC_AUTO,
        .target = options->target,
        .single_run = true,
        .for_campaign = options->for_campaign,
        .preload = &guard->link.preload,
    };
    if (guard_link_open(&guard->link, &options->target, err) || start(guard, err)) {
        guard_close(guard);
        return err->cause[0] ? error_set(err, "the heap guard cannot work: %s", err->cause) : -1;
    }
    *out = guard;
    return 0;
}

void guard_close(struct guard *guard)
{
    if (!guard)
        return;
    tracer_close(guard->tracer);
    guard_link_close(&guard->link);
    free(guard->static_copy);
    free(guard->program);
    free(guard);
}

/* One input's examination. After a failure every run seems to time out, which ends it. */
struct exam {
    struct guard *guard;
    struct bytes input;
    unsigned timeout_ms;
    bool patterned;
    struct error *err;
    bool failed;
};

static struct guard_setting with(const struct exam *exam, enum guard_layout layout,
                                 uint64_t aligned)
{
    struct guard_setting setting = guard_setting(exam->guard, layout, exam->patterned);

    setting.aligned = aligned;
    return setting;
}

static struct ending run(struct exam *exam, struct guard_setting setting)
{
    struct guard *guard = exam->guard;
    struct execution execution;

    guard_control(guard)->setting = setting;
    guard_control(guard)->complaint = 0;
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
    return are_alike(run(exam, with(exam, GUARD_LOOSE, ~misaligned)), usual);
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
    uint64_t unknown = ~exam->guard->base.aligned, harmless = 0;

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
    const struct guard_setting safe = with(exam, GUARD_END, GUARD_ALL_ALIGNED);
    struct guard *guard = exam->guard;
    struct guard_setting tight = with(exam, GUARD_END, guard->base.aligned);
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
        tight.aligned = guard->base.aligned |= find_classes_in_need(exam, usual);
    ending = run(exam, tight);
    guard->n_misalignments += !is_overrun(ending);
    return verdict_of(is_overrun(ending) ? ending : usual, tight);
}

int guard_examine(struct guard *guard, struct bytes input, enum guard_layout layout, bool patterned,
                  unsigned timeout_ms, struct guard_verdict *out, struct error *err)
{
    struct exam exam = {guard, input, timeout_ms, patterned, err, false};
    struct guard_setting at_start = with(&exam, GUARD_START, 0);

    *out = layout == GUARD_START ? verdict_of(run(&exam, at_start), at_start) : examine_ends(&exam);
    out->complaint = guard_control(guard)->complaint;
    return exam.failed ? -1 : 0;
}

int guard_examine_fully(struct guard *guard, struct bytes input, unsigned timeout_ms,
                        struct guard_verdict *out, struct error *err)
{
    struct guard_verdict other;

    if (guard_examine(guard, input, GUARD_END, false, timeout_ms, out, err))
        return -1;
    for (int patterned = 0; patterned < 2 && out->outcome == OUTCOME_EXITED; patterned++) {
        if (guard_examine(guard, input, patterned ? GUARD_END : GUARD_START, patterned, timeout_ms,
                          &other, err))
            return -1;
        if (other.outcome == OUTCOME_CRASHED)
            *out = other;
    }
    return 0;
}
