#include "base/proc.h"

#include <glob.h>
#include <stdio.h>
#include <string.h>

#include "base/file.h"

#define MAX_TEXT_SIZE (64 << 20)

static char *read_text(const char *path)
{
    struct bytes text;
    struct error gone;

    file_read(path, MAX_TEXT_SIZE, &text, &gone);
    return (char *)text.data;
}

static void add_children(pid_list *pids, pid_t parent)
{
    char pattern[64];
    glob_t lists;

    snprintf(pattern, sizeof(pattern), "/proc/%d/task/*/children", (int)parent);
    if (glob(pattern, GLOB_NOSORT, NULL, &lists))
        return;
    for (size_t i = 0; i < lists.gl_pathc; i++) {
        char *text = read_text(lists.gl_pathv[i]), *at = text;
        for (pid_t child; at && (child = (pid_t)strtol(at, &at, 10)) > 0;)
            array_push(pids, child);
        free(text);
    }
    globfree(&lists);
}

pid_list proc_children(pid_t parent)
{
    pid_list pids = {0};

    add_children(&pids, parent);
    return pids;
}

pid_list proc_descendants(pid_t ancestor)
{
    pid_list pids = proc_children(ancestor);

    for (size_t i = 0; i < pids.count; i++)
        add_children(&pids, pids.items[i]);
    return pids;
}

pid_list proc_threads(pid_t pid)
{
    pid_list tids = {0};
    char pattern[64];
    glob_t tasks;

    snprintf(pattern, sizeof(pattern), "/proc/%d/task/*", (int)pid);
    if (glob(pattern, GLOB_NOSORT, NULL, &tasks))
        return tids;
    for (size_t i = 0; i < tasks.gl_pathc; i++)
        array_push(&tids, (pid_t)strtol(file_name(tasks.gl_pathv[i]), NULL, 10));
    globfree(&tasks);
    return tids;
}

char *proc_read(pid_t pid, const char *name)
{
    char path[64];

    snprintf(path, sizeof(path), "/proc/%d/%s", (int)pid, name);
    return read_text(path);
}

bool proc_catches(pid_t pid, int signal)
{
    char *status = proc_read(pid, "status");
    const char *line = status ? strstr(status, "\nSigCgt:") : NULL;
    bool catches = line && strtoull(strchr(line, ':') + 1, NULL, 16) >> (signal - 1) & 1;

    free(status);
    return catches;
}
