/* Runs a target natively under ptrace, and describes the crash of any of its threads or children.
 */
#ifndef TRIAGE_INSPECT_H
#define TRIAGE_INSPECT_H

#include "base/file.h"
#include "target/launch.h"
#include "triage/crash.h"

struct inspector;

/* The strings of `target`, and `preload` unless that is NULL, must outlive it. */
int inspector_open(const struct target *target, const struct preload *preload,
                   struct inspector **out, struct error *err);
void inspector_close(struct inspector *inspector);

struct inspection {
    enum outcome outcome; /* unless it is a crash, `crash` means nothing */
    bool out_of_memory;
    char refusal[512]; /* why the loader or a launcher could not start the program; or empty */
    struct crash crash;
};

int inspector_run(struct inspector *inspector, struct bytes input, unsigned timeout_ms,
                  struct inspection *out, struct error *err);

#endif
