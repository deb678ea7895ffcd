#include "target/resident.h"

#include <string.h>

#include "base/proc.h"

/* Adds up three lines, each "KEY N kB", of a file that every process has. */
static uint64_t sum(const pid_list *pids, const char *file, const char *const keys[3])
{
    uint64_t total_kb = 0;

    for (size_t i = 0; i < pids->count; i++) {
        char *text = proc_read(pids->items[i], file);
        for (int k = 0; text && k < 3; k++) {
            const char *line = strstr(text, keys[k]);
            total_kb += line ? strtoull(line + strlen(keys[k]), NULL, 10) : 0;
        }
        free(text);
    }
    return total_kb << 10;
}

bool resident_exceeds(pid_t supervisor, uint64_t limit)
{
    static const char *const counters[] = {"RssAnon:", "RssShmem:", "VmSwap:"};
    static const char *const shares[] = {"Pss_Anon:", "Pss_Shmem:", "SwapPss:"};

    if (!limit)
        return false;
    pid_list pids = proc_descendants(supervisor);
    /* The counters are cheap, but count a page once for each fork that shares it. */
    bool exceeds =
        sum(&pids, "status", counters) > limit && sum(&pids, "smaps_rollup", shares) > limit;
    array_free(&pids);
    return exceeds;
}
