/* The triage command, on crashes whose causes are known. jq reads its JSON. */
#include <string.h>

#include "base/memory.h"
#include "tests/triage/json_query.h"

#define FAULTS FIXTURES "/triage/faults"
#define TWO_BUGS FIXTURES "/triage/two-bugs"
#define FUZZ "AFL_NO_AFFINITY=1 " PTORTOISE " fuzz --tracer soft -t 5000 "
#define TO_RETURN_ADDRESS "sAAAAAAAAAAAAAAAAAAAAAAAA"

static void names_each_kind_of_fault(void **state)
{
    static const char *const cases[][2] = {
        {"n", "null-dereference write_null write 0x0"},
        {"wc", "invalid-access read_wild read 0x123456789000"},
        {"wn", "invalid-access read_wild read 0x4141414141414141"},
        {"d", "arithmetic-error divide null null"},
        {"i", "illegal-instruction main null null"},
        {"a", "abort main null null"},
        {"A", "assertion-failure main null null"},
        {"c1", "wild-jump call_wild execute 0x31"},
        {TO_RETURN_ADDRESS "BBBBBBBB", "wild-jump smash execute 0x4242424242424242"},
        {TO_RETURN_ADDRESS "CCCCCC", "wild-jump smash execute 0x434343434343"},
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        triage(format("%s -- " FAULTS " @@", scratch_text("one", cases[i][0])));
        assert_string_equal(query(".bugs[] | \"\\(.kind) \\(.place | split(\" \")[2]) \\(.access) "
                                  "\\(.address)\""),
                            cases[i][1]);
        assert_string_equal(query(".bugs[0].reproduced"), "5");
    }
}

static void gives_the_line_and_the_instruction_that_binutils_give(void **state)
{
    (void)state;
    triage(format("%s -- " FAULTS, scratch_text("one", "n")));
    const char *vaddr = query(".bugs[0].frames[0] | split(\" \")[0] | ltrimstr(\"faults+\")");
    const char *line = shell("addr2line -s -e " FAULTS " %s | tr -d '\\n'", vaddr).out;

    assert_contains(query(".bugs[0].frames[0]"), line);
    assert_contains(shell("sed -n %sp tests/triage/fixtures/faults.c", strchr(line, ':') + 1).out,
                    "the null write");
    assert_contains(
        shell("objdump -d -M intel --start-address=%s " FAULTS " | sed -n 8p", vaddr).out,
        "mov    DWORD PTR [rax],0x1");
    assert_string_equal(query(".bugs[0].instruction"), "mov dword ptr [rax], 1");
    assert_contains(query(".bugs[0].frames[1]"), " at tests/triage/fixtures/faults.c:");
}

static const char *grouping(const char *name, const char *words, const char *program)
{
    triage(format("%s -- %s @@", folder_of_words(name, words), program));
    return query("[.bugs[] | \"\\(.kind) \\(.inputs | length)\"] | sort | join(\", \")");
}

static void follows_threads_children_and_handlers(void **state)
{
    (void)state;
    assert_string_equal(grouping("elsewhere", "n et ec ee er ea", FAULTS), "null-dereference 6");
}

static void a_recursion_is_one_bug_wherever_it_ends(void **state)
{
    (void)state;
    assert_string_equal(grouping("deep", "r[ r{ r[{ r[[{ r{{{[ R", FAULTS),
                        "stack-exhaustion 1, stack-exhaustion 5");
}

static void the_trace_outlives_a_smashed_stack(void **state)
{
    const char *words =
        TO_RETURN_ADDRESS "BBBBBBBBBB " TO_RETURN_ADDRESS "CCCCCC " TO_RETURN_ADDRESS "DDDDDD";

    (void)state;
    assert_string_equal(grouping("smashed", words, FAULTS), "wild-jump 3");
    assert_string_equal(query(".bugs[0].branches[-1] | .kind + \" \" + .to"),
                        "return 0x434343434343");
    assert_contains(query(".bugs[0].branches[-1].from"), " in smash ");
    assert_contains(query(".bugs[0].branches[-2].from"), " in fill ");
    assert_string_equal(grouping("smashed", words, FAULTS "-protected"), "stack-smashing 3");
}

static void blames_the_overflow_and_not_its_victims(void **state)
{
    const char *words = "h0123456789012345678901234567890 h01234567890123456789012345678901";

    (void)state;
    assert_string_equal(grouping("heap", words, FAULTS), "heap-overflow 2");
    assert_string_equal(query(".bugs[0].summary"),
                        "write of 1 byte at offset 24 of a block of 24 bytes");
    assert_contains(query(".bugs[0].allocated_at[0]"), " in corrupt_heap ");
    assert_string_equal(query(".bugs[0].needs_guard"), "false");
    triage(format("--heap-guard off %s -- " FAULTS, scratch_path("heap")));
    assert_string_equal(query(".bugs | length"), "2");
}

static void tells_aborts_apart_in_a_static_program(void **state)
{
    (void)state;
    assert_string_equal(grouping("static", "a A n", FAULTS "-static"),
                        "abort 1, assertion-failure 1, null-dereference 1");
}

static void lists_what_does_not_crash(void **state)
{
    (void)state;
    triage(format("-t 1000 %s -- " FAULTS, folder_of_words("calm", "x p k")));
    assert_string_equal(
        query("[.unreproduced[][-1:], .bugs[].kind, .timed_out[][-1:]] | join(\" \")"),
        "x fatal-signal p");
}

static void its_commands_work_in_sh_and_gdb(void **state)
{
    (void)state;
    scratch_text("odd/it's $odd \"name\"", "h0123456789012345678901234");
    for (int named = 0; named < 2; named++) {
        triage(format("%s -- \"$PWD\"/" FAULTS " %s", scratch_path("odd"), named ? "@@" : ""));
        assert_int_equal(shell("cd / && %s", query(".bugs[0].command")).code, 128 + 11);
        const char *session = shell("cd / && echo bt | DEBUGINFOD_URLS= sh %s",
                                    scratch_text("debug", query(".bugs[0].gdb")))
                                  .out;
        assert_contains(session, "SIGSEGV");
        assert_contains(session, "in corrupt_heap ()");
    }
}

static void two_bugs_by_many_paths_are_two(void **state)
{
    const char *out = scratch_path("two");

    (void)state;
    scratch_file("zeroes/seed", "\0\0\0\0", 4);
    for (int i = 1; i <= 2; i++)
        assert_int_equal(shell(FUZZ "-s %d -S s%d -E 6000 -i %s -o %s -- " TWO_BUGS " @@", i, i,
                               scratch_path("zeroes"), out)
                             .code,
                         0);
    triage(out);
    assert_string_equal(query("[.bugs[] | .kind, .stacks > 2] | join(\" \")"),
                        "heap-overflow true null-dereference true");
    assert_string_equal(query("[.bugs[].inputs[]] | length"),
                        shell("ls %s/*/crashes/id* | wc -l | tr -d '\\n'", out).out);
    assert_contains(shell("cd / && \"$OLDPWD\"/" PTORTOISE " triage %s/s1", out).out, "bug 1: ");
    triage(format("%s --depth 2", out));
    assert_string_equal(query(".bugs | length > 2"), "true");
}

static void flvmeta_has_two_bugs_by_four_paths(void **state)
{
    /* Script tags whose name is a date, and whose value has a date out of range. */
    static const char *const tags[] = {"\\013AAAAAAAAAA\\2\\0\\0", "\\013BBBBBBBBBB\\0AAAAAAAA",
                                       "\\2\\0\\0\\013\\354AAAAAAAAA",
                                       "\\2\\0\\0\\3\\0\\1a\\013\\354AAAAAAAAA\\0\\0\\011"};
    const char *folder = scratch_path("flv");

    (void)state;
    if (!strstr(shell("flvmeta --version").out, " 1.2.1"))
        skip(); /* Debian 13 has a version in which they are fixed */
    for (size_t i = 0; i < COUNT_OF(tags); i++)
        shell("mkdir -p %s && printf "
              "'FLV\\1\\5\\0\\0\\0\\11\\0\\0\\0\\0\\22\\0\\0\\40\\0\\0\\0\\0\\0\\0"
              "\\0%s' >%s/%zu",
              folder, tags[i], folder, i);
    triage(format("%s -- flvmeta -F @@", folder));
    assert_string_equal(query("[.bugs[].inputs | length] | join(\" \")"), "2 2");
}

static void works_beside_a_running_campaign(void **state)
{
    const char *out = scratch_path("live"), *fixed = scratch_path("fixed.bin");

    (void)state;
    scratch_file("zeroes/seed", "\0\0\0\0", 4);
    struct shell_result result = shell(
        FUZZ
        "-V 100 -i %s -o %s -f %s -- " TWO_BUGS " %s >/dev/null & "
        "until ls %s/default/crashes/id* >/dev/null || ! kill -0 $!; do sleep 0.1; done; " PTORTOISE
        " triage %s; kill $! && wait $!",
        scratch_path("zeroes"), out, fixed, fixed, out, out);

    assert_int_equal(result.code, 0);
    assert_contains(result.out, "5 of 5 times");
    assert_null(strstr(result.out, "did not crash"));
}

static void reads_another_fuzzers_folder_and_refuses_to_guess(void **state)
{
    const char *out = scratch_path("afl");

    (void)state;
    scratch_text("afl/a/crashes/id:000000,sig:11", "n");
    scratch_text("afl/a/crashes/README.txt", "no input");
    scratch_text("afl/a/queue/id:000000", "d");
    scratch_text("afl/b/crashes/id:000000,sig:06", "a");
    assert_contains(shell(PTORTOISE " triage %s -- " FAULTS, out).out, "2 bugs in 2 crash files\n");
    struct shell_result guess = shell(PTORTOISE " triage %s", out);
    struct shell_result absent = shell(PTORTOISE " triage %s/absent", out);
    assert_true(guess.code == 1 && absent.code == 1);
    assert_contains(guess.err, "-- PROGRAM");
    assert_contains(absent.err, "No such file");
}

static void shows_cxx_names_as_cxxfilt_does(void **state)
{
    const char *program = scratch_path("cxx");
    const char *source = scratch_text(
        "cxx.cc", "namespace media { struct Reader { void parse(const char *, int *); }; }\n"
                  "void media::Reader::parse(const char *, int *out) { *out = 1; }\n"
                  "int main() { media::Reader().parse(\"\", nullptr); }\n");

    (void)state;
    assert_int_equal(shell("g++ -o %s %s", program, source).code, 0);
    triage(format("%s -- %s @@", folder_of_words("cxx-crashes", "any"), program));
    const char *name = shell("nm %s | grep -o '_Z.*parse.*' | c++filt | tr -d '\\n'", program).out;
    assert_contains(name, "media::Reader::parse(");
    assert_contains(query(".bugs[0].frames[0]"), name);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_each_kind_of_fault),
        cmocka_unit_test(gives_the_line_and_the_instruction_that_binutils_give),
        cmocka_unit_test(shows_cxx_names_as_cxxfilt_does),
        cmocka_unit_test(follows_threads_children_and_handlers),
        cmocka_unit_test(a_recursion_is_one_bug_wherever_it_ends),
        cmocka_unit_test(the_trace_outlives_a_smashed_stack),
        cmocka_unit_test(blames_the_overflow_and_not_its_victims),
        cmocka_unit_test(tells_aborts_apart_in_a_static_program),
        cmocka_unit_test(lists_what_does_not_crash),
        cmocka_unit_test(its_commands_work_in_sh_and_gdb),
        cmocka_unit_test(two_bugs_by_many_paths_are_two),
        cmocka_unit_test(flvmeta_has_two_bugs_by_four_paths),
        cmocka_unit_test(works_beside_a_running_campaign),
        cmocka_unit_test(reads_another_fuzzers_folder_and_refuses_to_guess),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
