#include "report/queue_replay.h"

#include <string.h>

#include "base/hash.h"
#include "run/distances.h"
#include "triage/sources.h"

/* The campaign's limit was set for a warm process on a core of its own. */
#define LEAST_TIMEOUT_MS 2000
#define TIMEOUT_FACTOR 4

struct replay {
    struct history *history;
    struct block_coverage *blocks;
    const struct triage_options *options;
    size_t n_done, n_files, n_failed;
};

/* The runs of the instances that share one command. */
struct replay_group {
    struct crash_sources sources;
    struct runner *runner;
    struct distances *distances; /* NULL without a --target */
    struct block_coverage_index index;
    struct map seen;
};

static bool run_alike(const struct manifest *a, const struct manifest *b)
{
    return !target_difference(&a->target, &b->target, false) && manifest_has_same_modules(a, b) &&
           strcmp(a->focus ? a->focus : "", b->focus ? b->focus : "") == 0;
}

static void take_run(struct replay *replay, struct replay_group *round,
                     const struct instance *instance, const struct hits *hits,
                     struct witness witness)
{
    uint32_t distance =
        round->distances ? distances_of_run(round->distances, hits) : DISTANCE_UNKNOWN;

    block_coverage_add_run(replay->blocks, &round->index, runner_edges(round->runner), hits,
                           witness);
    if (distance != DISTANCE_UNKNOWN)
        array_push(&replay->blocks->approaches,
                   (struct approach){instance->manifest.focus, distance, witness});
}

static int run_file(struct replay *replay, struct replay_group *round,
                    const struct instance *instance, const char *name, struct error *err)
{
    uint64_t limit_ms = MIN(instance->stats.exec_timeout, INT32_MAX / TIMEOUT_FACTOR);
    unsigned timeout_ms = (unsigned)MAX(limit_ms * TIMEOUT_FACTOR, LEAST_TIMEOUT_MS);
    const char *folder = file_exists(instance->path, PROCESSED_FOLDER)
                             ? PROCESSED_FOLDER
                             : saved_kind_name(SAVED_QUEUE);
    char *path = mem_printf("%s/%s/%s", instance->path, folder, name);
    struct bytes input = {0};
    struct run run;
    int result = 0;

    if (file_read(path, MAX_INPUT_SIZE, &input, err)) {
        replay->n_failed++;
    } else if (map_get(&round->seen, hash_bytes(input.data, input.size)) == MAP_NONE) {
        map_put(&round->seen, hash_bytes(input.data, input.size), 0);
        result = runner_run(round->runner, input, timeout_ms, &run, err);
        if (result == 0 && run_is_sound(&run))
            take_run(replay, round, instance, run.hits,
                     (struct witness){instance->name, name, input.size});
        else
            replay->n_failed++;
    }
    free(input.data);
    free(path);
    if (replay->options->progress)
        replay->options->progress(replay->options->context, ++replay->n_done, replay->n_files);
    if (replay->options->stop && *replay->options->stop)
        return error_set(err, "interrupted");
    return result;
}

/* Triage knows how to run an instance's program. */
static int open_round(struct replay *replay, const struct instance *instance,
                      struct replay_group *round, struct error *err)
{
    struct triage said = {0};
    int failed = sources_find(instance->path, &replay->options->run, &round->sources, &said, err);

    for (size_t i = 0; i < said.warnings.count; i++)
        history_notice(replay->history, "%s", said.warnings.items[i]);
    for (size_t i = 0; i < said.notes.count; i++)
        history_notice(replay->history, "%s", said.notes.items[i]);
    triage_free(&said);
    if (failed)
        return -1;
    const struct tracer_options *options = &round->sources.of.items[0].options;
    if (runner_open(options, replay->blocks->risky, &round->runner, err))
        return -1;
    if (instance->manifest.focus)
        round->distances = distances_create(instance->manifest.focus, round->runner, options);
    return 0;
}

static void run_round(struct replay *replay, bool *is_done, size_t first)
{
    struct history *history = replay->history;
    const struct instance *instances = history->instances.items;
    struct replay_group round = {0};
    struct error err;

    int failed = open_round(replay, &instances[first], &round, &err);
    for (size_t i = first; i < history->n_ours; i++) {
        const struct saved_files *queue = &instances[i].saved[SAVED_QUEUE];
        if (!run_alike(&instances[i].manifest, &instances[first].manifest))
            continue;
        is_done[i] = true;
        for (size_t k = 0; k < queue->files.count && !failed; k++)
            failed = run_file(replay, &round, &instances[i], queue->files.items[k].name, &err);
    }
    if (failed)
        history_notice(history, "the queue of %s could not be run, so its coverage is missing: %s",
                       instances[first].name, err.cause);
    distances_free(round.distances);
    runner_close(round.runner);
    sources_free(&round.sources);
    block_coverage_index_free(&round.index);
    map_free(&round.seen);
}

static struct risky_list *load_risky(struct history *history)
{
    struct risky_list *risky = NULL;
    struct error err;

    if (risky_list_load(history->instances.items[0].manifest.risky_path, &risky, &err)) {
        history_notice(history, "the built-in risky functions are counted: %s", err.cause);
        risky_list_load(NULL, &risky, &err);
    }
    return risky;
}

void queue_replay(struct history *history, const struct triage_options *options,
                  struct block_coverage *out)
{
    struct replay replay = {history, out, .options = options};
    bool *is_done = mem_alloc(history->n_ours, sizeof(*is_done));

    *out = (struct block_coverage){.risky = load_risky(history)};
    for (size_t i = 0; i < history->n_ours; i++)
        replay.n_files += history->instances.items[i].saved[SAVED_QUEUE].files.count;
    for (size_t i = 0; i < history->n_ours; i++)
        if (!is_done[i])
            run_round(&replay, is_done, i);
    if (replay.n_failed)
        history_notice(history,
                       "%zu of the queue's inputs add no coverage: they cannot be read, or now "
                       "crash, time out or give no whole trace",
                       replay.n_failed);
    free(is_done);
}
