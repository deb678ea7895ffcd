/* The analyze command, whose output jq and Graphviz must accept. */
#include <string.h>

#include "tests/cfg/subject.h"

#define ANALYZE PTORTOISE " analyze "
#define PROGRAM CFG_FIXTURES "rules-gcc-O2"

static const char *output_of(const char *command)
{
    struct shell_result result = shell("%s", command);

    assert_string_equal(result.err, "");
    assert_int_equal(result.code, 0);
    return result.out;
}

static void the_summary_ranks_functions(void **state)
{
    const char *list = scratch_text("list", "strtol\n");

    (void)state;
    assert_contains(output_of(ANALYZE PROGRAM), " 1 jump tables\n\nSensitive edges\n  func ");
    /* That leaves one call, and the four string instructions that any list counts. */
    const char *out = output_of(format(ANALYZE "--risky '%s' --top 1 " PROGRAM, list));
    assert_contains(out, "\n  5 risky calls, ");
    assert_string_equal(strrchr(out, ' '), " inlined_copies\n");
}

static void json_holds_the_weighed_edges(void **state)
{
    struct subject s = subject_open(PROGRAM, PROGRAM, NULL);
    const char *query = format(".edges[] | select(.src == \"%#lx\" and .dst == \"%#lx\")"
                               " | [.func, .loop, .bb, .kind]",
                               address_of(&s, "rotated_branch"), address_of(&s, "rotated_body"));

    (void)state;
    assert_string_equal(output_of(format(ANALYZE "--json " PROGRAM " | jq -c '%s'", query)),
                        "[0,1,2,\"taken\"]\n");
    assert_string_equal(output_of(ANALYZE "--json " PROGRAM " | jq -c '.functions[]"
                                          " | select(.name == \"two_calls\") | [.start, .func]'"),
                        format("[\"%#lx\",2]\n", address_of(&s, "two_calls")));
    assert_contains(output_of(ANALYZE PROGRAM),
                    format(" %d edges,", (int)strtol(output_of(ANALYZE "--json " PROGRAM
                                                                       " | jq '.edges | length'"),
                                                     NULL, 10)));
    subject_close(&s);
}

static void dot_draws_one_function(void **state)
{
    struct subject s = subject_open(PROGRAM, PROGRAM, NULL);
    const char *graph = output_of(ANALYZE "--dot rotated " PROGRAM);
    uint64_t inside = address_of(&s, "rotated_branch");

    (void)state;
    assert_contains(graph, "dec dword ptr [rsi]");
    assert_contains(graph, "loop 1 bb 2");
    assert_string_equal(output_of(format(ANALYZE "--dot %#lx " PROGRAM, inside)), graph);
    assert_string_equal(output_of(ANALYZE "--dot rotated " PROGRAM
                                          " | dot -Tplain | cut -d' ' -f1 | uniq -c | xargs"),
                        "1 graph 4 node 4 edge 1 stop\n");
    assert_contains(output_of(ANALYZE "--dot tail_call " PROGRAM), "label=\"malloc@plt\"");
    assert_contains(output_of(ANALYZE "--dot vector_copy " PROGRAM), "kmovd k1, eax");
    subject_close(&s);
}

static void names_stay_plain_text(void **state)
{
    const char *odd = scratch_path("odd \"\033[2J");
    const char *name = "a\"b\\N&lt;\033[2J\xff\nz";

    (void)state;
    setenv("NAME", name, 1);
    setenv("ODD", odd, 1);
    output_of("objcopy --redefine-sym \"inlined_copies=$NAME\" " PROGRAM " \"$ODD\"");
    const char *summary = output_of(ANALYZE "--top 100 \"$ODD\"");
    assert_contains(summary, "  a\"b\\N&lt;?[2J??z\n");
    assert_null(strchr(summary, '\033'));
    assert_contains(output_of(ANALYZE "--json \"$ODD\" | jq -r '.functions[].name'"),
                    "\na\"b\\N&lt;?[2J??z\n");
    assert_contains(output_of(ANALYZE "--dot \"$NAME\" \"$ODD\" | dot -Tsvg"),
                    ">a&quot;b\\N&amp;lt;?[2J??z<");
    assert_null(strchr(shell(ANALYZE "--dot 'lt;' \"$ODD\"").err, '\033'));
}

static void a_file_without_names_gets_a_warning(void **state)
{
    struct shell_result result = shell(ANALYZE CFG_FIXTURES "stripped/rules-gcc-static");

    (void)state;
    assert_int_equal(result.code, 0);
    assert_contains(result.err, "warning: this file names no function");
    assert_contains(result.err, "--risky");
}

static void mistakes_get_a_cause_and_a_remedy(void **state)
{
    static const char *const cases[][3] = {
        {"", "name one program", "--help"},
        {PROGRAM " " PROGRAM, "name one program", "--help"},
        {"--json --dot main " PROGRAM, "either --json or --dot", "--help"},
        {"--top many " PROGRAM, "--top", "--help"},
        {"Makefile", "not an ELF file", "name a program"},
        {"--risky Makefile " PROGRAM, "Makefile, line ", "one entry a line"},
        {"--dot noreturn " PROGRAM, "no function 'noreturn'", "similar names: after_noreturn"},
        {"--dot 0x1 " PROGRAM, "no function '0x1'", "--json"},
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct shell_result result = shell(ANALYZE "%s", cases[i][0]);
        assert_int_equal(result.code, 1);
        assert_string_equal(result.out, "");
        assert_contains(result.err, cases[i][1]);
        assert_contains(result.err, cases[i][2]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_summary_ranks_functions),
        cmocka_unit_test(json_holds_the_weighed_edges),
        cmocka_unit_test(dot_draws_one_function),
        cmocka_unit_test(names_stay_plain_text),
        cmocka_unit_test(a_file_without_names_gets_a_warning),
        cmocka_unit_test(mistakes_get_a_cause_and_a_remedy),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
