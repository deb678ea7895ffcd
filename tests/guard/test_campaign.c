/* The guard in campaigns. They are repeatable and limited by runs, so no clock decides a test. */
#include <string.h>

#include "base/memory.h"
#include "tests/support/campaigns.h"

#define HEAP FIXTURES "/guard/heap"

static struct shell_result fuzz(const char *out, const char *options, const char *error)
{
    scratch_text("seeds/plain", "hello\n");
    struct shell_result result =
        shell("AFL_NO_AFFINITY=1 AFL_BENCH_UNTIL_CRASH=1 " PTORTOISE
              " fuzz --tracer soft -s 1 -t 5000 -i %s -o '%s' %s -- " HEAP " @@ %s",
              scratch_path("seeds"), scratch_path(out), options, error);

    if (result.code != 0)
        test_fail("the campaign on %s failed:\n%s", error, result.err);
    return result;
}

static const char *crash_names(const char *out)
{
    return shell("ls '%s'/default/crashes", scratch_path(out)).out;
}

/* By the folder's own notes, from another folder, and with nothing of ptortoise's running. */
static int reproduce(const char *out)
{
    return shell("cd / && tail -1 '%s'/default/crashes/README.txt | sh", scratch_path(out)).code;
}

static void finds_each_error_from_a_plain_seed(void **state)
{
    static const char *const errors[] = {
        "read_after", "write_after", "read_before", "write_before", "write_before_kept",
        "read_freed", "write_freed", "free_twice",  "free_inside",  "after_aligned",
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(errors); i++) {
        assert_contains(fuzz(errors[i], "-E 50000", errors[i]).out, "crashes 1, hangs 0, bugs 1");
        assert_contains(crash_names(errors[i]), ",heap-guard\n");
        assert_int_equal(
            shell(HEAP " %s/default/crashes/id* %s", scratch_path(errors[i]), errors[i]).code, 0);
        assert_true(reproduce(errors[i]) > 128);
    }
}

static void finds_nothing_when_off_or_when_there_is_nothing(void **state)
{
    (void)state;
    assert_contains(fuzz("off", "-E 5000 --heap-guard off", "read_after").out, "queue 2");
    assert_contains(fuzz("aligned", "-E 5000", "needs_alignment").out, "queue 2");
    assert_contains(fuzz("always", "-E 5000 --heap-guard always", "needs_alignment").out,
                    "queue 2");
    assert_contains(fuzz("wide", "-E 2000", "needs_wide_alignment").out, "queue 2");
    assert_string_equal(crash_names("wide"), "");
    assert_string_equal(crash_names("off"), "");
    assert_string_equal(crash_names("aligned"), "");
    assert_string_equal(crash_names("always"), "");
}

static void a_need_of_alignment_that_comes_and_goes_is_no_finding(void **state)
{
    const char *instance = scratch_path("seldom/default");

    (void)state;
    fuzz("seldom", "-E 5000", "seldom_needs_alignment");
    assert_string_equal(crash_names("seldom"), "");
    assert_true(stat_number(instance, "corpus_count") > 1);
    assert_in_range(stat_number(instance, "total_crashes"), 1, 10);
}

static void always_finds_an_error_that_takes_no_new_edge(void **state)
{
    (void)state;
    fuzz("a space", "-E 100000 --heap-guard always", "no_new_edge");
    assert_contains(crash_names("a space"), ",heap-guard\n");
    assert_int_equal(reproduce("a space"), 128 + 11);
}

static void a_static_programs_finding_needs_only_the_folder(void **state)
{
    const char *out = scratch_path("static");

    (void)state;
    assert_contains(shell("PTORTOISE_CACHE=%s AFL_NO_AFFINITY=1 " PTORTOISE
                          " fuzz --tracer soft -s 1 -E 100 -i %s -o %s -- " HEAP
                          "-named @@ read_after",
                          scratch_path("cache"), scratch_text("bang/a", "!"), out)
                        .out,
                    "bugs 1");
    assert_int_equal(shell("rm -r %s", scratch_path("cache")).code, 0);
    assert_int_equal(reproduce("static"), 128 + 11);
}

static void a_resumed_campaign_knows_its_findings(void **state)
{
    (void)state;
    fuzz("resumed", "-E 50000", "read_freed");
    assert_contains(fuzz("resumed", "-E 20000 -i -", "read_freed").out,
                    "crashes 1, hangs 0, bugs 1");
}

static void a_string_without_an_end_is_found_in_an_early_block(void **state)
{
    (void)state;
    scratch_text("seeds/plain", "hello\n");
    assert_contains(shell("AFL_NO_AFFINITY=1 AFL_BENCH_UNTIL_CRASH=1 " PTORTOISE
                          " fuzz -s 1 -t 5000 -E 500 -i %s -o %s -- " FIXTURES
                          "/guard/early-string",
                          scratch_path("seeds"), scratch_path("early"))
                        .out,
                    "crashes 1, hangs 0, bugs 1");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(finds_each_error_from_a_plain_seed),
        cmocka_unit_test(finds_nothing_when_off_or_when_there_is_nothing),
        cmocka_unit_test(a_need_of_alignment_that_comes_and_goes_is_no_finding),
        cmocka_unit_test(always_finds_an_error_that_takes_no_new_edge),
        cmocka_unit_test(a_static_programs_finding_needs_only_the_folder),
        cmocka_unit_test(a_string_without_an_end_is_found_in_an_early_block),
        cmocka_unit_test(a_resumed_campaign_knows_its_findings),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
