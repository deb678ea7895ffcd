/* When to compare a restored process's run with a fresh one's, and when to stop trusting it. */
#ifndef RUN_SNAPSHOT_CHECK_H
#define RUN_SNAPSHOT_CHECK_H

#include "decoder/hits.h"

/* Zeroed at first. */
struct snapshot_check {
    unsigned runs, interval;
    uint64_t n_made;
    uint16_t failures; /* a bit for each of the latest comparisons */
    struct hits varying;
};

/* Counts a run in a restored process, and says whether to compare it: often at first. */
static inline bool snapshot_check_is_due(struct snapshot_check *check)
{
    return ++check->runs > check->interval;
}

/*
 * Whether the next fresh run has to be a plain fork. Otherwise it is the first run of the next
 * snapshot's process, which saves making a process, but cannot show a fault that all of those have.
 */
bool snapshot_check_wants_fork(const struct snapshot_check *check);

/* Says whether to go on. A few failures are allowed, since chance can look like one. */
bool snapshot_check_record(struct snapshot_check *check, bool agreed);

/* Takes two fresh runs of one input. Hash tables with a random salt make many programs vary. */
void snapshot_check_note_variation(struct snapshot_check *check, const struct hits *a,
                                   const struct hits *b);
/* Whether two runs differ on an edge that varies in fresh processes too. */
bool snapshot_check_excuses(const struct snapshot_check *check, const struct hits *a,
                            const struct hits *b);

void snapshot_check_free(struct snapshot_check *check);

#endif
