/* `fuzz -j N`: campaigns in N processes that share one output folder, shown and stopped as one. */
#ifndef FUZZ_WORKERS_H
#define FUZZ_WORKERS_H

#include "fuzz/campaign.h"

#define MAX_WORKERS 1024

struct pool_options {
    unsigned n_workers;
    bool spreads_metrics; /* give the workers func, loop, bb and all in turn */
};

/* As campaign_run. `options` are those of the first worker, and their limits those of the pool. */
int workers_run(const struct campaign_options *options, struct pool_options pool_options,
                const struct listener *listener, enum campaign_end *end, struct error *err);

#endif
