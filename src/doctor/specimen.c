#include "doctor/specimen.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "base/file.h"
#include "base/memory.h"
#include "doctor/stepper.h"

#define NAME_PREFIX "specimen"

extern const uint8_t specimen_main[], specimen_main_end[], specimen_bare[], specimen_bare_end[];

const char *habit_name(enum habit habit)
{
    static const char *const names[HABIT_COUNT] = {"mixed",  "loop", "fault",
                                                   "thread", "fork", "exec"};

    return names[habit];
}

static int make_folder(struct specimen *specimen, struct error *err)
{
    const char *const parents[] = {getenv("TMPDIR"), "/tmp", "/dev/shm", "/var/tmp"};
    struct statvfs mount;

    for (size_t i = 0; i < COUNT_OF(parents); i++) {
        if (!parents[i] || statvfs(parents[i], &mount) || mount.f_flag & ST_NOEXEC)
            continue;
        char *folder = mem_printf("%s/ptortoise-selftest-XXXXXX", parents[i]);
        if (mkdtemp(folder)) {
            specimen->folder = folder;
            return 0;
        }
        free(folder);
    }
    error_set(err, "there is no temporary folder from which the self-test could run its program");
    return error_remedy(err, "set TMPDIR to a folder that is writable and not mounted noexec");
}

static int unpack(const char *path, const uint8_t *start, const uint8_t *end, struct error *err)
{
    if (file_write_atomic(path, NULL, start, (uintptr_t)end - (uintptr_t)start, err))
        return -1;
    return chmod(path, 0700) ? error_errno(err, "cannot make %s executable", path) : 0;
}

int specimen_open(struct specimen *specimen, struct error *err)
{
    *specimen = (struct specimen){0};
    if (make_folder(specimen, err))
        return -1;
    specimen->argv[0] = mem_printf("%s/" NAME_PREFIX, specimen->folder);
    specimen->argv[1] = mem_printf("%s/" NAME_PREFIX "-bare", specimen->folder);
    if (unpack(specimen->argv[0], specimen_main, specimen_main_end, err))
        return -1;
    return unpack(specimen->argv[1], specimen_bare, specimen_bare_end, err);
}

void specimen_close(struct specimen *specimen)
{
    if (specimen->folder)
        file_remove_tree(specimen->folder);
    free(specimen->folder);
    free(specimen->argv[0]);
    free(specimen->argv[1]);
    for (size_t i = 0; i < HABIT_COUNT; i++)
        free(specimen->stepped[i]);
    free(specimen->stepped_loop);
}

static bool is_specimen(const char *name)
{
    return strncmp(name, NAME_PREFIX, strlen(NAME_PREFIX)) == 0;
}

static int step(const struct specimen *specimen, struct specimen_request request, char **edges,
                struct error *err)
{
    struct stepping stepping = {0};

    if (*edges)
        return 0;
    char *path = mem_printf("%s/request", specimen->folder);
    int failed = file_write_atomic(path, NULL, &request, sizeof(request), err) ||
                 stepper_run(specimen->argv, path, is_specimen, &stepping, err);
    free(path);
    if (failed)
        return error_remedy(err, "the self-test needs ptrace; `ptortoise doctor` shows its limits");
    if (stepping.wait_status != 0 || !stepping.edges[0]) {
        free(stepping.edges);
        return error_set(err, "the self-test's program \"%s\" fails when it is single-stepped",
                         habit_name(request.habit));
    }
    *edges = stepping.edges;
    return 0;
}

/* Both lists have the same edges, so each count follows from its two known values. */
static char *extrapolate(const char *of_two, const char *of_three, uint32_t rounds)
{
    char *text = NULL;
    size_t size = 0;
    FILE *out = mem_stream(&text, &size);

    while (*of_two && *of_three) {
        const char *count = memrchr(of_two, ' ', strcspn(of_two, "\n"));
        int length = (int)(count - of_two);
        char *end_two = NULL, *end_three = NULL;
        uint64_t two = strtoull(count, &end_two, 10);
        uint64_t three = strtoull(memrchr(of_three, ' ', strcspn(of_three, "\n")), &end_three, 10);
        fprintf(out, "%.*s %" PRIu64 "\n", length, of_two, two + (three - two) * (rounds - 2));
        of_two = end_two + 1;
        of_three = end_three + 1;
    }
    fclose(out);
    return text;
}

int specimen_edges(struct specimen *specimen, struct specimen_request request, char **edges,
                   struct error *err)
{
    char **stepped = &specimen->stepped[request.habit];

    if (request.habit != HABIT_LOOP) {
        if (step(specimen, request, stepped, err))
            return -1;
        *edges = mem_strdup(*stepped);
        return 0;
    }
    if (step(specimen, (struct specimen_request){HABIT_LOOP, 2}, stepped, err) ||
        step(specimen, (struct specimen_request){HABIT_LOOP, 3}, &specimen->stepped_loop, err))
        return -1;
    *edges = extrapolate(*stepped, specimen->stepped_loop, request.rounds);
    return 0;
}
