/* Puts the parts of a campaign together, and runs its loop. No other file knows them all. */
#include "fuzz/campaign.h"

#include "base/affinity.h"
#include "base/deadline.h"
#include "fuzz/intake.h"
#include "fuzz/libipt_backlog.h"
#include "fuzz/setup.h"
#include "fuzz/stages/round.h"
#include "target/pins.h"

/* AFL's figures: the limit for seeds and for hangs, and the step of a worked-out timeout. */
#define DEFAULT_TIMEOUT_MS 1000
#define TIMEOUT_STEP_MS 20

struct campaign {
    const struct campaign_options *options;
    struct risky_list *risky;
    struct dictionary dictionary;
    struct mutators mutators;
    struct rng rng;
    struct pins pins;

    struct output output;
    struct metered_runner runner;
    struct corpus corpus;
    struct findings findings;
    struct crashes crashes;
    struct hangs hangs;
    struct heap_checks checks;
    struct progress progress;
    struct evaluator evaluator;
    struct sync sync;
};

struct campaign_options campaign_defaults(void)
{
    return (struct campaign_options){
        .cpu = PIN_TO_FREE_CORE,
        .hang_timeout_ms = DEFAULT_TIMEOUT_MS,
        .name = "default",
        .libipt_share = 1.0 / 64,
        .long_run_share = 1.0 / 32,
        .stage_slack = 3,
        .min_size = 1,
        .max_size = MAX_INPUT_SIZE,
    };
}

static void connect_parts(struct campaign *c)
{
    c->runner = metered_create(c->options, &c->output);
    c->runner.mutators = &c->mutators;
    c->corpus = (struct corpus){
        c->options, .queue = {.mutators = &c->mutators, .cache_limit = QUEUE_CACHE_SIZE}};
    corpus_forget(&c->corpus);
    c->findings.runner = &c->runner;
    crashes_init(&c->crashes, &c->findings);
    c->hangs.findings = &c->findings;
    c->checks = (struct heap_checks){.crashes = &c->crashes, .corpus = &c->corpus};
    c->progress =
        (struct progress){.runner = &c->runner, .corpus = &c->corpus, .findings = &c->findings};
    c->evaluator = (struct evaluator){&c->runner, &c->corpus, &c->crashes,
                                      &c->hangs,  &c->checks, .progress = &c->progress};
    c->sync.evaluator = &c->evaluator;
}

static int pin(int cpu, const struct listener *listener, struct error *err)
{
    if (cpu == PIN_TO_FREE_CORE && affinity_pin_free() < 0)
        listener_say(listener, SEVERITY_WARNING,
                     "every core has a process pinned to it, so this one shares and runs slower");
    return cpu >= 0 ? affinity_pin(cpu, err) : 0;
}

static int open_target(struct campaign *campaign, struct error *err)
{
    const struct campaign_options *options = campaign->options;
    const struct listener *listener = campaign->output.listener;
    struct metered_runner *runner = &campaign->runner;
    struct tracer_options tracer = options->tracer;
    char why_soft[512] = "";

    if (options->vet_tracer && options->vet_tracer(&tracer, why_soft, sizeof(why_soft), err))
        return -1;
    if (why_soft[0])
        listener_say(listener, SEVERITY_WARNING, "using the soft tracer: %s", why_soft);
    tracer.target.pins = &campaign->pins;
    heap_checks_open(&campaign->checks, &tracer);
    if (runner_open(&tracer, campaign->risky, &runner->inner, err))
        return -1;
    runner_remember_traces(runner->inner);
    campaign->corpus.table = runner_edges(runner->inner);
    if (options->focus)
        campaign->corpus.focus.distances = distances_create(options->focus, runner->inner, &tracer);
    setup_describe(&campaign->output.manifest, options, runner_choice(runner->inner)->program_path);
    tracer.target.argv = campaign->output.manifest.target.argv;
    campaign->findings.analyzer = analyzer_create(
        &tracer, campaign->checks.guard ? GUARD_QUEUE : GUARD_OFF, campaign->checks.guard);
    return 0;
}

static int open_mutators(struct campaign *campaign, struct error *err)
{
    const struct campaign_options *options = campaign->options;
    struct mutators *mutators = &campaign->mutators;

    mutators->min_size = options->min_size;
    mutators->max_size = options->max_size;
    if (mutators_open(mutators, options->mutator_libraries, (uint32_t)hash_mix(options->seed), err))
        return -1;
    for (size_t i = 0; i < mutators->list.count; i++)
        listener_say(campaign->output.listener, SEVERITY_NOTE, "custom mutator: %s",
                     mutators->list.items[i].path);
    if (!options->only_custom_mutators || mutators_have(mutators, HOOK_FUZZ))
        return 0;
    error_set(err, "AFL_CUSTOM_MUTATOR_ONLY is set, but no library has afl_custom_fuzz");
    return error_remedy(err, "name one in AFL_CUSTOM_MUTATOR_LIBRARY, or unset the variable");
}

static int open_parts(struct campaign *campaign, struct error *err)
{
    const struct campaign_options *options = campaign->options;
    const struct listener *listener = campaign->output.listener;

    for (size_t i = 0; i < options->n_dictionaries; i++)
        if (dictionary_load(&campaign->dictionary, options->dictionaries[i], listener, err))
            return -1;
    if (options->n_dictionaries)
        listener_say(listener, SEVERITY_NOTE, "dictionary tokens: %zu",
                     campaign->dictionary.tokens.count);
    if (risky_list_load(options->risky_path, &campaign->risky, err) ||
        pin(options->cpu, listener, err) || open_mutators(campaign, err))
        return -1;
    campaign->progress.risky = campaign->risky;
    return open_target(campaign, err);
}

static void close_parts(struct campaign *campaign)
{
    if (campaign->options->is_main && campaign->corpus.queue.folder)
        folder_remove(campaign->output.folder, MAIN_NODE_FILE);
    analyzer_close(campaign->findings.analyzer);
    runner_close(campaign->runner.inner);
    heap_checks_close(&campaign->checks);
    hits_free(&campaign->evaluator.first_hits);
    sync_free(&campaign->sync);
    corpus_free(&campaign->corpus);
    crashes_free(&campaign->crashes);
    hangs_free(&campaign->hangs);
    findings_free(&campaign->findings);
    pins_free(&campaign->pins);
    output_close(&campaign->output);
    mutators_close(&campaign->mutators);
    dictionary_free(&campaign->dictionary);
    risky_list_free(campaign->risky);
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
    struct stats *stats = &campaign->output.stats;

    stats_set_text(stats->afl_banner,
                   options->banner ? options->banner : file_name(options->tracer.target.argv[0]));
    stats_set_text(stats->target, options->focus ? options->focus : "");
    stats_set_text(stats->metric, accounting_name(options->accounting));
    stats_set_text(stats->power_schedule, power_schedule_name(options->power));
    progress_start(&campaign->progress);
    /* A resumed campaign must not repeat the random choices of its first start. */
    campaign->rng.state = hash_mix(options->seed) + hash_mix(stats->execs_done);
}

static int fill_queue(struct campaign *campaign, struct error *err)
{
    const struct campaign_options *options = campaign->options;
    struct output *output = &campaign->output;
    bool resumes, changed = false;
    struct timing timing = {0};

    if (setup_claim(output, options, &resumes, err) ||
        (resumes && resume_read(&campaign->findings, &changed, err)))
        return -1;
    campaign->corpus.queue.folder = output->folder;
    introduce(campaign);

    uint64_t old_timeout_ms = output->stats.exec_timeout;
    bool keeps_timeout = old_timeout_ms && !changed;
    metered_set_timeout(&campaign->runner,
                        keeps_timeout
                            ? old_timeout_ms
                            : MAX(old_timeout_ms, MAX(options->timeout_ms, DEFAULT_TIMEOUT_MS)));
    if (setup_write(output, options, err) ||
        (resumes && resume_replay(&campaign->evaluator, &timing, err)))
        return -1;
    campaign->progress.first_exec = output->stats.execs_done;
    /* A campaign that was stopped among its seeds goes on with them. */
    if (!output->journal.seeded && !campaign->progress.end && output->manifest.seeds_path &&
        seeds_load(&campaign->evaluator,
                   options->seeds_path ? options->seeds_path : output->manifest.seeds_path, &timing,
                   err))
        return -1;
    if (!keeps_timeout)
        metered_set_timeout(&campaign->runner, timeout_for(&timing));
    return 0;
}

static int pick_entry(struct campaign *campaign, size_t *entries_at_cycle, entry_id *index,
                      struct error *err)
{
    struct stats *stats = &campaign->output.stats;

    *index = schedule_next(campaign->corpus.schedule, &campaign->rng);
    if (*index == ENTRY_NONE) {
        error_set(err, "no entry of the queue can be fuzzed: each crashes, times out, gives no "
                       "whole trace or is gone");
        return error_remedy(err, "check the program and its arguments, or raise -t");
    }
    uint64_t cycles = schedule_position(campaign->corpus.schedule).cycles;
    if (cycles > stats->cycles_done) {
        bool found = campaign->corpus.queue.entries.count > *entries_at_cycle;
        stats->cycles_wo_finds = found ? 0 : stats->cycles_wo_finds + cycles - stats->cycles_done;
        stats->cycles_done = cycles;
        *entries_at_cycle = campaign->corpus.queue.entries.count;
    }
    campaign->progress.culling = schedule_turn(campaign->corpus.schedule);
    return 0;
}

static int run_round(struct campaign *campaign, struct round *round, size_t *entries_at_cycle,
                     struct error *err)
{
    struct focus *focus = &campaign->corpus.focus;
    entry_id index = focus_next(focus, campaign->corpus.queue.entries.items);
    uint64_t start_us = metered_now_us(&campaign->runner);
    bool is_focused = index != ENTRY_NONE;

    if (!is_focused && pick_entry(campaign, entries_at_cycle, &index, err))
        return -1;
    campaign->output.stats.cur_item = index;
    int result = round_run(round, index, err);
    focus_charge(focus, is_focused, metered_now_us(&campaign->runner) - start_us);
    return result;
}

static int fuzz(struct campaign *campaign, struct error *err)
{
    struct progress *progress = &campaign->progress;
    struct round round = {campaign->options, &campaign->evaluator, &campaign->sync, &campaign->rng,
                          .dictionary = &campaign->dictionary};
    size_t entries_at_cycle = campaign->corpus.queue.entries.count;
    bool failed = progress_begin_fuzzing(progress, err) || sync_run(&campaign->sync, err) ||
                  progress_step(progress, err);

    while (!failed && !progress->end) {
        failed = run_round(campaign, &round, &entries_at_cycle, err) ||
                 libipt_backlog_work(&campaign->runner, &campaign->corpus, progress, err);
    }
    round_free(&round);
    heap_checks_finish(&campaign->checks);
    return failed ? -1 : 0;
}

int campaign_run(const struct campaign_options *options, const struct listener *listener,
                 enum campaign_end *end, struct error *err)
{
    struct campaign *campaign = mem_alloc(1, sizeof(*campaign));
    struct progress *progress = &campaign->progress;
    struct error later;

    campaign->options = options;
    campaign->output.listener = listener;
    connect_parts(campaign);
    bool failed = setup_check(options, err) || open_parts(campaign, err) ||
                  fill_queue(campaign, err) || (!progress->end && fuzz(campaign, err));
    if (failed && deadline_is_overdue()) { /* it was cut short, and what it held is saved */
        failed = false;
        progress->end = options->stop && *options->stop ? END_INTERRUPTED : END_TIME;
    }
    failed |= progress_finish(progress, failed ? &later : err) != 0;
    *end = progress->end;
    close_parts(campaign);
    free(campaign);
    deadline_clear();
    return failed ? -1 : 0;
}
