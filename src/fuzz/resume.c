#include <inttypes.h>
#include <string.h>

#include "fuzz/intake.h"
#include "store/layouts.h"

static int read_counters(struct output *output, struct error *err)
{
    struct bytes text;

    if (folder_read(output->folder, JOURNAL_FILE, MAX_JOURNAL_SIZE, &text, err))
        return -1;
    journal_parse(&output->journal, text);
    if (folder_read(output->folder, STATS_FILE, MAX_STATS_SIZE, &text, err))
        return -1;
    stats_parse(&output->stats, (char *)text.data);
    free(text.data);
    /* These are counted from the files. */
    output->stats.saved_crashes = output->stats.saved_hangs = 0;
    output->stats.unconfirmed_crashes = 0;
    return 0;
}

static int compare_targets(struct output *output, struct manifest *old, bool *changed,
                           struct error *err)
{
    struct manifest *now = &output->manifest;
    const char *change = manifest_change(old, now);

    if (old->seeds_path && (output->journal.seeded || !now->seeds_path)) {
        free(now->seeds_path);
        now->seeds_path = mem_strdup(old->seeds_path);
    }
    *changed = change;
    if (!change) {
        /* Until the queue has run again, only the old list knows the libraries. */
        now->libraries = old->libraries;
        memset(&old->libraries, 0, sizeof(old->libraries));
        return 0;
    }
    listener_say(output->listener, SEVERITY_WARNING,
                 "%s has changed since the last run, so the whole corpus is measured and fuzzed "
                 "anew",
                 change);
    folder_remove(output->folder, CHECKS_FILE); /* it holds addresses */
    journal_forget_work(&output->journal);
    return journal_note_changed_target(output->folder, err);
}

/* Keeps the old manifest for the crashes that were found under it. Their ids are never used again.
 */
static int keep_old_target(struct findings *findings, const char *path, const struct manifest *old,
                           struct error *err)
{
    struct output *output = findings->runner->output;
    uint32_t *next_id = &findings->next_id[SAVED_CRASHES];
    earlier_manifests earlier = {0};
    struct saved_files saved = {0};
    bool failed = manifest_read_earlier(path, &earlier, err) ||
                  folder_list(output->folder, SAVED_CRASHES, &saved, err);
    uint32_t above_last = saved.files.count ? saved.files.items[saved.files.count - 1].id + 1 : 0;

    *next_id = earlier.count ? earlier.items[earlier.count - 1].crashes_below : 0;
    if (!failed && above_last > *next_id &&
        target_difference(&old->target, &output->manifest.target, false)) {
        char *name = mem_printf(EARLIER_MANIFEST_PREFIX "%" PRIu32, above_last);
        fields_writer text = manifest_format(old);
        failed = folder_write(output->folder, name, text.items, text.count, err);
        array_free(&text);
        free(name);
    }
    *next_id = MAX(*next_id, above_last);
    saved_files_free(&saved);
    manifest_free_earlier(&earlier);
    return failed ? -1 : 0;
}

/* Taken as the target's own format, such a queue would be trimmed away. */
static int check_format(const struct metered_runner *runner, struct error *err)
{
    if (runner->mutators->post_processes || !folder_has(runner->output->folder, PROCESSED_FOLDER))
        return 0;
    error_set(err, "the queue is in the format of a custom mutator with a post-process hook");
    return error_remedy(err,
                        "set AFL_CUSTOM_MUTATOR_LIBRARY as before, or start a new campaign with "
                        "-i %s/%s/" PROCESSED_FOLDER,
                        runner->options->out_path, runner->options->name);
}

int resume_read(struct findings *findings, bool *changed, struct error *err)
{
    struct output *output = findings->runner->output;
    const struct campaign_options *options = findings->runner->options;
    char *path = mem_printf("%s/%s", options->out_path, options->name);
    struct manifest old;
    bool failed = manifest_read(path, &old, err) || check_format(findings->runner, err) ||
                  read_counters(output, err) || keep_old_target(findings, path, &old, err) ||
                  compare_targets(output, &old, changed, err);

    manifest_free(&old);
    free(path);
    return failed ? -1 : 0;
}

static int recall_crashes(struct evaluator *evaluator, struct error *err)
{
    struct output *output = evaluator->runner->output;
    char *path = folder_path(output->folder, ".");
    struct analyzer *analyzer = NULL;
    earlier_manifests earlier = {0};
    struct saved_files saved = {0};
    bool failed = manifest_read_earlier(path, &earlier, err) ||
                  folder_list(output->folder, SAVED_CRASHES, &saved, err);

    for (size_t i = 0, open = SIZE_MAX;
         i < saved.files.count && !failed && !evaluator->progress->end; i++) {
        size_t index = manifest_find_earlier(&earlier, saved.files.items[i].id);
        if (index != open && index < earlier.count) {
            struct tracer_options old = manifest_tracer_options(&earlier.items[index].manifest);
            analyzer_close(analyzer);
            analyzer = analyzer_create(
                &old, evaluator->runner->options->heap_guard == GUARD_OFF ? GUARD_OFF : GUARD_QUEUE,
                NULL);
            open = index;
        }
        failed = crashes_recall(evaluator->crashes, &saved.files.items[i],
                                index < earlier.count ? analyzer : NULL, err) ||
                 progress_step(evaluator->progress, err);
    }
    analyzer_close(analyzer);
    saved_files_free(&saved);
    manifest_free_earlier(&earlier);
    free(path);
    return failed ? -1 : 0;
}

static int recall_hangs(struct evaluator *evaluator, struct error *err)
{
    struct saved_files saved;
    int failed = folder_list(evaluator->runner->output->folder, SAVED_HANGS, &saved, err);

    for (size_t i = 0; i < saved.files.count && !failed && !evaluator->progress->end; i++)
        failed = hangs_recall(evaluator->hangs, &saved.files.items[i], err) ||
                 progress_step(evaluator->progress, err);
    saved_files_free(&saved);
    return failed ? -1 : hangs_recall_waiting(evaluator->hangs, err);
}

/* Stored times keep the costs, and so the records, as they were. Others are measured now. */
static int restore_entry(struct evaluator *evaluator, entry_id index, struct bytes input,
                         const struct run *run, struct timing *timing, struct error *err)
{
    struct corpus *corpus = evaluator->corpus;
    struct entry *entry = corpus_entry(corpus, index);
    struct origin origin = origin_outside("resume", NULL);
    struct calibration calibration = {.least_us = run->ending.time_us};
    bool calibrates = entry->run_us == 0 || entry->variable;

    origin.parent = entry->id;
    if (calibrates && evaluator_calibrate(evaluator, input, run, &origin, &calibration, err))
        return -1;
    if (entry->run_us == 0) {
        entry->run_us = calibration.run_us;
        entry->variable = calibration.variable;
        if (journal_note_time(evaluator->runner->output->folder, entry->id, entry->run_us,
                              entry->variable, err))
            return -1;
    }
    entry->wall_us = (uint32_t)MIN(calibration.least_us, UINT32_MAX);
    timing_add(timing, calibration.least_us);
    corpus_enrol(corpus, index, calibrates ? &evaluator->first_hits : run->hits);
    return 0;
}

static int replay_entry(struct evaluator *evaluator, entry_id index, struct timing *timing,
                        struct error *err)
{
    struct metered_runner *runner = evaluator->runner;
    struct corpus *corpus = evaluator->corpus;
    struct entry *entry = corpus_entry(corpus, index);
    struct origin origin = origin_outside("resume", NULL);
    struct bytes input;
    struct run run;

    origin.parent = entry->id;
    if (queue_read(&corpus->queue, index, &input, err) == 0 && input.size > 0) {
        if (queue_announce(&corpus->queue, index, ID_NONE, err) ||
            queue_read(&corpus->queue, index, &input, err))
            return -1;
        input = mutators_for_target(runner->mutators, input);
        if (metered_run(runner, input, runner->patience_ms, &run, err))
            return -1;
        if (run_is_sound(&run) && run.hits->n_touched > 0)
            return restore_entry(evaluator, index, input, &run, timing, err);
        if (run.ending.outcome == OUTCOME_CRASHED &&
            evaluator_judge(evaluator, input, &run, &origin, err))
            return -1;
    }
    corpus_enrol(corpus, index, NULL);
    return 0;
}

static int adopt_queue(struct evaluator *evaluator, struct error *err)
{
    struct output *output = evaluator->runner->output;
    struct saved_files saved;

    if (folder_list(output->folder, SAVED_QUEUE, &saved, err))
        return -1;
    for (size_t i = 0; i < saved.files.count; i++) {
        const struct saved_file *file = &saved.files.items[i];
        const struct input_meta *known = journal_find(&output->journal, SAVED_QUEUE, file->id);
        struct input_meta unknown = {file->id, .origin = origin_outside("unknown", NULL)};
        queue_adopt(&evaluator->corpus->queue, known ? known : &unknown, file->name);
    }
    if (saved.n_strangers)
        listener_say(output->listener, SEVERITY_WARNING,
                     "files in the queue whose names do not start with id: are ignored (%zu); "
                     "-F FOLDER takes in such files",
                     saved.n_strangers);
    saved_files_free(&saved);
    return 0;
}

/* The journal may be ahead of the statistics. */
static void count_finds(struct evaluator *evaluator)
{
    struct corpus *corpus = evaluator->corpus;
    struct output *output = evaluator->runner->output;
    struct stats *stats = &output->stats;

    stats->corpus_found = stats->corpus_imported = 0;
    for (size_t i = 0; i < corpus->queue.entries.count; i++) {
        const struct input_meta *meta =
            journal_find(&output->journal, SAVED_QUEUE, corpus->queue.entries.items[i].id);
        if (meta && strcmp(meta->origin.op, "sync") == 0)
            stats->corpus_imported++;
        else if (meta && meta->origin.parent != ID_NONE)
            stats->corpus_found++;
    }
}

int resume_replay(struct evaluator *evaluator, struct timing *timing, struct error *err)
{
    struct corpus *corpus = evaluator->corpus;
    struct output *output = evaluator->runner->output;
    struct stats *stats = &output->stats;

    stats_set_text(stats->stage, "running the saved inputs again");
    if (adopt_queue(evaluator, err) || recall_crashes(evaluator, err) ||
        recall_hangs(evaluator, err))
        return -1;
    size_t count = corpus->queue.entries.count;
    for (entry_id index = 0; index < count && !evaluator->progress->end; index++)
        if (replay_entry(evaluator, index, timing, err) || progress_step(evaluator->progress, err))
            return -1;
    if (evaluator->progress->end)
        return 0;
    count_finds(evaluator);
    schedule_seek(corpus->schedule,
                  (struct schedule_position){stats->cycles_done, stats->cur_item});

    size_t n_retired = count - schedule_summary(corpus->schedule).usable;
    if (n_retired > 0)
        listener_say(output->listener, SEVERITY_WARNING,
                     "%zu of %zu entries are kept but not fuzzed: they now crash, time out or "
                     "give no whole trace",
                     n_retired, count);
    listener_say(output->listener, SEVERITY_NOTE, "resumed with %zu entries and %zu edges", count,
                 corpus->coverage.n_reached);
    return 0;
}
