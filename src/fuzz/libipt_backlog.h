/* Has libipt decode the entries that were saved while it had no time, or before a resume. */
#ifndef FUZZ_LIBIPT_BACKLOG_H
#define FUZZ_LIBIPT_BACKLOG_H

#include "fuzz/progress.h"

/* Goes on for as long as libipt has time. */
int libipt_backlog_work(struct metered_runner *runner, struct corpus *corpus,
                        struct progress *progress, struct error *err);

#endif
