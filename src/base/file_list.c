#include "base/file_list.h"

#include <errno.h>
#include <fts.h>
#include <stdbool.h>
#include <string.h>
#include <sys/stat.h>

#include "base/map.h"

/* Records a folder, and says whether that is the first time. */
static bool first_visit(struct map *visited, const struct stat *st)
{
    uint64_t key = hash_mix(st->st_dev) ^ st->st_ino;

    if (map_get(visited, key) != MAP_NONE)
        return false;
    map_put(visited, key, 0);
    return true;
}

static int by_name(const FTSENT **a, const FTSENT **b)
{
    return strcmp((*a)->fts_name, (*b)->fts_name);
}

/* Returns 0, or the error number if the top of the tree cannot be read. */
static int walk(FTS *tree, struct map *visited, struct file_list *out)
{
    for (FTSENT *entry; (entry = fts_read(tree));) {
        bool top = entry->fts_level == FTS_ROOTLEVEL;
        bool hidden = !top && entry->fts_name[0] == '.';

        if (entry->fts_info == FTS_D) {
            if (hidden || (!first_visit(visited, entry->fts_statp) && !top))
                fts_set(tree, entry, FTS_SKIP);
        } else if (hidden || entry->fts_info == FTS_DP || entry->fts_info == FTS_DC) {
            continue;
        } else if (entry->fts_info == FTS_F) {
            array_push(&out->paths, mem_strdup(entry->fts_path));
        } else if (top) {
            return entry->fts_errno ? entry->fts_errno : ENOTDIR;
        } else {
            out->n_unusable++;
        }
    }
    return 0;
}

int file_list_read(const char *path, const char *except, struct file_list *out, struct error *err)
{
    char *roots[] = {(char *)path, NULL};
    struct map visited = {0};
    struct stat st;

    *out = (struct file_list){0};
    FTS *tree = fts_open(roots, FTS_LOGICAL | FTS_NOCHDIR, by_name);
    if (!tree)
        return error_errno(err, "cannot read %s", path);
    if (except && stat(except, &st) == 0)
        first_visit(&visited, &st);
    int failure = walk(tree, &visited, out);
    fts_close(tree);
    map_free(&visited);
    errno = failure;
    return failure ? error_errno(err, "cannot read %s", path) : 0;
}
