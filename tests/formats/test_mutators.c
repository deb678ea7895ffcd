/* Campaigns with the custom mutators of fixtures/mutator.c, whose logs say what they were asked. */
#include <stdlib.h>
#include <string.h>

#include "tests/formats/campaigns.h"

#define LIBRARY(name) FIXTURES "/formats/lib" name ".so"
#define WITH(name) "AFL_CUSTOM_MUTATOR_LIBRARY=" LIBRARY(name) " "
#define ONLY "AFL_CUSTOM_MUTATOR_ONLY=1 "
#define HEX_SEED "68656c6c6f2074686572652c20776f726c64"

static const char *log_of(const char *out)
{
    return format("%s.log", out);
}

static struct shell_result fuzz(const char *variables, const char *out, const char *seed,
                                const char *options, const char *shape)
{
    scratch_text("seeds/seed", seed);
    return shell("MUTATOR_LOG=%s %s" FUZZ " %s -i %s -o %s -- " SEALED " %s @@", log_of(out),
                 variables, options, scratch_path("seeds"), out, shape);
}

static long count_in_log(const char *out, const char *pattern)
{
    return strtol(shell("grep -c '%s' %s", pattern, log_of(out)).out, NULL, 10);
}

static void the_queue_has_its_format_and_a_crash_has_the_targets(void **state)
{
    const char *out = new_out();

    (void)state;
    succeeds(fuzz(UNTIL_CRASH ONLY WITH("hex"), out, HEX_SEED, "-E 5000", "wall"));
    assert_contains(crash_of(out, SEALED " wall"), "op:custom,how:one_byte");
    succeeds(shell("! grep -aq '[^0-9a-f]' %s/default/queue/*", out));
    succeeds(shell("! ls %s/default/queue | grep -Ev 'orig:|op:(custom|trim)'", out));
    succeeds(shell("cd %s/default && [ \"$(ls queue)\" = \"$(ls processed)\" ]", out));
    succeeds(
        shell("for f in %s/default/processed/*; do " SEALED " wall \"$f\" || exit; done", out));

    assert_int_equal(count_in_log(out, "^new .*/queue/id:"), figure(out, "corpus_count"));
    assert_int_equal(count_in_log(out, "^new .* from nothing"), 1);
    assert_true(count_in_log(out, "^get .*/queue/id:") >= count_in_log(out, "^count"));
    assert_true(figure(out, "execs_done") >= 50 * (count_in_log(out, "^count") - 1));
    assert_true(count_in_log(out, "^donor [0-9a-f]*$") > 0);
    assert_int_equal(count_in_log(out, "^deinit"), 1);
}

static void a_seed_is_processed_and_our_stages_join_in(void **state)
{
    const char *out = new_out();

    (void)state;
    assert_contains(fuzz(WITH("hex"), out, "00000042000000d700000021", "-E 9", "wall").err,
                    "every seed crashes");
    crash_of(out, SEALED " wall");

    out = new_out();
    succeeds(fuzz("AFL_DISABLE_TRIM=1 " WITH("hex"), out, HEX_SEED, "-E 1500", "wall"));
    assert_string_equal(shell("cat %s/default/queue/id:000000*", out).out, HEX_SEED);
    succeeds(shell("ls %s/default/queue | grep -E 'op:(havoc|splice|solve)'", out));
    succeeds(shell("! grep -aq '[^0-9a-f]' %s/default/queue/*", out));
}

static void such_a_queue_resumes_only_with_its_library(void **state)
{
    const char *out = new_out();

    (void)state;
    succeeds(fuzz(ONLY WITH("hex"), out, HEX_SEED, "-E 200", "wall"));
    struct shell_result result = shell(FUZZ " -E 10 -i - -o %s", out);
    assert_int_equal(result.code, 1);
    assert_contains(result.err, "AFL_CUSTOM_MUTATOR_LIBRARY");
    succeeds(shell(UNTIL_CRASH ONLY WITH("hex") FUZZ " -E 5000 -i - -o %s", out));
    crash_of(out, SEALED " wall");
}

static void two_libraries_trim_and_add_to_havoc(void **state)
{
    const char *out = new_out();

    (void)state;
    succeeds(fuzz(UNTIL_CRASH
                  "AFL_CUSTOM_MUTATOR_LIBRARY='" LIBRARY("trimming") ";;" LIBRARY("havoc") "' ",
                  out, "hello\nand all the rest", "--no-solve -E 500", "wide"));
    assert_contains(crash_of(out, SEALED " wide"), "op:havoc");
    assert_string_equal(shell("cat %s/default/queue/id:000000*", out).out, "hello\n$");
    assert_true(count_in_log(out, "^trim .* 0$") > 0);
    assert_int_equal(count_in_log(out, "^ran"), figure(out, "execs_done"));
    assert_int_equal(count_in_log(out, "^deinit"), 2);
}

static void a_campaign_whose_entries_are_all_refused_still_ends(void **state)
{
    const char *out = new_out();

    (void)state;
    succeeds(fuzz("MUTATOR_REFUSES=1 " WITH("hex"), out, HEX_SEED, "-V 1", "wall"));
    assert_int_equal(count_in_log(out, "^count"), 0);
    assert_in_range(figure(out, "execs_done"), 1, 10);
}

static void what_cannot_be_honoured_is_named(void **state)
{
    static const char *const cases[][2] = {
        {WITH("absent"), "libabsent.so: cannot open"},
        {"AFL_CUSTOM_MUTATOR_LIBRARY=libm.so.6 ", "lacks afl_custom_init"},
        {WITH("sending"), "libsending.so has afl_custom_fuzz_send"},
        {WITH("stateful"), "libstateful.so uses AFL++'s own afl_state_t"},
        {ONLY WITH("trimming"), "no library has afl_custom_fuzz"},
        {ONLY, "no library has afl_custom_fuzz"},
        {"AFL_PYTHON_MODULE=example ", "AFL_PYTHON_MODULE"},
    };

    (void)state;
    for (size_t i = 0; i < sizeof(cases) / sizeof(*cases); i++) {
        struct shell_result result = fuzz(cases[i][0], new_out(), "seed", "-E 10", "wall");
        assert_in_range(result.code, 1, 2);
        assert_contains(result.err, cases[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_queue_has_its_format_and_a_crash_has_the_targets),
        cmocka_unit_test(a_seed_is_processed_and_our_stages_join_in),
        cmocka_unit_test(such_a_queue_resumes_only_with_its_library),
        cmocka_unit_test(two_libraries_trim_and_add_to_havoc),
        cmocka_unit_test(a_campaign_whose_entries_are_all_refused_still_ends),
        cmocka_unit_test(what_cannot_be_honoured_is_named),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
