/* A campaign's bugs, and where and when each was first seen. */
#ifndef REPORT_FIRST_FINDS_H
#define REPORT_FIRST_FINDS_H

#include "report/history.h"
#include "triage/triage.h"

/* A saved crash. Its pointers lead into the history; they are NULL if no journal knows it. */
struct first_find {
    const struct instance *instance;
    const struct input_meta *meta;
};

/* A zeroed one says that the crashes were not sorted into bugs. */
struct first_finds {
    bool is_triaged;
    struct triage triage;
    struct first_find *first; /* one for each bug */
};

/* Triages the folder from which `history` was read. A failure becomes a notice there. */
void first_finds_find(struct history *history, const char *path,
                      const struct triage_options *options, struct first_finds *out);
void first_finds_free(struct first_finds *first_finds);

#endif
