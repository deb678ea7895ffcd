/* The campaign's decisions, with functions for targets. */
#include <math.h>
#include <string.h>

#include "fuzz/campaign.h"
#include "tests/fuzz/fake_runner.h"
#include "tests/support/campaigns.h"

#define N_EDGES 600
#define NEVER_US UINT64_C(1000000000)

/* Of the campaign that ran last. */
static struct campaign_options options;
static struct stats stats;
static const char *instance, *said;
static struct error err;
static volatile sig_atomic_t stop;
static struct rng chance;

static void on_message(void *context, enum severity severity, const char *text)
{
    (void)context, (void)severity;
    said = format("%s%s\n", said, text);
}

static void on_chosen(void *context, const struct tracer_choice *choice)
{
    (void)context, (void)choice;
}

static void on_progress(void *context, const struct stats *latest, bool fuzzing)
{
    (void)context, (void)fuzzing;
    stats = *latest;
}

static void on_crash(void *context, const char *path)
{
    on_message(context, SEVERITY_NOTE, path);
}

static void on_bug(void *context, const struct crash_keys *keys)
{
    (void)context, (void)keys;
}

static void prepare(void (*program)(struct bytes, struct hits *, struct run *), const char *seeds)
{
    static char *const argv[] = {"fake", NULL};

    fake = (struct fake){N_EDGES, .program = program};
    options = campaign_defaults();
    options.tracer.target.argv = argv;
    options.cpu = PIN_NOWHERE;
    options.seeds_path = seeds;
    options.out_path = fresh_path("out");
    options.repeatable = true;
    options.stop = &stop;
    instance = format("%s/default", options.out_path);
}

static int attempt(uint64_t n_runs)
{
    static const struct listener listener = {on_message, on_chosen, on_progress, on_crash,
                                             .bug = on_bug};
    enum campaign_end end;

    said = "";
    stop = 0;
    options.max_execs = n_runs;
    return campaign_run(&options, &listener, &end, &err);
}

static void fuzz(uint64_t n_runs)
{
    assert_ok(attempt(n_runs), &err);
}

static void resume(uint64_t n_runs)
{
    options.seeds_path = NULL;
    fuzz(n_runs);
}

static void just(struct hits *hits, edge_id edge, uint32_t times)
{
    hits_clear(hits);
    hits_add(hits, edge, times);
}

static void crash(struct run *run, int number)
{
    run->ending.outcome = OUTCOME_CRASHED;
    run->ending.status = number;
}

static void by_each_byte(struct bytes input, struct hits *hits, struct run *run)
{
    (void)run;
    hits_clear(hits);
    for (size_t i = 0; i < MIN(input.size, 16); i++)
        hits_add(hits, input.data[i] % 32, 1);
}

static void behind_a_word(struct bytes input, struct hits *hits, struct run *run)
{
    just(hits, 0, 1);
    for (edge_id i = 0; i < 4; i++) {
        if (i >= input.size || input.data[i] != (uint8_t) "BUG!"[i])
            return;
        hits_add(hits, 1 + i, 1);
    }
    crash(run, SIGSEGV);
}

static void feedback_leads_to_a_crash_under_every_schedule(void **state)
{
    (void)state;
    for (int i = 0; i < 3 * 5 * 2; i++) {
        prepare(behind_a_word, FOLDER_OF("seed"));
        options.power = i % 3;
        options.accounting = i / 3 % 5;
        options.policy = i / (3 * 5);
        options.until_crash = true;
        fuzz(1000000);
        assert_int_equal(stats.saved_crashes, 1);
        assert_true(stats.execs_done < 1000000);
        assert_string_equal(shell("head -c 4 '%s'/crashes/id:000000,sig:11,*", instance).out,
                            "BUG!");
    }
}

static void the_journal_tells_ancestry_and_favour(void **state)
{
    (void)state;
    prepare(behind_a_word, FOLDER_OF("Bseed"));
    options.until_crash = true;
    fuzz(1000000);
    const char *journal = read_text(format("%s/journal", instance));
    assert_contains(journal, "op=seed source=");
    assert_contains(journal, "rounds=1 favoured=bb\n");
    assert_contains(journal, "rounds=2 favoured=cover\n");
    assert_int_equal(
        shell("grep '^crash id=0 .* parent=[1-9].* favoured=' '%s/journal'", instance).code, 0);
    assert_int_equal(stats.sensitive[METRIC_BB], 2);
    assert_string_equal(shell("tail -n 1 '%s/plot_data' | cut -d, -f13-16", instance).out,
                        " 4, 0, 0, 2\n");
}

static void a_seed_makes_a_campaign_repeatable(void **state)
{
    const char *seeds = FOLDER_OF("first seed", "other"), *sums[3];

    (void)state;
    for (int i = 0; i < 3; i++) {
        prepare(by_each_byte, seeds);
        options.seed = i / 2;
        fuzz(5000);
        assert_in_range(stats.execs_done, 5000, 5008);
        sums[i] = shell("cat '%s'/queue/* | cksum", instance).out;
    }
    assert_string_equal(sums[0], sums[1]);
    assert_string_not_equal(sums[0], sums[2]);
}

static void damaged_unless_s(struct bytes input, struct hits *hits, struct run *run)
{
    just(hits, input.data[0], 1);
    run->quality = input.data[0] == 's' ? TRACE_COMPLETE : TRACE_TRUNCATED + input.data[0] % 2;
    if (input.data[0] == 'r')
        crash(run, SIGSEGV);
}

static void a_damaged_trace_is_never_coverage_but_its_crash_is_saved(void **state)
{
    (void)state;
    prepare(damaged_unless_s, FOLDER_OF("seed", "damaged"));
    fuzz(20000);
    assert_contains(said, "/01 is left out: its trace is");
    assert_contains(said, "over a tenth of the traces are damaged");
    assert_true(stats.edges_found == 1 && count_files(instance, "queue/*") == 1);
    assert_in_range(count_files(instance, "crashes/*"), 1, 12);
    const uint64_t *by = stats.traces_by_quality;
    assert_true(by[TRACE_TRUNCATED] && by[TRACE_DESYNCED]);
    assert_int_equal(stats.traces_damaged, by[TRACE_TRUNCATED] + by[TRACE_DESYNCED]);
}

static unsigned percent_gapped;

/* Four paths, each with 100 edges of its own. A gap takes part of the count of about ten. */
static void four_paths_with_gaps(struct bytes input, struct hits *hits, struct run *run)
{
    hits_clear(hits);
    hits->has_gaps = rng_percent(&chance, percent_gapped);
    run->quality = hits->has_gaps ? TRACE_GAPPED : TRACE_COMPLETE;
    for (uint32_t times = 1; times <= 100; times++) {
        bool is_hit = hits->has_gaps && rng_percent(&chance, 10);
        uint32_t seen = is_hit ? (uint32_t)rng_below(&chance, times) : times;
        if (seen > 0)
            hits_add(hits, input.data[0] % 4 * 100 + times, seen);
    }
}

static void gaps_neither_hide_coverage_nor_fill_the_queue(void **state)
{
    (void)state;
    for (percent_gapped = 33; percent_gapped <= 100; percent_gapped += 67) {
        prepare(four_paths_with_gaps, FOLDER_OF("seed"));
        fuzz(10000);
        assert_int_equal(stats.edges_found, 400);
        assert_in_range(count_files(instance, "queue/*"), 4, 6);
        assert_true(stats.stability == 100 && stats.traces_damaged == 0);
        assert_true(stats.traces_by_quality[TRACE_GAPPED] > 3000);
    }
}

static void by_first_byte(struct bytes input, struct hits *hits, struct run *run)
{
    (void)run;
    just(hits, input.data[0] % 4, 1);
}

static bool denies_edge_3(struct hits *hits, struct run *run)
{
    (void)run;
    if (!hits->count[3])
        return true;
    just(hits, 0, 1);
    return false;
}

static void libipt_checks_every_entry_and_its_answer_stands(void **state)
{
    (void)state;
    prepare(by_first_byte, FOLDER_OF("0"));
    fake.libipt = denies_edge_3;
    fuzz(2000);
    assert_true(stats.edges_found == 3 && stats.corpus_count == 3);
    assert_true(stats.decoder_mismatches > 16);
    assert_true(fake.n_verified >= stats.decoder_mismatches + stats.corpus_count);
    assert_true(fake.n_saved_traces == 16 && count_files(instance, "mismatches/*/input") == 16);
    assert_contains(said, "libipt's answer stands");
}

static uint8_t last_first_byte;
static bool was_verified[256];

static void with_long_traces(struct bytes input, struct hits *hits, struct run *run)
{
    last_first_byte = input.data[0] % 64;
    just(hits, last_first_byte, 1);
    run->trace_size = 1 << 20;
}

static bool notes_the_input(struct hits *hits, struct run *run)
{
    (void)hits, (void)run;
    was_verified[last_first_byte] = true;
    return true;
}

static void long_traces_wait_for_libipt_until_it_has_time(void **state)
{
    (void)state;
    prepare(with_long_traces, FOLDER_OF("0"));
    fake.libipt = notes_the_input;
    fuzz(5000);
    assert_true(stats.corpus_count > 50 && fake.n_verified < 20);

    /* In the model these runs take 10 s, and libipt needs 7 s. */
    options.libipt_share = 1;
    resume(100000);
    assert_int_equal(stats.corpus_count, 64);
    for (int first_byte = 0; first_byte < 64; first_byte++)
        assert_true(was_verified[first_byte]);
}

static void after_a_mismatch_no_find_waits_for_libipt(void **state)
{
    (void)state;
    prepare(with_long_traces, FOLDER_OF("0", "C"));
    fake.libipt = denies_edge_3;
    fuzz(5000);
    assert_true(stats.corpus_count > 50 && fake.n_verified >= stats.corpus_count);
}

static bool calls_edge_63_a_mirage(struct hits *hits, struct run *run)
{
    (void)run;
    if (!hits->count[63])
        return true;
    just(hits, 0, 1);
    return false;
}

/* The seeds use up libipt's advance, so the last one is admitted on the fast engine's word. */
static void a_late_check_replaces_what_the_fast_engine_said(void **state)
{
    (void)state;
    prepare(with_long_traces, FOLDER_OF("0", "1", "2", "3", "4", "5", "6", "7", "8", "9", "?"));
    fake.libipt = calls_edge_63_a_mirage;
    fuzz(1);
    assert_true(stats.edges_found == 11 && stats.decoder_mismatches == 0);
    options.libipt_share = 1;
    resume(100000);
    assert_true(stats.decoder_mismatches > 0);
    assert_int_equal(stats.edges_found, 63);
}

static void by_parity(struct bytes input, struct hits *hits, struct run *run)
{
    (void)run;
    just(hits, input.data[0] % 2, 1);
}

static void only_what_a_fresh_process_shows_is_saved(void **state)
{
    (void)state;
    prepare(by_first_byte, FOLDER_OF("0"));
    fake.fresh_program = by_parity;
    fuzz(2000);
    assert_true(stats.edges_found == 2 && stats.corpus_count == 2);
}

static void three_bugs(struct bytes input, struct hits *hits, struct run *run)
{
    unsigned kind = input.data[0] % 8;

    just(hits, MIN(kind, 2) * (kind < 4), 1 + input.size % 5);
    if (kind > 0 && kind < 4)
        crash(run, kind == 3 ? SIGABRT : SIGSEGV);
}

static void saves_one_crash_for_each_path_and_signal(void **state)
{
    (void)state;
    prepare(three_bugs, FOLDER_OF("0"));
    fuzz(5000);
    assert_true(stats.total_crashes > 500 && fake.n_native_runs < 20);
    resume(5000);
    assert_int_equal(count_files(instance, "crashes/*sig:11*"), 2);
    assert_int_equal(count_files(instance, "crashes/*sig:06*"), 1);
    assert_true(stats.saved_crashes == 3 && stats.unconfirmed_crashes == 0);
}

static void crashes_unless_0(struct bytes input, struct hits *hits, struct run *run)
{
    just(hits, input.data[0] != '0', 1);
    if (input.data[0] != '0')
        crash(run, SIGSEGV);
}

static bool only_later_ones(struct bytes input)
{
    (void)input;
    return fake.n_native_runs >= 9;
}

static void an_unconfirmed_crash_is_marked_and_hides_no_real_one(void **state)
{
    (void)state;
    prepare(crashes_unless_0, FOLDER_OF("0"));
    fake.crashes_natively = only_later_ones;
    fuzz(2000);
    assert_int_equal(count_files(instance, "crashes/id:000000*,unconfirmed"), 1);
    assert_int_equal(count_files(instance, "crashes/id:000001*,rep:?"), 1);
    assert_true(stats.saved_crashes == 2 && stats.unconfirmed_crashes == 1);
}

static void terminated_unless_0(struct bytes input, struct hits *hits, struct run *run)
{
    just(hits, input.data[0] != '0', 1);
    if (input.data[0] != '0')
        crash(run, SIGTERM);
}

static void a_request_to_stop_is_a_crash_only_if_it_comes_again(void **state)
{
    (void)state;
    prepare(terminated_unless_0, FOLDER_OF("0"));
    fake.crashes_natively = only_later_ones;
    fuzz(2000);
    assert_true(stats.saved_crashes == 1 && stats.unconfirmed_crashes == 0);
}

static void slow_or_endless(struct bytes input, struct hits *hits, struct run *run)
{
    static const uint64_t times_us[] = {7000, 300000, NEVER_US, NEVER_US};

    just(hits, input.data[0] % 4, 1);
    run->ending.time_us = times_us[input.data[0] % 4];
}

static void slow_in_many_ways(struct bytes input, struct hits *hits, struct run *run)
{
    just(hits, input.data[0] % 64, 1);
    run->ending.time_us = input.data[0] == '0' ? 100 : 900000;
}

static void a_timeout_on_a_new_path_waits_for_its_longer_run(void **state)
{
    (void)state;
    prepare(slow_in_many_ways, FOLDER_OF("0"));
    options.foreign_paths[options.n_foreign_paths++] =
        FOLDER_OF("a", "b", "c", "d", "e", "f", "g", "h");
    options.repeatable = false; /* so that a run costs its time, and not its branches */
    fuzz(22);
    assert_true(stats.corpus_imported < 8 && count_files(instance, ".waiting/*") > 0);
    const char *waiting = shell("cat '%s'/.waiting/*", instance).out;

    options.n_foreign_paths = 0;
    resume(20000);
    for (; *waiting; waiting++)
        assert_int_equal(shell("grep -qx %c '%s'/queue/*op:resume*", *waiting, instance).code, 0);
}

static void works_out_the_timeout_and_saves_only_true_hangs(void **state)
{
    (void)state;
    prepare(slow_or_endless, FOLDER_OF("0"));
    fuzz(3000);
    assert_int_equal(stats.exec_timeout, 40);
    resume(3000);
    assert_true(stats.exec_timeout == 40 && stats.total_timeouts > 1000);
    assert_true(stats.saved_hangs == 2 && count_files(instance, "hangs/*") == 2);
    assert_int_equal(stats.corpus_count, 2); /* with the slow one */

    const struct {
        unsigned given_ms, used_ms;
        bool is_cap;
    } limits[] = {{500, 500, false}, {500, 40, true}, {10, 10, true}};
    for (size_t i = 0; i < COUNT_OF(limits); i++) {
        prepare(slow_or_endless, FOLDER_OF("0"));
        options.timeout_ms = limits[i].given_ms;
        options.timeout_is_cap = limits[i].is_cap;
        fuzz(1);
        assert_int_equal(stats.exec_timeout, limits[i].used_ms);
    }
}

/* Each length from 2 on hangs in a way of its own. */
static void hangs_unless_a_byte_long(struct bytes input, struct hits *hits, struct run *run)
{
    just(hits, (edge_id)MIN(input.size, N_EDGES - 1), 1);
    if (input.size > 1)
        run->ending.time_us = NEVER_US;
}

static void waiting_for_hangs_gets_a_share_of_the_time(void **state)
{
    (void)state;
    for (int paced = 0; paced <= 1; paced++) {
        prepare(hangs_unless_a_byte_long, FOLDER_OF("0"));
        if (!paced)
            options.long_run_share = options.stage_slack = INFINITY;
        fuzz(20000);
        /* A hang costs a second, and two come free. */
        uint64_t share = 2 + stats.total_timeouts * stats.exec_timeout / 1000 / 31;
        assert_true(stats.saved_hangs >= share - 1);
        assert_int_equal(stats.saved_hangs <= share + 1, paced);
    }
}

#define FRAGILE_SIZE 2000

/* Hardly any change to a seed of dots lets it end. */
static void fragile(struct bytes input, struct hits *hits, struct run *run)
{
    just(hits, 0, 1);
    if (input.size != FRAGILE_SIZE || memcmp(input.data, input.data + 1, input.size - 1) != 0)
        run->ending.time_us = NEVER_US;
}

static void slow_runs_shorten_a_round(void **state)
{
    char seed[FRAGILE_SIZE + 1] = "";

    (void)state;
    memset(seed, '.', FRAGILE_SIZE);
    for (int paced = 0; paced <= 1; paced++) {
        prepare(fragile, FOLDER_OF(seed));
        if (!paced)
            options.long_run_share = options.stage_slack = INFINITY;
        fuzz(3000);
        /* A round of 256 runs of 100 us has time for five timeouts of 20 ms. */
        assert_in_range(stats.cycles_done, paced ? 3000 / 10 : 1, paced ? 3000 / 5 : 3000 / 256);
    }
}

/* Four paths that depend on the input, beside a loop and a wide switch that depend on chance. */
static void restless(struct bytes input, struct hits *hits, struct run *run)
{
    by_first_byte(input, hits, run);
    hits_add(hits, 10, 1U << rng_below(&chance, 9));
    hits_add(hits, 100 + (edge_id)rng_below(&chance, 400), 1);
}

static void varying_edges_lower_stability_and_do_not_flood_the_queue(void **state)
{
    (void)state;
    prepare(restless, FOLDER_OF("0"));
    fuzz(100000);
    assert_int_equal(stats.corpus_count, 4);
    assert_int_equal(stats.edges_unstable, 401);
    assert_string_equal(stat_text(instance, "stability"), "0.99%");
    assert_true(fake.n_verified < 4000);
    resume(1);
    assert_true(stats.stability < 90);
}

/* Edge 1 is sensitive, and counts the x's. */
static void counts_xs(struct bytes input, struct hits *hits, struct run *run)
{
    (void)run;
    just(hits, 0, 1);
    for (size_t i = 0; i < MIN(input.size, 400); i++)
        if (input.data[i] == 'x')
            hits_add(hits, 1, 1);
}

static const char *trimmed_seed(enum accounting accounting)
{
    char seed[400 + 1] = "";

    memset(memset(seed, '.', 400), 'x', 100);
    prepare(counts_xs, FOLDER_OF(seed));
    options.accounting = accounting;
    fuzz(1000);
    return shell("cat '%s'/queue/id:000000,*", instance).out;
}

static void trims_as_far_as_buckets_and_records_allow(void **state)
{
    (void)state;
    const char *with_records = trimmed_seed(ACCOUNTING_ALL);
    assert_true(strlen(with_records) == 100 && strspn(with_records, "x") == 100);
    assert_in_range(strlen(trimmed_seed(ACCOUNTING_NONE)), 32, 35);
}

static void keeps_record_setters_only_when_asked(void **state)
{
    (void)state;
    for (int keep = 0; keep <= 1; keep++) {
        prepare(counts_xs, FOLDER_OF("x"));
        options.keep_records = keep;
        fuzz(50000);
        assert_int_equal(count_files(instance, "queue/*,+rec") > 3, keep);
        assert_int_equal(stats.corpus_count - count_files(instance, "queue/*,+rec"),
                         8 /* buckets */);
    }
}

static void a_threshold_narrows_the_sensitive_edges(void **state)
{
    (void)state;
    for (uint16_t threshold = 0; threshold <= 2; threshold++) {
        prepare(by_first_byte, FOLDER_OF("0", "1", "2"));
        options.thresholds.of[METRIC_BB] = threshold;
        fuzz(1);
        assert_int_equal(stats.sensitive[METRIC_BB], 2 - threshold);
        assert_int_equal(stats.record_holders, 2 - threshold);
        assert_string_equal(stats.culling, threshold < 2 ? "accounting" : "cover");
    }
}

static void resumes_with_records_counters_and_ids_intact(void **state)
{
    static const char *const kept[] = {"corpus_count", "corpus_found",   "corpus_favored",
                                       "pending_favs", "pending_total",  "edges_found",
                                       "sensitive_bb", "record_holders", "max_depth",
                                       "cycles_done",  "last_find"};
    const char *before[COUNT_OF(kept)];

    (void)state;
    prepare(by_each_byte, FOLDER_OF("a seed of some length"));
    fuzz(4000);
    assert_true(stats.pending_favs > 0 && stats.pending_total < stats.corpus_count - 2);
    uint64_t execs = stats.execs_done, entries = stats.corpus_count;
    for (size_t i = 0; i < COUNT_OF(kept); i++)
        before[i] = stat_text(instance, kept[i]);
    resume(1);
    for (size_t i = 0; i < COUNT_OF(kept); i++)
        assert_string_equal(stat_text(instance, kept[i]), before[i]);
    assert_in_range(stats.execs_done, execs + entries, execs + entries + 8);

    /* Someone deletes an entry and empties another. */
    shell("cd '%s/queue' && rm id:000001,* && truncate -s 0 id:000002,*", instance);
    resume(20000);
    assert_contains(said, "1 of ");
    assert_true(stats.corpus_count > entries);
    assert_int_equal(count_files(instance, format("queue/id:%06zu,*", (size_t)entries - 1)), 1);
    assert_int_equal(count_files(instance, format("queue/id:%06zu,*", (size_t)entries)), 1);
    assert_int_equal(
        number_from(shell("grep ^stage '%s/journal' | sort | uniq -d | wc -l", instance)), 0);
}

static void stops_at_1(struct bytes input, struct hits *hits, struct run *run)
{
    by_first_byte(input, hits, run);
    stop = input.data[0] == '1';
}

static void a_resume_takes_in_the_seeds_that_were_left(void **state)
{
    (void)state;
    prepare(stops_at_1, FOLDER_OF("0", "1", "2", "3"));
    fuzz(0);
    assert_int_equal(count_files(instance, "queue/*"), 2);
    fake.program = by_first_byte;
    resume(1);
    assert_int_equal(count_files(instance, "queue/*orig:0?"), 4);

    prepare(stops_at_1, FOLDER_OF("0", "1", "2"));
    fuzz(0);
    shell("rm -r %s", options.seeds_path);
    fake.program = by_first_byte;
    resume(1);
    assert_contains(said, "going on without the rest of the seeds");
}

static void no_edges(struct bytes input, struct hits *hits, struct run *run)
{
    (void)input, (void)hits, (void)run;
}

static void says_why_no_seed_is_usable(void **state)
{
    (void)state;
    prepare(no_edges, FOLDER_OF("seed"));
    assert_int_equal(attempt(1), -1);
    assert_contains(err.cause, "why there are no edges");
    prepare(damaged_unless_s, FOLDER_OF("a", "b"));
    assert_int_equal(attempt(1), -1);
    assert_contains(err.cause, "every seed leaves a damaged trace");
    assert_contains(err.remedy, "--module");
}

static void imports_what_is_new_from_peers_and_foreign_folders(void **state)
{
    (void)state;
    prepare(by_first_byte, FOLDER_OF("0"));
    const char *out = file_name(options.out_path);
    scratch_text(format("%s/peer/queue/id:000000,orig:x", out), "4 nothing new");
    scratch_text(format("%s/peer/queue/id:000001,src:000000", out), "1");
    scratch_text(format("%s/peer/queue/id:000002,src:000000", out), "");
    options.foreign_paths[options.n_foreign_paths++] = FOLDER_OF("2");
    fuzz(15);
    assert_int_equal(count_files(instance, "queue/id:000001,sync:peer,src:000001,+cov"), 1);
    assert_int_equal(count_files(instance, "queue/id:000002,sync:*"), 1);
    assert_string_equal(shell("od -An -tu4 '%s/.synced/peer' | tr -d ' '", instance).out, "2\n");

    /* The file that its writer had only just created is not lost. */
    scratch_text(format("%s/peer/queue/id:000002,src:000000", out), "3");
    resume(4);
    assert_int_equal(count_files(instance, "queue/id:000003,sync:peer,src:000002,+cov"), 1);
    assert_int_equal(stats.corpus_imported, 3);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(feedback_leads_to_a_crash_under_every_schedule),
        cmocka_unit_test(the_journal_tells_ancestry_and_favour),
        cmocka_unit_test(a_seed_makes_a_campaign_repeatable),
        cmocka_unit_test(a_damaged_trace_is_never_coverage_but_its_crash_is_saved),
        cmocka_unit_test(gaps_neither_hide_coverage_nor_fill_the_queue),
        cmocka_unit_test(libipt_checks_every_entry_and_its_answer_stands),
        cmocka_unit_test(long_traces_wait_for_libipt_until_it_has_time),
        cmocka_unit_test(a_late_check_replaces_what_the_fast_engine_said),
        cmocka_unit_test(a_timeout_on_a_new_path_waits_for_its_longer_run),
        cmocka_unit_test(after_a_mismatch_no_find_waits_for_libipt),
        cmocka_unit_test(only_what_a_fresh_process_shows_is_saved),
        cmocka_unit_test(saves_one_crash_for_each_path_and_signal),
        cmocka_unit_test(an_unconfirmed_crash_is_marked_and_hides_no_real_one),
        cmocka_unit_test(a_request_to_stop_is_a_crash_only_if_it_comes_again),
        cmocka_unit_test(works_out_the_timeout_and_saves_only_true_hangs),
        cmocka_unit_test(waiting_for_hangs_gets_a_share_of_the_time),
        cmocka_unit_test(slow_runs_shorten_a_round),
        cmocka_unit_test(varying_edges_lower_stability_and_do_not_flood_the_queue),
        cmocka_unit_test(trims_as_far_as_buckets_and_records_allow),
        cmocka_unit_test(keeps_record_setters_only_when_asked),
        cmocka_unit_test(a_threshold_narrows_the_sensitive_edges),
        cmocka_unit_test(resumes_with_records_counters_and_ids_intact),
        cmocka_unit_test(a_resume_takes_in_the_seeds_that_were_left),
        cmocka_unit_test(says_why_no_seed_is_usable),
        cmocka_unit_test(imports_what_is_new_from_peers_and_foreign_folders),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
