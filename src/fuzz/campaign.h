/* A fuzzing campaign in one process: the paper's Algorithm 1, from seeds or a resumed folder. */
#ifndef FUZZ_CAMPAIGN_H
#define FUZZ_CAMPAIGN_H

#include "fuzz/listener.h"
#include "fuzz/options.h"
#include "store/stats.h"

/* Runs until a limit is reached or `stop` is set. Its last progress report has the final figures.
 */
int campaign_run(const struct campaign_options *options, const struct listener *listener,
                 enum campaign_end *end, struct error *err);

#endif
