#include "fuzz/findings/heap_checks.h"

#include <string.h>

#include "base/clock.h"
#include "base/deadline.h"

/* With --detect unset, one in so many mutated inputs gets the two runs that each entry does. */
#define UNSET_INTERVAL 8
/*
 * Each find renews the process, and the first unchecked run in one takes many page faults. So
 * entries get their variants in batches, or once so many inputs have gone by.
 */
#define BATCH_SIZE 32
#define BATCH_PATIENCE 512

static struct metered_runner *runner_of(const struct heap_checks *checks)
{
    return checks->crashes->findings->runner;
}

static bool has_arena(const struct heap_checks *checks)
{
    return checks->checked.link.control && runner_of(checks)->options->heap_guard == GUARD_AUTO;
}

static bool detects(const struct heap_checks *checks, enum detection detection)
{
    return runner_of(checks)->options->tracer.target.detections & detection;
}

void heap_checks_open(struct heap_checks *checks, struct tracer_options *tracer)
{
    const struct listener *listener = runner_of(checks)->output->listener;
    enum guard_use use = runner_of(checks)->options->heap_guard;
    enum severity severity =
        use == GUARD_ALWAYS || tracer->target.detections ? SEVERITY_WARNING : SEVERITY_NOTE;
    struct error why;

    checks->checked.crashes = checks->strict.crashes = checks->crashes;
    checks->strict.corpus = checks->corpus;
    if (use != GUARD_OFF && guard_open(tracer, &checks->guard, &why) && why.cause[0])
        listener_say(listener, severity, "%s", why.cause);
    checks->crashes->guard = checks->guard;
    if (!checks->guard)
        return;
    bool is_static = guard_preload(checks->guard)->program;
    if (is_static && detects(checks, DETECT_UNSET))
        listener_say(listener, SEVERITY_WARNING, GUARD_NO_UNSET_IF_STATIC);
    if (is_static && use != GUARD_QUEUE)
        listener_say(listener, severity,
                     "the program is linked statically, so the heap guard checks only its queue "
                     "and a share of its runs");
    else if (use != GUARD_QUEUE &&
             checked_runs_open(&checks->checked, use == GUARD_ALWAYS, tracer, &why))
        listener_warn_of(listener, &why);
}

void heap_checks_close(struct heap_checks *checks)
{
    checked_runs_close(&checks->checked);
    strict_runs_free(&checks->strict);
    hits_free(&checks->zeroed);
    hits_free(&checks->parted);
    guard_close(checks->guard);
}

bool heap_checks_vary(struct heap_checks *checks)
{
    if (!has_arena(checks))
        return false;
    checks->checked.next = rotation_next(&checks->checked.rotation);
    checks->wants_cost |=
        rotation_wants_cost(&checks->checked.rotation) && !runner_of(checks)->options->repeatable;
    return checks->checked.next != VARIANT_USUAL;
}

void heap_checks_note(struct heap_checks *checks, const struct run *run)
{
    checks->is_sound = run_is_sound(run);
    if (checks->guard)
        strict_runs_note(&checks->strict, run);
}

static int run_variant(struct heap_checks *checks, struct bytes input, enum variant variant,
                       const struct origin *origin, struct run *run, struct error *err)
{
    struct metered_runner *runner = runner_of(checks);

    if (checked_runs_run(&checks->checked, input, variant, runner->timeout_ms, run, err))
        return -1;
    metered_charge(runner, metered_cost_us(runner, run));
    if (run->ending.outcome != OUTCOME_CRASHED)
        return 0;
    return crashes_take(checks->crashes, input, run, output_meta(runner->output, origin), err);
}

/* Adds the edges that `a` takes more often than `b` to those that have parted; true if one is new.
 */
static bool parts_anew(struct heap_checks *checks, const struct hits *a, const struct hits *b)
{
    size_t n_known = checks->parted.n_touched;

    hits_reserve(&checks->parted, a->capacity);
    for (size_t i = 0; i < a->n_touched; i++)
        if (a->count[a->touched[i]] > hits_on(b, a->touched[i]))
            hits_add(&checks->parted, a->touched[i], 1);
    return checks->parted.n_touched > n_known;
}

static int compare_contents(struct heap_checks *checks, struct bytes input,
                            const struct origin *origin, struct error *err)
{
    struct run run;

    if (run_variant(checks, input, VARIANT_END, origin, &run, err))
        return -1;
    if (!run_is_sound(&run) || run.quality != TRACE_COMPLETE)
        return 0;
    hits_copy(&checks->zeroed, run.hits);
    if (run_variant(checks, input, VARIANT_PATTERN, origin, &run, err))
        return -1;
    if (!run_is_sound(&run) || run.quality != TRACE_COMPLETE)
        return 0;
    bool is_new = parts_anew(checks, run.hits, &checks->zeroed);
    is_new |= parts_anew(checks, &checks->zeroed, run.hits);
    return is_new ? strict_runs_examine(&checks->strict, input, GUARD_END, origin, err) : 0;
}

/* Only a strict run can tell a leak from a block that is still in use, or say where it was made. */
static int follow_live_blocks(struct heap_checks *checks, struct bytes input,
                              const struct origin *origin, struct error *err)
{
    const uint64_t *live = checks->checked.link.control->live_tags;

    if (!detects(checks, DETECT_LEAKS) ||
        memcmp(checks->live_tags, live, sizeof(checks->live_tags)) == 0)
        return 0;
    memcpy(checks->live_tags, live, sizeof(checks->live_tags));
    return strict_runs_examine(&checks->strict, input, GUARD_END, origin, err);
}

static int vary_entry(struct heap_checks *checks, entry_id index, struct error *err)
{
    static const enum variant variants[] = {VARIANT_START, VARIANT_PATTERN, VARIANT_UNCHECKED};
    struct origin origin = strict_runs_origin(&checks->strict, index);
    struct bytes input;
    struct run run;
    bool failed = false;

    if (queue_read_for_target(&checks->corpus->queue, index, &input, err))
        return 0;
    metered_allow_for(runner_of(checks), corpus_entry(checks->corpus, index)->wall_us);
    for (size_t i = 0; i < COUNT_OF(variants) && !failed; i++)
        failed = run_variant(checks, input, variants[i], &origin, &run, err);
    failed = failed ||
             (detects(checks, DETECT_UNSET) && compare_contents(checks, input, &origin, err)) ||
             crashes_settle(checks->crashes, &origin, err);
    free(input.data);
    return failed ? -1 : 0;
}

static int vary_entries(struct heap_checks *checks, struct error *err)
{
    struct metered_runner *runner = runner_of(checks);
    size_t n_waiting = checks->corpus->queue.entries.count - checks->n_varied;
    unsigned timeout_ms = runner->timeout_ms;
    int result = 0;

    if (n_waiting == 0 ||
        (n_waiting < BATCH_SIZE && checks->n_varied && ++checks->n_waited < BATCH_PATIENCE))
        return 0;
    checks->n_waited = 0;
    for (size_t n_done = 0; n_done < BATCH_SIZE && n_waiting-- && result == 0;) {
        entry_id index = checks->n_varied++;
        if (index < checks->n_resumed && !strict_runs_lack(&checks->strict, index))
            continue;
        result = corpus_entry(checks->corpus, index)->retired ? 0 : vary_entry(checks, index, err);
        n_done++;
    }
    runner->timeout_ms = timeout_ms;
    return result;
}

/* By the clock, and so not in a campaign that is to be repeatable. */
static int measure_cost(struct heap_checks *checks, struct bytes input, const struct origin *origin,
                        struct error *err)
{
    struct rotation *rotation = &checks->checked.rotation;
    uint64_t least_us[2] = {UINT64_MAX, UINT64_MAX};
    struct run run;

    for (int i = 0; i < 4; i++) {
        uint64_t start_us = clock_now_us();
        if (run_variant(checks, input, i / 2 ? VARIANT_END : VARIANT_UNCHECKED, origin, &run, err))
            return -1;
        least_us[i / 2] = MIN(least_us[i / 2], clock_now_us() - start_us);
    }
    rotation_add_cost(rotation, least_us[1], least_us[0]);
    if (rotation->is_dear && !checks->told_of_cost)
        listener_say(runner_of(checks)->output->listener, SEVERITY_NOTE,
                     "checking its heap makes a run of this program %.1f times as long, so the "
                     "queue and a share of the runs are checked",
                     rotation->cost);
    checks->told_of_cost |= rotation->is_dear;
    return 0;
}

static int step_arena(struct heap_checks *checks, struct bytes input, const struct origin *origin,
                      struct error *err)
{
    struct metered_runner *runner = runner_of(checks);
    bool is_sound = checks->is_sound;

    if (checks->checked.link.control->lacks_arena && !checks->told_of_space) {
        listener_say(runner->output->listener, SEVERITY_WARNING,
                     "there is no address space for the heap guard's arena, so it checks only the "
                     "queue and a share of the runs; raise `ulimit -v`");
        checks->told_of_space = true;
    }
    if (follow_live_blocks(checks, input, origin, err) ||
        (is_sound && detects(checks, DETECT_UNSET) && checks->n_steps % UNSET_INTERVAL == 0 &&
         compare_contents(checks, input, origin, err)) ||
        (is_sound && checks->wants_cost && measure_cost(checks, input, origin, err)) ||
        crashes_settle(checks->crashes, origin, err))
        return -1;
    checks->wants_cost &= !is_sound;
    return vary_entries(checks, err);
}

int heap_checks_step(struct heap_checks *checks, struct bytes input, const struct origin *origin,
                     struct error *err)
{
    if (!checks->guard)
        return 0;
    if (checks->n_steps++ == 0)
        checks->n_resumed = checks->corpus->queue.entries.count;
    return (has_arena(checks) && step_arena(checks, input, origin, err)) ||
                   strict_runs_step(&checks->strict, input, origin, err)
               ? -1
               : 0;
}

void heap_checks_finish(struct heap_checks *checks)
{
    const struct listener *listener = runner_of(checks)->output->listener;
    struct origin origin = origin_outside("guard", NULL);
    struct error err;
    size_t count = 0;

    if (!checks->guard)
        return;
    checks->n_waited = BATCH_PATIENCE;
    if ((crashes_settle(checks->crashes, &origin, &err) ||
         (has_arena(checks) && vary_entries(checks, &err))) &&
        !deadline_is_overdue())
        listener_warn_of(listener, &err);
    for (entry_id index = has_arena(checks) ? checks->n_varied : 0;
         index < checks->corpus->queue.entries.count; index++)
        count += strict_runs_lack(&checks->strict, index);
    if (count)
        listener_say(listener, SEVERITY_NOTE,
                     "entries that still wait for the heap guard: %zu; it goes on with them when "
                     "the campaign is resumed",
                     count);
}
