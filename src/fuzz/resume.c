#include <inttypes.h>
#include <string.h>

#include "fuzz/intake.h"

static int read_counters(struct campaign *campaign, struct error *err)
{
    struct bytes text;

    if (folder_read(campaign->folder, JOURNAL_FILE, MAX_JOURNAL_SIZE, &text, err))
        return -1;
    chronicle_parse(&campaign->chronicle, text);
    if (folder_read(campaign->folder, STATS_FILE, MAX_STATS_SIZE, &text, err))
        return -1;
    stats_parse(&campaign->stats, (char *)text.data);
    free(text.data);
    /* These are counted from the files. */
    campaign->stats.saved_crashes = campaign->stats.saved_hangs = 0;
    campaign->stats.unconfirmed_crashes = 0;
    return 0;
}

static int compare_targets(struct campaign *campaign, struct manifest *old, bool *changed,
                           struct error *err)
{
    struct manifest *now = &campaign->manifest;
    const char *change = manifest_change(old, now);

    if (old->seeds_path && (campaign->chronicle.seeded || !now->seeds_path)) {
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
    listener_say(campaign->listener, SEVERITY_WARNING,
                 "%s has changed since the last run, so the whole corpus is measured and fuzzed "
                 "anew",
                 change);
    chronicle_forget_work(&campaign->chronicle);
    return journal_note_changed_target(campaign->folder, err);
}

/* Keeps the old manifest for the crashes that were found under it. Their ids are never used again.
 */
static int keep_old_target(struct campaign *campaign, const char *path, const struct manifest *old,
                           struct error *err)
{
    uint32_t *next_id = &campaign->findings.next_id[SHELF_CRASHES];
    earlier_manifests earlier = {0};
    struct saved_files saved = {0};
    bool failed = manifest_read_earlier(path, &earlier, err) ||
                  folder_list(campaign->folder, SHELF_CRASHES, &saved, err);
    uint32_t above_last = saved.files.count ? saved.files.items[saved.files.count - 1].id + 1 : 0;

    *next_id = earlier.count ? earlier.items[earlier.count - 1].crashes_below : 0;
    if (!failed && above_last > *next_id &&
        target_difference(&old->target, &campaign->manifest.target, false)) {
        char *name = mem_printf(EARLIER_MANIFEST_PREFIX "%" PRIu32, above_last);
        fields_writer text = manifest_format(old);
        failed = folder_write(campaign->folder, name, text.items, text.count, err);
        array_free(&text);
        free(name);
    }
    *next_id = MAX(*next_id, above_last);
    saved_files_free(&saved);
    manifest_free_earlier(&earlier);
    return failed ? -1 : 0;
}

int resume_read(struct campaign *campaign, bool *changed, struct error *err)
{
    char *path = mem_printf("%s/%s", campaign->options->out_path, campaign->options->name);
    struct manifest old;
    bool failed = manifest_read(path, &old, err) || read_counters(campaign, err) ||
                  keep_old_target(campaign, path, &old, err) ||
                  compare_targets(campaign, &old, changed, err);

    manifest_free(&old);
    free(path);
    return failed ? -1 : 0;
}

static int recall_crashes(struct campaign *campaign, struct error *err)
{
    char *path = folder_path(campaign->folder, ".");
    struct native native = {.heap_guard = campaign->options->heap_guard};
    earlier_manifests earlier = {0};
    struct saved_files saved = {0};
    bool failed = manifest_read_earlier(path, &earlier, err) ||
                  folder_list(campaign->folder, SHELF_CRASHES, &saved, err);

    for (size_t i = 0, open = SIZE_MAX; i < saved.files.count && !failed && !campaign->end; i++) {
        size_t index = manifest_find_earlier(&earlier, saved.files.items[i].id);
        if (index != open && index < earlier.count) {
            native_close(&native);
            native.options = manifest_tracer_options(&earlier.items[index].manifest);
            open = index;
        }
        failed = crashes_recall(&campaign->crashes, &saved.files.items[i],
                                index < earlier.count ? &native : NULL, err) ||
                 progress_step(campaign, err);
    }
    native_close(&native);
    saved_files_free(&saved);
    manifest_free_earlier(&earlier);
    free(path);
    return failed ? -1 : 0;
}

static int recall_hangs(struct campaign *campaign, struct error *err)
{
    struct saved_files saved;
    int failed = folder_list(campaign->folder, SHELF_HANGS, &saved, err);

    for (size_t i = 0; i < saved.files.count && !failed && !campaign->end; i++)
        failed = hangs_recall(&campaign->hangs, &saved.files.items[i], err) ||
                 progress_step(campaign, err);
    saved_files_free(&saved);
    return failed ? -1 : hangs_recall_waiting(&campaign->hangs, err);
}

/* Stored times keep the costs, and so the records, as they were. Others are measured now. */
static int restore_entry(struct campaign *campaign, entry_id index, struct bytes input,
                         const struct run *run, struct timing *timing, struct error *err)
{
    struct entry *entry = &campaign->queue.entries.items[index];
    struct origin origin = origin_outside("resume", NULL);
    struct calibration calibration = {.least_us = run->ending.time_us};
    bool calibrates = entry->run_us == 0 || entry->variable;

    origin.parent = entry->id;
    if (calibrates && judge_calibrate(campaign, input, run, &origin, &calibration, err))
        return -1;
    if (entry->run_us == 0) {
        entry->run_us = calibration.run_us;
        entry->variable = calibration.variable;
        if (journal_note_time(campaign->folder, entry->id, entry->run_us, entry->variable, err))
            return -1;
    }
    entry->wall_us = (uint32_t)MIN(calibration.least_us, UINT32_MAX);
    timing_add(timing, calibration.least_us);
    judge_enrol(campaign, index, calibrates ? &campaign->first_hits : run->hits);
    if (entry->rounds > 0)
        schedule_finish(campaign->schedule, index);
    return 0;
}

static int replay_entry(struct campaign *campaign, entry_id index, struct timing *timing,
                        struct error *err)
{
    struct entry *entry = &campaign->queue.entries.items[index];
    struct executor *executor = &campaign->executor;
    struct origin origin = origin_outside("resume", NULL);
    struct bytes input;
    struct run run;

    origin.parent = entry->id;
    if (queue_read(&campaign->queue, index, &input, err) == 0 && input.size > 0) {
        if (executor_run(executor, input, executor->patience_ms, &run, err))
            return -1;
        if (run_is_sound(&run) && run.hits->n_touched > 0)
            return restore_entry(campaign, index, input, &run, timing, err);
        if (run.ending.outcome == OUTCOME_CRASHED &&
            crashes_take(&campaign->crashes, input, &run, judge_dossier(campaign, &origin), err))
            return -1;
    }
    entry->retired = true;
    judge_enrol(campaign, index, &(struct hits){0});
    return 0;
}

static int adopt_queue(struct campaign *campaign, struct error *err)
{
    struct saved_files saved;

    if (folder_list(campaign->folder, SHELF_QUEUE, &saved, err))
        return -1;
    for (size_t i = 0; i < saved.files.count; i++) {
        const struct saved_file *file = &saved.files.items[i];
        const struct dossier *known = chronicle_find(&campaign->chronicle, SHELF_QUEUE, file->id);
        struct dossier unknown = {file->id, .origin = origin_outside("unknown", NULL)};
        queue_adopt(&campaign->queue, known ? known : &unknown, file->name);
    }
    if (saved.n_strangers)
        listener_say(campaign->listener, SEVERITY_WARNING,
                     "files in the queue whose names do not start with id: are ignored (%zu); "
                     "-F FOLDER takes in such files",
                     saved.n_strangers);
    saved_files_free(&saved);
    return 0;
}

/* The journal may be ahead of the statistics. */
static void count_finds(struct campaign *campaign)
{
    struct stats *stats = &campaign->stats;

    stats->corpus_found = stats->corpus_imported = 0;
    for (size_t i = 0; i < campaign->queue.entries.count; i++) {
        const struct dossier *dossier =
            chronicle_find(&campaign->chronicle, SHELF_QUEUE, campaign->queue.entries.items[i].id);
        if (dossier && strcmp(dossier->origin.op, "sync") == 0)
            stats->corpus_imported++;
        else if (dossier && dossier->origin.parent != ID_NONE)
            stats->corpus_found++;
    }
}

int resume_replay(struct campaign *campaign, struct timing *timing, struct error *err)
{
    struct stats *stats = &campaign->stats;

    stats_set_text(stats->stage, "running the saved inputs again");
    if (adopt_queue(campaign, err) || recall_crashes(campaign, err) || recall_hangs(campaign, err))
        return -1;
    size_t count = campaign->queue.entries.count;
    for (entry_id index = 0; index < count && !campaign->end; index++)
        if (replay_entry(campaign, index, timing, err) || progress_step(campaign, err))
            return -1;
    if (campaign->end)
        return 0;
    count_finds(campaign);
    schedule_seek(campaign->schedule,
                  (struct schedule_position){stats->cycles_done, stats->cur_item});

    size_t n_retired = count - schedule_summary(campaign->schedule).usable;
    if (n_retired > 0)
        listener_say(campaign->listener, SEVERITY_WARNING,
                     "%zu of %zu entries are kept but not fuzzed: they now crash, time out or "
                     "give no whole trace",
                     n_retired, count);
    listener_say(campaign->listener, SEVERITY_NOTE, "resumed with %zu entries and %zu edges", count,
                 campaign->coverage.n_reached);
    return 0;
}
