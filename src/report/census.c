#include "report/census.h"

#include "base/hash.h"
#include "fuzz/runner.h"
#include "triage/sources.h"

/* The campaign's limit was set for a warm process on a core of its own. */
#define LEAST_TIMEOUT_MS 2000
#define TIMEOUT_FACTOR 4

struct census {
    struct history *history;
    struct atlas *atlas;
    const struct triage_options *options;
    size_t n_done, n_files, n_failed;
};

/* The runs of the instances that share one command. */
struct round {
    struct sources sources;
    struct runner *runner;
    struct atlas_index index;
    struct map seen;
};

static bool run_alike(const struct manifest *a, const struct manifest *b)
{
    return !target_difference(&a->target, &b->target, false) && manifest_has_same_modules(a, b);
}

static int run_file(struct census *census, struct round *round, const struct instance *instance,
                    const char *name, struct error *err)
{
    uint64_t limit_ms = MIN(instance->stats.exec_timeout, INT32_MAX / TIMEOUT_FACTOR);
    unsigned timeout_ms = (unsigned)MAX(limit_ms * TIMEOUT_FACTOR, LEAST_TIMEOUT_MS);
    char *path = mem_printf("%s/%s/%s", instance->path, shelf_name(SHELF_QUEUE), name);
    struct bytes input = {0};
    struct run run;
    int result = 0;

    if (file_read(path, MAX_INPUT_SIZE, &input, err)) {
        census->n_failed++;
    } else if (map_get(&round->seen, hash_bytes(input.data, input.size)) == MAP_NONE) {
        map_put(&round->seen, hash_bytes(input.data, input.size), 0);
        result = runner_run(round->runner, input.data, input.size, timeout_ms, &run, err);
        if (result == 0 && run.quality == TRACE_COMPLETE && run.ending.outcome == OUTCOME_EXITED)
            atlas_add_run(census->atlas, &round->index, runner_edges(round->runner), run.hits,
                          (struct witness){instance->name, name, input.size});
        else
            census->n_failed++;
    }
    free(input.data);
    free(path);
    if (census->options->progress)
        census->options->progress(census->options->context, ++census->n_done, census->n_files);
    if (census->options->stop && *census->options->stop)
        return error_set(err, "interrupted");
    return result;
}

/* Triage knows how to run an instance's program. */
static int open_round(struct census *census, const struct instance *instance, struct round *round,
                      struct error *err)
{
    struct triage said = {0};
    int failed = sources_find(instance->path, &census->options->run, &round->sources, &said, err);

    for (size_t i = 0; i < said.warnings.count; i++)
        history_notice(census->history, "%s", said.warnings.items[i]);
    for (size_t i = 0; i < said.notes.count; i++)
        history_notice(census->history, "%s", said.notes.items[i]);
    triage_free(&said);
    if (failed)
        return -1;
    return runner_open(&round->sources.of.items[0].options, census->atlas->risky, &round->runner,
                       err);
}

static void run_round(struct census *census, bool *is_done, size_t first)
{
    struct history *history = census->history;
    const struct instance *instances = history->instances.items;
    struct round round = {0};
    struct error err;

    int failed = open_round(census, &instances[first], &round, &err);
    for (size_t i = first; i < history->n_ours; i++) {
        const struct saved_files *queue = &instances[i].saved[SHELF_QUEUE];
        if (!run_alike(&instances[i].manifest, &instances[first].manifest))
            continue;
        is_done[i] = true;
        for (size_t k = 0; k < queue->files.count && !failed; k++)
            failed = run_file(census, &round, &instances[i], queue->files.items[k].name, &err);
    }
    if (failed)
        history_notice(history, "the queue of %s could not be run, so its coverage is missing: %s",
                       instances[first].name, err.cause);
    runner_close(round.runner);
    sources_free(&round.sources);
    atlas_index_free(&round.index);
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

void census_take(struct history *history, const struct triage_options *options, struct atlas *out)
{
    struct census census = {history, out, .options = options};
    bool *is_done = mem_alloc(history->n_ours, sizeof(*is_done));

    *out = (struct atlas){.risky = load_risky(history)};
    for (size_t i = 0; i < history->n_ours; i++)
        census.n_files += history->instances.items[i].saved[SHELF_QUEUE].files.count;
    for (size_t i = 0; i < history->n_ours; i++)
        if (!is_done[i])
            run_round(&census, is_done, i);
    if (census.n_failed)
        history_notice(history,
                       "%zu of the queue's inputs add no coverage: they cannot be read, or now "
                       "crash, time out or give no whole trace",
                       census.n_failed);
    free(is_done);
}
