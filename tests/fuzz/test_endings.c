/* What a campaign does about crashes, slow runs and hangs, with functions for targets. */
#include <math.h>
#include <string.h>

#include "tests/fuzz/fake_campaign.h"

#define NEVER_US UINT64_C(1000000000)

static void three_bugs(struct bytes input, struct hits *hits, struct run *run)
{
    unsigned kind = input.data[0] % 8;

    hits_only(hits, MIN(kind, 2) * (kind < 4), 1 + input.size % 5);
    if (kind > 0 && kind < 4)
        end_in_crash(run, kind == 3 ? SIGABRT : SIGSEGV);
}

static void saves_one_crash_for_each_path_and_signal(void **state)
{
    (void)state;
    fake_prepare(three_bugs, FOLDER_OF("0"));
    fake_fuzz(5000);
    assert_true(campaign.stats.total_crashes > 500 && fake.n_native_runs < 20);
    fake_resume(5000);
    assert_int_equal(count_files(campaign.instance, "crashes/*sig:11*"), 2);
    assert_int_equal(count_files(campaign.instance, "crashes/*sig:06*"), 1);
    assert_true(campaign.stats.saved_crashes == 3 && campaign.stats.unconfirmed_crashes == 0);
}

static void crashes_unless_0(struct bytes input, struct hits *hits, struct run *run)
{
    hits_only(hits, input.data[0] != '0', 1);
    if (input.data[0] != '0')
        end_in_crash(run, SIGSEGV);
}

static bool only_later_ones(struct bytes input)
{
    (void)input;
    return fake.n_native_runs >= 9;
}

static void an_unconfirmed_crash_is_marked_and_hides_no_real_one(void **state)
{
    (void)state;
    fake_prepare(crashes_unless_0, FOLDER_OF("0"));
    fake.crashes_natively = only_later_ones;
    fake_fuzz(2000);
    assert_int_equal(count_files(campaign.instance, "crashes/id:000000*,unconfirmed"), 1);
    assert_int_equal(count_files(campaign.instance, "crashes/id:000001*,rep:?"), 1);
    assert_true(campaign.stats.saved_crashes == 2 && campaign.stats.unconfirmed_crashes == 1);
}

static void terminated_unless_0(struct bytes input, struct hits *hits, struct run *run)
{
    hits_only(hits, input.data[0] != '0', 1);
    if (input.data[0] != '0')
        end_in_crash(run, SIGTERM);
}

static void a_request_to_stop_is_a_crash_only_if_it_comes_again(void **state)
{
    (void)state;
    fake_prepare(terminated_unless_0, FOLDER_OF("0"));
    fake.crashes_natively = only_later_ones;
    fake_fuzz(2000);
    assert_true(campaign.stats.saved_crashes == 1 && campaign.stats.unconfirmed_crashes == 0);
}

static void slow_or_endless(struct bytes input, struct hits *hits, struct run *run)
{
    static const uint64_t times_us[] = {7000, 300000, NEVER_US, NEVER_US};

    hits_only(hits, input.data[0] % 4, 1);
    run->ending.time_us = times_us[input.data[0] % 4];
}

static void slow_in_many_ways(struct bytes input, struct hits *hits, struct run *run)
{
    hits_only(hits, input.data[0] % 64, 1);
    run->ending.time_us = input.data[0] == '0' ? 100 : 900000;
}

static void a_timeout_on_a_new_path_waits_for_its_longer_run(void **state)
{
    (void)state;
    fake_prepare(slow_in_many_ways, FOLDER_OF("0"));
    campaign.options.foreign_paths[campaign.options.n_foreign_paths++] =
        FOLDER_OF("a", "b", "c", "d", "e", "f", "g", "h");
    campaign.options.repeatable = false; /* so that a run costs its time, and not its branches */
    fake_fuzz(22);
    assert_true(campaign.stats.corpus_imported < 8 &&
                count_files(campaign.instance, ".waiting/*") > 0);
    const char *waiting = shell("cat '%s'/.waiting/*", campaign.instance).out;

    campaign.options.n_foreign_paths = 0;
    fake_resume(20000);
    for (; *waiting; waiting++)
        assert_int_equal(
            shell("grep -qx %c '%s'/queue/*op:resume*", *waiting, campaign.instance).code, 0);
}

static void works_out_the_timeout_and_saves_only_true_hangs(void **state)
{
    (void)state;
    fake_prepare(slow_or_endless, FOLDER_OF("0"));
    fake_fuzz(3000);
    assert_int_equal(campaign.stats.exec_timeout, 40);
    fake_resume(3000);
    assert_true(campaign.stats.exec_timeout == 40 && campaign.stats.total_timeouts > 1000);
    assert_true(campaign.stats.saved_hangs == 2 && count_files(campaign.instance, "hangs/*") == 2);
    assert_int_equal(campaign.stats.corpus_count, 2); /* with the slow one */

    const struct {
        unsigned given_ms, used_ms;
        bool is_cap;
    } limits[] = {{500, 500, false}, {500, 40, true}, {10, 10, true}};
    for (size_t i = 0; i < COUNT_OF(limits); i++) {
        fake_prepare(slow_or_endless, FOLDER_OF("0"));
        campaign.options.timeout_ms = limits[i].given_ms;
        campaign.options.timeout_is_cap = limits[i].is_cap;
        fake_fuzz(1);
        assert_int_equal(campaign.stats.exec_timeout, limits[i].used_ms);
    }
}

/* Each length from 2 on hangs in a way of its own. */
static void hangs_unless_a_byte_long(struct bytes input, struct hits *hits, struct run *run)
{
    hits_only(hits, (edge_id)MIN(input.size, FAKE_EDGES - 1), 1);
    if (input.size > 1)
        run->ending.time_us = NEVER_US;
}

static void waiting_for_hangs_gets_a_share_of_the_time(void **state)
{
    (void)state;
    for (int paced = 0; paced <= 1; paced++) {
        fake_prepare(hangs_unless_a_byte_long, FOLDER_OF("0"));
        if (!paced)
            campaign.options.long_run_share = campaign.options.stage_slack = INFINITY;
        fake_fuzz(20000);
        /* A hang costs a second, and two come free. */
        uint64_t share =
            2 + campaign.stats.total_timeouts * campaign.stats.exec_timeout / 1000 / 31;
        assert_true(campaign.stats.saved_hangs >= share - 1);
        assert_int_equal(campaign.stats.saved_hangs <= share + 1, paced);
    }
}

#define FRAGILE_SIZE 2000

/* Hardly any change to a seed of dots lets it end. */
static void fragile(struct bytes input, struct hits *hits, struct run *run)
{
    hits_only(hits, 0, 1);
    if (input.size != FRAGILE_SIZE || memcmp(input.data, input.data + 1, input.size - 1) != 0)
        run->ending.time_us = NEVER_US;
}

static void slow_runs_shorten_a_round(void **state)
{
    char seed[FRAGILE_SIZE + 1] = "";

    (void)state;
    memset(seed, '.', FRAGILE_SIZE);
    for (int paced = 0; paced <= 1; paced++) {
        fake_prepare(fragile, FOLDER_OF(seed));
        if (!paced)
            campaign.options.long_run_share = campaign.options.stage_slack = INFINITY;
        fake_fuzz(3000);
        /* A round of 256 runs of 100 us has time for five timeouts of 20 ms. */
        assert_in_range(campaign.stats.cycles_done, paced ? 3000 / 10 : 1,
                        paced ? 3000 / 5 : 3000 / 256);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(saves_one_crash_for_each_path_and_signal),
        cmocka_unit_test(an_unconfirmed_crash_is_marked_and_hides_no_real_one),
        cmocka_unit_test(a_request_to_stop_is_a_crash_only_if_it_comes_again),
        cmocka_unit_test(a_timeout_on_a_new_path_waits_for_its_longer_run),
        cmocka_unit_test(works_out_the_timeout_and_saves_only_true_hangs),
        cmocka_unit_test(waiting_for_hangs_gets_a_share_of_the_time),
        cmocka_unit_test(slow_runs_shorten_a_round),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
