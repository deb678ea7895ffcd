/* What a campaign fuzzes, keeps and takes up again, with functions for targets. */
#include <string.h>

#include "tests/fuzz/fake_campaign.h"

static void by_each_byte(struct bytes input, struct hits *hits, struct run *run)
{
    (void)run;
    hits_clear(hits);
    for (size_t i = 0; i < MIN(input.size, 16); i++)
        hits_add(hits, input.data[i] % 32, 1);
}

static void behind_a_word(struct bytes input, struct hits *hits, struct run *run)
{
    hits_only(hits, 0, 1);
    for (edge_id i = 0; i < 4; i++) {
        if (i >= input.size || input.data[i] != (uint8_t) "BUG!"[i])
            return;
        hits_add(hits, 1 + i, 1);
    }
    end_in_crash(run, SIGSEGV);
}

static void feedback_leads_to_a_crash_under_every_schedule(void **state)
{
    (void)state;
    for (int i = 0; i < 3 * 5 * 2; i++) {
        fake_prepare(behind_a_word, FOLDER_OF("seed"));
        campaign.options.power = i % 3;
        campaign.options.accounting = i / 3 % 5;
        campaign.options.policy = i / (3 * 5);
        campaign.options.until_crash = true;
        fake_fuzz(1000000);
        assert_int_equal(campaign.stats.saved_crashes, 1);
        assert_true(campaign.stats.execs_done < 1000000);
        assert_string_equal(
            shell("head -c 4 '%s'/crashes/id:000000,sig:11,*", campaign.instance).out, "BUG!");
    }
}

static void the_journal_tells_ancestry_and_favour(void **state)
{
    (void)state;
    fake_prepare(behind_a_word, FOLDER_OF("Bseed"));
    campaign.options.until_crash = true;
    fake_fuzz(1000000);
    const char *journal = read_text(format("%s/journal", campaign.instance));
    assert_contains(journal, "op=seed source=");
    assert_contains(journal, "rounds=1 favoured=bb\n");
    assert_contains(journal, "rounds=2 favoured=cover\n");
    assert_int_equal(
        shell("grep '^crash id=0 .* parent=[1-9].* favoured=' '%s/journal'", campaign.instance)
            .code,
        0);
    assert_int_equal(campaign.stats.sensitive[METRIC_BB], 2);
    assert_string_equal(shell("tail -n 1 '%s/plot_data' | cut -d, -f13-16", campaign.instance).out,
                        " 4, 0, 0, 2\n");
}

static void a_seed_makes_a_campaign_repeatable(void **state)
{
    const char *seeds = FOLDER_OF("first seed", "other"), *sums[3];

    (void)state;
    for (int i = 0; i < 3; i++) {
        fake_prepare(by_each_byte, seeds);
        campaign.options.seed = i / 2;
        fake_fuzz(5000);
        assert_in_range(campaign.stats.execs_done, 5000, 5008);
        sums[i] = shell("cat '%s'/queue/* | cksum", campaign.instance).out;
    }
    assert_string_equal(sums[0], sums[1]);
    assert_string_not_equal(sums[0], sums[2]);
}

/* Edge 1 is sensitive, and counts the x's. */
static void counts_xs(struct bytes input, struct hits *hits, struct run *run)
{
    (void)run;
    hits_only(hits, 0, 1);
    for (size_t i = 0; i < MIN(input.size, 400); i++)
        if (input.data[i] == 'x')
            hits_add(hits, 1, 1);
}

static const char *trimmed_seed(enum accounting accounting)
{
    char seed[400 + 1] = "";

    memset(memset(seed, '.', 400), 'x', 100);
    fake_prepare(counts_xs, FOLDER_OF(seed));
    campaign.options.accounting = accounting;
    fake_fuzz(1000);
    return shell("cat '%s'/queue/id:000000,*", campaign.instance).out;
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
        fake_prepare(counts_xs, FOLDER_OF("x"));
        campaign.options.keep_records = keep;
        fake_fuzz(50000);
        assert_int_equal(count_files(campaign.instance, "queue/*,+rec") > 3, keep);
        assert_int_equal(campaign.stats.corpus_count -
                             count_files(campaign.instance, "queue/*,+rec"),
                         8 /* buckets */);
    }
}

static void a_threshold_narrows_the_sensitive_edges(void **state)
{
    (void)state;
    for (uint16_t threshold = 0; threshold <= 2; threshold++) {
        fake_prepare(by_first_byte, FOLDER_OF("0", "1", "2"));
        campaign.options.thresholds.of[METRIC_BB] = threshold;
        fake_fuzz(1);
        assert_int_equal(campaign.stats.sensitive[METRIC_BB], 2 - threshold);
        assert_int_equal(campaign.stats.record_holders, 2 - threshold);
        assert_string_equal(campaign.stats.culling, threshold < 2 ? "accounting" : "cover");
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
    fake_prepare(by_each_byte, FOLDER_OF("a seed of some length"));
    fake_fuzz(4000);
    assert_true(campaign.stats.pending_favs > 0 &&
                campaign.stats.pending_total < campaign.stats.corpus_count - 2);
    uint64_t execs = campaign.stats.execs_done, entries = campaign.stats.corpus_count;
    for (size_t i = 0; i < COUNT_OF(kept); i++)
        before[i] = stat_text(campaign.instance, kept[i]);
    fake_resume(1);
    for (size_t i = 0; i < COUNT_OF(kept); i++)
        assert_string_equal(stat_text(campaign.instance, kept[i]), before[i]);
    assert_in_range(campaign.stats.execs_done, execs + entries, execs + entries + 8);

    /* Someone deletes an entry and empties another. */
    shell("cd '%s/queue' && rm id:000001,* && truncate -s 0 id:000002,*", campaign.instance);
    fake_resume(20000);
    assert_contains(campaign.said, "1 of ");
    assert_true(campaign.stats.corpus_count > entries);
    assert_int_equal(
        count_files(campaign.instance, format("queue/id:%06zu,*", (size_t)entries - 1)), 1);
    assert_int_equal(count_files(campaign.instance, format("queue/id:%06zu,*", (size_t)entries)),
                     1);
    assert_int_equal(
        number_from(shell("grep ^stage '%s/journal' | sort | uniq -d | wc -l", campaign.instance)),
        0);
}

static void stops_at_1(struct bytes input, struct hits *hits, struct run *run)
{
    by_first_byte(input, hits, run);
    campaign.stop = input.data[0] == '1';
}

static void a_resume_takes_in_the_seeds_that_were_left(void **state)
{
    (void)state;
    fake_prepare(stops_at_1, FOLDER_OF("0", "1", "2", "3"));
    fake_fuzz(0);
    assert_int_equal(count_files(campaign.instance, "queue/*"), 2);
    fake.program = by_first_byte;
    fake_resume(1);
    assert_int_equal(count_files(campaign.instance, "queue/*orig:0?"), 4);

    fake_prepare(stops_at_1, FOLDER_OF("0", "1", "2"));
    fake_fuzz(0);
    shell("rm -r %s", campaign.options.seeds_path);
    fake.program = by_first_byte;
    fake_resume(1);
    assert_contains(campaign.said, "going on without the rest of the seeds");
}

static void imports_what_is_new_from_peers_and_foreign_folders(void **state)
{
    (void)state;
    fake_prepare(by_first_byte, FOLDER_OF("0"));
    const char *out = file_name(campaign.options.out_path);
    scratch_text(format("%s/peer/queue/id:000000,orig:x", out), "4 nothing new");
    scratch_text(format("%s/peer/queue/id:000001,src:000000", out), "1");
    scratch_text(format("%s/peer/queue/id:000002,src:000000", out), "");
    campaign.options.foreign_paths[campaign.options.n_foreign_paths++] = FOLDER_OF("2");
    fake_fuzz(15);
    assert_int_equal(count_files(campaign.instance, "queue/id:000001,sync:peer,src:000001,+cov"),
                     1);
    assert_int_equal(count_files(campaign.instance, "queue/id:000002,sync:*"), 1);
    assert_string_equal(shell("od -An -tu4 '%s/.synced/peer' | tr -d ' '", campaign.instance).out,
                        "2\n");

    /* The file that its writer had only just created is not lost. */
    scratch_text(format("%s/peer/queue/id:000002,src:000000", out), "3");
    fake_resume(4);
    assert_int_equal(count_files(campaign.instance, "queue/id:000003,sync:peer,src:000002,+cov"),
                     1);
    assert_int_equal(campaign.stats.corpus_imported, 3);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(feedback_leads_to_a_crash_under_every_schedule),
        cmocka_unit_test(the_journal_tells_ancestry_and_favour),
        cmocka_unit_test(a_seed_makes_a_campaign_repeatable),
        cmocka_unit_test(trims_as_far_as_buckets_and_records_allow),
        cmocka_unit_test(keeps_record_setters_only_when_asked),
        cmocka_unit_test(a_threshold_narrows_the_sensitive_edges),
        cmocka_unit_test(resumes_with_records_counters_and_ids_intact),
        cmocka_unit_test(a_resume_takes_in_the_seeds_that_were_left),
        cmocka_unit_test(imports_what_is_new_from_peers_and_foreign_folders),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
