/* Whole comparisons, with tiny budgets. */
#include <string.h>

#include "compare/record.h"
#include "tests/support/test.h"

#define COMPARE "TOP=$PWD " PTORTOISE " compare"
#define PARSER(name)                                                                               \
    "[program " name "]\ncommand = \"$TOP/build/antifuzz/" name "\" @@\n"                          \
    "seeds = $TOP/build/antifuzz/seeds\n"
#define SCRIPTED(name)                                                                             \
    "[configuration " name "]\ncommand = \"$TOP/tests/compare/fixtures/fuzzer.sh\"\n"

static struct shell_result compare(const char *name, const char *plan, const char *options)
{
    return shell(COMPARE " -o '%s' %s '%s'", scratch_path(name), options,
                 scratch_text(format("%s.plan", name), plan));
}

/* Its bugs are counted, and gone. */
static struct record record_of(const char *folder, const char *trial, size_t *n_bugs)
{
    struct record record;
    struct error err;

    assert_ok(record_read(scratch_path(format("%s/records/%s", folder, trial)), &record, &err),
              &err);
    *n_bugs = record.bugs.count;
    record_free(&record);
    return record;
}

static unsigned count_edges(const char *files)
{
    const char *count =
        shell("for f in %s; do " PTORTOISE " trace -i $f -- build/antifuzz/plain @@; "
              "done | cut -d ' ' -f 1,2 | sort -u | wc -l",
              files)
            .out;

    return (unsigned)strtoul(count, NULL, 10);
}

static void test_finds_are_judged_by_the_replay(void **state)
{
    static const char plan[] = "trials = 1\nbudget = 0.5\n" PARSER("plain")
        PARSER("hardened") "judge = plain\n" SCRIPTED("s");
    const char *folder = scratch_path("known"), *out = format("%s/trials/plain@s@1/out", folder);
    size_t n_bugs;

    (void)state;
    struct shell_result result = compare("known", plan, "");
    assert_int_equal(result.code, 0);
    struct record plain = record_of("known", "plain@s@1", &n_bugs);
    assert_in_range(plain.figures[FIGURE_CPU_MS], 500, 5000);
    assert_int_equal(n_bugs, 2);
    assert_contains(shell("ls %s/crashes", out).out, "late");
    assert_int_equal(plain.figures[FIGURE_CRASHES], 3);
    assert_int_equal(plain.figures[FIGURE_UNREPRODUCED], 1);
    assert_int_equal(plain.figures[FIGURE_EXECS], 1000);
    assert_true(plain.figures[FIGURE_PEAK_KB] > 0);
    assert_int_equal(shell("grep -q ':.[0-9]*$' %s/cpus", out).code, 0);

    /* `trace` leaves out the entries from untraced code, which the seeds already take. */
    assert_int_equal(plain.figures[FIGURE_EDGES] - plain.figures[FIGURE_SEED_EDGES],
                     count_edges(format("%s/queue/*", out)) -
                         count_edges("build/antifuzz/seeds/*"));
    assert_int_equal(plain.curves[FIGURE_EDGES][0], plain.figures[FIGURE_SEED_EDGES]);
    assert_int_equal(plain.curves[FIGURE_EDGES][RECORD_STEPS], plain.figures[FIGURE_EDGES]);
    assert_true(plain.figures[FIGURE_EDGES] > plain.figures[FIGURE_SEED_EDGES]);

    struct record hardened = record_of("known", "hardened@s@1", &n_bugs);
    assert_int_equal(hardened.figures[FIGURE_EDGES], plain.figures[FIGURE_EDGES]);
    assert_contains(result.out, "| 100.0% |");
    assert_contains(shell("cut -d , -f 1,5,7 %s/bugs.csv", folder).out,
                    "plain,1,\"heap-overflow\"");
    assert_string_equal(shell("cut -d , -f 6 %s/bugs.csv | sort -u | wc -l", folder).out, "3\n");
    assert_int_equal(shell("grep -r / %s/records", folder).code, 1);

    /* The records alone give every file again, with no program at hand. */
    const char *copy = scratch_path("copy");
    shell("mkdir %s && cp -r %s/records %s", copy, folder, copy);
    assert_string_equal(shell(PTORTOISE " compare --no-run -o %s %s.plan", copy, folder).out,
                        result.out);
    assert_int_equal(shell("diff -r -x trials %s %s", folder, copy).code, 0);
    assert_contains(read_text(format("%s/index.html", copy)), "hardened: Sensitive edges");
}

/* The build with canaries names the division, and a bug that never crashes. */
static void test_canaries_name_bugs_and_only_crashes_are_reports(void **state)
{
    static const char plan[] =
        "trials = 1\nbudget = 0.5\n" PARSER("plain") "canaries = $TOP/" FIXTURES
                                                     "/compare/canaries\n" SCRIPTED("s");

    (void)state;
    struct shell_result result = compare("canaries", plan, "");
    assert_int_equal(result.code, 0);
    assert_string_equal(
        shell("tail -n +2 %s/bugs.csv | awk -F , '{ print /planted/ ? $6 : $7, $9 }' | sort",
              scratch_path("canaries"))
            .out,
        "\"DIVISION\" 1\n\"QUIET\" 0\n\"heap-overflow\" 0\n");
    assert_contains(result.out,
                    "| Reported bugs |   s |\n|---------------|----:|\n| plain         | 1.0 |");
}

static void test_we_and_afl_run_side_by_side(void **state)
{
    static const char plan[] =
        "trials = 1\nbudget = 1.5\n[program target]\ncommand = $TOP/" FIXTURES "/fuzz/target @@\n"
        "seeds = words\nextension = txt\ntimeout = 5s\n"
        "[configuration ours]\noptions = --no-solve\n"
        "[configuration afl]\ncommand = AFL_SKIP_CPUFREQ=1 AFL_I_DONT_CARE_ABOUT_MISSING_CRASHES=1 "
        "\\\n"
        "  afl-fuzz -i \"$SEEDS\" -o \"$OUT\" $RUN_OPTIONS -- \"$TOP/" FIXTURES
        "/fuzz/instrumented\" @@\n";
    size_t n_bugs;

    (void)state;
    scratch_text("words/a", "some words");
    assert_int_equal(compare("side by side", plan, "-j 2").code, 0);
    for (int i = 0; i < 2; i++) {
        struct record record =
            record_of("side by side", i ? "target@afl@1" : "target@ours@1", &n_bugs);
        assert_true(record.figures[FIGURE_EDGES] > record.figures[FIGURE_SEED_EDGES]);
        assert_true(record.figures[FIGURE_EXECS] > record.figures[FIGURE_QUEUE]);
        assert_int_equal(record.tracer[0] == '\0', i);
    }
    const char *ours = scratch_path("side by side/trials/target@ours@1/out/default");
    assert_contains(read_text(format("%s/fuzzer_setup", ours)), "-t 5000 -e txt --no-solve --");
}

static const char *trials_in(const char *log)
{
    return shell("grep -o '[a-z]*@[a-z]*@[0-9]' %s | xargs", scratch_text("log", log)).out;
}

static void test_trials_are_interleaved_and_resumed(void **state)
{
    static const char plan[] =
        "trials = 2\nbudget = 0.1\n" PARSER("plain") SCRIPTED("a") SCRIPTED("b");

    (void)state;
    assert_string_equal(trials_in(compare("turns", plan, "--stop-after 1ms --discard").err),
                        "plain@a@1 plain@b@1\n");
    assert_string_equal(shell("ls %s/trials", scratch_path("turns")).out, "");
    assert_string_equal(trials_in(compare("turns", plan, "").err), "plain@b@2 plain@a@2\n");
    assert_string_equal(trials_in(compare("turns", plan, "--trials 3 --only b").err),
                        "plain@b@3\n");
    assert_string_equal(trials_in(compare("turns", plan, "").err), "\n");

    assert_contains(compare("turns", plan, "--budget 2").err, "the budget is now 2");
    assert_contains(
        compare("turns", format("%s more", format("%.*s", (int)strlen(plan) - 1, plan)), "").err,
        "before plain or b was changed");
    shell("sed -i '$d' %s/records/plain@a@1", scratch_path("turns"));
    assert_contains(compare("turns", plan, "").err, "plain@a@1 is not a whole record");
}

static void test_a_stop_leaves_no_process_and_no_record(void **state)
{
    static const char *const signals[] = {"TERM", "KILL"};
    const char *folder = scratch_path("stopped"), *out = format("%s/trials/plain@s@1/out", folder);
    const char *plan = scratch_text("stopped.plan", "budget = 1h\n" PARSER("plain") SCRIPTED("s"));

    (void)state;
    for (size_t i = 0; i < COUNT_OF(signals); i++) {
        /* Every process of the trial inherits the lock, so taking it waits for the last. */
        struct shell_result result =
            shell("rm -rf %s; exec 9>%s.lock; flock 9; " COMPARE " -o %s %s & exec 9>&-; "
                  "timeout 60 sh -c 'until [ -e %s/queue/overflow ]; do sleep 0.05; done'; " COMPARE
                  " -o %s %s; kill -%s $!; flock -w 60 %s.lock ls %s/records",
                  out, folder, folder, plan, out, folder, plan, signals[i], folder, folder);
        assert_contains(result.err, "another comparison is running");
        assert_int_equal(result.code, 0);
        assert_string_equal(result.out, "");
    }
}

static void test_what_cannot_work_is_explained(void **state)
{
    static const char *const cases[][2] = {
        {PARSER("plain") "[config c]\ncommand = $NO_SUCH_DIR/fuzz\n",
         "needs the variable NO_SUCH_DIR"},
        {PARSER("absent") "[config c]\n", "build/antifuzz/absent"},
        {"[program p]\ncommand = cat\nseeds = nowhere\n[config c]\n", "nowhere"},
        {"[program p]\ncommand = cat <@@\nseeds = .\n[config c]\n", "cannot split into words"},
        {PARSER("plain") "[config c]\noptions = --metric most\n", "| error: --metric"},
        {PARSER("plain") "[config c]\ncommand = exit 7\n", "ended with exit code 7"},
        {PARSER("plain") "[config c]\ncommand = while :; do :; done\n", "left nothing in"},
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct shell_result result =
            compare("wrong", format("trials = 1\nbudget = 0.2\n%s", cases[i][0]), "");
        assert_contains(result.err, cases[i][1]);
        assert_int_equal(result.code, 1);
    }
    assert_string_equal(shell("ls %s/records", scratch_path("wrong")).out, "");
    scratch_text("mine/trials", "precious");
    assert_contains(compare("mine", "budget = 1\n" PARSER("plain") "[config c]\n", "").err,
                    "is not a comparison's folder");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_finds_are_judged_by_the_replay),
        cmocka_unit_test(test_canaries_name_bugs_and_only_crashes_are_reports),
        cmocka_unit_test(test_we_and_afl_run_side_by_side),
        cmocka_unit_test(test_trials_are_interleaved_and_resumed),
        cmocka_unit_test(test_a_stop_leaves_no_process_and_no_record),
        cmocka_unit_test(test_what_cannot_work_is_explained),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
