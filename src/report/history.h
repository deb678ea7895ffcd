/* What an output folder says of its campaign. Reading it disturbs no instance that is running. */
#ifndef REPORT_HISTORY_H
#define REPORT_HISTORY_H

#include "report/chart.h"
#include "store/journal.h"
#include "store/manifest.h"
#include "store/stats.h"

/* The columns of `plot_data` that are drawn. */
enum plotted {
    PLOTTED_EDGES,
    PLOTTED_RUNS,
    PLOTTED_SENSITIVE, /* plus a metric */
};
#define PLOTTED_COUNT (PLOTTED_SENSITIVE + METRIC_COUNT)

struct instance {
    char *name, *path; /* the path is absolute */
    bool is_ours;      /* otherwise it is another fuzzer's, and has only `stats` */
    bool is_running;
    struct stats stats;
    struct manifest manifest;
    struct journal journal;
    struct saved_files saved[SAVED_KIND_COUNT];
    curve plots[PLOTTED_COUNT];
};

struct history {
    ARRAY(struct instance) instances; /* ours first, of which there is at least one */
    size_t n_ours;
    struct stats total; /* of ours */
    strings notices;    /* what a reader of the report must be told */
};

/* `path` is OUT, or one instance's folder. history_free is due even if this fails. */
int history_read(const char *path, struct history *out, struct error *err);
void history_free(struct history *history);

/* NULL if there is none. */
const struct instance *history_instance(const struct history *history, const char *name);
void history_notice(struct history *history, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

#endif
