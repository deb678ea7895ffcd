/* The perf events that follow one process and all that it starts. */
#ifndef TRACE_PT_EVENTS_H
#define TRACE_PT_EVENTS_H

#include "trace/pt/ring.h"

/* What only some targets need; pmu.h describes them. */
struct extras {
    bool separator, faults;
};

/* Zeroed, they are closed. */
struct events {
    pid_t pid;
    int trace_fd, separator_fd, faults_fd; /* -1 for an extra that was not asked for */
};

/* Opens them disabled, with the filters of that text, to write into `ring`. */
int events_open(struct events *events, pid_t pid, const struct ring *ring, const char *filters,
                struct extras extras, struct error *err);
void events_close(struct events *events);

int events_enable(const struct events *events, struct error *err);
/* After this the rings' heads are final, whichever CPU the caller is on. */
void events_disable(const struct events *events);

/* Whether a task has run while they were enabled but could not follow it. */
bool events_missed_time(const struct events *events);

#endif
