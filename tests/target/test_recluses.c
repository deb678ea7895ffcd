/* Targets that shut debuggers out in the middle of a run, as tcpdump and gpg do. */
#include <signal.h>
#include <unistd.h>

#include "tests/target/places.h"

#define SOLVE "./ptortoise fuzz -s 1 -t 5000 -E 300 -i seeds -o out"

static void assert_is_solved_and_triaged(const char *way, const char *how)
{
    must("rm -rf out && %s " SOLVE " -- ./recluse %s", way, how);
    assert_string_equal(must("%s ./ptortoise triage --json out | jq -r .bugs[].kind", way).out,
                        "null-dereference\narithmetic-error\n");
}

static void one_that_gives_up_root_is_solved_and_triaged(void **state)
{
    (void)state;
    if (geteuid())
        skip();
    assert_is_solved_and_triaged("", "nobody");
}

static void one_that_asks_not_to_be_dumped_is_too(void **state)
{
    (void)state;
    assert_is_solved_and_triaged("./deny landlock", "undumpable");
    assert_is_solved_and_triaged(AS_PLAIN_USER, "undumpable");
    assert_string_equal(stat_text(here("out/default"), "exec_mode"), "snapshot");
}

static void one_that_leaves_if_it_has_a_debugger_is_too(void **state)
{
    (void)state;
    assert_is_solved_and_triaged("", "untraced");
}

static void a_filter_of_its_own_is_named_as_the_cause(void **state)
{
    (void)state;
    must("./recluse strict <seeds/a");
    assert_contains(run(SOLVE " --tracer soft -- ./recluse strict").err, "its own seccomp filter");
}

static void where_it_succeeds_that_is_said_and_the_crash_kept(void **state)
{
    (void)state;
    const char *said = run("%s " SOLVE " --no-sandbox -- ./recluse undumpable", AS_PLAIN_USER).err;
    assert_contains(said, "comparison solving is off");
    put("in/a", "7\x1cZk");
    said =
        run("%s " SOLVE " -S other -F in --no-sandbox -- ./recluse undumpable", AS_PLAIN_USER).err;
    assert_contains(said, "has crashed, but its memory is closed");
    assert_string_equal(must("cat out/other/crashes/id*").out, "7\x1cZk");
}

static void no_target_can_look_into_a_stranger(void **state)
{
    static const char *const ways[] = {"", "./deny landlock"};

    (void)state;
    pid_t decoy = start_command("sleep 600");
    wait_until(format("grep -q ^sleep /proc/%d/comm", decoy));
    const char *look = format("-i seeds/a -- cat /proc/%d/environ", decoy);
    must("./ptortoise replay --no-sandbox %s", look);
    for (size_t i = 0; i < 2; i++)
        assert_contains(run("%s ./ptortoise replay %s", ways[i], look).err, "Permission denied");
    finish_command(decoy, SIGKILL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        place_test(one_that_gives_up_root_is_solved_and_triaged),
        place_test(one_that_asks_not_to_be_dumped_is_too),
        place_test(one_that_leaves_if_it_has_a_debugger_is_too),
        place_test(a_filter_of_its_own_is_named_as_the_cause),
        place_test(where_it_succeeds_that_is_said_and_the_crash_kept),
        place_test(no_target_can_look_into_a_stranger),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
