#include "triage/stall.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "triage/growth_watch.h"
#include "triage/identity.h"
#include "triage/loop_watch.h"

#define MIB (UINT64_C(1) << 20)
/* A run that holds this much is a blow-up, even if it would end in time. */
#define HUGE_RESIDENT (1024 * MIB)
/* A late run is one if it has filled the first, and one place has asked for the second. */
#define LARGE_RESIDENT (64 * MIB)
#define LARGE_ALLOCATION (512 * MIB)
/* The second run stops at each system call, and should get further than the first. */
#define GROWTH_SLOWDOWN 3
/* Most hang files of a campaign are in a few loops, and need not each be waited for. */
#define GLANCE_MS 400
/* A function this small and this popular that allocates is taken for an xmalloc. */
#define WRAPPER_BLOCKS 10
#define WRAPPER_CALLERS 3

void stalls_free(struct stalls *stalls)
{
    map_free(&stalls->confirmed);
}

static void word_hang(struct crash *crash, unsigned timeout_ms)
{
    const struct site *place = crash_place(crash);
    const char *where = crash->is_in_loop               ? "in the loop that begins here"
                        : !place                        ? "running"
                        : crash_recurs_at(crash, place) ? "in this recursion"
                                                        : "waiting or working here";

    snprintf(crash->message, sizeof(crash->message), "still %s after %u ms", where, timeout_ms);
}

/* A program that makes very many system calls may not get far while it is watched. */
static void word_blow_up(struct crash *crash)
{
    if (crash->block_size && crash->block_size < LARGE_ALLOCATION)
        snprintf(crash->message, sizeof(crash->message),
                 "memory filled; while it was watched, most went here: %" PRIu64 " MiB",
                 (crash->block_size + MIB / 2) / MIB);
    else if (crash->block_size)
        snprintf(crash->message, sizeof(crash->message), "%" PRIu64 " MiB allocated here",
                 (crash->block_size + MIB / 2) / MIB);
    else
        snprintf(crash->message, sizeof(crash->message),
                 "memory filled, by no allocation that was seen");
}

static void skip_unnamed_wrappers(struct graphs *graphs, struct crash *crash)
{
    struct graph_function function;
    uint64_t head;

    for (size_t i = 0; i + 1 < crash->stack.count; i++) {
        struct site *site = &crash->stack.of[i];
        if (!crash_site_is_own(crash, site))
            continue;
        if (!graphs_find(graphs, crash, site, &function) ||
            function.outline->functions[function.index].block_count > WRAPPER_BLOCKS ||
            graphs_loop_heads(function, &head, 1) ||
            identity_of(graphs, crash, site, false).n_callers < WRAPPER_CALLERS)
            return;
        site->is_run_time = true;
    }
}

/* No graph has a loop that goes through tail calls, computed jumps or longjmp; the trace has. */
static void find_loop_in_trace(struct stalls *stalls, struct bytes input, unsigned timeout_ms,
                               struct finding *finding)
{
    struct crash *crash = &finding->seen.crash;
    const struct site *place = crash_place(crash);
    struct branches branches;
    struct error untraceable;

    if (!place || crash_recurs_at(crash, place))
        return;
    analyzer_set_timeout(stalls->analyzer, timeout_ms);
    if (analyzer_trace(stalls->analyzer, input, finding, &branches, &untraceable) == 0 &&
        branches.has_loop) {
        crash->stack.count -= (size_t)(place - crash->stack.of);
        memmove(crash->stack.of, place, crash->stack.count * sizeof(*place));
        crash->stack.of[0] = branches.loop;
        crash->is_in_loop = true;
    }
    analyzer_set_timeout(stalls->analyzer, stalls->timeout_ms);
}

/* Whoever raises the limit on memory expects the program to need much. */
static uint64_t huge_resident(const struct target *target)
{
    return target->no_memory_limit ? 0 : MAX(HUGE_RESIDENT, target->memory_limit_mb * MIB / 2);
}

/* Makes the hang a blow-up, if it is one. */
static int watch_growth(struct stalls *stalls, struct bytes input, unsigned timeout_ms,
                        struct inspection *seen, struct error *err)
{
    struct supervisor *supervisor = analyzer_supervisor(stalls->analyzer);
    struct crash *growth = mem_alloc(1, sizeof(*growth));
    bool failed =
        supervisor_feed(supervisor, input, true, err) ||
        growth_watch_run(supervisor, GROWTH_SLOWDOWN * timeout_ms, HUGE_RESIDENT, growth, err);

    if (!failed && (seen->out_of_memory || growth->block_size >= LARGE_ALLOCATION)) {
        seen->crash = *growth;
        skip_unnamed_wrappers(stalls->graphs, &seen->crash);
        word_blow_up(&seen->crash);
    }
    free(growth);
    return failed ? -1 : 0;
}

static int watch(struct stalls *stalls, struct bytes input, unsigned timeout_ms,
                 struct finding *out, bool *may_crash, struct error *err)
{
    struct supervisor *supervisor = analyzer_supervisor(stalls->analyzer);
    const struct loop_watch_limits limits = {timeout_ms, LARGE_RESIDENT,
                                             huge_resident(&supervisor->launch.target)};
    struct inspection *seen = &out->seen;
    struct loop_watch_result result;
    uint64_t start_us = clock_now_us();

    if (supervisor_feed(supervisor, input, true, err) ||
        loop_watch_run(supervisor, stalls->graphs, limits, &result, &seen->crash, err))
        return -1;
    out->is_guarded = false;
    out->is_native = true;
    seen->refusal[0] = '\0';
    seen->out_of_memory = result.ending == WAIT_OUT_OF_MEMORY;
    seen->outcome = result.ending == WAIT_DONE ? OUTCOME_EXITED : OUTCOME_TIMED_OUT;
    *may_crash = result.had_fault || (result.ending == WAIT_DONE &&
                                      clock_now_us() - start_us < GLANCE_MS * UINT64_C(1000));
    if (seen->outcome == OUTCOME_EXITED)
        return 0;
    if ((result.was_large || seen->out_of_memory) &&
        watch_growth(stalls, input, timeout_ms, seen, err))
        return -1;
    if (seen->crash.kind != CRASH_HANG)
        return 0;
    if (result.was_busy && !seen->crash.is_in_loop)
        find_loop_in_trace(stalls, input, timeout_ms, out);
    word_hang(&seen->crash, stalls->timeout_ms);
    return 0;
}

static uint64_t key_of(const struct stalls *stalls, const struct finding *finding)
{
    struct crash_keys keys;

    crash_keys(&finding->seen.crash, stalls->depth, &keys);
    return keys.of[0];
}

int stall_examine(struct stalls *stalls, struct bytes input, struct finding *out, bool *may_crash,
                  struct error *err)
{
    if (stalls->confirmed.count && stalls->timeout_ms > 2 * GLANCE_MS) {
        if (watch(stalls, input, GLANCE_MS, out, may_crash, err))
            return -1;
        if (out->seen.outcome == OUTCOME_EXITED ||
            map_get(&stalls->confirmed, key_of(stalls, out)) != MAP_NONE)
            return 0;
    }
    if (watch(stalls, input, stalls->timeout_ms, out, may_crash, err))
        return -1;
    if (out->seen.outcome == OUTCOME_TIMED_OUT)
        map_put(&stalls->confirmed, key_of(stalls, out), 0);
    return 0;
}

int stall_glance(struct stalls *stalls, struct bytes input, struct finding *out, struct error *err)
{
    return watch(stalls, input, MIN(stalls->timeout_ms, GLANCE_MS), out, &(bool){false}, err);
}
