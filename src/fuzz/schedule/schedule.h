/*
 * Which queue entry to fuzz next, by coverage accounting ("Not All Coverage Measurements Are
 * Equal", NDSS 2020). It sees only costs and hit counts, and does no I/O.
 */
#ifndef FUZZ_SCHEDULE_SCHEDULE_H
#define FUZZ_SCHEDULE_SCHEDULE_H

#include "base/rng.h"
#include "decoder/hits.h"
#include "store/favour.h"

/* Entries count up from 0 in the order in which they were added. */
typedef uint32_t entry_id;
#define ENTRY_NONE UINT32_MAX

/* Which weights make an edge sensitive. */
enum accounting {
    ACCOUNTING_ALL,
    ACCOUNTING_FUNC,
    ACCOUNTING_LOOP,
    ACCOUNTING_BB,
    ACCOUNTING_NONE,
};
#define ACCOUNTING_CHOICES "all|func|loop|bb|none"

/* What is made of the two branches while a holder waits to be fuzzed. */
enum policy {
    POLICY_RANKED, /* the best holder goes first, and the cover keeps a share of the time */
    POLICY_PAPER,  /* the holders go in the queue's order, and the cover waits for them all */
};
#define POLICY_CHOICES "ranked|paper"

const char *accounting_name(enum accounting accounting);
/* Bit `1 << metric` for each that it uses. */
unsigned accounting_metrics(enum accounting accounting);
/* Those of them under which these weights are above 0. */
uint8_t accounting_sensitivity(enum accounting accounting, struct weights weights);
const char *culling_name(enum culling culling);

struct schedule_summary {
    enum culling culling; /* accounting while a holder waits, even in the cover's turn */
    size_t favoured, pending_favoured, pending; /* pending: not fuzzed yet */
    size_t usable;                              /* entries that are not retired */
    size_t holders;                             /* entries with a record on a sensitive edge */
    size_t sensitive[METRIC_COUNT];             /* edges reached whose weight is above 0 */
};

/* Where the walk through the queue stands. */
struct schedule_position {
    uint64_t cycles; /* completed passes */
    uint64_t next;   /* the entry to consider next */
};

/* Asked once for each edge, when an entry first hits it. A weight above 0 is sensitive. */
typedef struct weights weigh_edge(void *context, edge_id edge);

struct schedule;

struct schedule *schedule_create(enum accounting accounting, enum policy policy, weigh_edge *weigh,
                                 void *context);
void schedule_free(struct schedule *schedule);

/* Adds an entry. Its cost is run time times length. */
entry_id schedule_add(struct schedule *schedule, uint64_t cost, const struct hits *hits);
/* Whether these hits would raise the record on a sensitive edge that the queue has reached. */
bool schedule_sets_record(const struct schedule *schedule, const struct hits *hits);
/* Whether `entry` would still hold all its records with these hits. A trim must. */
bool schedule_keeps_records(const struct schedule *schedule, entry_id entry,
                            const struct hits *hits);
/* Takes an entry's cost and hits after it was trimmed. */
void schedule_update(struct schedule *schedule, entry_id entry, uint64_t cost,
                     const struct hits *hits);
/* Marks an entry as fuzzed. */
void schedule_finish(struct schedule *schedule, entry_id entry);
/* An entry that cannot be run any more is never chosen again. */
void schedule_retire(struct schedule *schedule, entry_id entry);

/* The branch that chooses the next entry. */
enum culling schedule_turn(const struct schedule *schedule);
/* Takes the best holder, or walks on, skipping by AFL's odds. ENTRY_NONE if none is usable. */
entry_id schedule_next(struct schedule *schedule, struct rng *rng);
/* Tells how long the round took that a branch chose. */
void schedule_charge(struct schedule *schedule, enum culling turn, uint64_t spent_us);
struct schedule_position schedule_position(const struct schedule *schedule);
void schedule_seek(struct schedule *schedule, struct schedule_position position);

/* Culling is put off until one of these, or schedule_next, needs its result. */
/* 0 unless it is favoured; else bit `1 << metric` for each metric that does it, or FAVOUR_COVER. */
unsigned schedule_favour(struct schedule *schedule, entry_id entry);
struct schedule_summary schedule_summary(struct schedule *schedule);

/* The entry with the most hits on an edge, and the cheapest that hits it; or ENTRY_NONE. */
entry_id schedule_holder(const struct schedule *schedule, edge_id edge);
entry_id schedule_cheapest(const struct schedule *schedule, edge_id edge);

#endif
