/* One bug's folder, ready to send: the minimised input, the report, and a script. */
#ifndef TRIAGE_TICKET_H
#define TRIAGE_TICKET_H

#include "triage/minimise.h"
#include "triage/triage.h"

struct analyzer;

/* As `minimise`, for a layer above that can also keep checksums right. */
typedef int ticket_minimiser(const struct minimiser *minimiser, struct bytes *input,
                             const struct tracer_options *target, struct analyzer *analyzer,
                             unsigned timeout_ms, struct error *err);

/* It adds to `n_runs` as it goes. Other files in the folder stay. */
int ticket_write(const struct bug *bug, const struct triage_options *options,
                 ticket_minimiser *shorten_crash, const char *folder, _Atomic uint64_t *n_runs,
                 struct error *err);

#endif
