/* Programs that never exit: their idle wait ends a run, and nothing else does. */
#include <signal.h>

#include "base/memory.h"
#include "tests/target/places.h"

#define INSTANCE here("out/default")
#define LEARNT "a run ends at that wait"

static void a_campaign_tells_the_idle_wait_from_hangs(void **state)
{
    (void)state;
    put("in/sleeps-then-crashes", "S");
    put("in/deadlock", "\1");
    put("in/loop", "\2");
    put("in/other-wait", "\3");
    assert_contains(must("AFL_HANG_TMOUT=200 ./ptortoise fuzz --no-solve -s 1 -E 60 -t 200 -i "
                         "seeds -F in -o out -- "
                         "ways/lingerer pause @@")
                        .err,
                    LEARNT);
    assert_string_equal(stat_text(INSTANCE, "exec_mode"), "snapshot");
    assert_string_equal(stat_text(INSTANCE, "stability"), "100.00%");
    assert_string_equal(
        must("for f in out/default/hangs/id*; do head -c1 \"$f\"; echo; done | sort -u").out,
        "\1\n\2\n\3\n");
    assert_contains(must("cat out/default/crashes/id*").out, "S");
    assert_string_equal(kinds_of("--no-hangs out"), "null-dereference");
    assert_int_equal(run("jq -r .bugs[0].command bugs.json | sh").code, 128 + SIGSEGV);
    assert_contains(
        must("./ptortoise fuzz -s 1 -i - -o out -E 20 -t 200 && rm out/default/hangs/id* && "
             "./ptortoise report out && cat out/default/campaign")
            .out,
        "\nidle ");
}

static void other_commands_learn_it_too(void **state)
{
    (void)state;
    put("in/a", "a");
    put("in/b", "b");
    assert_contains(
        must("./ptortoise cmin -i in -o few -- ways/lingerer thread @@ && test -f few/a").err,
        LEARNT);
    assert_contains(must("./ptortoise trace -t 100 -o /dev/null -i in/a -- ways/lingerer poll").err,
                    "exited with 0");
    put("long", "!and more");
    assert_string_equal(must("./ptortoise tmin -f config -i long -o short -- ways/lingerer sleep "
                             "config >&2 && cat short")
                            .out,
                        "!");
}

static void a_long_sleep_is_no_idle_wait(void **state)
{
    (void)state;
    assert_contains(
        run("./ptortoise fuzz -E 1 -t 100 -i seeds -o out -- ways/lingerer late @@").err,
        "every seed times out");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        place_test(a_campaign_tells_the_idle_wait_from_hangs),
        place_test(other_commands_learn_it_too),
        place_test(a_long_sleep_is_no_idle_wait),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
