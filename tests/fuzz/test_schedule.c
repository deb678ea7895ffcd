#include <string.h>

#include "base/memory.h"
#include "fuzz/schedule/schedule.h"
#include "tests/support/test.h"

enum {
    A,
    B,
    C,
    D,
    E
};

#define WEIGHTS(bb, func, loop)                                                                    \
    {                                                                                              \
        {                                                                                          \
            [METRIC_BB] = (bb), [METRIC_FUNC] = (func), [METRIC_LOOP] = (loop)                     \
        }                                                                                          \
    }
#define HITS(...) (const uint32_t[]){__VA_ARGS__}, COUNT_OF(((const uint32_t[]){__VA_ARGS__}))

static struct weights weigh(void *context, edge_id edge)
{
    static const struct weights example[] = {WEIGHTS(0, 0, 0), WEIGHTS(2, 0, 0), WEIGHTS(1, 0, 1),
                                             WEIGHTS(0, 1, 0)};

    (void)context;
    return example[edge % COUNT_OF(example)];
}

static struct hits hits_of(const uint32_t *counts, size_t n_edges)
{
    struct hits hits = {0};

    hits_reserve(&hits, n_edges);
    for (edge_id edge = 0; edge < n_edges; edge++)
        if (counts[edge])
            hits_add(&hits, edge, counts[edge]);
    return hits;
}

static void add(struct schedule *schedule, uint64_t cost, const uint32_t *counts, size_t n_edges)
{
    struct hits hits = hits_of(counts, n_edges);

    schedule_add(schedule, cost, &hits);
    hits_free(&hits);
}

static const char *table_of(const struct schedule *schedule,
                            entry_id (*look_up)(const struct schedule *, edge_id))
{
    char letters[5] = "";

    for (edge_id edge = 0; edge < 4; edge++) {
        entry_id entry = look_up(schedule, edge);
        letters[edge] = (char)(entry == ENTRY_NONE ? '-' : 'A' + entry);
    }
    return format("%s", letters);
}

/* The holders, the cheapest and the favoured, with a star for the fallback. */
static const char *describe(struct schedule *schedule, entry_id n_entries)
{
    const char *favoured = "";

    for (entry_id entry = 0; entry < n_entries; entry++)
        if (schedule_favour(schedule, entry))
            favoured = format("%s%c", favoured, 'A' + entry);
    return format("%s %s %s%s", table_of(schedule, schedule_holder),
                  table_of(schedule, schedule_cheapest), favoured,
                  schedule_turn(schedule) == CULLING_COVER ? "*" : "");
}

static void follows_the_worked_example(void **state)
{
    static const char *const favoured[][4] = {
        [ACCOUNTING_ALL] = {"AB", "BC", "CD*", "E"},
        [ACCOUNTING_BB] = {"AB", "BC", "CD*", "E"},
        [ACCOUNTING_LOOP] = {"B", "B", "CD*", "CD*"},
        [ACCOUNTING_FUNC] = {"A*", "C", "CD*", "CD*"},
        [ACCOUNTING_NONE] = {"A*", "CD*", "CD*", "CD*"},
    };

    (void)state;
    for (size_t metric = 0; metric < COUNT_OF(favoured); metric++) {
        struct schedule *s = schedule_create(metric, POLICY_PAPER, weigh, NULL);
        add(s, 30, HITS(1, 1, 2, 0));
        add(s, 90, HITS(1, 1, 256, 0));
        assert_string_equal(describe(s, 2), format("AAB- AAA- %s", favoured[metric][0]));
        add(s, 20, HITS(1, 1, 1, 1));
        add(s, 10, HITS(2, 0, 0, 0));
        assert_string_equal(describe(s, 4), format("DCBC DCCC %s", favoured[metric][1]));
        schedule_finish(s, B);
        schedule_finish(s, C);
        assert_string_equal(describe(s, 4), format("DCBC DCCC %s", favoured[metric][2]));
        add(s, 40, HITS(1, 4, 0, 0));
        assert_string_equal(describe(s, 5), format("DEBC DCCC %s", favoured[metric][3]));
        schedule_free(s);
    }
}

static void names_the_metrics_that_favour_an_entry(void **state)
{
    struct schedule *s = schedule_create(ACCOUNTING_ALL, POLICY_PAPER, weigh, NULL);

    (void)state;
    add(s, 30, HITS(1, 1, 2, 0));
    add(s, 90, HITS(1, 1, 256, 0));
    add(s, 20, HITS(1, 1, 1, 1));
    assert_int_equal(schedule_favour(s, A), 0);
    assert_int_equal(schedule_favour(s, B), 1 << METRIC_LOOP | 1 << METRIC_BB);
    assert_int_equal(schedule_favour(s, C), 1 << METRIC_FUNC | 1 << METRIC_BB);
    schedule_finish(s, B);
    schedule_finish(s, C);
    assert_int_equal(schedule_favour(s, C), FAVOUR_COVER);
    schedule_free(s);
}

#define MODEL_EDGES 150
#define MODEL_ENTRIES 80

/* The rules as the paper words them, worked out from nothing each time. */
struct model {
    uint32_t counts[MODEL_ENTRIES][MODEL_EDGES];
    uint64_t costs[MODEL_ENTRIES];
    bool fuzzed[MODEL_ENTRIES], favoured[MODEL_ENTRIES];
    size_t n;
};

static int model_best(const struct model *m, edge_id edge, bool by_hits)
{
    int best = -1;

    for (int i = 0; i < (int)m->n; i++) {
        if (!m->counts[i][edge])
            continue;
        int64_t lead =
            best >= 0 && by_hits ? (int64_t)m->counts[i][edge] - m->counts[best][edge] : 0;
        if (best < 0 || lead > 0 || (lead == 0 && m->costs[i] < m->costs[best]))
            best = i;
    }
    return best;
}

static void model_cull(struct model *m)
{
    bool covered[MODEL_EDGES] = {0}, any = false;

    memset(m->favoured, 0, sizeof(m->favoured));
    for (edge_id edge = 0; edge < MODEL_EDGES; edge++) {
        int holder = model_best(m, edge, true);
        if (weigh(NULL, edge).of[METRIC_LOOP] && holder >= 0 && !m->fuzzed[holder])
            any = m->favoured[holder] = true;
    }
    for (edge_id edge = 0; edge < MODEL_EDGES && !any; edge++) {
        int cheapest = model_best(m, edge, false);
        if (covered[edge] || cheapest < 0)
            continue;
        m->favoured[cheapest] = true;
        for (edge_id other = 0; other < MODEL_EDGES; other++)
            covered[other] |= m->counts[cheapest][other] > 0;
    }
}

static void incremental_culling_equals_culling_from_scratch(void **state)
{
    static struct model m;
    size_t in_branch[CULLING_COUNT] = {0};

    (void)state;
    for (uint64_t seed = 0; seed < 10; seed++) {
        struct schedule *s = schedule_create(ACCOUNTING_LOOP, POLICY_PAPER, weigh, NULL);
        struct rng rng = {seed};
        memset(&m, 0, sizeof(m));
        while (m.n < MODEL_ENTRIES) {
            if (m.n == 0 || rng_percent(&rng, 35)) {
                for (edge_id edge = 0; edge < MODEL_EDGES; edge++)
                    m.counts[m.n][edge] = rng_percent(&rng, 15) * (1 + rng_below(&rng, 4));
                m.costs[m.n] = rng_below(&rng, 30);
                add(s, m.costs[m.n], m.counts[m.n], MODEL_EDGES);
                m.n++;
            } else {
                entry_id next = schedule_next(s, &rng);
                schedule_finish(s, next);
                m.fuzzed[next] = true;
            }
            model_cull(&m);
            size_t pending = 0;
            for (entry_id entry = 0; entry < m.n; entry++) {
                assert_int_equal(schedule_favour(s, entry) != 0, m.favoured[entry]);
                pending += m.favoured[entry] && !m.fuzzed[entry];
            }
            assert_int_equal(schedule_summary(s).pending_favoured, pending);
            in_branch[schedule_turn(s)]++;
        }
        schedule_free(s);
    }
    assert_true(in_branch[CULLING_ACCOUNTING] > 100 && in_branch[CULLING_COVER] > 100);
}

/* Of the times that an entry other than the first comes up, how often in 1,000 it is taken. */
static uint64_t others_taken_per_mille(struct schedule *s, size_t n_entries)
{
    uint64_t first_cycle = schedule_position(s).cycles, taken = 0, cycles = 4000;
    struct rng rng = {1};

    while (schedule_position(s).cycles < first_cycle + cycles)
        taken += schedule_next(s, &rng) != A;
    return (taken * 1000 + cycles * (n_entries - 1) / 2) / (cycles * (n_entries - 1));
}

static void skips_by_afls_odds(void **state)
{
    struct schedule *s = schedule_create(ACCOUNTING_ALL, POLICY_PAPER, weigh, NULL);

    (void)state;
    for (uint64_t cost = 1; cost <= 10; cost++)
        add(s, cost, HITS(1, 1));
    assert_in_range(others_taken_per_mille(s, 10), 8, 12);
    schedule_finish(s, A);
    assert_int_equal(others_taken_per_mille(s, 10), 1000);
    add(s, 11, HITS(1, 1));
    assert_in_range(others_taken_per_mille(s, 11), 240, 260);
    for (entry_id entry = 0; entry < 11; entry++)
        schedule_finish(s, entry);
    assert_in_range(others_taken_per_mille(s, 11), 45, 55);
    schedule_free(s);
}

static void a_long_queues_cover_takes_new_edges_at_once_and_cheaper_entries_soon(void **state)
{
    struct schedule *s = schedule_create(ACCOUNTING_NONE, POLICY_PAPER, weigh, NULL);
    const entry_id cheaper = 2000, newer = 2001;
    struct rng rng = {1};

    (void)state;
    for (entry_id entry = 0; entry < cheaper; entry++)
        add(s, 10, HITS(1));
    assert_int_equal(schedule_summary(s).favoured, 1);
    add(s, 5, HITS(1));
    add(s, 20, HITS(1, 1));
    assert_true(schedule_favour(s, newer) && schedule_favour(s, A));
    for (int round = 0; round < 20; round++)
        schedule_next(s, &rng);
    assert_true(schedule_favour(s, newer) && schedule_favour(s, cheaper) && !schedule_favour(s, A));
    assert_int_equal(schedule_summary(s).pending_favoured, 2);
    schedule_free(s);
}

static void never_picks_a_retired_entry(void **state)
{
    (void)state;
    for (enum policy policy = POLICY_RANKED; policy <= POLICY_PAPER; policy++) {
        struct schedule *s = schedule_create(ACCOUNTING_ALL, policy, weigh, NULL);
        struct rng rng = {1};
        add(s, 1, HITS(1, 5));
        add(s, 2, HITS(1, 1));
        schedule_retire(s, A);
        for (int i = 0; i < 20; i++)
            assert_int_equal(schedule_next(s, &rng), B);
        schedule_retire(s, B);
        assert_int_equal(schedule_next(s, &rng), ENTRY_NONE);
        schedule_free(s);
    }
}

static void ranks_holders_by_new_sensitive_edges_and_cost(void **state)
{
    struct schedule *s = schedule_create(ACCOUNTING_ALL, POLICY_RANKED, weigh, NULL);
    const char *order = "";
    struct rng rng = {1};

    (void)state;
    /* Every fourth edge, from the first, is not sensitive. */
    add(s, 100, HITS(1, 1, 0, 0, 1, 0, 0, 0, 1, 0, 0, 1)); /* brings two: 2.1 / 10 */
    add(s, 16, HITS(0, 9));                                /* only a record: 0.1 / 4 */
    add(s, 100, HITS(0, 0, 1, 1, 0, 1));                   /* three: 3.1 / 10 */
    add(s, 9, HITS(0, 0, 0, 0, 0, 0, 1));                  /* one, cheaply: 1.1 / 3 */
    add(s, 1, HITS(2, 0, 0, 0, 2));                        /* holds nothing that counts */
    while (schedule_turn(s) == CULLING_ACCOUNTING) {
        entry_id next = schedule_next(s, &rng);
        order = format("%s%c", order, 'A' + next);
        schedule_finish(s, next);
    }
    assert_string_equal(order, "DCAB");
    schedule_free(s);
}

static void ranks_a_long_queue_as_a_plain_search_does(void **state)
{
    struct schedule *s = schedule_create(ACCOUNTING_ALL, POLICY_RANKED, weigh, NULL);
    static uint32_t counts[4 * 500];
    uint64_t costs[500]; /* of those that wait; each brings one edge, so the cheapest is the best */
    struct rng rng = {1};
    size_t n_added = 0;

    (void)state;
    for (size_t n_taken = 0; n_taken < COUNT_OF(costs);) {
        if (n_added < COUNT_OF(costs) && (n_added == n_taken || rng_percent(&rng, 70))) {
            costs[n_added] = rng_below(&rng, 100);
            counts[4 * n_added + 1] = 1;
            add(s, costs[n_added], counts, COUNT_OF(counts));
            counts[4 * n_added++ + 1] = 0;
            continue;
        }
        entry_id best = 0;
        for (entry_id entry = 0; entry < n_added; entry++)
            best = costs[entry] < costs[best] ? entry : best;
        assert_int_equal(schedule_next(s, &rng), best);
        schedule_finish(s, best);
        costs[best] = UINT64_MAX;
        n_taken++;
    }
    schedule_free(s);
}

/* Rounds of 10 us for a holder and 30 for the cover, each of which finds a new holder. */
static uint64_t covers_share_per_mille(enum policy policy)
{
    struct schedule *s = schedule_create(ACCOUNTING_ALL, policy, weigh, NULL);
    uint64_t spent_us[CULLING_COUNT] = {0};
    struct rng rng = {1};

    /* A long while without any holder must not count against the cover afterwards. */
    add(s, 1, HITS(1));
    schedule_charge(s, schedule_turn(s), 1000000);
    for (uint32_t hits = 1; hits <= 1000; hits++) {
        add(s, 2, HITS(1, hits));
        enum culling turn = schedule_turn(s);
        entry_id next = schedule_next(s, &rng);
        uint64_t round_us = turn == CULLING_COVER ? 30 : 10;
        assert_int_equal(schedule_summary(s).culling, CULLING_ACCOUNTING);
        assert_int_equal(schedule_favour(s, A), turn == CULLING_COVER ? FAVOUR_COVER : 0);
        schedule_finish(s, next);
        schedule_charge(s, turn, round_us);
        spent_us[turn] += round_us;
    }
    schedule_free(s);
    return 1000 * spent_us[CULLING_COVER] /
           (spent_us[CULLING_COVER] + spent_us[CULLING_ACCOUNTING]);
}

static void only_the_papers_holders_starve_the_cover(void **state)
{
    (void)state;
    assert_in_range(covers_share_per_mille(POLICY_RANKED), 97, 103);
    assert_int_equal(covers_share_per_mille(POLICY_PAPER), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(follows_the_worked_example),
        cmocka_unit_test(names_the_metrics_that_favour_an_entry),
        cmocka_unit_test(incremental_culling_equals_culling_from_scratch),
        cmocka_unit_test(skips_by_afls_odds),
        cmocka_unit_test(a_long_queues_cover_takes_new_edges_at_once_and_cheaper_entries_soon),
        cmocka_unit_test(never_picks_a_retired_entry),
        cmocka_unit_test(ranks_holders_by_new_sensitive_edges_and_cost),
        cmocka_unit_test(ranks_a_long_queue_as_a_plain_search_does),
        cmocka_unit_test(only_the_papers_holders_starve_the_cover),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
