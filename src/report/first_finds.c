#include "report/first_finds.h"

#include <string.h>

#include "base/hash.h"

/* The last three parts of INSTANCE/crashes/FILE tell a crash, however the folder was named. */
static uint64_t key_of(const char *path)
{
    const char *at = path + strlen(path);

    for (int slashes = 0; at > path && (slashes += at[-1] == '/') < 3;)
        at--;
    return hash_bytes(at, strlen(at));
}

static void find_firsts(const struct history *history, struct first_finds *first_finds)
{
    const struct triage *triage = &first_finds->triage;
    struct map bug_of = {0};

    for (uint32_t i = 0; i < triage->bugs.count; i++)
        for (size_t k = 0; k < triage->bugs.items[i].inputs.count; k++)
            map_put(&bug_of, key_of(triage->bugs.items[i].inputs.items[k].path), i);
    for (size_t i = 0; i < history->n_ours; i++) {
        const struct instance *instance = &history->instances.items[i];
        for (size_t k = 0; k < instance->saved[SAVED_CRASHES].files.count; k++) {
            const struct saved_file *file = &instance->saved[SAVED_CRASHES].files.items[k];
            const struct input_meta *meta =
                journal_find(&instance->journal, SAVED_CRASHES, file->id);
            char *path = mem_printf("%s/crashes/%s", instance->name, file->name);
            uint32_t bug = map_get(&bug_of, key_of(path));
            free(path);
            if (bug == MAP_NONE || !meta)
                continue;
            struct first_find *first = &first_finds->first[bug];
            if (!first->meta || meta->time_ms < first->meta->time_ms)
                *first = (struct first_find){instance, meta};
        }
    }
    map_free(&bug_of);
}

static bool has_findings(const struct history *history)
{
    for (size_t i = 0; i < history->instances.count; i++)
        if (history->instances.items[i].stats.saved_crashes > 0 ||
            history->instances.items[i].stats.saved_hangs > 0)
            return true;
    return false;
}

void first_finds_find(struct history *history, const char *path,
                      const struct triage_options *options, struct first_finds *out)
{
    struct error err;

    *out = (struct first_finds){0};
    char *absolute = realpath(path, NULL);
    bool failed = has_findings(history) &&
                  triage_folder(absolute ? absolute : path, options, &out->triage, &err);
    free(absolute);
    if (failed) {
        history_notice(history, "the crashes could not be sorted into bugs: %s", err.cause);
        return;
    }
    for (size_t i = 0; i < out->triage.warnings.count; i++)
        history_notice(history, "%s", out->triage.warnings.items[i]);
    out->is_triaged = true;
    out->first = mem_alloc(out->triage.bugs.count, sizeof(*out->first));
    find_firsts(history, out);
}

void first_finds_free(struct first_finds *first_finds)
{
    triage_free(&first_finds->triage);
    free(first_finds->first);
}
