/* Every command that traces, on one campaign's folder. */
#include <stdlib.h>

#include "tests/guest/suites/guest.h"

#define TARGET FIXTURES "/guest/crossroads"

static const char *out;

static struct shell_result succeed(const char *arguments)
{
    struct shell_result result =
        shell("AFL_NO_UI=1 taskset -c 0,1 " AS_USER PTORTOISE " %s", arguments);

    if (result.code != 0)
        test_fail("%s: exit %d\n%s", arguments, result.code, result.err);
    return result;
}

static const char *stat_of_each(const char *name)
{
    return shell("sed -n 's/^%s *: //p' %s/*/fuzzer_stats | tr '\\n' ' '", name, out).out;
}

static int count_files(const char *folder, const char *pattern)
{
    return atoi(shell("ls %s/%s | grep -c .", folder, pattern).out);
}

/* One of them is on CPU 0, where the kernel goes on tracing after the hang has filled the ring. */
static void two_workers_save_the_hang_and_the_crash(void **state)
{
    (void)state;
    out = scratch_path("out");
    scratch_text("seeds/zero", "0");
    model_set("padding", 256);
    succeed(
        format("fuzz --tracer pt -j 2 -i %s -o %s -s 1 -G 1 -t 2000 -E 40 --no-solve -- " TARGET,
               scratch_path("seeds"), out));
    assert_string_equal(stat_of_each("tracer"), "pt pt ");
    assert_string_equal(stat_of_each("traces_damaged"), "0 0 ");
    assert_string_equal(stat_of_each("stability"), "100.00% 100.00% ");
    assert_in_range(count_files(out, "*/hangs/id*"), 1, 4);
    assert_in_range(count_files(out, "*/crashes/id*"), 1, 2);
}

/* Only pt's decoder needs the C library's code, so only it names the place of a call to that. */
static const char *triaged_with(const char *tracer)
{
    const char *text = succeed(format("triage --tracer %s --no-hangs %s", tracer, out)).out;

    return shell("sed 's/-> \\(libc\\|0x7f\\).*//' %s", scratch_text(tracer, text)).out;
}

static void triage_finds_the_wild_return_in_the_trace(void **state)
{
    (void)state;
    const char *pt = triaged_with("pt");

    assert_contains(pt, "return crossroads+0x");
    assert_string_equal(pt, triaged_with("soft"));
}

static void report_shows_the_blocks_that_soft_shows(void **state)
{
    const char *blocks[] = {scratch_path("pt.drcov"), scratch_path("soft.drcov")};

    (void)state;
    assert_contains(succeed(format("report --tracer pt -o - --drcov %s %s", blocks[0], out)).out,
                    "Intel PT");
    succeed(format("report --tracer soft -o - --drcov %s %s", blocks[1], out));
    assert_int_equal(shell("diff %s %s", blocks[0], blocks[1]).code, 0);
    assert_int_equal(shell("grep -aq 'BB Table: [1-9]' %s", blocks[0]).code, 0);
}

static void cmin_and_tmin_keep_the_edges(void **state)
{
    const char *chosen = scratch_path("chosen"), *small = scratch_path("small");

    (void)state;
    scratch_text("inputs/a", "0");
    scratch_text("inputs/b", "4444");
    const char *other_way = scratch_text("inputs/c", "1234");
    succeed(
        format("cmin --tracer pt -t 5000 -i %s -o %s -- " TARGET, scratch_path("inputs"), chosen));
    assert_string_equal(shell("cat %s/*", chosen).out, "01234");
    succeed(format("tmin --tracer pt -t 5000 -i %s -o %s -- " TARGET, other_way, small));
    assert_string_equal(read_text(small), "1");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        guest_test(two_workers_save_the_hang_and_the_crash),
        guest_test(triage_finds_the_wild_return_in_the_trace),
        guest_test(report_shows_the_blocks_that_soft_shows),
        guest_test(cmin_and_tmin_keep_the_edges),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
