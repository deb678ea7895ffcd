/* Power schedules: how many runs an entry gets when its turn comes. Accounting plays no part. */
#ifndef FUZZ_SCHEDULE_POWER_H
#define FUZZ_SCHEDULE_POWER_H

#include "base/array.h"
#include "base/map.h"
#include "decoder/hits.h"
#include "fuzz/schedule/entry.h"

enum power_schedule {
    POWER_EXPLORE, /* AFL's: more for fast, wide, deep and late entries */
    POWER_FAST,    /* AFLFast's: also more with each round, and less on a path that is often run */
    POWER_RARE,    /* AFL's, and more for an entry with an edge that few runs take */
};
#define POWER_CHOICES "explore|fast|rare"

const char *power_schedule_name(enum power_schedule schedule);

/* The owner sets `schedule`, and zeroes the rest. */
struct power {
    enum power_schedule schedule;
    uint64_t n_entries, total_run_us, total_edges;
    struct map paths;          /* fast: the queue's paths, as indices into `path_runs` */
    ARRAY(uint64_t) path_runs; /* fast */
    ARRAY(uint64_t) edge_runs; /* rare: by edge id */
    double typical_log_runs;   /* a moving average over the rounds so far */
    uint64_t n_rounds;
};

void power_free(struct power *power);
void power_add_entry(struct power *power, const struct entry *entry, const struct hits *hits);
/* Counts a run whose trace is complete. */
void power_count_run(struct power *power, const struct hits *hits);

/* Whether power_runs looks at hits. If not, they may be NULL. */
bool power_needs_hits(const struct power *power);
/* The havoc runs for this round. It uses up some of the entry's handicap. */
unsigned power_runs(struct power *power, struct entry *entry, const struct hits *hits);

#endif
