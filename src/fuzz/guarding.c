#include "fuzz/guarding.h"

#include <string.h>

#include "base/clock.h"
#include "fuzz/judge.h"

/* The guard may have one part in so many of the time, and a little more for the first entries. */
#define ENTRY_SHARE 40
#define SAMPLE_SHARE 64
#define HEAD_START_US 100000
/* Each block costs system calls and a page fault. */
#define SLOWDOWN 10
#define INPUTS_BEFORE_DOUBT 16
/* What stands in for the clock in a repeatable campaign. */
#define MODEL_RUN_US 100
#define MODEL_GUARDED_RUN_US 600
#define MODEL_BLOCK_US 5

static const struct {
    const char *name; /* in the journal */
    enum guard_layout layout;
    bool takes_all; /* or only the seeds and the entries that brought an edge */
} passes[GUARDING_PASSES] = {
    {"guard-end", GUARD_END, false},
    {"guard-end", GUARD_END, true},
    {"guard-start", GUARD_START, true},
};

void guarding_open(struct campaign *campaign, struct tracer_options *tracer)
{
    struct executor *executor = &campaign->executor;
    enum guard_use use = campaign->options->heap_guard;
    struct error why;

    if (use == GUARD_OFF)
        return;
    if (guard_open(tracer, &executor->guard, &why)) {
        if (why.cause[0])
            listener_say(campaign->listener, use == GUARD_ALWAYS ? SEVERITY_WARNING : SEVERITY_NOTE,
                         "%s", why.cause);
        return;
    }
    executor->guards_all = use == GUARD_ALWAYS;
    if (executor->guards_all)
        guard_apply(executor->guard, tracer);
}

static uint64_t time_for_all_us(const struct campaign *campaign)
{
    const struct progress *progress = &campaign->progress;

    if (campaign->options->repeatable)
        return (campaign->stats.execs_done - progress->first_exec) * MODEL_RUN_US;
    return progress->now_us - progress->start_us;
}

static uint64_t own_clock_us(const struct campaign *campaign)
{
    const struct guard *guard = campaign->executor.guard;

    if (!campaign->options->repeatable)
        return clock_now_us();
    return guard_run_count(guard) * MODEL_GUARDED_RUN_US +
           (campaign->executor.guards_all ? 0 : guard_desk(guard)->n_blocks * MODEL_BLOCK_US);
}

static void tell_of_limits(struct campaign *campaign, const struct guard_verdict *verdict)
{
    const struct guard_desk *desk = guard_desk(campaign->executor.guard);
    struct guarding *guarding = &campaign->guarding;

    if (++guarding->n_inputs == INPUTS_BEFORE_DOUBT && desk->n_own_blocks == 0)
        listener_say(campaign->listener, SEVERITY_NOTE,
                     "the target has not called malloc so far; the heap guard cannot see into a "
                     "private allocator");
    if (desk->has_spilled && !guarding->told_of_spill)
        listener_say(campaign->listener, SEVERITY_NOTE,
                     "a run had more blocks than the heap guard can watch; its later ones went "
                     "unguarded");
    if (verdict->outcome == OUTCOME_TIMED_OUT && !guarding->told_of_slowness)
        listener_say(
            campaign->listener, SEVERITY_NOTE,
            "an input timed out under the heap guard, which saw only the start of its run");
    guarding->told_of_spill |= desk->has_spilled;
    guarding->told_of_slowness |= verdict->outcome == OUTCOME_TIMED_OUT;
}

static int examine(struct campaign *campaign, struct bytes input, enum guard_layout layout,
                   const struct origin *origin, struct error *err)
{
    struct executor *executor = &campaign->executor;
    unsigned timeout_ms = MAX(executor->patience_ms, executor->timeout_ms * SLOWDOWN);
    uint64_t start_us = own_clock_us(campaign);
    struct guard_verdict verdict;

    if (guard_examine(executor->guard, input, layout, timeout_ms, &verdict, err))
        return -1;
    campaign->guarding.spent_us += own_clock_us(campaign) - start_us;
    tell_of_limits(campaign, &verdict);
    if (verdict.outcome != OUTCOME_CRASHED)
        return 0;
    return crashes_take_guarded(&campaign->crashes, input, &verdict,
                                judge_dossier(campaign, origin), err);
}

static bool is_waiting(const struct campaign *campaign, size_t pass, entry_id index)
{
    const struct entry *entry = &campaign->queue.entries.items[index];

    return !entry->retired &&
           (passes[pass].takes_all || entry->depth == 1 || strstr(entry->name, ",+cov")) &&
           !(campaign->executor.guards_all && passes[pass].layout == GUARD_END) &&
           !chronicle_has_stage(&campaign->chronicle, entry->id, passes[pass].name);
}

static int examine_entry(struct campaign *campaign, size_t pass, entry_id index, struct error *err)
{
    const struct entry *entry = &campaign->queue.entries.items[index];
    struct origin origin = {"guard", .parent = entry->id, .donor = ID_NONE,
                            .depth = entry->depth + 1};
    struct bytes input;

    /* A file that is gone is reported when its turn to be fuzzed comes. */
    if (folder_read(campaign->folder, entry->name, MAX_INPUT_SIZE, &input, err) || !input.data)
        return 0;
    bool failed = examine(campaign, input, passes[pass].layout, &origin, err) ||
                  journal_note_stage(campaign->folder, &campaign->chronicle, origin.parent,
                                     passes[pass].name, err);
    free(input.data);
    return failed ? -1 : 0;
}

int guarding_step(struct campaign *campaign, struct bytes input, const struct run *run,
                  const struct origin *origin, struct error *err)
{
    struct guarding *guarding = &campaign->guarding;

    if (!campaign->executor.guard || !campaign->progress.fuzzing)
        return 0;
    uint64_t all_us = time_for_all_us(campaign);
    if (guarding->spent_us > HEAD_START_US + all_us / ENTRY_SHARE)
        return 0;
    for (size_t pass = 0; pass < GUARDING_PASSES; pass++) {
        while (guarding->next[pass] < campaign->queue.entries.count) {
            entry_id index = guarding->next[pass]++;
            if (is_waiting(campaign, pass, index))
                return examine_entry(campaign, pass, index, err);
        }
    }
    /* An index that is out of range by a little often takes no new edge. */
    if (guarding->spent_us > all_us / SAMPLE_SHARE || !run_is_sound(run))
        return 0;
    bool at_start = campaign->executor.guards_all || ++guarding->n_samples % 4 == 0;
    return examine(campaign, input, at_start ? GUARD_START : GUARD_END, origin, err);
}

void guarding_finish(const struct campaign *campaign)
{
    size_t count = 0;

    if (!campaign->executor.guard || !campaign->progress.fuzzing)
        return;
    for (entry_id index = campaign->guarding.next[1]; index < campaign->queue.entries.count;
         index++)
        count += is_waiting(campaign, 1, index);
    if (count)
        listener_say(campaign->listener, SEVERITY_NOTE,
                     "entries that still wait for the heap guard: %zu; it goes on with them when "
                     "the campaign is resumed",
                     count);
}
