/* Campaigns on targets/bugs/values.c, whose faults take no new edge. */
#include <string.h>

#include "base/memory.h"
#include "tests/support/campaigns.h"

#define VALUES FIXTURES "/steer/values-"

/* Returns the instance's folder. With a fixed time limit, a busy machine changes no result. */
static const char *fuzz(const char *compiler, const char *shape, const char *options)
{
    const char *seeds = fresh_path("seeds"), *out = fresh_path("out");
    struct shell_result result =
        shell("mkdir %s && " VALUES "%s %s --seed >%s/seed && AFL_NO_AFFINITY=1 "
              "AFL_BENCH_UNTIL_CRASH=1 " PTORTOISE
              " fuzz -s 1 -t 5000 -E 3000 -i %s -o %s %s -- " VALUES "%s %s",
              seeds, compiler, shape, seeds, seeds, out, options, compiler, shape);

    if (result.code != 0)
        test_fail("exit code %d: %s", result.code, result.err);
    return format("%s/default", out);
}

static uint32_t field_of_crash(const char *instance, int offset)
{
    return (uint32_t)number_from(shell("od -An -tu4 -j%d -N4 %s/crashes/id*", offset, instance));
}

static void each_number_is_driven_to_its_one_wrong_value(void **state)
{
    static const struct {
        const char *shape;
        uint32_t first, second;
    } cases[] = {
        {"divisor", 0x1234abcd, 9},
        {"last_index", 14286 * 7 + 6, 9},
        {"wrapped_size", UINT32_MAX / 100003 + 1, 9},
        {"two_bounds", 1667 * 3 + 2, 1000 * 7 + 6},
    };

    (void)state;
    for (size_t i = 0; i < 2 * COUNT_OF(cases); i++) {
        const char *instance = fuzz(i % 2 ? "clang" : "gcc", cases[i / 2].shape, "");
        print_message("%s\n", cases[i / 2].shape);
        assert_int_equal(count_files(instance, "crashes/*op:bounds*"), 1);
        assert_int_equal(field_of_crash(instance, 40), cases[i / 2].first);
        assert_int_equal(field_of_crash(instance, 72), cases[i / 2].second);
    }
}

static void loops_and_recursions_are_stretched(void **state)
{
    (void)state;
    for (int i = 0; i < 4; i++) {
        const char *instance =
            fuzz(i % 2 ? "clang" : "gcc", i / 2 ? "long_loop" : "deep_recursion", "");
        assert_int_equal(count_files(instance, "crashes/*op:stretch*"), 1);
        assert_contains(shell(PTORTOISE " triage %s", instance).out,
                        i / 2 ? "heap-overflow" : "stack-exhaustion");
    }
}

static void each_metric_has_its_own_sinks(void **state)
{
    (void)state;
    assert_int_equal(stat_number(fuzz("gcc", "divisor", "--metric bb"), "saved_crashes"), 1);
    assert_int_equal(stat_number(fuzz("gcc", "divisor", "--metric loop"), "saved_crashes"), 0);
    assert_int_equal(stat_number(fuzz("gcc", "long_loop", "--metric loop"), "saved_crashes"), 1);
    assert_int_equal(stat_number(fuzz("gcc", "long_loop", "--metric bb"), "saved_crashes"), 0);
    assert_int_equal(stat_number(fuzz("gcc", "copy_size", "--metric func"), "saved_crashes"), 1);
}

static void the_papers_algorithm_and_none_look_at_no_values(void **state)
{
    static const char *const options[] = {"--metric none", "--culling paper", "--no-solve"};

    (void)state;
    for (size_t i = 0; i < COUNT_OF(options); i++) {
        const char *instance = fuzz("gcc", "divisor", options[i]);
        assert_int_equal(stat_number(instance, "bounds_execs"), 0);
        assert_int_equal(stat_number(instance, "saved_crashes"), 0);
    }
}

static void no_input_outgrows_the_greatest_size(void **state)
{
    const char *instance = fuzz("gcc", "long_loop", "-G 700");

    (void)state;
    assert_int_equal(stat_number(instance, "saved_crashes"), 0);
    assert_true(count_files(instance, "queue/*op:stretch*") > 0);
    assert_string_equal(shell("find %s/queue -type f -size +700c", instance).out, "");
}

/* Nearly every change to an input of this program takes a new branch that does nothing. */
static void fake_branches_do_not_draw_the_solver(void **state)
{
    long solver_runs[2];

    (void)state;
    for (int i = 0; i < 2; i++) {
        const char *out = fresh_path("out");
        assert_int_equal(
            shell("AFL_NO_AFFINITY=1 " PTORTOISE " fuzz -s 1 -t 5000 -E 1500 --no-mend "
                  "--metric %s -i %s -o %s -- " FIXTURES "/steer/decoyed",
                  i ? "none" : "all", FOLDER_OF("thirty-two bytes that it hashes."), out)
                .code,
            0);
        solver_runs[i] = stat_number(format("%s/default", out), "solve_execs");
    }
    assert_in_range(solver_runs[0], 1, 1500 / 4);
    assert_in_range(solver_runs[1], 1500 * 3 / 4, 1500);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_number_is_driven_to_its_one_wrong_value),
        cmocka_unit_test(loops_and_recursions_are_stretched),
        cmocka_unit_test(each_metric_has_its_own_sinks),
        cmocka_unit_test(the_papers_algorithm_and_none_look_at_no_values),
        cmocka_unit_test(no_input_outgrows_the_greatest_size),
        cmocka_unit_test(fake_branches_do_not_draw_the_solver),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
