/* Beside Debian's AFL++ and its tools, and as several workers. */
#include <signal.h>
#include <string.h>

#include "tests/support/campaigns.h"

#define AFL_FUZZ                                                                                   \
    "AFL_NO_UI=1 AFL_NO_AFFINITY=1 AFL_SKIP_CPUFREQ=1 AFL_IMPORT_FIRST=1 AFL_DISABLE_TRIM=1 "      \
    "AFL_I_DONT_CARE_ABOUT_MISSING_CRASHES=1 afl-fuzz -t 2000"

static const char *has_import(const char *instance, const char *peer, const char *word)
{
    return format("grep -qs '^%s' %s/queue/*sync:%s*", word, instance, peer);
}

/* Each side knows a word that the other cannot guess. */
static void syncs_with_afl(const char *our_role, const char *their_role)
{
    const char *out = fresh_path("out"), *ours = format("%s/ours", out);
    const char *theirs = format("%s/theirs", out), *log = fresh_path("log");
    pid_t we = start_command(format(FUZZ " -i %s -o %s %s ours -- " TARGET " @@ >%s 2>&1",
                                    FOLDER_OF("password"), out, our_role, log));

    wait_until(format("test -e %s/fuzzer_stats", ours));
    assert_int_equal(count_files(ours, "is_main_node"), strcmp(our_role, "-M") == 0);
    pid_t they = start_command(format(AFL_FUZZ " -i %s -o %s %s theirs -- " FIXTURES
                                               "/fuzz/instrumented @@ >%s.afl 2>&1",
                                      FOLDER_OF("treasure"), out, their_role, log));
    wait_until(has_import(theirs, "ours", "password"));
    wait_until(has_import(ours, "theirs", "treasure"));
    /* And inputs that were found, not given. */
    wait_until(format("ls %s/queue | grep -q 'sync:ours,src:0*[1-9]'", theirs));
    wait_until(format("ls %s/queue | grep -q 'sync:theirs,src:0*[1-9]'", ours));
    finish_command(they, SIGINT);
    assert_int_equal(finish_command(we, SIGTERM), 0);
    assert_int_equal(count_files(ours, "is_main_node"), 0);
    assert_int_equal(stat_number(ours, "corpus_imported"), count_files(ours, "queue/*sync:*"));
}

static void syncs_both_ways_as_the_main(void **state)
{
    (void)state;
    syncs_with_afl("-M", "-S");
}

static void syncs_both_ways_as_a_secondary(void **state)
{
    (void)state;
    syncs_with_afl("-S", "-M");
}

static void afl_whatsup_and_afl_plot_read_the_output(void **state)
{
    const char *out = fresh_path("out"), *instance = format("%s/default", out);
    const char *plots = fresh_path("plots"), *trap = fresh_path("trap");

    (void)state;
    assert_int_equal(shell(FUZZ " -i %s -o %s -F %s -V 1 -T 'x\"; touch %s; \"' -- " TARGET,
                           FOLDER_OF("seed"), out, FOLDER_OF("segfault"), trap)
                         .code,
                     0);
    struct shell_result result = shell("afl-whatsup -d %s", out);
    assert_int_equal(result.code, 0);
    assert_null(strstr(result.err, "afl-whatsup")); /* as the shell starts its complaints */
    assert_contains(result.out, format("/%ld (", stat_number(instance, "corpus_count")));
    assert_contains(result.out, "Crashes saved : 1");
    assert_int_not_equal(shell("test -e %s", trap).code, 0);

    assert_int_equal(shell("afl-plot %s %s", instance, plots).code, 0);
    assert_int_equal(number_from(shell("find %s -name '*.png' -size +1k | wc -l", plots)), 4);
}

static void workers_share_finds_and_outlive_a_kill(void **state)
{
    static const char *const names[] = {"default", "default-2", "default-3"};
    static const char *const metrics[] = {"func", "loop", "bb"};
    const char *out = fresh_path("out"), *log = fresh_path("log"), *foreign = FOLDER_OF("x");
    const char *second = format("%s/default-2", out);
    pid_t team = start_command(format(FUZZ " -j 3 -i %s -o %s -F %s -G 8 -- " TARGET " >%s 2>&1",
                                      FOLDER_OF("seed"), out, foreign, log));

    (void)state;
    wait_until(format("test -e %s/fuzzer_stats -a -e %s/default-3/fuzzer_stats", second, out));
    pid_t victim = (pid_t)stat_number(second, "fuzzer_pid");
    assert_int_equal(number_from(shell("sed -n 's/^PPid://p' /proc/%d/status", (int)victim)), team);
    assert_int_equal(kill(victim, SIGKILL), 0);
    wait_until(format("! grep -q 'fuzzer_pid *: %d$' %s/fuzzer_stats", (int)victim, second));

    /* Only the first worker reads -F, so the others must have it from a peer. */
    shell("printf treasure >%s/new", foreign);
    for (size_t i = 0; i < 3; i++)
        wait_until(has_import(format("%s/%s", out, names[i]), "", "treasure"));
    assert_int_equal(finish_command(team, SIGINT), 0);
    assert_contains(read_text(log), "the worker default-2 died (Killed) and is restarted");
    assert_contains(read_text(log), "stopped on request");
    for (size_t i = 0; i < 3; i++) {
        const char *instance = format("%s/%s", out, names[i]);
        assert_string_equal(stat_text(instance, "metric"), metrics[i]);
        assert_int_not_equal(shell("test -e /proc/%ld", stat_number(instance, "fuzzer_pid")).code,
                             0);
    }
}

static void workers_resume_as_one_and_share_the_limit(void **state)
{
    const char *out = fresh_path("out"), *seeds = FOLDER_OF("seed");
    const char *first = format("%s/default", out), *third = format("%s/default-3", out);

    (void)state;
    struct shell_result result = shell(FUZZ " -j 2 -i %s -o %s -E 400 -- " TARGET, seeds, out);
    assert_int_equal(result.code, 0);
    long runs = stat_number(first, "execs_done") + stat_number(format("%s-2", first), "execs_done");
    assert_in_range(runs, 400, 420);
    assert_contains(result.out, format("] %ld runs", runs));
    assert_string_equal(stat_text(first, "metric"), "all");

    result = shell(FUZZ " -j 3 -i %s -o %s -- " TARGET, seeds, out);
    assert_int_equal(result.code, 1);
    assert_contains(result.err, "already holds a campaign");
    assert_int_not_equal(shell("test -e %s", third).code, 0);

    long entries = count_files(first, "queue/*");
    assert_int_equal(shell(FUZZ " -j 3 -i - -o %s -E 3 --metric bb -- " TARGET, out).code, 0);
    assert_true(stat_number(first, "corpus_count") >= entries);
    assert_true(stat_number(third, "corpus_count") >= entries);
    assert_string_equal(stat_text(third, "metric"), "bb");
}

static void the_first_crash_stops_all_workers(void **state)
{
    struct shell_result result =
        shell("AFL_BENCH_UNTIL_CRASH=1 " FUZZ " -j 2 -i %s -o %s -F %s -V 100 -- " TARGET,
              FOLDER_OF("seed"), fresh_path("out"), FOLDER_OF("segfault"));

    (void)state;
    assert_int_equal(result.code, 0);
    assert_contains(result.out, "crash saved: ");
    assert_contains(result.out, "stopped at the first crash");
}

static void workers_die_with_their_parent(void **state)
{
    const char *out = fresh_path("out"), *second = format("%s/default-2", out);
    pid_t team = start_command(
        format(FUZZ " -j 2 -i %s -o %s -- " TARGET " >/dev/null 2>&1", FOLDER_OF("seed"), out));

    (void)state;
    wait_until(format("test -e %s/fuzzer_stats", second));
    finish_command(team, SIGKILL);
    wait_until(format("flock -n %s true && flock -n %s/default true", second, out));
}

int main(void)
{
#define TEST(name) cmocka_unit_test_teardown(name, end_commands)
    const struct CMUnitTest tests[] = {
        TEST(syncs_both_ways_as_the_main),
        TEST(syncs_both_ways_as_a_secondary),
        TEST(afl_whatsup_and_afl_plot_read_the_output),
        TEST(workers_share_finds_and_outlive_a_kill),
        TEST(workers_resume_as_one_and_share_the_limit),
        TEST(the_first_crash_stops_all_workers),
        TEST(workers_die_with_their_parent),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
