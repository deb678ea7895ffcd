/* What the files of a running campaign share. Nothing outside src/fuzz includes this. */
#ifndef FUZZ_STATE_H
#define FUZZ_STATE_H

#include "fuzz/campaign.h"
#include "fuzz/coverage.h"
#include "fuzz/crashes.h"
#include "fuzz/dictionary.h"
#include "fuzz/guarding.h"
#include "fuzz/hangs.h"
#include "fuzz/manifest.h"
#include "fuzz/progress.h"
#include "fuzz/reach.h"
#include "fuzz/sync.h"
#include "target/pins.h"

struct campaign {
    const struct campaign_options *options;
    const struct listener *listener;
    struct risky_list *risky;
    struct dictionary dictionary;
    struct rng rng;

    struct folder *folder;
    struct manifest manifest;
    struct pins pins;
    struct chronicle chronicle;
    struct stats stats;

    struct executor executor;
    struct findings findings;
    struct crashes crashes;
    struct hangs hangs;
    struct guarding guarding;
    struct queue queue;
    struct coverage coverage;
    struct schedule *schedule;
    struct power power;
    struct reach reach;
    struct sync sync;
    struct progress progress;
    struct solver *solver; /* NULL until its stage first runs */

    struct hits first_hits;    /* of the input being calibrated */
    entry_id first_unverified; /* no earlier entry waits for libipt */
    enum campaign_end end;
};

#endif
