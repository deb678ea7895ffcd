/* Campaigns on the programs of targets/bugs/magic*. Running a crash by hand is the oracle. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "tests/support/test.h"

#define MAGIC FIXTURES "/magic/"
/* With a fixed time limit, a busy machine changes no result. */
#define FUZZ "AFL_NO_AFFINITY=1 AFL_NO_UI=1 " PTORTOISE " fuzz -s 1 -t 5000"
#define MAX_RUNS "20000"
#define PLAIN_SEED "hello world\n"

static const char *new_out(void)
{
    static int count;

    return scratch_path(format("out%d", count++));
}

static const char *seeds_of(const char *text)
{
    scratch_text("seeds/seed", text);
    return scratch_path("seeds");
}

static void succeeds(struct shell_result result)
{
    if (result.code != 0)
        test_fail("exit code %d: %s", result.code, result.err);
}

static long figure(const char *out, const char *key)
{
    const char *text =
        shell("awk '$1 == \"%s\" { print $3 }' %s/default/fuzzer_stats", key, out).out;

    assert_true(text[0]);
    return strtol(text, NULL, 10);
}

/* `command` reads standard input unless `input_word` is added to it. */
static const char *falls_with(const char *seed, const char *options, const char *command,
                              const char *input_word)
{
    const char *out = new_out();

    succeeds(shell("AFL_BENCH_UNTIL_CRASH=1 " FUZZ " -E " MAX_RUNS " -i %s -o %s %s -- %s %s",
                   seeds_of(seed), out, options, command, input_word));
    if (shell("%s < \"$(ls %s/default/crashes/id*sig:06* | head -1)\"", command, out).code !=
        128 + SIGABRT)
        test_fail("%s stood for " MAX_RUNS " runs", command);
    return out;
}

static const char *falls(const char *command)
{
    return falls_with(PLAIN_SEED, "", command, "@@");
}

static void every_shape_falls(const char *program)
{
    char *names = strdup(shell("%s", program).out), *rest = NULL;
    int count = 0;

    for (char *name = strtok_r(names, "\n", &rest); name;
         name = strtok_r(NULL, "\n", &rest), count++)
        falls(format("%s %s", program, name));
    free(names);
    assert_true(count > 40);
}

static void every_shape_falls_from_gcc(void **state)
{
    (void)state;
    every_shape_falls(MAGIC "gcc");
}

static void every_shape_falls_from_clang(void **state)
{
    (void)state;
    every_shape_falls(MAGIC "clang");
}

/* The dictionary alone could do these in the end. */
static void the_plain_cases_take_one_attempt(void **state)
{
    static const char *const shapes[] = {"u32", "u64_big_endian", "memcmp_called", "strcmp_line"};
    static const char *const programs[] = {"gcc", "clang", "static"};

    (void)state;
    for (size_t i = 0; i < 4 * 3; i++) {
        const char *out =
            falls_with("A", "", format(MAGIC "%s %s", programs[i / 4], shapes[i % 4]), "");
        succeeds(shell("ls %s/default/crashes/*op:solve*", out));
        assert_in_range(figure(out, "execs_done"), 1, 500);
    }
}

static void none_of_them_falls_without_it(void **state)
{
    const char *out = new_out();

    (void)state;
    succeeds(shell(FUZZ " --no-solve -E 5000 -i %s -o %s -- " MAGIC "gcc u64_big_endian @@",
                   seeds_of(PLAIN_SEED), out));
    assert_int_equal(figure(out, "saved_crashes"), 0);
    assert_int_equal(figure(out, "solve_probes"), 0);
}

static void finds_the_comparers_of_a_static_program(void **state)
{
    (void)state;
    falls(MAGIC "static memcmp_computed");
    falls(MAGIC "static strcmp_second_word");
    falls(MAGIC "static strncasecmp_prefix");
    falls(MAGIC "static strstr_anywhere");
}

static void reaches_libraries_threads_and_children(void **state)
{
    (void)state;
    falls(MAGIC "linked");
    falls(MAGIC "gcc " MAGIC "libmagic-shape.so");
    falls(MAGIC "gcc thread:" MAGIC "libmagic-shape.so");
    falls(MAGIC "gcc thread:chain");
    falls(MAGIC "gcc child:chain");
    falls(MAGIC "gcc exec:chain");
}

static void takes_the_input_by_any_way(void **state)
{
    const char *fixed = scratch_path("fixed-name");

    (void)state;
    falls_with(PLAIN_SEED, "", MAGIC "gcc chain", "");
    falls_with(PLAIN_SEED, format("-f %s", fixed), MAGIC "gcc chain", fixed);
    falls_with(PLAIN_SEED, "--exec spawn -m 200", MAGIC "gcc chain", "@@");
    falls_with("12 34\n", "--exec fork", MAGIC "gcc sscanf_pair", "@@");
}

/* The keyword is a string of the program, but only its hash is ever compared. */
static void takes_tokens_from_the_program(void **state)
{
    const char *out = falls(MAGIC "hashed");

    (void)state;
    succeeds(shell("ls %s/default/crashes/ | grep -E 'op:(havoc|splice)'", out));
}

static void keeps_to_the_limits_on_size(void **state)
{
    const char *out = new_out();

    (void)state;
    succeeds(shell(FUZZ " -g 8 -G 40 -E 3000 -i %s -o %s -- " MAGIC "gcc exact_length @@",
                   seeds_of(PLAIN_SEED), out));
    assert_true(figure(out, "solve_probes") > 0);
    assert_int_equal(figure(out, "saved_crashes"), 0);
    assert_string_equal(
        shell("find %s/default/queue -name 'id*' '(' -size +40c -o -size -8c ')'", out).out, "");
}

static const char *attempts_in(const char *out)
{
    return shell("grep '^stage.*solve' %s/default/journal | sort", out).out;
}

static void a_resumed_campaign_repeats_no_attempt(void **state)
{
    const char *out = new_out();

    (void)state;
    succeeds(shell(FUZZ " -E 8000 -i %s -o %s -- " MAGIC "gcc u32 @@", seeds_of(PLAIN_SEED), out));
    const char *attempts = attempts_in(out);
    long probes = figure(out, "solve_probes");
    assert_contains(attempts, "solve-far");
    succeeds(shell(FUZZ " -E 3000 -i - -o %s -- " MAGIC "gcc u32 @@", out));
    assert_string_equal(attempts_in(out), attempts);
    assert_int_equal(figure(out, "solve_probes"), probes);
}

/* With -s its clock counts runs and readings, so none of this depends on the machine's speed. */
static void keeps_to_its_share(void **state)
{
    const char *outs[] = {new_out(), new_out()};
    const int shares[] = {1, 100};

    (void)state;
    succeeds(shell("cp " MAGIC "libmagic-shape.so %s/seed", seeds_of("")));
    for (int i = 0; i < 2; i++)
        succeeds(shell(FUZZ " --solve-share %d --no-mend -E 4000 -i %s -o %s -- readelf -hSd @@",
                       shares[i], scratch_path("seeds"), outs[i]));
    /* The advance of 100 ms, and the attempt that used it up. */
    assert_in_range(figure(outs[0], "solve_ms"), 100, 500);
    assert_true(figure(outs[1], "solve_ms") > 500);
}

static void a_seed_makes_it_repeat_itself(void **state)
{
    const char *queues[2];

    (void)state;
    for (int i = 0; i < 2; i++) {
        const char *out = falls_with(PLAIN_SEED, "", MAGIC "gcc strtol_after_key", "@@");
        queues[i] = format("%ld %s", figure(out, "solve_execs"),
                           shell("cat %s/default/*/id* | cksum", out).out);
    }
    assert_string_equal(queues[0], queues[1]);
}

static void refuses_a_share_that_is_none(void **state)
{
    struct shell_result result = shell(FUZZ " --solve-share 101 -i seeds -o out -- true");

    (void)state;
    assert_int_not_equal(result.code, 0);
    assert_contains(result.err, "--solve-share");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_plain_cases_take_one_attempt),
        cmocka_unit_test(none_of_them_falls_without_it),
        cmocka_unit_test(every_shape_falls_from_gcc),
        cmocka_unit_test(every_shape_falls_from_clang),
        cmocka_unit_test(finds_the_comparers_of_a_static_program),
        cmocka_unit_test(reaches_libraries_threads_and_children),
        cmocka_unit_test(takes_the_input_by_any_way),
        cmocka_unit_test(takes_tokens_from_the_program),
        cmocka_unit_test(keeps_to_the_limits_on_size),
        cmocka_unit_test(a_resumed_campaign_repeats_no_attempt),
        cmocka_unit_test(keeps_to_its_share),
        cmocka_unit_test(a_seed_makes_it_repeat_itself),
        cmocka_unit_test(refuses_a_share_that_is_none),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
