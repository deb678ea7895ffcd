#include "fuzz/findings/heap_checks.h"

#include <string.h>

/* For entries, and for samples of the mutated inputs. */
#define ENTRY_SHARE (1.0 / 40)
#define SAMPLE_SHARE (1.0 / 64)
#define HEAD_START_US 4000000
/* Each block costs system calls and a page fault. */
#define SLOWDOWN 10
#define INPUTS_BEFORE_DOUBT 16
/* What stands in for the clock in a repeatable campaign. */
#define MODEL_GUARDED_RUN_US 600
#define MODEL_BLOCK_US 5

static const struct {
    const char *name; /* in the journal */
    enum guard_layout layout;
    bool takes_all; /* or only the seeds and the entries that brought an edge */
} passes[STRICT_PASSES] = {
    {"guard-end", GUARD_END, false},
    {"guard-end", GUARD_END, true},
    {"guard-start", GUARD_START, true},
};

static struct metered_runner *runner_of(const struct heap_checks *checks)
{
    return checks->crashes->findings->runner;
}

void heap_checks_open(struct heap_checks *checks, struct tracer_options *tracer)
{
    struct metered_runner *runner = runner_of(checks);
    enum guard_use use = runner->options->heap_guard;
    struct error why;

    if (use != GUARD_OFF && guard_open(tracer, &checks->guard, &why) && why.cause[0])
        listener_say(runner->output->listener,
                     use == GUARD_ALWAYS ? SEVERITY_WARNING : SEVERITY_NOTE, "%s", why.cause);
    runner->guard = use == GUARD_ALWAYS ? checks->guard : NULL;
    tracer->preload = runner->guard ? guard_preload(runner->guard) : NULL;
}

void heap_checks_close(struct heap_checks *checks)
{
    guard_close(checks->guard);
}

void heap_checks_note(struct heap_checks *checks, const struct run *run)
{
    checks->is_sound = run_is_sound(run);
}

static void tell_of_limits(struct heap_checks *checks, const struct guard_verdict *verdict)
{
    const struct guard_control *control = guard_control(checks->guard);

    if (++checks->n_inputs == INPUTS_BEFORE_DOUBT && control->n_own_blocks == 0)
        listener_say(runner_of(checks)->output->listener, SEVERITY_NOTE,
                     "the target has not called malloc so far; the heap guard cannot see into a "
                     "private allocator");
    if (control->has_spilled && !checks->told_of_spill)
        listener_say(runner_of(checks)->output->listener, SEVERITY_NOTE,
                     "a run had more blocks than the heap guard can watch; its later ones went "
                     "unguarded");
    if (verdict->outcome == OUTCOME_TIMED_OUT && !checks->told_of_slowness)
        listener_say(
            runner_of(checks)->output->listener, SEVERITY_NOTE,
            "an input timed out under the heap guard, which saw only the start of its run");
    checks->told_of_spill |= control->has_spilled;
    checks->told_of_slowness |= verdict->outcome == OUTCOME_TIMED_OUT;
}

static int examine(struct heap_checks *checks, struct bytes input, enum guard_layout layout,
                   const struct origin *origin, struct error *err)
{
    struct metered_runner *runner = runner_of(checks);
    unsigned timeout_ms = MAX(runner->patience_ms, runner->timeout_ms * SLOWDOWN);
    uint64_t start_us = metered_now_us(runner);
    uint64_t n_runs = guard_run_count(checks->guard),
             n_blocks = guard_control(checks->guard)->n_blocks;
    struct guard_verdict verdict;

    if (guard_examine(checks->guard, input, layout, timeout_ms, &verdict, err))
        return -1;
    metered_charge(runner,
                   (guard_run_count(checks->guard) - n_runs) * MODEL_GUARDED_RUN_US +
                       (guard_control(checks->guard)->n_blocks - n_blocks) * MODEL_BLOCK_US);
    checks->spent_us += metered_now_us(runner) - start_us;
    tell_of_limits(checks, &verdict);
    if (verdict.outcome != OUTCOME_CRASHED)
        return 0;
    return crashes_take_guarded(checks->crashes, input, &verdict,
                                output_meta(runner->output, origin), err);
}

static bool is_waiting(const struct heap_checks *checks, size_t pass, entry_id index)
{
    const struct entry *entry = &checks->corpus->queue.entries.items[index];

    return !entry->retired &&
           (passes[pass].takes_all || entry->depth == 1 || strstr(entry->name, ",+cov")) &&
           !(runner_of(checks)->guard && passes[pass].layout == GUARD_END) &&
           !journal_has_stage(&runner_of(checks)->output->journal, entry->id, passes[pass].name);
}

static int examine_entry(struct heap_checks *checks, size_t pass, entry_id index, struct error *err)
{
    const struct entry *entry = &checks->corpus->queue.entries.items[index];
    struct origin origin = {"guard", .parent = entry->id, .donor = ID_NONE,
                            .depth = entry->depth + 1};
    struct bytes input;

    /* A file that is gone is reported when its turn to be fuzzed comes. */
    if (queue_read_for_target(&checks->corpus->queue, index, &input, err))
        return 0;
    bool failed =
        examine(checks, input, passes[pass].layout, &origin, err) ||
        output_note_stage(runner_of(checks)->output, origin.parent, passes[pass].name, err);
    free(input.data);
    return failed ? -1 : 0;
}

int heap_checks_step(struct heap_checks *checks, struct bytes input, const struct origin *origin,
                     struct error *err)
{
    if (!checks->guard)
        return 0;
    uint64_t all_us = metered_now_us(runner_of(checks));
    if (!budget_allows(&(struct budget){ENTRY_SHARE, HEAD_START_US, checks->spent_us}, all_us))
        return 0;
    for (size_t pass = 0; pass < STRICT_PASSES; pass++) {
        while (checks->next[pass] < checks->corpus->queue.entries.count) {
            entry_id index = checks->next[pass]++;
            if (is_waiting(checks, pass, index))
                return examine_entry(checks, pass, index, err);
        }
    }
    /* An index that is out of range by a little often takes no new edge. */
    if (!budget_allows(&(struct budget){SAMPLE_SHARE, 0, checks->spent_us}, all_us) ||
        !checks->is_sound)
        return 0;
    bool at_start = runner_of(checks)->guard || ++checks->n_samples % 4 == 0;
    return examine(checks, input, at_start ? GUARD_START : GUARD_END, origin, err);
}

void heap_checks_finish(const struct heap_checks *checks)
{
    size_t count = 0;

    if (!checks->guard)
        return;
    for (entry_id index = checks->next[1]; index < checks->corpus->queue.entries.count; index++)
        count += is_waiting(checks, 1, index);
    if (count)
        listener_say(runner_of(checks)->output->listener, SEVERITY_NOTE,
                     "entries that still wait for the heap guard: %zu; it goes on with them when "
                     "the campaign is resumed",
                     count);
}
