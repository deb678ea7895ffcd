#include "fuzz/progress.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/deadline.h"

#define SECOND_US UINT64_C(1000000)
#define TICK_US (SECOND_US / 4)
#define TICKS_FOR_SPEED_NOW 8
/* The statistics are also what a resume counts on from, so a kill loses no more than this. */
#define STATS_US (2 * SECOND_US)
/* The plot gets a row for each hundredth of the campaign's age, within these limits. */
#define MIN_PLOT_US (5 * SECOND_US)
#define MAX_PLOT_US (60 * SECOND_US)
#define EXECS_BEFORE_DOUBT 10000

static void announce(struct progress *progress, const struct tracer_choice *choice)
{
    struct output *output = progress->runner->output;

    progress->announced = *choice;
    output->listener->chosen(output->listener->context, choice);
}

void progress_start(struct progress *progress)
{
    struct output *output = progress->runner->output;
    struct stats *stats = &output->stats;

    stats->execs_done = MAX(stats->execs_done, output->journal.execs);
    stats->start_time = (uint64_t)time(NULL);
    stats->fuzzer_pid = (uint64_t)getpid();
    output->earlier_ms = MAX(stats->run_time_ms, output->journal.time_ms);
    output->start_us = progress->now_us = progress->last_tick_us = clock_now_us();
    progress->samples[0].time_us = output->start_us;
    progress->samples[0].execs = stats->execs_done;
    progress->n_samples = 1;
    if (progress->runner->options->max_seconds)
        deadline_set(progress->runner->options->max_seconds * SECOND_US);
    announce(progress, runner_choice(progress->runner->inner));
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
    struct output *output = progress->runner->output;
    size_t sample = progress->n_samples++ % SPEED_SAMPLES;

    if (progress->fuzzing)
        stats->culling_ms[progress->culling] +=
            progress->now_us / 1000 - progress->last_tick_us / 1000;
    progress->last_tick_us = progress->samples[sample].time_us = progress->now_us;
    progress->samples[sample].execs = stats->execs_done;
    stats->last_update = (uint64_t)time(NULL);
    stats->run_time_ms = output_age_ms(output);
    stats->run_time = stats->run_time_ms / 1000;
    stats->execs_per_sec = (double)stats->execs_done * 1000 / (double)MAX(stats->run_time_ms, 1);
    stats->execs_ps_last_min = speed_over(progress, SPEED_SAMPLES - 1);
    stats->execs_ps_now = speed_over(progress, TICKS_FOR_SPEED_NOW);
}

static void report_focus(struct progress *progress, struct stats *stats)
{
    const struct focus *focus = &progress->corpus->focus;

    stats->target_distance =
        focus->entries.count || !focus->distances ? focus->least : DISTANCE_UNKNOWN;
    stats->target_entries = focus->n_arrivals;
    if (!focus->n_arrivals || progress->told_of_arrival)
        return;
    progress->told_of_arrival = true;
    char *path = folder_path(progress->runner->output->folder,
                             corpus_entry(progress->corpus, focus->nearest)->name);
    listener_say(progress->runner->output->listener, SEVERITY_NOTE, "%s is reached by %s",
                 progress->runner->options->focus, path);
    free(path);
}

static void report(struct progress *progress)
{
    struct output *output = progress->runner->output;
    const struct tracer_choice *choice = runner_choice(progress->runner->inner);
    struct schedule_summary summary = schedule_summary(progress->corpus->schedule);
    struct stats *stats = &output->stats;

    if (choice->exec_mode != progress->announced.exec_mode ||
        choice->ignores_input != progress->announced.ignores_input)
        announce(progress, choice);
    update_clocks(progress, stats);
    stats->max_depth = MAX(stats->max_depth, progress->corpus->max_depth);
    stats->corpus_count = progress->corpus->queue.entries.count;
    stats->corpus_favored = summary.favoured;
    stats->pending_favs = summary.pending_favoured;
    stats->pending_total = summary.pending;
    stats->record_holders = summary.holders;
    report_focus(progress, stats);
    for (int metric = 0; metric < METRIC_COUNT; metric++)
        stats->sensitive[metric] = summary.sensitive[metric];
    stats->edges_found = progress->corpus->coverage.n_reached;
    stats->edges_unstable = progress->corpus->coverage.n_unstable;
    stats->stability = coverage_stability(&progress->corpus->coverage);
    stats->bitmap_cvg = reach_percent(&progress->corpus->reach);
    stats->exec_timeout = progress->runner->usual_timeout_ms;
    stats_set_text(stats->culling, culling_name(summary.culling));
    stats_set_text(stats->tracer, tracer_kind_name(choice->kind));
    stats_set_text(stats->exec_mode, exec_mode_name(choice->exec_mode));
    output->listener->progress(output->listener->context, stats, progress->fuzzing);
}

/* Returns whether the manifest has grown. */
static bool note_modules(struct progress *progress)
{
    struct output *output = progress->runner->output;
    struct edge_table *table = runner_edges(progress->runner->inner);
    const struct campaign_options *options = progress->runner->options;
    bool uses_func =
        options->accounting == ACCOUNTING_ALL || options->accounting == ACCOUNTING_FUNC;
    bool grown = false;

    while (progress->n_modules_noted < progress->corpus->reach.modules.count) {
        module_id module = progress->corpus->reach.modules.items[progress->n_modules_noted++];
        const char *path = image_path(edge_table_image(table, module));
        grown |= manifest_add_library(&output->manifest, path);
        if (uses_func && !options->risky_path && path[0] == '/' &&
            cfg_lacks_names(edge_table_cfg(table, module)))
            listener_say(output->listener, SEVERITY_WARNING,
                         "%s names none of the functions that it calls, so the func metric finds "
                         "nothing there; --risky FILE takes their addresses",
                         path);
    }
    return grown;
}

static void check_risky_names(const struct progress *progress)
{
    struct output *output = progress->runner->output;
    const struct edge_table *table = runner_edges(progress->runner->inner);
    ARRAY(const struct image *) images = {0};

    if (!progress->runner->options->risky_path)
        return;
    for (size_t i = 0; i < progress->corpus->reach.modules.count; i++)
        array_push(&images, edge_table_image(table, progress->corpus->reach.modules.items[i]));
    char *names = risky_list_unmatched(progress->risky, images.items, images.count);
    if (names)
        listener_say(output->listener, SEVERITY_WARNING,
                     "--risky names functions that no traced module has or calls so far: %s",
                     names);
    free(names);
    array_free(&images);
}

static void give_advice(struct progress *progress)
{
    struct output *output = progress->runner->output;
    const struct stats *stats = &output->stats;

    if (stats->execs_done < EXECS_BEFORE_DOUBT)
        return;
    if (!progress->warned_of_no_finds && stats->corpus_count == 1 && stats->saved_crashes == 0) {
        progress->warned_of_no_finds = true;
        listener_say(
            output->listener, SEVERITY_WARNING, "no input has taken a new path yet; %s",
            progress->runner->options->tracer.start_at
                ? "if the program reads it before the place that --start-at names, every run has "
                  "the first one"
                : "check that the program reads it (@@ stands for its path) and accepts the seed");
    }
    if (!progress->warned_of_damage && stats->traces_damaged > stats->execs_done / 10) {
        progress->warned_of_damage = true;
        listener_say(output->listener, SEVERITY_WARNING,
                     "over a tenth of the traces are damaged and give no coverage; trace less "
                     "with --module, or use smaller seeds");
    }
}

static int write_files(struct progress *progress, struct error *err)
{
    struct output *output = progress->runner->output;
    uint64_t now_us = progress->now_us;
    int failed = note_modules(progress) && output_write_manifest(output, err);

    if (!failed && now_us >= progress->next_stats_us) {
        char *text = stats_format(&output->stats, output->command_line);
        failed = folder_write(output->folder, STATS_FILE, text, strlen(text), err);
        free(text);
        progress->next_stats_us = now_us + STATS_US;
    }
    if (!failed && now_us >= progress->next_plot_us) {
        char *row = stats_plot_row(&output->stats);
        failed = folder_append(output->folder, PLOT_FILE, row, strlen(row), err);
        free(row);
        progress->next_plot_us =
            now_us + MIN(MAX(output->stats.run_time_ms * 10, MIN_PLOT_US), MAX_PLOT_US);
    }
    return failed ? -1 : 0;
}

int progress_begin_fuzzing(struct progress *progress, struct error *err)
{
    struct output *output = progress->runner->output;

    progress->now_us = progress->last_tick_us = clock_now_us();
    progress->culling = schedule_turn(progress->corpus->schedule);
    progress->fuzzing = true;
    note_modules(progress);
    check_risky_names(progress);
    report(progress);
    if (!folder_has(output->folder, PLOT_FILE) &&
        folder_write(output->folder, PLOT_FILE, stats_plot_header, strlen(stats_plot_header), err))
        return -1;
    return output_write_manifest(output, err) || write_files(progress, err) ? -1 : 0;
}

static enum campaign_end check_limits(const struct progress *progress)
{
    struct output *output = progress->runner->output;
    const struct campaign_options *options = progress->runner->options;

    if (options->stop && *options->stop)
        return END_INTERRUPTED;
    if (!progress->fuzzing)
        return deadline_is_overdue() ? END_TIME : END_NOT_YET;
    if (options->until_crash && progress->findings->n_confirmed_now > 0)
        return END_CRASH;
    if (options->max_execs && output->stats.execs_done - progress->first_exec >= options->max_execs)
        return END_EXECS;
    if (options->max_seconds &&
        progress->now_us - output->start_us >= options->max_seconds * SECOND_US)
        return END_TIME;
    return END_NOT_YET;
}

int progress_step(struct progress *progress, struct error *err)
{
    struct output *output = progress->runner->output;

    progress->now_us = clock_now_us();
    progress->end = check_limits(progress);
    if (folder_check_space(output->folder, err))
        return -1;
    if (progress->now_us - progress->last_tick_us < TICK_US)
        return 0;
    report(progress);
    if (!progress->fuzzing)
        return 0;
    give_advice(progress);
    return write_files(progress, err);
}

int progress_finish(struct progress *progress, struct error *err)
{
    if (!progress->fuzzing)
        return 0;
    progress->now_us = clock_now_us();
    progress->next_stats_us = progress->next_plot_us = 0;
    report(progress);
    give_advice(progress);
    return write_files(progress, err);
}
