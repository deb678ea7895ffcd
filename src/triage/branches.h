/* The last branches before a crash, or the loop of a hang, from a traced run. */
#ifndef TRIAGE_BRANCHES_H
#define TRIAGE_BRANCHES_H

#include "base/file.h"
#include "run/runner.h"
#include "triage/crash.h"

#define MAX_BRANCHES 16

struct branches {
    size_t count;
    struct crash_branch {
        enum transfer_kind kind;
        struct site from, to;
    } of[MAX_BRANCHES]; /* oldest first */
    bool has_loop;      /* for a hang, which has no last branches */
    struct site loop;   /* the lowest place that the run jumps back to again and again */
};

/*
 * Traces the input and takes the branches of the thread that ends nearest to the crash, whose paths
 * they extend. There are none unless the traced run crashes too.
 */
int branches_trace(struct runner *runner, struct bytes input, unsigned timeout_ms,
                   struct crash *crash, struct branches *out, struct error *err);

#endif
