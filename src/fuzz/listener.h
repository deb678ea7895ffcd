/* How a campaign tells its command what is going on, since it prints nothing itself. */
#ifndef FUZZ_LISTENER_H
#define FUZZ_LISTENER_H

#include <stdbool.h>

#include "base/error.h"

enum severity {
    SEVERITY_NOTE,
    SEVERITY_WARNING,
};

struct crash_keys;
struct stats;
struct tracer_choice;

struct listener {
    /* One line. It may hold names from files, so it is not safe to print as it is. */
    void (*message)(void *context, enum severity severity, const char *text);
    /* Once the target runs and the folder is ours, and again whenever the tracer steps down. */
    void (*chosen)(void *context, const struct tracer_choice *choice);
    /* A few times a second, between runs. Until `fuzzing`, the queue is still being filled. */
    void (*progress)(void *context, const struct stats *stats, bool fuzzing);
    /* After a crash has been saved. */
    void (*crash)(void *context, const char *path);
    /* For each bug that is new to this instance, whether it is found now or was saved before. */
    void (*bug)(void *context, const struct crash_keys *keys);
    void *context;
};

void listener_say(const struct listener *listener, enum severity severity, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
/* An error that does not end the campaign, with its remedy, as one line. */
void listener_warn_of(const struct listener *listener, const struct error *err);

#endif
