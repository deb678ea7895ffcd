/* The chain of queue entries that led to a crash, and why each of them was fuzzed. */
#ifndef REPORT_LINEAGE_H
#define REPORT_LINEAGE_H

#include "report/history.h"

/* Its pointers lead into the history. */
struct ancestor {
    const struct instance *instance;
    enum saved_kind kind;
    const struct input_meta *meta;
    bool was_fuzzed; /* to make the next one; otherwise that is a copy of it, or there is none */
    unsigned favour; /* at that time: see schedule_favour */
};

typedef ARRAY(struct ancestor) lineage;

/*
 * From the oldest known ancestor to the crash itself, through imports from other instances. Empty
 * if the journal does not know the crash.
 */
lineage lineage_of(const struct history *history, const struct instance *instance,
                   uint32_t crash_id);

#endif
