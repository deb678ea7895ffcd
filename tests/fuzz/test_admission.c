/* Which runs count as coverage when traces are damaged, disputed or unstable. */
#include "tests/fuzz/fake_campaign.h"

static struct rng chance;

static void damaged_unless_s(struct bytes input, struct hits *hits, struct run *run)
{
    hits_only(hits, input.data[0], 1);
    run->quality = input.data[0] == 's' ? TRACE_COMPLETE : TRACE_TRUNCATED + input.data[0] % 2;
    if (input.data[0] == 'r')
        end_in_crash(run, SIGSEGV);
}

static void a_damaged_trace_is_never_coverage_but_its_crash_is_saved(void **state)
{
    (void)state;
    fake_prepare(damaged_unless_s, FOLDER_OF("seed", "damaged"));
    fake_fuzz(20000);
    assert_contains(campaign.said, "/01 is left out: its trace is");
    assert_contains(campaign.said, "over a tenth of the traces are damaged");
    assert_true(campaign.stats.edges_found == 1 && count_files(campaign.instance, "queue/*") == 1);
    assert_in_range(count_files(campaign.instance, "crashes/*"), 1, 12);
    const uint64_t *by = campaign.stats.traces_by_quality;
    assert_true(by[TRACE_TRUNCATED] && by[TRACE_DESYNCED]);
    assert_int_equal(campaign.stats.traces_damaged, by[TRACE_TRUNCATED] + by[TRACE_DESYNCED]);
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
        fake_prepare(four_paths_with_gaps, FOLDER_OF("seed"));
        fake_fuzz(10000);
        assert_int_equal(campaign.stats.edges_found, 400);
        assert_in_range(count_files(campaign.instance, "queue/*"), 4, 6);
        assert_true(campaign.stats.stability == 100 && campaign.stats.traces_damaged == 0);
        assert_true(campaign.stats.traces_by_quality[TRACE_GAPPED] > 3000);
    }
}

static bool denies_edge_3(struct hits *hits, struct run *run)
{
    (void)run;
    if (!hits->count[3])
        return true;
    hits_only(hits, 0, 1);
    return false;
}

static void libipt_checks_every_entry_and_its_answer_stands(void **state)
{
    (void)state;
    fake_prepare(by_first_byte, FOLDER_OF("0"));
    fake.libipt = denies_edge_3;
    fake_fuzz(2000);
    assert_true(campaign.stats.edges_found == 3 && campaign.stats.corpus_count == 3);
    assert_true(campaign.stats.decoder_mismatches > 16);
    assert_true(fake.n_verified >= campaign.stats.decoder_mismatches + campaign.stats.corpus_count);
    assert_true(fake.n_saved_traces == 16 &&
                count_files(campaign.instance, "mismatches/*/input") == 16);
    assert_contains(campaign.said, "libipt's answer stands");
}

static uint8_t last_first_byte;
static bool was_verified[256];

static void with_long_traces(struct bytes input, struct hits *hits, struct run *run)
{
    last_first_byte = input.data[0] % 64;
    hits_only(hits, last_first_byte, 1);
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
    fake_prepare(with_long_traces, FOLDER_OF("0"));
    fake.libipt = notes_the_input;
    fake_fuzz(5000);
    assert_true(campaign.stats.corpus_count > 50 && fake.n_verified < 20);

    /* In the model these runs take 10 s, and libipt needs 7 s. */
    campaign.options.libipt_share = 1;
    fake_resume(100000);
    assert_int_equal(campaign.stats.corpus_count, 64);
    for (int first_byte = 0; first_byte < 64; first_byte++)
        assert_true(was_verified[first_byte]);
}

static void after_a_mismatch_no_find_waits_for_libipt(void **state)
{
    (void)state;
    fake_prepare(with_long_traces, FOLDER_OF("0", "C"));
    fake.libipt = denies_edge_3;
    fake_fuzz(5000);
    assert_true(campaign.stats.corpus_count > 50 && fake.n_verified >= campaign.stats.corpus_count);
}

static bool calls_edge_63_a_mirage(struct hits *hits, struct run *run)
{
    (void)run;
    if (!hits->count[63])
        return true;
    hits_only(hits, 0, 1);
    return false;
}

/* The seeds use up libipt's advance, so the last one is admitted on the fast engine's word. */
static void a_late_check_replaces_what_the_fast_engine_said(void **state)
{
    (void)state;
    fake_prepare(with_long_traces,
                 FOLDER_OF("0", "1", "2", "3", "4", "5", "6", "7", "8", "9", "?"));
    fake.libipt = calls_edge_63_a_mirage;
    fake_fuzz(1);
    assert_true(campaign.stats.edges_found == 11 && campaign.stats.decoder_mismatches == 0);
    campaign.options.libipt_share = 1;
    fake_resume(100000);
    assert_true(campaign.stats.decoder_mismatches > 0);
    assert_int_equal(campaign.stats.edges_found, 63);
}

static void by_parity(struct bytes input, struct hits *hits, struct run *run)
{
    (void)run;
    hits_only(hits, input.data[0] % 2, 1);
}

static void only_what_a_fresh_process_shows_is_saved(void **state)
{
    (void)state;
    fake_prepare(by_first_byte, FOLDER_OF("0"));
    fake.fresh_program = by_parity;
    fake_fuzz(2000);
    assert_true(campaign.stats.edges_found == 2 && campaign.stats.corpus_count == 2);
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
    fake_prepare(restless, FOLDER_OF("0"));
    fake_fuzz(100000);
    assert_int_equal(campaign.stats.corpus_count, 4);
    assert_int_equal(campaign.stats.edges_unstable, 401);
    assert_string_equal(stat_text(campaign.instance, "stability"), "0.99%");
    assert_true(fake.n_verified < 4000);
    fake_resume(1);
    assert_true(campaign.stats.stability < 90);
}

static void no_edges(struct bytes input, struct hits *hits, struct run *run)
{
    (void)input, (void)hits, (void)run;
}

static void says_why_no_seed_is_usable(void **state)
{
    (void)state;
    fake_prepare(no_edges, FOLDER_OF("seed"));
    assert_int_equal(fake_attempt(1), -1);
    assert_contains(campaign.err.cause, "why there are no edges");
    fake_prepare(damaged_unless_s, FOLDER_OF("a", "b"));
    assert_int_equal(fake_attempt(1), -1);
    assert_contains(campaign.err.cause, "every seed leaves a damaged trace");
    assert_contains(campaign.err.remedy, "--module");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_damaged_trace_is_never_coverage_but_its_crash_is_saved),
        cmocka_unit_test(gaps_neither_hide_coverage_nor_fill_the_queue),
        cmocka_unit_test(libipt_checks_every_entry_and_its_answer_stands),
        cmocka_unit_test(long_traces_wait_for_libipt_until_it_has_time),
        cmocka_unit_test(after_a_mismatch_no_find_waits_for_libipt),
        cmocka_unit_test(a_late_check_replaces_what_the_fast_engine_said),
        cmocka_unit_test(only_what_a_fresh_process_shows_is_saved),
        cmocka_unit_test(varying_edges_lower_stability_and_do_not_flood_the_queue),
        cmocka_unit_test(says_why_no_seed_is_usable),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
