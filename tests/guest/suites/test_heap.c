/* The heap checks under the pt tracer, on a kernel that has no guard regions. */
#include "tests/guest/suites/guest.h"
#include "tests/support/campaigns.h"

#define RARE FIXTURES "/guard/rare"

/* One mutated input in five has the error, and the seed does not. */
static const char *fuzz_until_crash(const char *options, const char *error)
{
    const char *out = fresh_path("out"), *instance = format("%s/default", out);
    struct shell_result result =
        shell("AFL_BENCH_UNTIL_CRASH=1 " PTORTOISE
              " fuzz --tracer pt --no-solve -s 1 -t 60000 -E 200 -b %d %s -i %s -o %s -- " RARE
              " @@ %s 5",
              HOME_CPU, options, FOLDER_OF("hello, world 125\n"), out, error);

    if (result.code != 0)
        test_fail("%s", result.err);
    assert_string_equal(stat_text(instance, "tracer"), "pt");
    assert_string_equal(stat_text(instance, "exec_mode"), "snapshot");
    assert_string_equal(stat_text(instance, "corpus_count"), "1");
    return shell("ls %s/crashes", instance).out;
}

static void a_campaign_finds_a_one_byte_overflow(void **state)
{
    (void)state;
    const char *names = fuzz_until_crash("", "read_after");
    assert_contains(names, "op:havoc");
    assert_contains(names, ",heap-guard\n");
}

static void a_string_without_an_end_is_found_in_an_early_block(void **state)
{
    (void)state;
    assert_contains(
        shell("AFL_BENCH_UNTIL_CRASH=1 " PTORTOISE
              " fuzz --tracer pt --no-solve -s 1 -t 60000 -E 200 -b %d -i %s -o %s -- " FIXTURES
              "/guard/early-string",
              HOME_CPU, FOLDER_OF("hello\n"), fresh_path("out"))
            .out,
        "crashes 1, hangs 0, bugs 1");
}

static void a_need_of_alignment_that_comes_and_goes_is_no_finding(void **state)
{
    const char *out = fresh_path("out");

    (void)state;
    assert_contains(
        shell(
            PTORTOISE
            " fuzz --tracer pt --no-solve -s 1 -t 60000 -E 200 -G 1 -b %d -i %s -o %s -- " FIXTURES
            "/guard/heap @@ seldom_needs_alignment",
            HOME_CPU, FOLDER_OF("!"), out)
            .out,
        "stopped at the limit of runs");
    assert_int_equal(stat_number(format("%s/default", out), "saved_crashes"), 0);
}

static void traces_part_at_a_branch_on_unset_memory(void **state)
{
    (void)state;
    struct shell_result result = shell(
        PTORTOISE
        " trace --tracer pt -t 60000 --heap-guard queue --detect unset -o /dev/null -i %s -- " RARE
        " @@ unset 1",
        scratch_text("input", "x"));
    assert_int_equal(result.code, 2);
    assert_contains(result.err, "uninitialised-value at rare+0x");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        guest_test(a_campaign_finds_a_one_byte_overflow),
        guest_test(a_string_without_an_end_is_found_in_an_early_block),
        guest_test(a_need_of_alignment_that_comes_and_goes_is_no_finding),
        guest_test(traces_part_at_a_branch_on_unset_memory),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
