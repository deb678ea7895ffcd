#include "fuzz/campaign.h"

#include "base/deadline.h"
#include "fuzz/affinity.h"
#include "fuzz/intake.h"
#include "fuzz/ptfuzz.h"
#include "fuzz/recheck.h"
#include "fuzz/setup.h"
#include "fuzz/stage.h"

/* AFL's figures: the limit for seeds and for hangs, and the step of a worked-out timeout. */
#define DEFAULT_TIMEOUT_MS 1000
#define TIMEOUT_STEP_MS 20
#define MAX_TIMEOUT_MS (24 * 3600 * 1000)

struct campaign_options campaign_defaults(void)
{
    return (struct campaign_options){
        .cpu = PIN_TO_FREE_CORE,
        .hang_timeout_ms = DEFAULT_TIMEOUT_MS,
        .name = "default",
        .paced = true,
        .min_size = 1,
        .max_size = MAX_INPUT_SIZE,
    };
}

static int pin(const struct campaign *campaign, struct error *err)
{
    int cpu = campaign->options->cpu;

    if (cpu == PIN_TO_FREE_CORE && affinity_pin_free() < 0)
        listener_say(campaign->listener, SEVERITY_WARNING,
                     "every core has a process pinned to it, so this one shares and runs slower");
    return cpu >= 0 ? affinity_pin(cpu, err) : 0;
}

static int open_runner(struct campaign *campaign, struct error *err)
{
    const struct campaign_options *options = campaign->options;
    struct tracer_options tracer = options->tracer;
    char why_soft[512] = "";

    if (options->vet_tracer && options->vet_tracer(&tracer, why_soft, sizeof(why_soft), err))
        return -1;
    if (why_soft[0])
        listener_say(campaign->listener, SEVERITY_WARNING, "using the soft tracer: %s", why_soft);
    tracer.target.pins = &campaign->pins;
    campaign->executor.native.options = tracer;
    guarding_open(campaign, &tracer);
    return runner_open(&tracer, campaign->risky, &campaign->executor.runner, err);
}

static int open_parts(struct campaign *campaign, struct error *err)
{
    const struct campaign_options *options = campaign->options;
    const struct listener *listener = campaign->listener;

    campaign->executor = (struct executor){.native.heap_guard = options->heap_guard,
                                           .repeatable = options->repeatable,
                                           .paced = options->paced,
                                           .stats = &campaign->stats,
                                           .listener = listener};
    if (options->hashes_edges)
        campaign->executor.hashed = mem_alloc(1, sizeof(struct ptfuzz_map));
    campaign->findings.executor = &campaign->executor;
    campaign->crashes.findings = campaign->hangs.findings = &campaign->findings;
    judge_start_afresh(campaign);
    for (size_t i = 0; i < options->n_dictionaries; i++)
        if (dictionary_load(&campaign->dictionary, options->dictionaries[i], listener, err))
            return -1;
    if (options->n_dictionaries)
        listener_say(listener, SEVERITY_NOTE, "dictionary tokens: %zu",
                     campaign->dictionary.tokens.count);
    if (risky_list_load(options->risky_path, &campaign->risky, err) || pin(campaign, err) ||
        open_runner(campaign, err))
        return -1;
    return 0;
}

static void close_parts(struct campaign *campaign)
{
    if (campaign->options->is_main && campaign->queue.folder)
        folder_remove(campaign->folder, MAIN_NODE_FILE);
    solve_stage_free(campaign->solver);
    native_close(&campaign->executor.native);
    if (campaign->executor.runner)
        runner_close(campaign->executor.runner);
    guard_close(campaign->executor.guard);
    ptfuzz_free(campaign->executor.hashed);
    folder_close(campaign->folder);
    hits_free(&campaign->first_hits);
    progress_free(&campaign->progress);
    sync_free(&campaign->sync);
    reach_free(&campaign->reach);
    power_free(&campaign->power);
    schedule_free(campaign->schedule);
    coverage_free(&campaign->coverage);
    queue_free(&campaign->queue);
    crashes_free(&campaign->crashes);
    hangs_free(&campaign->hangs);
    findings_free(&campaign->findings);
    pins_free(&campaign->pins);
    chronicle_free(&campaign->chronicle);
    manifest_free(&campaign->manifest);
    dictionary_free(&campaign->dictionary);
    risky_list_free(campaign->risky);
}

static void set_timeout(struct campaign *campaign, uint64_t timeout_ms)
{
    const struct campaign_options *options = campaign->options;
    struct executor *executor = &campaign->executor;

    if (options->timeout_ms && (!options->timeout_is_cap || timeout_ms > options->timeout_ms))
        timeout_ms = options->timeout_ms;
    executor->timeout_ms = executor->usual_timeout_ms = (unsigned)MIN(timeout_ms, MAX_TIMEOUT_MS);
    executor->patience_ms = MAX(executor->timeout_ms, options->hang_timeout_ms);
    executor->most_timeout_ms = options->timeout_ms ? options->timeout_ms : executor->patience_ms;
}

/* AFL's rule, with room for the slowest seed to be twice as slow. */
static uint64_t timeout_for(const struct timing *timing)
{
    uint64_t mean_us = timing->total_us / MAX(timing->count, 1);
    uint64_t limit_us = mean_us * (mean_us > 50000 ? 2 : mean_us > 10000 ? 3 : 5);

    return (MAX(limit_us, 2 * timing->longest_us) / 1000 / TIMEOUT_STEP_MS + 1) * TIMEOUT_STEP_MS;
}

static void introduce(struct campaign *campaign)
{
    const struct campaign_options *options = campaign->options;
    struct stats *stats = &campaign->stats;

    stats_set_text(stats->afl_banner,
                   options->banner ? options->banner : file_name(options->tracer.target.argv[0]));
    stats_set_text(stats->metric, accounting_name(options->accounting));
    stats_set_text(stats->power_schedule, power_schedule_name(options->power));
    progress_start(campaign);
    /* A resumed campaign must not repeat the random choices of its first start. */
    campaign->rng.state = hash_mix(options->seed) + hash_mix(stats->execs_done);
}

static int fill_queue(struct campaign *campaign, struct error *err)
{
    const struct campaign_options *options = campaign->options;
    bool resumes, changed = false;
    struct timing timing = {0};

    setup_describe(campaign);
    if (setup_claim(campaign, &resumes, err) || (resumes && resume_read(campaign, &changed, err)))
        return -1;
    campaign->queue = (struct queue){campaign->folder, .cache_limit = QUEUE_CACHE_SIZE};
    campaign->executor.folder = campaign->folder;
    introduce(campaign);

    uint64_t old_timeout_ms = campaign->stats.exec_timeout;
    set_timeout(campaign, MAX(old_timeout_ms, MAX(options->timeout_ms, DEFAULT_TIMEOUT_MS)));
    if (old_timeout_ms && !changed)
        set_timeout(campaign, old_timeout_ms);
    if (setup_write(campaign, err) || (resumes && resume_replay(campaign, &timing, err)))
        return -1;
    campaign->progress.first_exec = campaign->stats.execs_done;
    /* A campaign that was stopped among its seeds goes on with them. */
    if (!campaign->chronicle.seeded && !campaign->end && campaign->manifest.seeds_path &&
        seeds_load(campaign,
                   options->seeds_path ? options->seeds_path : campaign->manifest.seeds_path,
                   &timing, err))
        return -1;
    if (!old_timeout_ms || changed)
        set_timeout(campaign, timeout_for(&timing));
    return 0;
}

static int pick_entry(struct campaign *campaign, size_t *entries_at_cycle, entry_id *index,
                      struct error *err)
{
    struct stats *stats = &campaign->stats;

    *index = schedule_next(campaign->schedule, &campaign->rng);
    if (*index == ENTRY_NONE) {
        error_set(err, "no entry of the queue can be fuzzed: each crashes, times out, gives no "
                       "whole trace or is gone");
        return error_remedy(err, "check the program and its arguments, or raise -t");
    }
    uint64_t cycles = schedule_position(campaign->schedule).cycles;
    if (cycles > stats->cycles_done) {
        bool found = campaign->queue.entries.count > *entries_at_cycle;
        stats->cycles_wo_finds = found ? 0 : stats->cycles_wo_finds + cycles - stats->cycles_done;
        stats->cycles_done = cycles;
        *entries_at_cycle = campaign->queue.entries.count;
    }
    stats->cur_item = *index;
    campaign->progress.culling = schedule_turn(campaign->schedule);
    return 0;
}

static int fuzz(struct campaign *campaign, struct error *err)
{
    struct round round = {.input.data = mem_alloc(MAX_INPUT_SIZE, 1),
                          .scratch = mem_alloc(MAX_INPUT_SIZE, 1)};
    size_t entries_at_cycle = campaign->queue.entries.count;
    bool failed = progress_begin_fuzzing(campaign, err) || sync_run(campaign, err) ||
                  progress_step(campaign, err);

    while (!failed && !campaign->end) {
        entry_id index;
        failed = pick_entry(campaign, &entries_at_cycle, &index, err) ||
                 stage_run_round(campaign, index, &round, err) || recheck_queue(campaign, err);
    }
    free(round.scratch);
    free(round.input.data);
    return failed ? -1 : 0;
}

int campaign_run(const struct campaign_options *options, const struct listener *listener,
                 enum campaign_end *end, struct error *err)
{
    struct campaign *campaign = mem_alloc(1, sizeof(*campaign));
    struct error later;

    campaign->options = options;
    campaign->listener = listener;
    bool failed = setup_check(options, err) || open_parts(campaign, err) ||
                  fill_queue(campaign, err) || (!campaign->end && fuzz(campaign, err));
    if (failed && deadline_is_overdue()) { /* it was cut short, and what it held is saved */
        failed = false;
        campaign->end = options->stop && *options->stop ? END_INTERRUPTED : END_TIME;
    }
    guarding_finish(campaign);
    failed |= progress_finish(campaign, failed ? &later : err) != 0;
    *end = campaign->end;
    close_parts(campaign);
    free(campaign);
    deadline_clear();
    return failed ? -1 : 0;
}
