/* Runs a target natively under ptrace, and describes the crash of any of its threads or children.
 */
#ifndef TRIAGE_INSPECT_H
#define TRIAGE_INSPECT_H

#include "base/file.h"
#include "target/supervisor.h"
#include "triage/crash.h"

struct inspection {
    enum outcome outcome; /* unless it is a crash, `crash` means nothing */
    bool out_of_memory;
    char refusal[512]; /* why the loader or a launcher could not start the program; or empty */
    struct crash crash;
};

/* The supervisor's launch must keep standard error, and it needs a `state_size` of 1 MiB. */
int inspect_run(struct supervisor *supervisor, bool preloads, struct bytes input,
                unsigned timeout_ms, struct inspection *out, struct error *err);

#endif
