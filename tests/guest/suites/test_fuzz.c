/* Whole campaigns under the pt tracer. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "tests/guest/suites/guest.h"

#define MAZE FIXTURES "/guest/maze"

struct campaign {
    struct shell_result result;
    const char *folder;
};

static struct campaign fuzz(const char *user, const char *options)
{
    static unsigned n_campaigns;
    const char *out = scratch_path(format("out%u", n_campaigns++));

    scratch_text("seeds/zeroes", "0000000000");
    struct shell_result result =
        shell("AFL_NO_UI=1 AFL_BENCH_UNTIL_CRASH=1 %s" PTORTOISE
              " fuzz -i %s -o %s -s 1 -g 10 -G 10 -t 5000 -b %d %s -- " MAZE,
              user, scratch_path("seeds"), out, HOME_CPU, options);
    return (struct campaign){result, format("%s/default", out)};
}

static const char *stat_of(const struct campaign *campaign, const char *name)
{
    const char *line = shell("sed -n 's/^%s *: //p' %s/fuzzer_stats", name, campaign->folder).out;

    if (!line[0])
        test_fail("there is no %s in fuzzer_stats\n%s", name, campaign->result.err);
    return format("%.*s", (int)strcspn(line, "\n"), line);
}

static struct campaign assert_finds_the_crash(const char *user, const char *options,
                                              const char *exec_mode)
{
    struct campaign campaign = fuzz(user, format("--tracer pt -E 30000 %s", options));

    print_message("%s runs, %s a second\n", stat_of(&campaign, "execs_done"),
                  stat_of(&campaign, "execs_per_sec"));
    assert_int_equal(campaign.result.code, 0);
    assert_string_equal(stat_of(&campaign, "tracer"), "pt");
    assert_string_equal(stat_of(&campaign, "exec_mode"), exec_mode);
    assert_string_equal(stat_of(&campaign, "saved_crashes"), "1");
    assert_string_equal(stat_of(&campaign, "stability"), "100.00%");
    assert_string_equal(stat_of(&campaign, "traces_damaged"), "0");
    assert_string_equal(stat_of(&campaign, "decoder_mismatches"), "0");
    assert_int_equal(shell("cat %s/crashes/id* | " MAZE, campaign.folder).code, 128 + SIGABRT);
    return campaign;
}

static void coverage_and_the_solver_lead_root_to_the_crash(void **state)
{
    (void)state;
    assert_finds_the_crash("", "--exec fork", "fork");
}

static void a_pt_that_fails_its_self_test_is_not_trusted(void **state)
{
    (void)state;
    model_set("flip_every", 7);
    struct campaign campaign = fuzz(AS_USER, "-E 50");
    assert_int_equal(campaign.result.code, 0);
    assert_contains(campaign.result.err,
                    "using the soft tracer: Intel PT failed its self-test on CPU 1");
    assert_string_equal(stat_of(&campaign, "tracer"), "soft");

    campaign = fuzz(AS_USER, "-E 50 --tracer pt");
    assert_int_equal(campaign.result.code, 1);
    assert_contains(campaign.result.err, "Intel PT failed its self-test on CPU 1");
    assert_contains(campaign.result.err, "--tracer soft");
}

static void a_pt_that_fails_only_in_snapshots_is_not_trusted_with_them(void **state)
{
    (void)state;
    model_set("flip_every", 7);
    model_set("flip_only_reruns", 1);
    struct campaign campaign = fuzz(AS_USER, "-E 5 --tracer pt");
    assert_int_equal(campaign.result.code, 1);
    assert_contains(campaign.result.err, "self-test on CPU 1: in a restored process");
    assert_contains(campaign.result.err, "--exec fork");
    assert_int_equal(fuzz(AS_USER, "-E 5 --tracer pt --exec fork").result.code, 0);
}

/* Most runs have five or six branches. */
static void overflows_in_a_third_of_the_runs_hide_no_crash_and_add_no_noise(void **state)
{
    (void)state;
    model_set("overflow_every", 15);
    model_set("overflows", 1000000);
    struct campaign campaign = assert_finds_the_crash(AS_USER, "--no-solve", "snapshot");
    int n_runs = atoi(stat_of(&campaign, "execs_done"));
    int n_gapped = atoi(stat_of(&campaign, "traces_gapped"));

    print_message("%d with gaps, %s entries\n", n_gapped, stat_of(&campaign, "corpus_count"));
    assert_in_range(n_gapped, n_runs / 4, n_runs);
    /* The seed, and one input for each step. */
    assert_in_range(atoi(stat_of(&campaign, "corpus_count")), 2, 10);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        guest_test(coverage_and_the_solver_lead_root_to_the_crash),
        guest_test(a_pt_that_fails_its_self_test_is_not_trusted),
        guest_test(a_pt_that_fails_only_in_snapshots_is_not_trusted_with_them),
        guest_test(overflows_in_a_third_of_the_runs_hide_no_crash_and_add_no_noise),
    };

    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
