#include "store/instances.h"

#include "store/manifest.h"

bool instance_is_ours(const char *path)
{
    return file_exists(path, MANIFEST_FILE) && !file_exists(path, MANIFEST_FILE "/.");
}

bool instance_is_one(const char *path)
{
    return instance_is_ours(path) || file_exists(path, "queue/.") ||
           file_exists(path, "crashes/.") || file_exists(path, STATS_FILE);
}

strings instances_below(const char *out)
{
    strings children = file_children(out), instances = {0};

    for (int ours = 1; ours >= 0; ours--)
        for (size_t i = 0; i < children.count; i++)
            if (instance_is_one(children.items[i]) && instance_is_ours(children.items[i]) == ours)
                array_push(&instances, mem_strdup(children.items[i]));
    strings_free(&children);
    return instances;
}

strings instances_at(const char *path)
{
    strings instances = instances_below(path);

    if (instances.count == 0 && instance_is_one(path))
        array_push(&instances, mem_strdup(path));
    return instances;
}

struct stats instance_stats(const char *path)
{
    char *file = mem_printf("%s/" STATS_FILE, path);
    struct stats stats = {0};
    struct bytes text;
    struct error absent;

    if (file_read(file, MAX_STATS_SIZE, &text, &absent) == 0)
        stats_parse(&stats, (char *)text.data);
    free(text.data);
    free(file);
    return stats;
}
