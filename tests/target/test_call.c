/* --call: functions of libraries and programs, with no driver of the user's. */
#include <signal.h>
#include <string.h>

#include "base/memory.h"
#include "tests/target/places.h"

#define INSTANCE here("out/default")
#define TRACE "./ptortoise trace -o /dev/null "

static const char *replayed(const char *script, const char *file)
{
    put("in", "hello");
    return must("./ptortoise replay -i in --call '%s' -- ways/%s", script, file).out;
}

static void arguments_arrive_as_written(void **state)
{
    static const char *const files[] = {"functions.so", "functions", "functions-musl.so",
                                        "functions-static", "functions-static-pie"};

    (void)state;
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        const char *address =
            must("nm ways/%s | sed -n 's/ t hidden$//p' | tr -d '\\n'", files[i]).out;
        assert_string_equal(replayed("hidden", files[i]), "hidden hello 1\n");
        assert_string_equal(replayed(format("0x%s", address), files[i]), "hidden hello 1\n");
        assert_string_equal(replayed("size_first(size, data, -0x10, \"a;\\t\\\"b\")", files[i]),
                            "hello -16 a;\t\"b\n");
        assert_string_equal(replayed("from_file(path)", files[i]), "file hello\n");
        assert_string_equal(replayed("out = buffer(64); room = 64;\n"
                                     "unpack(out, &room, string, 1, 2, 3, 4, atoi(\"50\"));\n"
                                     "puts(out); show_count(&room);",
                                     files[i]),
                            "hello60\n7\n");
    }
}

static void calls_before_the_input_are_made_once(void **state)
{
    (void)state;
    put("log", "");
    assert_contains(
        must(TRACE
             "--repeat 30 -i seeds/a --writable log --call "
             "'s = 0; open_session(&s, \"log\"); use_session(s, data, size)' -- ways/functions.so")
            .err,
        "snapshot)");
    assert_int_equal(number_from(must("wc -l <log")), 1);
}

static void harnesses_need_no_option(void **state)
{
    static const char *const commands[] = {"functions.so",        "functions-musl.so",
                                           "functions-sancov.so", "functions-asan.so",
                                           "functions-libfuzzer", "functions-libfuzzer @@"};

    (void)state;
    put("null", "B");
    put("over", "Over");
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        assert_contains(must(TRACE "--repeat 3 -i seeds/a -- ways/%s", commands[i]).err,
                        "calling the harness");
        assert_int_equal(run(TRACE "-i null -- ways/%s", commands[i]).code, 2);
        assert_int_equal(run(TRACE "-i over -- ways/%s", commands[i]).code, i < 3 ? 0 : 2);
    }
    assert_contains(must(TRACE "-i null -- ways/functions").err, "exited with 42");
}

static void every_command_takes_a_function(void **state)
{
    (void)state;
    must("./ptortoise fuzz -s 1 -E 4000 -G 8 -i seeds -o out -- ways/functions.so");
    assert_string_equal(stat_text(INSTANCE, "stability"), "100.00%");
    assert_string_equal(stat_text(INSTANCE, "exec_mode"), "snapshot");
    const char *kinds = kinds_of("out");
    assert_contains(kinds, "null-dereference");
    assert_contains(kinds, "heap-overflow");
    for (int bug = 0; bug < 2; bug++) {
        assert_contains(must("jq .bugs[%d].place bugs.json", bug).out, "in LLVMFuzzerTestOneInput");
        assert_int_equal(
            run("jq -r .bugs[%d].command bugs.json >run && cd / && sh \"$OLDPWD\"/run", bug).code,
            128 + SIGSEGV);
    }
    assert_contains(run("jq -r .bugs[0].gdb bugs.json | sh").out, "in LLVMFuzzerTestOneInput");
    must("./ptortoise fuzz -s 1 -i - -o out -E 100 && ./ptortoise report out");
    put("long", "Bxxxxxxx");
    assert_string_equal(
        must("./ptortoise tmin -i long -o short -- ways/functions.so >&2 && cat short").out, "B");
    must("./ptortoise cmin -i out/default/queue -o few -- ways/functions.so && test -n \"$(ls "
         "few)\"");
}

static void a_static_program_needs_no_symbols(void **state)
{
    const char *address =
        must("nm ways/functions-static | sed -n 's/ t hidden$//p' | tr -d '\\n'").out;

    (void)state;
    must("strip -o stripped ways/functions-static");
    assert_contains(
        must("./ptortoise trace --repeat 3 -i seeds/a --call 0x%s -- ./stripped", address).out,
        "stripped+0x");
    put("over", "Over");
    assert_string_equal(kinds_of("over --call LLVMFuzzerTestOneInput -- ways/functions-static"),
                        "heap-overflow");
}

static void mistakes_are_explained(void **state)
{
    static const char *const cases[][3] = {
        {"absent", "ways/functions.so", "has no function 'absent'"},
        {"absent", "ways/functions", "has no function 'absent'"},
        {"sum", "ways/functions.so", "sum is not in the code of"},
        {"0x0", "ways/functions.so", "0x0 is not in the code of"},
        {"hidden(data, sise)", "ways/functions.so", "unknown name or a bad number at 'sise)'"},
        {"hidden(data size)", "ways/functions.so", "a comma or a closing bracket is missing"},
        {"hidden(data, \"x", "ways/functions.so", "a closing quote is missing at its end"},
        {"hidden(0, size)", "ways/functions.so", "gets the input"},
        {"", "ways/functions.so", "gets the input"},
        {"hidden(&&&&&&&&&&&&&&&&&&data)", "ways/functions.so", "the nesting is too deep"},
        {"hidden", "seeds/a", "needs an ELF program or library"},
        {"hidden", "ways/absent.so", "cannot find the program"},
        {"parse", "./needy.so", "libparse.so: cannot open"},
    };

    (void)state;
    must("cc -shared -o needy.so -x c /dev/null -Wl,--no-as-needed -Lsound -lparse");
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct shell_result result = run("./ptortoise fuzz -i seeds -o out -E 9 --call '%s' -- %s",
                                         cases[i][0], cases[i][1]);
        assert_int_equal(result.code, 1);
        assert_contains(result.err, cases[i][2]);
    }
    assert_contains(run(TRACE "-i seeds/a -- sound/libparse.so").err, "with --call");
}

static void analyze_suggests_what_to_call(void **state)
{
    (void)state;
    assert_contains(
        must("./ptortoise analyze --top 4 \"$(ldd ptortoise | grep -o '/.*libjansson[^ ]*')\" | "
             "sed -n '/^Likely parsers/,/^$/p'")
            .out,
        " json_load");
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        place_test(arguments_arrive_as_written),
        place_test(calls_before_the_input_are_made_once),
        place_test(harnesses_need_no_option),
        place_test(every_command_takes_a_function),
        place_test(a_static_program_needs_no_symbols),
        place_test(mistakes_are_explained),
        place_test(analyze_suggests_what_to_call),
    };

    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
