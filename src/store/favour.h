/* Why an entry is chosen to be fuzzed, as the journal and the statistics record it. */
#ifndef STORE_FAVOUR_H
#define STORE_FAVOUR_H

#include "cfg/cfg.h"

/* The two branches of the paper's Algorithm 2. */
enum culling {
    CULLING_ACCOUNTING, /* favours the unfuzzed holders of records on sensitive edges */
    CULLING_COVER,      /* there are none, so favours cheap entries that cover every edge */
};
#define CULLING_COUNT 2

/* A favour is 0 for an entry that has none; else bit `1 << metric` for each metric, or this. */
#define FAVOUR_COVER (1U << METRIC_COUNT)

#endif
