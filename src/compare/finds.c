#include "compare/finds.h"

#include <string.h>

#include "base/hash.h"
#include "store/instances.h"

static void look_at_folder(struct finds *finds, const char *instance, bool is_crash,
                           uint64_t cpu_ms)
{
    char *folder = mem_printf("%s/%s", instance, is_crash ? "crashes" : "queue");
    strings files = file_children(folder);

    for (size_t i = 0; i < files.count; i++) {
        const char *path = files.items[i];
        uint64_t key = hash_bytes(path, strlen(path));
        if (map_get(&finds->seen, key) != MAP_NONE || strcmp(file_name(path), "README.txt") == 0 ||
            file_exists(path, "."))
            continue;
        map_put(&finds->seen, key, 0);
        array_push(&finds->list, (struct find){mem_strdup(path), cpu_ms, is_crash});
        finds->n_queued += !is_crash;
    }
    strings_free(&files);
    free(folder);
}

void finds_look(struct finds *finds, const char *out, uint64_t cpu_ms)
{
    strings instances = instances_at(out);

    for (size_t i = 0; i < instances.count; i++) {
        look_at_folder(finds, instances.items[i], false, cpu_ms);
        look_at_folder(finds, instances.items[i], true, cpu_ms);
    }
    strings_free(&instances);
}

void finds_free(struct finds *finds)
{
    for (size_t i = 0; i < finds->list.count; i++)
        free(finds->list.items[i].path);
    array_free(&finds->list);
    map_free(&finds->seen);
}

void finds_read_claims(const char *out, struct record *record)
{
    strings instances = instances_at(out);

    for (size_t i = 0; i < instances.count; i++) {
        struct stats stats = instance_stats(instances.items[i]);
        record->figures[FIGURE_EXECS] += stats.execs_done;
        record->figures[FIGURE_ACCOUNTING_MS] += stats.culling_ms[CULLING_ACCOUNTING];
        record->figures[FIGURE_COVER_MS] += stats.culling_ms[CULLING_COVER];
        if (stats.tracer[0])
            record_set_text(record->tracer, stats.tracer);
    }
    strings_free(&instances);
}
