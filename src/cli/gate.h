/* What a CI job asks of a campaign: to end when it finds nothing new, and to fail on a bug. */
#ifndef CLI_GATE_H
#define CLI_GATE_H

#include "cli/status.h"
#include "triage/baseline.h"

#define EXIT_BUG_FOUND 2

/* The owner sets the first group, and zeroes the rest. */
struct campaign_gate {
    struct status status; /* comes first, since the two share the listener's context */
    bool fails_on_bug;
    const char *baseline_path; /* may be NULL */
    uint64_t idle_limit_s;     /* AFL_EXIT_ON_TIME, or 0 */
    volatile sig_atomic_t *stop;

    struct baseline baseline;
    uint64_t last_find_us, last_find, corpus_count;
    bool went_idle;
};

/* Reads the baseline, so that a bad one costs no campaign. */
int gate_open(struct campaign_gate *gate, struct error *err);
/* The status's listener, which also sets `stop` once no worker has found anything for too long. */
struct listener gate_listener(struct campaign_gate *gate);
/* Closes the status, which is told `why_ended`. That is NULL after a failure. Returns 0, or the
 * command's exit code. */
int gate_close(struct campaign_gate *gate, const char *out_path, const char *why_ended);

#endif
