/* Stripped builds with each sanitizer, from both compilers. */
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "tests/target/places.h"

static const char *inputs(const char *kinds)
{
    must("rm -rf in && mkdir in");
    put("in/sound", "x");
    for (; *kinds; kinds++)
        put(format("in/%d", *kinds), format("%c", *kinds));
    return "in";
}

static int trace(const char *variables, char kind, const char *program)
{
    return run("printf %c >x && %s ./ptortoise trace -t 60000 -i x -- ./%s @@", kind, variables,
               program)
        .code;
}

static void each_report_is_a_bug_in_the_programs_own_code(void **state)
{
    static const struct {
        const char *build, *inputs, *kinds;
    } cases[] = {
        {"gcc-address", "wWmMfnhl",
         "use-after-free heap-overflow heap-overflow heap-overflow heap-overflow null-dereference"},
        {"clang-address", "wWmMfnhl",
         "use-after-free heap-overflow heap-overflow heap-overflow heap-overflow null-dereference"},
        {"gcc-undefined", "iI", "undefined-behaviour undefined-behaviour"},
        {"clang-undefined", "iIn", "null-dereference undefined-behaviour undefined-behaviour"},
        {"clang-memory", "uh", "uninitialised-value"},
        {"clang-thread", "rh", "data-race"},
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        must("rm -rf out && ./ptortoise fuzz --no-solve -i %s -o out -t 60000 -E 1 -- "
             "./sanitized-%s @@",
             inputs(cases[i].inputs), cases[i].build);
        assert_int_equal(stat_number(here("out/default"), "unconfirmed_crashes"), 0);
        assert_string_equal(kinds_of("out"), cases[i].kinds);
        must("jq -e 'all(.bugs[].place; startswith(\"sanitized-\"))' bugs.json");
        assert_contains(run("sh -c \"$(jq -r .bugs[0].command bugs.json)\"").err, "sanitized-");
    }
}

static void the_users_options_hide_no_report(void **state)
{
    (void)state;
    assert_int_equal(
        trace("ASAN_OPTIONS=abort_on_error=0:exitcode=0", 'w', "sanitized-gcc-address"), 2);
    assert_int_equal(trace("UBSAN_OPTIONS=halt_on_error=0", 'i', "sanitized-clang-undefined"), 2);
    assert_int_equal(
        trace("ASAN_OPTIONS=allocator_may_return_null=0", 'h', "sanitized-clang-address"), 2);
    assert_int_equal(trace("ASAN_OPTIONS=redzone=32", 'h', "sanitized-clang-address"), 0);
}

static void nor_do_a_launchers(void **state)
{
    (void)state;
    put("run", "#!/bin/sh\nexport ASAN_OPTIONS=redzone=32\nunset UBSAN_OPTIONS LSAN_OPTIONS\nexec "
               "./sanitized-$BUILD \"$@\"\n");
    must("chmod +x run");
    assert_int_equal(trace("BUILD=clang-address", 'w', "run"), 2);
    assert_int_equal(trace("BUILD=clang-undefined", 'n', "run"), 2);
    assert_int_equal(trace("BUILD=gcc-undefined", 'i', "run"), 2);
    assert_int_equal(trace("BUILD=gcc-address", 'l', "run"), 0);
    setenv("BUILD", "gcc-address", 1);
    assert_string_equal(kinds_of(format("%s -- ./run @@", inputs("wfx"))),
                        "use-after-free heap-overflow");
    setenv("BUILD", "gcc-undefined", 1);
    assert_string_equal(kinds_of(format("%s -- ./run @@", inputs("iIx"))),
                        "undefined-behaviour undefined-behaviour");
}

static void a_leak_is_a_crash_only_if_asked_for(void **state)
{
    (void)state;
    assert_int_equal(trace("", 'l', "sanitized-gcc-address"), 0);
    must("ASAN_OPTIONS=detect_leaks=1 ./ptortoise fuzz --no-solve -i seeds -o out -t 60000 -F %s "
         "-E 1 -- ./sanitized-gcc-address @@",
         inputs("l"));
    assert_string_equal(kinds_of("out"), "memory-leak");
    assert_contains(must("jq .bugs[0].place bugs.json").out, "sanitized-gcc-address+");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        place_test(each_report_is_a_bug_in_the_programs_own_code),
        place_test(the_users_options_hide_no_report),
        place_test(nor_do_a_launchers),
        place_test(a_leak_is_a_crash_only_if_asked_for),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
