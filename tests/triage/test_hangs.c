/* Hangs and memory blow-ups, of fixtures/stalls.c. */
#include <string.h>

#include "tests/triage/json_query.h"

#define STALLS FIXTURES "/triage/stalls"
#define FUNCTION "(.place | split(\" \")[2])"

static void hangs_are_grouped_by_the_loop_that_does_not_end(void **state)
{
    (void)state;
    triage(format("-t 500 %s -- " STALLS, folder_of_words("loops", "rb rw t e pi po w x")));
    assert_string_equal(
        query("[.hangs[] | \"\\(.kind) \\" FUNCTION
              " \\(.inputs | length)\"] | sort | join(\", \")"),
        "hang find_end 1, hang ping 2, hang read_records 3, hang wait_for_nothing 1");
    assert_string_equal(query("[.bugs, .timed_out, .unreproduced | length] | tostring"), "[0,7,1]");

    const char *line =
        query(".hangs[] | select(" FUNCTION " == \"find_end\").place | split(\":\")[-1]");
    assert_contains(shell("sed -n %sp tests/triage/fixtures/stalls.c", line).out,
                    "the endless inner loop");
    assert_contains(query(".hangs[] | select(" FUNCTION " == \"find_end\").frames[1]"),
                    " in main ");
}

static void blow_ups_have_their_allocation_and_its_size(void **state)
{
    (void)state;
    triage(format("-t 1500 %s -- " STALLS, folder_of_words("memory", "I R")));
    assert_string_equal(query("[.hangs[] | \"\\(.kind) \\" FUNCTION
                              " \\(.allocated / 104857600 | round)00\"] | sort | join(\", \")"),
                        "memory-blow-up make_image 1500, memory-blow-up make_rows 600");
}

static void a_campaigns_hangs_are_listed_apart(void **state)
{
    const char *out = scratch_path("out");

    (void)state;
    assert_int_equal(shell("AFL_NO_AFFINITY=1 " PTORTOISE
                           " fuzz --tracer soft -s 1 -E 1 -i %s -o %s -- " STALLS,
                           folder_of_words("seeds", "x"), out)
                         .code,
                     0);
    shell("rm -f %s/default/hangs/*", out);
    scratch_text("out/default/hangs/id:000000", "rb");
    scratch_text("out/default/hangs/id:000001", "rw");
    scratch_text("out/default/hangs/id:000002", "x");
    const char *text = shell(PTORTOISE " triage -t 1000 %s", out).out;
    assert_contains(text, "hang 1: hang at stalls+");
    assert_contains(text, "  inputs       2, ");
    assert_contains(text, "0 bugs in 0 crash files\n"
                          "1 hang or memory blow-up; 3 hang files, of which 1 ended in time\n");
    shell("sed -i '/^saved_hangs/s/0$/3/' %s/default/fuzzer_stats && rm %s/default/hangs/id:000001",
          out, out);
    scratch_text("out/default/hangs/id:000000", "w");
    const char *page = shell(PTORTOISE " report -o - %s", out).out;
    assert_contains(page, "<h2>Hangs and memory blow-ups</h2>");
    assert_contains(page, " in wait_for_nothing ");
    assert_null(strstr(shell(PTORTOISE " triage --no-hangs %s", out).out, "hang"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(hangs_are_grouped_by_the_loop_that_does_not_end),
        cmocka_unit_test(blow_ups_have_their_allocation_and_its_size),
        cmocka_unit_test(a_campaigns_hangs_are_listed_apart),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
