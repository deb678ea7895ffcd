/* One bug's folder, ready to send: the minimised input, the report, and a script. */
#ifndef TRIAGE_TICKET_H
#define TRIAGE_TICKET_H

#include "triage/triage.h"

/* It adds to `n_runs` as it goes. Other files in the folder stay. */
int ticket_write(const struct bug *bug, const struct triage_options *options, const char *folder,
                 _Atomic uint64_t *n_runs, struct error *err);

#endif
