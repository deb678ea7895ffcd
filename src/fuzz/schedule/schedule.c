#include "fuzz/schedule/schedule.h"

#include <math.h>
#include <string.h>

#include "base/array.h"
#include "fuzz/schedule/edge_set.h"
#include "fuzz/schedule/ranking.h"

/* AFL's odds of passing over an entry, in percent. */
#define SKIP_FOR_PENDING_FAVOURITE 99
#define SKIP_UNFUZZED 75
#define SKIP_FUZZED 95
#define SMALL_QUEUE 10
/* The cover costs a walk over the queue, so a long queue's is kept for a share of its length. */
#define LONG_QUEUE 1000
#define ENTRIES_PER_KEPT_ROUND 100
/* Ranked holders get so many parts of the time for each that the cover gets. */
#define PARTS_FOR_HOLDERS 9
/* What a holder is worth that brought no new sensitive edge, beside 1 for each such edge. */
#define WORTH_OF_A_RECORD 0.1

struct edge_record {
    entry_id holder, cheapest;
    uint32_t most_hits; /* 0 until an entry hits the edge */
    uint8_t sensitive;  /* a bit for each metric in use under which it is */
};

struct standing {
    uint64_t cost;
    struct edge_set edges; /* kept only while the entry is the cheapest on some edge */
    uint32_t n_cheapest, n_records, n_sensitive_records;
    uint32_t n_brought; /* sensitive edges that it was the first to hit */
    uint32_t n_records_under[METRIC_COUNT];
    bool fuzzed, retired, in_cover;
};

/*
 * The accounting branch of culling is kept up to date as records move, at no cost of its own. The
 * cover is recomputed only when it is in use and `cheapest` has changed. While a long queue keeps
 * an old one, an entry with a new edge joins it at once, as it would in any cover.
 */
struct schedule {
    enum accounting accounting;
    enum policy policy;
    weigh_edge *weigh;
    void *context;
    ARRAY(struct edge_record) records;
    ARRAY(struct standing) entries;
    ARRAY(uint64_t) bitmap;    /* scratch, one bit for each record; zero between uses */
    struct ranking candidates; /* ranked: the unfuzzed holders, and some that have ceased to be */
    int64_t owed_us;           /* ranked: the holders' time that the cover has yet to match */
    struct schedule_position position;
    size_t n_pending, n_retired, n_holders, n_pending_holders;
    size_t n_cover, n_pending_cover;
    bool cover_is_stale;
    size_t rounds_to_keep_cover;
    size_t n_sensitive[METRIC_COUNT];
};

const char *accounting_name(enum accounting accounting)
{
    static const char *const names[] = {"all", "func", "loop", "bb", "none"};

    return names[accounting];
}

const char *culling_name(enum culling culling)
{
    return culling == CULLING_ACCOUNTING ? "accounting" : "cover";
}

struct schedule *schedule_create(enum accounting accounting, enum policy policy, weigh_edge *weigh,
                                 void *context)
{
    struct schedule *schedule = mem_alloc(1, sizeof(*schedule));

    *schedule = (struct schedule){
        .accounting = accounting, .policy = policy, .weigh = weigh, .context = context};
    return schedule;
}

void schedule_free(struct schedule *schedule)
{
    if (!schedule)
        return;
    for (size_t i = 0; i < schedule->entries.count; i++)
        edge_set_free(&schedule->entries.items[i].edges);
    array_free(&schedule->entries);
    array_free(&schedule->records);
    array_free(&schedule->bitmap);
    ranking_free(&schedule->candidates);
    free(schedule);
}

unsigned accounting_metrics(enum accounting accounting)
{
    static const uint8_t in_use[] = {
        [ACCOUNTING_ALL] = (1 << METRIC_COUNT) - 1,
        [ACCOUNTING_FUNC] = 1 << METRIC_FUNC,
        [ACCOUNTING_LOOP] = 1 << METRIC_LOOP,
        [ACCOUNTING_BB] = 1 << METRIC_BB,
        [ACCOUNTING_NONE] = 0,
    };

    return in_use[accounting];
}

uint8_t accounting_sensitivity(enum accounting accounting, struct weights weights)
{
    uint8_t weighty = 0;

    for (int metric = 0; metric < METRIC_COUNT; metric++)
        weighty |= (weights.of[metric] > 0) << metric;
    return weighty & accounting_metrics(accounting);
}

static struct edge_record *record_of(struct schedule *schedule, edge_id edge)
{
    if (edge >= schedule->records.count) {
        array_reserve(&schedule->records, (size_t)edge + 1);
        array_reserve(&schedule->bitmap, edge / EDGES_PER_WORD + 1);
        schedule->records.count = (size_t)edge + 1;
        schedule->bitmap.count = edge / EDGES_PER_WORD + 1;
    }
    struct edge_record *record = &schedule->records.items[edge];
    if (record->most_hits == 0) {
        struct weights weights = schedule->weigh(schedule->context, edge);
        *record = (struct edge_record){ENTRY_NONE, ENTRY_NONE, 0,
                                       accounting_sensitivity(schedule->accounting, weights)};
        for (int metric = 0; metric < METRIC_COUNT; metric++)
            schedule->n_sensitive[metric] += weights.of[metric] > 0;
    }
    return record;
}

static void move_record(struct schedule *schedule, struct edge_record *record, entry_id to)
{
    struct standing *winner = &schedule->entries.items[to];

    if (record->holder != ENTRY_NONE) {
        struct standing *loser = &schedule->entries.items[record->holder];
        loser->n_records--;
        for (int metric = 0; metric < METRIC_COUNT; metric++)
            loser->n_records_under[metric] -= record->sensitive >> metric & 1;
        if (record->sensitive && --loser->n_sensitive_records == 0) {
            schedule->n_holders--;
            schedule->n_pending_holders -= !loser->fuzzed;
        }
    }
    record->holder = to;
    winner->n_records++;
    for (int metric = 0; metric < METRIC_COUNT; metric++)
        winner->n_records_under[metric] += record->sensitive >> metric & 1;
    if (record->sensitive && winner->n_sensitive_records++ == 0) {
        schedule->n_holders++;
        schedule->n_pending_holders += !winner->fuzzed;
    }
}

static void move_cheapest(struct schedule *schedule, struct edge_record *record, entry_id to)
{
    if (record->cheapest != ENTRY_NONE) {
        struct standing *loser = &schedule->entries.items[record->cheapest];
        if (--loser->n_cheapest == 0)
            edge_set_free(&loser->edges);
    }
    record->cheapest = to;
    schedule->entries.items[to].n_cheapest++;
}

static void join_cover(struct schedule *schedule, struct standing *standing)
{
    standing->in_cover = true;
    schedule->n_cover++;
    schedule->n_pending_cover += !standing->fuzzed;
}

static bool is_waiting_holder(const struct standing *standing)
{
    return !standing->fuzzed && standing->n_sensitive_records > 0;
}

static double worth_of(const struct standing *standing)
{
    return (standing->n_brought + WORTH_OF_A_RECORD) / sqrt((double)standing->cost + 1);
}

/* The paper's Formulas 4 and 5, as two independent tables. A tie leaves an entry as it is. */
void schedule_update(struct schedule *schedule, entry_id entry, uint64_t cost,
                     const struct hits *hits)
{
    struct standing *entries = schedule->entries.items;
    bool has_new_edge = false;

    entries[entry].cost = cost;
    for (size_t i = 0; i < hits->n_touched; i++) {
        uint32_t count = hits->count[hits->touched[i]];
        struct edge_record *record = record_of(schedule, hits->touched[i]);

        has_new_edge |= record->cheapest == ENTRY_NONE;
        entries[entry].n_brought += record->cheapest == ENTRY_NONE && record->sensitive;
        if (record->cheapest == ENTRY_NONE || cost < entries[record->cheapest].cost)
            move_cheapest(schedule, record, entry);
        if (count > record->most_hits ||
            (count == record->most_hits && cost < entries[record->holder].cost)) {
            move_record(schedule, record, entry);
            record->most_hits = count;
        }
    }
    if (entries[entry].n_cheapest > 0) {
        edge_set_free(&entries[entry].edges);
        entries[entry].edges = edge_set_from_hits(hits, schedule->bitmap.items);
        schedule->cover_is_stale = true;
    }
    if (has_new_edge && !entries[entry].in_cover)
        join_cover(schedule, &entries[entry]);
    if (schedule->policy == POLICY_RANKED && is_waiting_holder(&entries[entry]))
        ranking_add(&schedule->candidates, (struct rank){worth_of(&entries[entry]), entry});
}

entry_id schedule_add(struct schedule *schedule, uint64_t cost, const struct hits *hits)
{
    entry_id entry = (entry_id)schedule->entries.count;

    array_push(&schedule->entries, (struct standing){0});
    schedule->n_pending++;
    schedule_update(schedule, entry, cost, hits);
    return entry;
}

bool schedule_sets_record(const struct schedule *schedule, const struct hits *hits)
{
    for (size_t i = 0; i < hits->n_touched; i++) {
        edge_id edge = hits->touched[i];
        if (edge < schedule->records.count && schedule->records.items[edge].sensitive &&
            hits->count[edge] > schedule->records.items[edge].most_hits)
            return true;
    }
    return false;
}

bool schedule_keeps_records(const struct schedule *schedule, entry_id entry,
                            const struct hits *hits)
{
    uint32_t kept = 0;

    /* Without accounting, records decide nothing, and trimming is AFL's. */
    if (schedule->accounting == ACCOUNTING_NONE)
        return true;
    for (size_t i = 0; i < hits->n_touched; i++) {
        edge_id edge = hits->touched[i];
        kept += schedule_holder(schedule, edge) == entry &&
                hits->count[edge] >= schedule->records.items[edge].most_hits;
    }
    return kept == schedule->entries.items[entry].n_records;
}

void schedule_finish(struct schedule *schedule, entry_id entry)
{
    struct standing *standing = &schedule->entries.items[entry];

    if (standing->fuzzed)
        return;
    standing->fuzzed = true;
    schedule->n_pending--;
    schedule->n_pending_holders -= standing->n_sensitive_records > 0;
    schedule->n_pending_cover -= standing->in_cover;
}

void schedule_retire(struct schedule *schedule, entry_id entry)
{
    schedule_finish(schedule, entry);
    schedule->n_retired += !schedule->entries.items[entry].retired;
    schedule->entries.items[entry].retired = true;
}

enum culling schedule_turn(const struct schedule *schedule)
{
    return schedule->n_pending_holders > 0 && schedule->owed_us <= 0 ? CULLING_ACCOUNTING
                                                                     : CULLING_COVER;
}

/* The time that the cover takes while no holder waits is not held against it. */
void schedule_charge(struct schedule *schedule, enum culling turn, uint64_t spent_us)
{
    if (turn == CULLING_ACCOUNTING && schedule->policy == POLICY_RANKED)
        schedule->owed_us += (int64_t)spent_us;
    else if (schedule->owed_us > 0)
        schedule->owed_us -= (int64_t)spent_us * PARTS_FOR_HOLDERS;
}

static void compute_cover(struct schedule *schedule)
{
    uint64_t *covered = schedule->bitmap.items;

    for (size_t i = 0; i < schedule->entries.count; i++)
        schedule->entries.items[i].in_cover = false;
    schedule->n_cover = schedule->n_pending_cover = 0;
    for (size_t edge = 0; edge < schedule->records.count; edge++) {
        const struct edge_record *record = &schedule->records.items[edge];
        if (covered[edge / EDGES_PER_WORD] >> edge % EDGES_PER_WORD & 1 || record->most_hits == 0)
            continue;
        struct standing *cheapest = &schedule->entries.items[record->cheapest];
        /* An unstable edge may be missing from the set that a trim left. */
        if (cheapest->in_cover)
            continue;
        join_cover(schedule, cheapest);
        edge_set_mark(&cheapest->edges, covered);
    }
    memset(covered, 0, schedule->bitmap.count * sizeof(*covered));
    schedule->cover_is_stale = false;
    if (schedule->entries.count > LONG_QUEUE)
        schedule->rounds_to_keep_cover = schedule->entries.count / ENTRIES_PER_KEPT_ROUND;
}

static enum culling cull(struct schedule *schedule)
{
    enum culling culling = schedule_turn(schedule);

    if (culling == CULLING_COVER && schedule->cover_is_stale && schedule->rounds_to_keep_cover == 0)
        compute_cover(schedule);
    return culling;
}

unsigned schedule_favour(struct schedule *schedule, entry_id entry)
{
    const struct standing *standing = &schedule->entries.items[entry];
    unsigned favour = 0;

    if (cull(schedule) == CULLING_COVER)
        return standing->in_cover ? FAVOUR_COVER : 0;
    for (int metric = 0; metric < METRIC_COUNT && !standing->fuzzed; metric++)
        favour |= (unsigned)(standing->n_records_under[metric] > 0) << metric;
    return favour;
}

struct schedule_summary schedule_summary(struct schedule *schedule)
{
    bool accounting = schedule->n_pending_holders > 0;

    cull(schedule);
    struct schedule_summary summary = {
        .culling = accounting ? CULLING_ACCOUNTING : CULLING_COVER,
        .favoured = accounting ? schedule->n_pending_holders : schedule->n_cover,
        .pending_favoured = accounting ? schedule->n_pending_holders : schedule->n_pending_cover,
        .pending = schedule->n_pending,
        .usable = schedule->entries.count - schedule->n_retired,
        .holders = schedule->n_holders,
    };

    memcpy(summary.sensitive, schedule->n_sensitive, sizeof(summary.sensitive));
    return summary;
}

static unsigned skip_percent(struct schedule *schedule, entry_id entry, bool favourites_wait)
{
    const struct standing *standing = &schedule->entries.items[entry];
    bool favoured = schedule_favour(schedule, entry);

    if (standing->retired)
        return 100;
    if (favourites_wait)
        return favoured && !standing->fuzzed ? 0 : SKIP_FOR_PENDING_FAVOURITE;
    if (favoured || schedule->entries.count <= SMALL_QUEUE)
        return 0;
    return !standing->fuzzed && schedule->position.cycles > 0 ? SKIP_UNFUZZED : SKIP_FUZZED;
}

/* One must be waiting. */
static entry_id best_holder(struct schedule *schedule)
{
    while (!is_waiting_holder(&schedule->entries.items[ranking_leader(&schedule->candidates)]))
        ranking_drop_leader(&schedule->candidates);
    return ranking_leader(&schedule->candidates);
}

entry_id schedule_next(struct schedule *schedule, struct rng *rng)
{
    struct schedule_position *position = &schedule->position;
    bool by_records = cull(schedule) == CULLING_ACCOUNTING;
    bool favourites_wait = by_records || schedule->n_pending_cover > 0;

    schedule->rounds_to_keep_cover -= schedule->rounds_to_keep_cover > 0;
    if (by_records && schedule->policy == POLICY_RANKED)
        return best_holder(schedule);
    while (schedule->entries.count > schedule->n_retired) {
        if (position->next >= schedule->entries.count)
            *position = (struct schedule_position){.cycles = position->cycles + 1};
        entry_id entry = (entry_id)position->next++;
        if (!rng_percent(rng, skip_percent(schedule, entry, favourites_wait)))
            return entry;
    }
    return ENTRY_NONE;
}

struct schedule_position schedule_position(const struct schedule *schedule)
{
    return schedule->position;
}

void schedule_seek(struct schedule *schedule, struct schedule_position position)
{
    schedule->position = position;
}

static bool is_reached(const struct schedule *schedule, edge_id edge)
{
    return edge < schedule->records.count && schedule->records.items[edge].most_hits > 0;
}

entry_id schedule_holder(const struct schedule *schedule, edge_id edge)
{
    return is_reached(schedule, edge) ? schedule->records.items[edge].holder : ENTRY_NONE;
}

entry_id schedule_cheapest(const struct schedule *schedule, edge_id edge)
{
    return is_reached(schedule, edge) ? schedule->records.items[edge].cheapest : ENTRY_NONE;
}
