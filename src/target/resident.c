#include "target/resident.h"

#include <glob.h>
#include <stdio.h>
#include <string.h>

#include "base/array.h"
#include "base/file.h"

#define MAX_TEXT_SIZE (1 << 20)

typedef ARRAY(pid_t) pid_list;

static void add_children(pid_list *pids, pid_t parent)
{
    char pattern[64];
    glob_t lists;
    struct error gone;

    snprintf(pattern, sizeof(pattern), "/proc/%d/task/*/children", (int)parent);
    if (glob(pattern, GLOB_NOSORT, NULL, &lists))
        return;
    for (size_t i = 0; i < lists.gl_pathc; i++) {
        struct bytes text;
        if (file_read(lists.gl_pathv[i], MAX_TEXT_SIZE, &text, &gone))
            continue;
        char *at = (char *)text.data;
        for (pid_t child; (child = (pid_t)strtol(at, &at, 10)) > 0;)
            array_push(pids, child);
        free(text.data);
    }
    globfree(&lists);
}

/* Adds up three lines, each "KEY N kB", of a file that every process has. */
static uint64_t sum(const pid_list *pids, const char *file, const char *const keys[3])
{
    uint64_t total_kb = 0;

    for (size_t i = 0; i < pids->count; i++) {
        char path[64];
        struct bytes text;
        struct error gone;
        snprintf(path, sizeof(path), "/proc/%d/%s", (int)pids->items[i], file);
        if (file_read(path, MAX_TEXT_SIZE, &text, &gone))
            continue;
        for (int k = 0; k < 3; k++) {
            const char *line = strstr((char *)text.data, keys[k]);
            total_kb += line ? strtoull(line + strlen(keys[k]), NULL, 10) : 0;
        }
        free(text.data);
    }
    return total_kb << 10;
}

bool resident_exceeds(pid_t supervisor, uint64_t limit)
{
    static const char *const counters[] = {"RssAnon:", "RssShmem:", "VmSwap:"};
    static const char *const shares[] = {"Pss_Anon:", "Pss_Shmem:", "SwapPss:"};
    pid_list pids = {0};

    if (!limit)
        return false;
    add_children(&pids, supervisor);
    for (size_t i = 0; i < pids.count; i++)
        add_children(&pids, pids.items[i]);
    /* The counters are cheap, but count a page once for each fork that shares it. */
    bool exceeds =
        sum(&pids, "status", counters) > limit && sum(&pids, "smaps_rollup", shares) > limit;
    array_free(&pids);
    return exceeds;
}
