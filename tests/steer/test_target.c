/* --target, on a ladder of eight tests that leads into a library. Running an input is the oracle.
 */
#include <string.h>

#include "base/memory.h"
#include "tests/support/campaigns.h"

#define LADDER FIXTURES "/steer/ladder"
#define SUMMIT FIXTURES "/steer/libsummit.so"
#define TOP "c23456789......."

static const char *last_out;

static struct shell_result fuzz(const char *seed, const char *options)
{
    last_out = fresh_path("out");
    return shell(FUZZ " -s 1 -t 5000 -g 16 -G 16 -i %s -o %s %s -- " LADDER, FOLDER_OF(seed),
                 last_out, options);
}

static long distance(const char *seed, const char *place)
{
    struct shell_result result = fuzz(seed, format("-E 1 --target '%s'", place));

    if (result.code != 0)
        test_fail("%s", result.err);
    return stat_number(format("%s/default", last_out), "target_distance");
}

static void each_rung_is_one_step(void **state)
{
    char seed[] = "c...............";
    long first = distance(seed, "summit");

    (void)state;
    assert_in_range(first, 7, 9);
    for (int rung = 1; rung < 8; rung++) {
        seed[rung] = TOP[rung];
        assert_int_equal(distance(seed, "summit"), first - rung);
    }
    assert_int_equal(distance(TOP, "summit"), 0);
}

static void a_place_has_many_names(void **state)
{
    const char *address =
        shell("nm " SUMMIT " | sed -n 's/^0*\\(.*\\) T .*cairn.*/\\1/p' | tr -d '\\n'").out;
    const char *names[] = {"peak::cairn",
                           "peak::cairn(int)",
                           "_ZN4peak5cairnEi",
                           "printf",
                           format("libsummit.so+0x%s", address),
                           format("libsummit+0x%s", address)};

    (void)state;
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        assert_int_equal(distance(TOP, names[i]), 0);
        /* No run has entered the library, so only names can link it to the program. */
        assert_in_range(distance("c2345678........", names[i]), 2, 4);
    }
}

static void a_place_without_a_way_is_said_to_have_none(void **state)
{
    (void)state;
    assert_contains(fuzz(TOP, "-E 300 --target never_called").out, "target: no known way yet");
    assert_contains(shell(PTORTOISE " report -o - %s", last_out).out,
                    "No way from the queue to <code>never_called</code>");
}

static void a_wrong_place_is_refused_before_anything_is_written(void **state)
{
    static const char *const cases[][2] = {
        {"summi", "no traced module has or calls a function 'summi'"},
        {"libsummit.so+0x999999", " ladder"},
        {"libother.so+0x1100", "is not in the code of a traced module"},
        {"summit --target climb", "takes one place"},
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct shell_result result = fuzz(TOP, format("-E 1 --target %s", cases[i][0]));
        assert_int_equal(result.code, 1);
        assert_contains(result.err, cases[i][1]);
        assert_int_not_equal(shell("test -e %s", last_out).code, 0);
    }
}

static const char *inputs_at_the_summit(const char *out)
{
    return shell("cd %s && for f in default/queue/*; do if \"$OLDPWD/" LADDER
                 "\" <\"$f\" | grep -q summit; then printf %%s \"$f\"; fi; done",
                 out)
        .out;
}

static void the_campaign_gets_there_sooner_and_says_so(void **state)
{
    (void)state;
    fuzz("c...............", "-E 40000");
    assert_string_equal(inputs_at_the_summit(last_out), "");

    struct shell_result result = fuzz("c...............", "-E 40000 --target summit");
    const char *input = inputs_at_the_summit(last_out);
    assert_true(input[0]);
    assert_contains(result.err, format("summit is reached by %s/%s\n", last_out, input));
    assert_contains(result.out, "target: reached by 1\n");

    const char *page = shell(PTORTOISE " report -o - %s", last_out).out;
    assert_contains(page, "<code>summit</code> is reached. Inputs that get so far: 1.");
    assert_contains(page, format("<tr><td><code>%s</code>", input));
    assert_contains(shell(FUZZ " -E 1 --target summit -i - -o %s", last_out).out,
                    "target: reached by 1\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_rung_is_one_step),
        cmocka_unit_test(a_place_has_many_names),
        cmocka_unit_test(a_place_without_a_way_is_said_to_have_none),
        cmocka_unit_test(a_wrong_place_is_refused_before_anything_is_written),
        cmocka_unit_test(the_campaign_gets_there_sooner_and_says_so),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
