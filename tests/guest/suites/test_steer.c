/* Bounds, stretches and --target under the pt tracer. */
#include "tests/guest/suites/guest.h"
#include "tests/support/campaigns.h"

#define VALUES FIXTURES "/steer/values-gcc"

static const char *fuzz(const char *seeds, const char *options_and_command)
{
    const char *out = fresh_path("out"), *instance = format("%s/default", out);
    struct shell_result result =
        shell("AFL_BENCH_UNTIL_CRASH=1 " PTORTOISE " fuzz --tracer pt --heap-guard off -s 1 "
              "-t 20000 -b %d -i %s -o %s %s",
              HOME_CPU, seeds, out, options_and_command);

    if (result.code != 0)
        test_fail("exit code %d: %s", result.code, result.err);
    assert_string_equal(stat_text(instance, "tracer"), "pt");
    return instance;
}

static const char *seeds_for(const char *shape)
{
    const char *seeds = fresh_path("seeds");

    assert_int_equal(shell("mkdir %s && " VALUES " %s --seed >%s/seed", seeds, shape, seeds).code,
                     0);
    return seeds;
}

static void a_divisor_is_made_zero(void **state)
{
    const char *instance = fuzz(seeds_for("divisor"), "--no-mend -E 500 -- " VALUES " divisor");

    (void)state;
    assert_int_equal(count_files(instance, "crashes/*sig:08*op:bounds*"), 1);
}

/* Every instruction is a trap here, so the loop is not taken as far as its fault. */
static void a_loop_is_stretched(void **state)
{
    const char *instance =
        fuzz(seeds_for("long_loop"), "--no-mend -G 600 -E 120 -- " VALUES " long_loop");

    (void)state;
    assert_true(count_files(instance, "queue/*op:stretch*") >= 2);
}

static void the_distance_to_a_target_is_known(void **state)
{
    static const char command[] =
        "--no-solve -E 1 --target _ZN4peak5cairnEi -- " FIXTURES "/steer/ladder";

    (void)state;
    assert_in_range(stat_number(fuzz(FOLDER_OF("c2345678........"), command), "target_distance"), 2,
                    3);
    assert_int_equal(stat_number(fuzz(FOLDER_OF("c23456789......."), command), "target_entries"),
                     1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        guest_test(a_divisor_is_made_zero),
        guest_test(a_loop_is_stretched),
        guest_test(the_distance_to_a_target_is_known),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
