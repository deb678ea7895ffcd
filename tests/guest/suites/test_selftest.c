/* The self-test passes a CPU that is right, and catches one that is not. */
#include "tests/guest/suites/guest.h"

static struct shell_result selftest(const char *report)
{
    return shell("taskset -c 0,1 " AS_USER PTORTOISE " doctor --selftest -o %s", report);
}

static void a_sound_cpu_passes_on_every_core(void **state)
{
    const char *report = scratch_path("sound.txt");
    struct shell_result result = selftest(report);

    (void)state;
    assert_contains(result.out, "The self-test passed. ");
    assert_int_equal(result.code, 0);
    assert_contains(result.out, "ok     pt, snapshot ");
    assert_contains(result.out, "ok     pt, fork ");
    assert_contains(result.out, "ok     pt, spawn ");
    assert_contains(result.out, "ok     pt, speed ");
    assert_contains(result.out, "a tight loop writes ");
    assert_contains(result.out, " 0 overflowed and 0 were damaged");
    for (size_t i = 0; i < 3; i++) {
        const char *mode = (const char *[]){"snapshot", "fork", "spawn"}[i];
        assert_contains(result.out, format("ok     pt over soft   a short loop, %s: ", mode));
        assert_contains(result.out, format("ok     pt over soft   readelf -h, %s: ", mode));
    }
    print_message("%s", result.out);
    assert_contains(result.out, "the edges are right on 2 of 2");
    assert_contains(read_text(report), "caps/psb_periods: 3f");
    assert_contains(read_text(report), "family 6, model 94, stepping 3");
}

static void a_cpu_that_lies_fails_with_evidence(void **state)
{
    const char *report = scratch_path("lying.txt");

    (void)state;
    model_set("flip_every", 7);
    struct shell_result result = selftest(report);
    assert_int_equal(result.code, 1);
    assert_contains(result.out, "FAILED pt, fork ");
    assert_contains(result.out, "FAILED pt, CPU 0 ");
    assert_contains(result.out, "ok     soft, fork ");
    assert_contains(read_text(report), "single-stepped:\nspecimen+0x");
    /* A PSB, in base64. */
    assert_contains(read_text(report), "begin-base64 644 trace.pt\nAoICggKCAoICggKCAoIC");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        guest_test(a_sound_cpu_passes_on_every_core),
        guest_test(a_cpu_that_lies_fails_with_evidence),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
