#include "report/history.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/text.h"
#include "store/instances.h"

#define MAX_PLOT_SIZE ((size_t)1 << 30)
#define PLOT_COLUMNS 16

void history_notice(struct history *history, const char *format, ...)
{
    char text[2 * sizeof(struct error)];
    va_list args;

    va_start(args, format);
    vsnprintf(text, sizeof(text), format, args);
    va_end(args);
    strings_add_once(&history->notices, mem_strdup(text));
}

/* A file that is missing, as just after a start, is an empty one. */
static struct bytes read_part(struct history *history, const struct instance *instance,
                              const char *name, size_t max_size)
{
    char *path = mem_printf("%s/%s", instance->path, name);
    struct bytes text = {0};
    struct error err;

    if (file_read(path, max_size, &text, &err)) {
        if (file_exists(instance->path, name))
            history_notice(history, "%s", err.cause);
        text = (struct bytes){mem_alloc(1, 1), 0};
    }
    free(path);
    return text;
}

/* A campaign that starts at this moment tries its lock again. */
static bool is_locked(const char *folder, const char *name)
{
    char *path = mem_printf("%s/%s", folder, name);
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    bool locked = fd >= 0 && flock(fd, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;

    if (fd >= 0)
        close(fd);
    free(path);
    return locked;
}

static void take_plot_row(struct instance *instance, char *row)
{
    static const int columns[PLOTTED_COUNT] = {12, 11, 13, 14, 15};
    uint64_t values[PLOT_COLUMNS];
    bool valid[PLOT_COLUMNS] = {0};

    for (int i = 0; row && i < PLOT_COLUMNS; i++) {
        const char *field = strsep(&row, ",");
        valid[i] = text_to_u64(field + strspn(field, " "), &values[i]);
    }
    for (int i = 0; valid[0] && i < PLOTTED_COUNT; i++) {
        curve *plot = &instance->plots[i];
        if (!valid[columns[i]])
            continue;
        struct point point = {(double)values[0], (double)values[columns[i]]};
        /* After a kill, the resumed clock may be a little behind the last row. */
        while (plot->count > 0 && plot->items[plot->count - 1].seconds >= point.seconds)
            plot->count--;
        array_push(plot, point);
    }
}

static void read_plots(struct history *history, struct instance *instance)
{
    struct bytes text = read_part(history, instance, PLOT_FILE, MAX_PLOT_SIZE);
    char *rest = (char *)text.data;
    struct stats latest = instance->stats;

    for (char *row = strsep(&rest, "\n"); rest; row = strsep(&rest, "\n"))
        take_plot_row(instance, row);
    /* The statistics are up to a minute ahead of the plot. A line needs some time to span. */
    const curve *runs = &instance->plots[PLOTTED_RUNS];
    latest.run_time = MAX(latest.run_time, 1);
    if (latest.execs_done > 0 &&
        (!runs->count || (double)latest.run_time >= runs->items[runs->count - 1].seconds)) {
        char *row = stats_plot_row(&latest);
        take_plot_row(instance, row);
        free(row);
    }
    free(text.data);
}

static void read_ours(struct history *history, struct instance *instance)
{
    struct error err;

    /* The files first: each has its line in the journal before it appears. */
    for (int kind = 0; kind < SAVED_KIND_COUNT; kind++) {
        char *path = mem_printf("%s/%s", instance->path, saved_kind_name(kind));
        if (saved_files_read(path, &instance->saved[kind], &err))
            history_notice(history, "%s", err.cause);
        free(path);
    }
    instance->stats.corpus_count = instance->saved[SAVED_QUEUE].files.count;
    instance->stats.saved_crashes = instance->saved[SAVED_CRASHES].files.count;
    instance->stats.saved_hangs = instance->saved[SAVED_HANGS].files.count;
    journal_parse(&instance->journal, read_part(history, instance, JOURNAL_FILE, MAX_JOURNAL_SIZE));
    read_plots(history, instance);
    if (history->n_ours++ == 0)
        history->total = instance->stats;
    else
        stats_merge(&history->total, &instance->stats);
}

static int add_instance(struct history *history, const char *path, struct error *err)
{
    bool is_ours = instance_is_ours(path);
    struct instance instance = {.is_ours = is_ours};

    if (is_ours && manifest_read(path, &instance.manifest, err))
        return -1;
    instance.name = mem_strdup(file_name(path));
    instance.path = mem_strdup(path);
    instance.is_running = is_locked(path, is_ours ? ".lock" : ".");
    instance.stats = instance_stats(path);
    if (is_ours)
        read_ours(history, &instance);
    array_push(&history->instances, instance);
    return 0;
}

int history_read(const char *path, struct history *out, struct error *err)
{
    char *absolute = realpath(path, NULL);

    *out = (struct history){0};
    if (absolute)
        error_set(err, "%s holds no ptortoise campaign", path);
    else
        error_errno(err, "cannot read %s", path);
    error_remedy(err, "name the folder that was given to `ptortoise fuzz -o`");
    strings paths = absolute ? instances_at(absolute) : (strings){0};
    /* One that cannot be read is left out with a notice, and `err` tells of the last such. */
    for (size_t i = 0; i < paths.count; i++)
        if (add_instance(out, paths.items[i], err))
            history_notice(out, "%s is left out: %s", file_name(paths.items[i]), err->cause);
    strings_free(&paths);
    free(absolute);
    return out->n_ours > 0 ? 0 : -1;
}

void history_free(struct history *history)
{
    for (size_t i = 0; i < history->instances.count; i++) {
        struct instance *instance = &history->instances.items[i];
        free(instance->name);
        free(instance->path);
        manifest_free(&instance->manifest);
        journal_free(&instance->journal);
        for (int kind = 0; kind < SAVED_KIND_COUNT; kind++)
            saved_files_free(&instance->saved[kind]);
        for (int plot = 0; plot < PLOTTED_COUNT; plot++)
            array_free(&instance->plots[plot]);
    }
    array_free(&history->instances);
    strings_free(&history->notices);
}

const struct instance *history_instance(const struct history *history, const char *name)
{
    for (size_t i = 0; i < history->instances.count; i++)
        if (strcmp(history->instances.items[i].name, name) == 0)
            return &history->instances.items[i];
    return NULL;
}
