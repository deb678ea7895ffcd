/* What triage takes from a trace, under the pt tracer. */
#include "tests/guest/suites/guest.h"

#define LOST FIXTURES "/guest/lost"

static const char *triage(const char *folder, const char *options)
{
    struct shell_result result =
        shell(PTORTOISE " triage --tracer pt --heap-guard off %s %s -- " LOST, options,
              scratch_path(folder));

    if (result.code != 0)
        test_fail("triage failed:\n%s", result.err);
    return result.out;
}

/* Where a symbol of the program lies, as triage writes it. */
static const char *place_of(const char *name)
{
    return shell("readelf -sW " LOST " | sed -n 's/^.*: 0*\\([0-9a-f]*\\) .* %s$/lost+0x\\1/p' | "
                 "tr -d '\\n'",
                 name)
        .out;
}

static void the_trace_shows_a_loop_that_no_graph_has(void **state)
{
    (void)state;
    scratch_text("loops/ping", "i");
    const char *text = triage("loops", "-t 3000");
    assert_contains(text, format("hang 1: hang at %s in ping\n", place_of("ping")));
    assert_contains(text, "still in the loop that begins here");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        guest_test(the_trace_shows_a_loop_that_no_graph_has),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
