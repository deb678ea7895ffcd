/* The queue, with all that is known of its entries together: coverage, records and schedules. */
#ifndef FUZZ_CORPUS_H
#define FUZZ_CORPUS_H

#include "fuzz/focus.h"
#include "fuzz/queue.h"
#include "fuzz/reach.h"
#include "fuzz/schedule/coverage.h"

/* The owner sets the first three and zeroes the rest, then calls corpus_forget. It must not move.
 */
struct corpus {
    const struct campaign_options *options;
    struct edge_table *table;
    struct queue queue;

    struct coverage coverage;
    struct schedule *schedule;
    struct power power;
    struct reach reach;
    struct focus focus;
    uint32_t max_depth;
    entry_id first_unseen; /* no earlier entry waits for libipt */
};

void corpus_free(struct corpus *corpus);
/* Forgets all coverage and records. Every entry has to be enrolled again. */
void corpus_forget(struct corpus *corpus);

/* Valid until the queue grows. */
static inline struct entry *corpus_entry(const struct corpus *corpus, entry_id index)
{
    return &corpus->queue.entries.items[index];
}

/* Tells coverage and the schedules of the next entry that they do not know yet. NULL retires it. */
void corpus_enrol(struct corpus *corpus, entry_id index, const struct hits *hits);
/* Notes whether libipt has decoded what the entry holds now. */
void corpus_note_libipt(struct corpus *corpus, entry_id index, bool is_seen);

/* Whether these hits set a record that is a reason to keep an input. */
bool corpus_sets_record(const struct corpus *corpus, const struct hits *hits);
uint64_t corpus_typical_run_us(const struct corpus *corpus);

#endif
