#include "fuzz/progress.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/deadline.h"
#include "fuzz/state.h"

#define SECOND_US UINT64_C(1000000)
#define TICK_US (SECOND_US / 4)
#define TICKS_FOR_SPEED_NOW 8
/* The statistics are also what a resume counts on from, so a kill loses no more than this. */
#define STATS_US (2 * SECOND_US)
/* The plot gets a row for each hundredth of the campaign's age, within these limits. */
#define MIN_PLOT_US (5 * SECOND_US)
#define MAX_PLOT_US (60 * SECOND_US)
#define EXECS_BEFORE_DOUBT 10000

uint64_t progress_age_ms(const struct progress *progress)
{
    return progress->earlier_ms + (clock_now_us() - progress->start_us) / 1000;
}

static void announce(struct campaign *campaign, const struct tracer_choice *choice)
{
    campaign->progress.announced = *choice;
    campaign->listener->chosen(campaign->listener->context, choice);
}

void progress_start(struct campaign *campaign)
{
    struct progress *progress = &campaign->progress;
    struct stats *stats = &campaign->stats;

    stats->execs_done = MAX(stats->execs_done, campaign->chronicle.execs);
    stats->start_time = (uint64_t)time(NULL);
    stats->fuzzer_pid = (uint64_t)getpid();
    progress->earlier_ms = MAX(stats->run_time_ms, campaign->chronicle.time_ms);
    progress->start_us = progress->now_us = progress->last_tick_us = clock_now_us();
    progress->samples[0].time_us = progress->start_us;
    progress->samples[0].execs = stats->execs_done;
    progress->n_samples = 1;
    if (campaign->options->max_seconds)
        deadline_set(campaign->options->max_seconds * SECOND_US);
    announce(campaign, runner_choice(campaign->executor.runner));
}

void progress_free(struct progress *progress)
{
    free(progress->command_line);
}

static double speed_over(const struct progress *progress, size_t ticks)
{
    size_t last = progress->n_samples - 1, first = last - MIN(last, ticks);
    const __typeof__(progress->samples[0]) *from = &progress->samples[first % SPEED_SAMPLES],
                                           *to = &progress->samples[last % SPEED_SAMPLES];

    return (double)(to->execs - from->execs) * 1e6 / (double)MAX(to->time_us - from->time_us, 1);
}

static void update_clocks(struct progress *progress, struct stats *stats)
{
    size_t sample = progress->n_samples++ % SPEED_SAMPLES;

    if (progress->fuzzing)
        stats->culling_ms[progress->culling] +=
            progress->now_us / 1000 - progress->last_tick_us / 1000;
    progress->last_tick_us = progress->samples[sample].time_us = progress->now_us;
    progress->samples[sample].execs = stats->execs_done;
    stats->last_update = (uint64_t)time(NULL);
    stats->run_time_ms = progress_age_ms(progress);
    stats->run_time = stats->run_time_ms / 1000;
    stats->execs_per_sec = (double)stats->execs_done * 1000 / (double)MAX(stats->run_time_ms, 1);
    stats->execs_ps_last_min = speed_over(progress, SPEED_SAMPLES - 1);
    stats->execs_ps_now = speed_over(progress, TICKS_FOR_SPEED_NOW);
}

static void report(struct campaign *campaign)
{
    const struct tracer_choice *choice = runner_choice(campaign->executor.runner);
    struct schedule_summary summary = schedule_summary(campaign->schedule);
    struct stats *stats = &campaign->stats;

    if (choice->exec_mode != campaign->progress.announced.exec_mode ||
        choice->ignores_input != campaign->progress.announced.ignores_input)
        announce(campaign, choice);
    update_clocks(&campaign->progress, stats);
    stats->corpus_count = campaign->queue.entries.count;
    stats->corpus_favored = summary.favoured;
    stats->pending_favs = summary.pending_favoured;
    stats->pending_total = summary.pending;
    stats->record_holders = summary.holders;
    for (int metric = 0; metric < METRIC_COUNT; metric++)
        stats->sensitive[metric] = summary.sensitive[metric];
    stats->edges_found = campaign->coverage.n_reached;
    stats->edges_unstable = campaign->coverage.n_unstable;
    stats->stability = coverage_stability(&campaign->coverage);
    stats->bitmap_cvg = reach_percent(&campaign->reach);
    stats->exec_timeout = campaign->executor.usual_timeout_ms;
    stats_set_text(stats->culling, culling_name(summary.culling));
    stats_set_text(stats->tracer, tracer_kind_name(choice->kind));
    stats_set_text(stats->exec_mode, exec_mode_name(choice->exec_mode));
    campaign->listener->progress(campaign->listener->context, stats, campaign->progress.fuzzing);
}

int progress_write_manifest(struct campaign *campaign, struct error *err)
{
    fields_writer text = manifest_format(&campaign->manifest);
    int result = folder_write(campaign->folder, MANIFEST_FILE, text.items, text.count, err);

    array_free(&text);
    return result;
}

/* Returns whether the manifest has grown. */
static bool note_modules(struct campaign *campaign)
{
    struct edge_table *table = runner_edges(campaign->executor.runner);
    const struct campaign_options *options = campaign->options;
    bool uses_func =
        options->accounting == ACCOUNTING_ALL || options->accounting == ACCOUNTING_FUNC;
    bool grown = false;

    while (campaign->progress.n_modules_noted < campaign->reach.modules.count) {
        module_id module = campaign->reach.modules.items[campaign->progress.n_modules_noted++];
        const char *path = image_path(edge_table_image(table, module));
        grown |= manifest_add_library(&campaign->manifest, path);
        if (uses_func && !options->risky_path && path[0] == '/' &&
            cfg_lacks_names(edge_table_cfg(table, module)))
            listener_say(campaign->listener, SEVERITY_WARNING,
                         "%s names none of the functions that it calls, so the func metric finds "
                         "nothing there; --risky FILE takes their addresses",
                         path);
    }
    return grown;
}

static void check_risky_names(const struct campaign *campaign)
{
    const struct edge_table *table = runner_edges(campaign->executor.runner);
    ARRAY(const struct image *) images = {0};

    if (!campaign->options->risky_path)
        return;
    for (size_t i = 0; i < campaign->reach.modules.count; i++)
        array_push(&images, edge_table_image(table, campaign->reach.modules.items[i]));
    char *names = risky_list_unmatched(campaign->risky, images.items, images.count);
    if (names)
        listener_say(campaign->listener, SEVERITY_WARNING,
                     "--risky names functions that no traced module has or calls so far: %s",
                     names);
    free(names);
    array_free(&images);
}

static void give_advice(struct campaign *campaign)
{
    struct progress *progress = &campaign->progress;
    const struct stats *stats = &campaign->stats;

    if (stats->execs_done < EXECS_BEFORE_DOUBT)
        return;
    if (!progress->warned_of_no_finds && stats->corpus_count == 1 && stats->saved_crashes == 0) {
        progress->warned_of_no_finds = true;
        listener_say(
            campaign->listener, SEVERITY_WARNING, "no input has taken a new path yet; %s",
            campaign->options->tracer.start_at
                ? "if the program reads it before the place that --start-at names, every run has "
                  "the first one"
                : "check that the program reads it (@@ stands for its path) and accepts the seed");
    }
    if (!progress->warned_of_damage && stats->traces_damaged > stats->execs_done / 10) {
        progress->warned_of_damage = true;
        listener_say(campaign->listener, SEVERITY_WARNING,
                     "over a tenth of the traces are damaged and give no coverage; trace less "
                     "with --module, or use smaller seeds");
    }
}

static int write_files(struct campaign *campaign, struct error *err)
{
    struct progress *progress = &campaign->progress;
    uint64_t now_us = progress->now_us;
    int failed = note_modules(campaign) && progress_write_manifest(campaign, err);

    if (!failed && now_us >= progress->next_stats_us) {
        char *text = stats_format(&campaign->stats, progress->command_line);
        failed = folder_write(campaign->folder, STATS_FILE, text, strlen(text), err);
        free(text);
        progress->next_stats_us = now_us + STATS_US;
    }
    if (!failed && now_us >= progress->next_plot_us) {
        char *row = stats_plot_row(&campaign->stats);
        failed = folder_append(campaign->folder, PLOT_FILE, row, strlen(row), err);
        free(row);
        progress->next_plot_us =
            now_us + MIN(MAX(campaign->stats.run_time_ms * 10, MIN_PLOT_US), MAX_PLOT_US);
    }
    return failed ? -1 : 0;
}

int progress_begin_fuzzing(struct campaign *campaign, struct error *err)
{
    struct progress *progress = &campaign->progress;

    progress->now_us = progress->last_tick_us = clock_now_us();
    progress->culling = schedule_turn(campaign->schedule);
    progress->fuzzing = true;
    note_modules(campaign);
    check_risky_names(campaign);
    report(campaign);
    if (!folder_has(campaign->folder, PLOT_FILE) &&
        folder_write(campaign->folder, PLOT_FILE, stats_plot_header, strlen(stats_plot_header),
                     err))
        return -1;
    return progress_write_manifest(campaign, err) || write_files(campaign, err) ? -1 : 0;
}

static enum campaign_end check_limits(const struct campaign *campaign)
{
    const struct campaign_options *options = campaign->options;
    const struct progress *progress = &campaign->progress;

    if (options->stop && *options->stop)
        return END_INTERRUPTED;
    if (!progress->fuzzing)
        return deadline_is_overdue() ? END_TIME : END_NOT_YET;
    if (options->until_crash && campaign->findings.n_confirmed_now > 0)
        return END_CRASH;
    if (options->max_execs &&
        campaign->stats.execs_done - progress->first_exec >= options->max_execs)
        return END_EXECS;
    if (options->max_seconds &&
        progress->now_us - progress->start_us >= options->max_seconds * SECOND_US)
        return END_TIME;
    return END_NOT_YET;
}

int progress_step(struct campaign *campaign, struct error *err)
{
    struct progress *progress = &campaign->progress;

    progress->now_us = clock_now_us();
    campaign->end = check_limits(campaign);
    if (folder_check_space(campaign->folder, err))
        return -1;
    if (progress->now_us - progress->last_tick_us < TICK_US)
        return 0;
    report(campaign);
    if (!progress->fuzzing)
        return 0;
    give_advice(campaign);
    return write_files(campaign, err);
}

int progress_finish(struct campaign *campaign, struct error *err)
{
    struct progress *progress = &campaign->progress;

    if (!progress->fuzzing)
        return 0;
    progress->now_us = clock_now_us();
    progress->next_stats_us = progress->next_plot_us = 0;
    report(campaign);
    give_advice(campaign);
    return write_files(campaign, err);
}
