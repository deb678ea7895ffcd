/* `ptortoise fuzz` on real processes, as a user meets it. */
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "base/memory.h"
#include "tests/support/campaigns.h"

/* Of the test that runs. */
static const char *out, *instance;

static int new_output(void **state)
{
    (void)state;
    out = fresh_path("out put");
    instance = format("%s/default", out);
    return 0;
}

static struct shell_result fuzz(const char *seeds, const char *rest)
{
    return shell(FUZZ " -i '%s' -o '%s' %s", seeds, out, rest);
}

static struct shell_result succeeds(struct shell_result result)
{
    if (result.code != 0)
        test_fail("exit code %d:\n%s%s", result.code, result.out, result.err);
    return result;
}

static void refused(struct shell_result result, const char *cause, const char *remedy)
{
    assert_int_equal(result.code, 1);
    assert_contains(result.err, "error: ");
    assert_contains(strstr(result.err, "error: "), cause);
    assert_contains(strstr(result.err, cause), "\n  ");
    assert_contains(strstr(strstr(result.err, cause), "\n  "), remedy);
}

static void finds_the_demonstrations_crash(void **state)
{
    (void)state;
    struct shell_result result = succeeds(
        shell("AFL_BENCH_UNTIL_CRASH=1 " FUZZ " -i targets/demo-seeds -o '%s' -s 1 -E 300000 "
              "-I 'cp \"$1\" \"%s/copy\"' -- build/demo/turtle @@",
              out, out));
    assert_contains(result.out, "crash saved: ");
    assert_contains(result.out, "stopped at the first crash");
    assert_null(strchr(result.out, '\033'));
    assert_int_equal(shell("build/demo/turtle '%s'/crashes/id:000000,sig:11,*", instance).code,
                     128 + SIGSEGV);
    assert_int_equal(shell("cmp '%s/copy' '%s'/crashes/id:*", out, instance).code, 0);
}

static void fuzzes_a_stock_program_stably(void **state)
{
    (void)state;
    succeeds(fuzz(TARGET, "-E 400 -- readelf -h -S @@"));
    assert_true(stat_number(instance, "corpus_found") > 5);
    assert_true(stat_number(instance, "stability") >= 99);
    assert_true(stat_number(instance, "sensitive_func") > 0 &&
                stat_number(instance, "sensitive_loop") > 0);
    assert_int_equal(stat_number(instance, "decoder_mismatches"), 0);
    assert_int_equal(stat_number(instance, "traces_damaged"), 0);
    assert_int_equal(count_files(instance, "queue/*"), stat_number(instance, "corpus_count"));
    assert_string_equal(stat_text(instance, "metric"), "all");
    assert_contains("pt soft", stat_text(instance, "tracer"));
    assert_string_equal(read_text(format("%s/cmdline", instance)),
                        "/usr/bin/readelf\n-h\n-S\n@@\n");
}

static void takes_a_list_of_risky_functions(void **state)
{
    (void)state;
    for (int listed = 0; listed <= 1; listed++) {
        const char *list = scratch_text("risky", listed ? "getppid\n" : "no_such_function\n");
        new_output(NULL);
        succeeds(
            fuzz(FOLDER_OF("password"), format("--metric func --risky %s -E 1 -- " TARGET, list)));
        assert_int_equal(stat_number(instance, "sensitive_func") > 0, listed);
        assert_string_equal(stat_text(instance, "culling"), listed ? "accounting" : "cover");
    }
}

static void saves_and_marks_each_kind_of_finding(void **state)
{
    const char *foreign =
        FOLDER_OF("segfault", "segfault again", "aborting", "eternity", "exitcode", "onlyonce");

    (void)state;
    succeeds(shell("AFL_CRASH_EXITCODE=7 AFL_HANG_TMOUT=300 " FUZZ
                   " -i %s -o '%s' -F %s -s 1 -E 60 --exec fork --no-sandbox -- " TARGET " @@ %s",
                   FOLDER_OF("seed"), out, foreign, fresh_path("marker")));
    assert_string_equal(shell("cd '%s/crashes' && for f in *; do echo \"$f $(cat \"$f\")\"; done | "
                              "sed 's/,sync:[^, ]*//'",
                              instance)
                            .out,
                        "id:000000,sig:11 segfault\nid:000001,sig:06 aborting\n"
                        "id:000002,sig:00 exitcode\nid:000003,sig:06,unconfirmed onlyonce\n");
    assert_string_equal(shell("cat '%s'/hangs/*", instance).out, "eternity");
    assert_int_equal(stat_number(instance, "unconfirmed_crashes"), 1);
}

static void explains_a_program_that_cannot_be_fuzzed(void **state)
{
    const char *seeds = FOLDER_OF("seed"), *text = scratch_text("text", "no program\n");
    const char *arm = scratch_path("arm");

    (void)state;
    shell("chmod +x %s && cp " TARGET " %s && printf '\\267' | dd of=%s bs=1 seek=18 conv=notrunc",
          text, arm, arm);
    refused(fuzz(seeds, "-- no-such-program"), "no-such-program", "");
    refused(fuzz(seeds, format("-- %s", text)), "ELF", "");
    refused(fuzz(seeds, format("-- %s", arm)), "for", "x86-64");
    assert_int_not_equal(access(out, F_OK), 0);
    refused(fuzz(seeds, "--module nothing.so -- " TARGET), "matches nothing", "target");
}

static void explains_seeds_that_cannot_be_used(void **state)
{
    const char *empty = fresh_path("empty");

    (void)state;
    refused(fuzz(empty, "-- " TARGET), "No such file", "-i takes a folder");
    shell("mkdir %s", empty);
    refused(fuzz(empty, "-- " TARGET), "the folder is empty", "at least one");
    refused(shell(FUZZ " -i %s -o %s/. -- " TARGET, empty, empty), "the same folder", "-i -");
    refused(fuzz(FOLDER_OF(""), "-- " TARGET), "every file is empty", "at least one");
    refused(fuzz(FOLDER_OF("segfault", "aborting"), "-- " TARGET), "every seed crashes",
            "add a seed");
    refused(fuzz(FOLDER_OF("x"), "-t 50 -- sh -c 'read x; while :; do :; done'"),
            "every seed times out after 50 ms", "-t MS");
    /* None of that stands in the way of the next try. */
    succeeds(fuzz(FOLDER_OF("segfault", "fine"), "-E 1 -- " TARGET));
    assert_int_equal(count_files(instance, "queue/*"), 1);
}

static void explains_a_mistaken_command_line(void **state)
{
    static const char *const cases[][2] = {
        {"--metric best", "all|func|loop|bb|none"},
        {"--threshold 2", "METRIC=N"},
        {"--threshold bb=x", "whole number"},
        {"-p best", "explore|fast|rare"},
        {"-S a/b", "letters, digits"},
        {"-M a -S b", "one name"},
        {"-g 9 -G 8", "above -G"},
        {"-g 2000000", "1048576"},
        {"-j 0", "from 1"},
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        refused(fuzz("seeds", format("%s -- true", cases[i][0])), cases[i][1], "--help");
    refused(shell(FUZZ " -o out -- true"), "no seeds", "--help");
    refused(shell(FUZZ " -i seeds -- true"), "no output folder", "--help");
}

static void takes_a_seed_folder_as_it_comes(void **state)
{
    const char *seeds = scratch_path("my seeds");

    (void)state;
    scratch_text("my seeds/a b", "one");
    scratch_text("my seeds/copy", "one");
    scratch_text("my seeds/deep/er/two", "two");
    scratch_text("my seeds/.git/config", "hidden");
    scratch_text("my seeds/empty", "");
    succeeds(shell("cd '%s' && ln -s %s link && ln -s .. deep/loop && ln -s nowhere broken && "
                   "mkfifo pipe && truncate -s 20G huge",
                   seeds, scratch_text("outside", "three")));
    out = format("%s/out", seeds);
    struct shell_result result = succeeds(fuzz(seeds, "-E 1 -- " TARGET " @@"));
    assert_string_equal(shell("cat '%s'/default/queue/*", out).out, "onetwothree");
    assert_contains(result.err, "huge is left out: it is larger than the limit of 1 MiB");
    assert_contains(result.err, "empty files left out of the seeds: 1");
    assert_contains(result.err, "unreadable folders left out of the seeds: 2");
}

static void keeps_inputs_within_the_sizes_given(void **state)
{
    (void)state;
    succeeds(fuzz(FOLDER_OF("a", "a seed that is too long"), "-g 4 -G 9 -E 500 -- " TARGET));
    assert_true(count_files(instance, "queue/*") > 20);
    assert_string_equal(
        shell("find '%s/queue' -type f -size -4c -o -type f -size +9c", instance).out, "");
}

static void uses_a_dictionary(void **state)
{
    const char *dictionary = scratch_text("words.dict", "\xef\xbb\xbf\"aborting\"\r\nbad\r\n");

    (void)state;
    struct shell_result result = succeeds(shell("AFL_BENCH_UNTIL_CRASH=1 " FUZZ
                                                " -i %s -o '%s' -x %s -s 1 -E 5000 -- " TARGET,
                                                FOLDER_OF("12345678"), out, dictionary));
    assert_contains(result.err, "words.dict, line 2 is left out");
    assert_int_equal(count_files(instance, "crashes/*sig:06*"), 1);
}

static void names_stay_plain_text(void **state)
{
    static const char name[] = "a\"$(touch x)`touch y`\\\033[2J<b>";
    const char *program = scratch_path(name);

    (void)state;
    scratch_text(format("odd/%s", name), "seed");
    scratch_text(format("odd/%s crashes", name), "segfault");
    struct shell_result result =
        succeeds(shell("cp " TARGET " '%s' && " FUZZ " -i %s -o '%s' -E 1 -- '%s' @@ '\n$(z)'",
                       program, scratch_path("odd"), out, program));
    assert_contains(result.err, "?[2J<b> crashes is left out");
    assert_null(strchr(format("%s%s", result.out, result.err), '\033'));
    assert_string_equal(stat_text(instance, "afl_banner"), "a___touch x__touch y____2J_b_");
    assert_string_equal(
        shell("grep -v '^command_line \\|^[a-z_]* *: [A-Za-z0-9 ._%%-]*$' '%s/fuzzer_stats'; "
              "ls '%s/queue' | tr -d 'A-Za-z0-9:,_\\n'",
              instance, instance)
            .out,
        "");
}

static void never_overwrites_a_campaign(void **state)
{
    const char *seeds = FOLDER_OF("seed");

    (void)state;
    refused(fuzz("-", "-- " TARGET), "no ptortoise campaign to resume", "-i SEEDS");
    succeeds(fuzz(seeds, "-E 100 -- " TARGET));
    const char *sum = format("cd '%s' && find . -type f | sort | xargs cat | cksum", instance);
    const char *before = shell("%s", sum).out;
    refused(fuzz(seeds, "-- " TARGET), "already holds a campaign", "-i -");
    refused(shell(FUZZ " -i - -o '%s' -- " TARGET, instance), "one instance", "above it");
    assert_string_equal(shell("%s", sum).out, before);

    long entries = count_files(instance, "queue/*");
    struct shell_result result =
        succeeds(shell("AFL_AUTORESUME=1 " FUZZ " -i %s -o '%s' -E 1 -- " TARGET, seeds, out));
    assert_contains(result.err, format("resumed with %ld entries", entries));
    shell("sed -i 's/format=1/format=2/' '%s/campaign'", instance);
    refused(fuzz("-", "-- " TARGET), "has format 2", "newer ptortoise");
    shell("echo junk >'%s/campaign'", instance);
    refused(fuzz("-", "-- " TARGET), "is damaged", "new campaign");
}

static void notices_a_changed_program(void **state)
{
    const char *program = fresh_path("program"), *rest = format("-E 1 -- %s", program);

    (void)state;
    shell("cp " TARGET " %s", program);
    succeeds(fuzz(FOLDER_OF("a", "obsolete"), format("-s 1 -E 3000 -- %s", program)));
    assert_null(strstr(succeeds(fuzz("-", rest)).err, "changed"));
    long entries = count_files(instance, "queue/*");
    assert_true(stat_number(instance, "pending_total") < entries);

    shell("cp " FIXTURES "/fuzz/variant %s", program);
    assert_contains(succeeds(fuzz("-", rest)).err, "the program has changed");
    assert_true(count_files(instance, "queue/*") >= entries);
    assert_int_equal(count_files(instance, "crashes/*,src:000001,*op:resume"), 1);
    assert_int_equal(
        shell("sed '1,/^changed/d' '%s/journal' | grep -q '^timed id=0 '", instance).code, 0);
    assert_null(strstr(succeeds(fuzz("-", rest)).err, "changed"));
}

static void is_locked_and_pinned_until_it_is_interrupted(void **state)
{
    const char *program = fresh_path("program"), *log = fresh_path("log");

    (void)state;
    shell("cp " TARGET " %s", program);
    pid_t pid = start_command(format(PTORTOISE " fuzz -i %s -o '%s' -- %s >%s 2>&1",
                                     FOLDER_OF("seed"), out, program, log));
    wait_until(format("test -e '%s/fuzzer_stats'", instance));
    assert_int_equal(stat_number(instance, "fuzzer_pid"), pid);
    if (!strstr(read_text(log), "every core has a process pinned"))
        succeeds(shell("grep -E '^Cpus_allowed_list:.[0-9]+$' /proc/%d/status", (int)pid));
    refused(fuzz("-", format("-- %s", program)), "in use by a running campaign", "-S NAME");
    assert_int_equal(finish_command(pid, SIGINT), 0);
    assert_contains(read_text(log), "stopped on request");
    assert_int_equal(count_files(instance, "queue/*"), stat_number(instance, "corpus_count"));
    assert_string_equal(shell("find /proc/[0-9]*/exe -lname %s 2>/dev/null", program).out, "");
}

static void stops_at_the_time_limit(void **state)
{
    (void)state;
    assert_contains(succeeds(fuzz(FOLDER_OF("seed"), "-V 1 -- " TARGET)).out, "at the time limit");
    assert_true(stat_number(instance, "run_time") >= 1);
}

static void a_full_disk_ends_it_with_all_findings_whole(void **state)
{
    const char *disk = fresh_path("disk");

    (void)state;
    if (shell("unshare -rm true").code != 0)
        skip();
    /* With room for the reserve, and without. The disk is a tmpfs that only this command sees. */
    for (int kib = 2400; kib > 0; kib -= 2200) {
        new_output(NULL);
        refused(
            shell("mkdir -p %s && unshare -rm sh -c 'mount -t tmpfs -o size=%dk none %s && " FUZZ
                  " -i %s -o %s/out -F %s -E 200000 -- " TARGET
                  "; code=$?; cp -r %s/out \"%s\"; exit $code'",
                  disk, kib, disk, FOLDER_OF("seed"), disk, FOLDER_OF("segfault"), disk, out),
            "No space left on device", "resume with -i -");
        long entries = count_files(instance, "queue/*");
        assert_true(entries > 20);
        assert_string_equal(shell("find '%s/queue' -type f -empty", instance).out, "");
        assert_string_equal(shell("cat '%s'/crashes/*", instance).out, "segfault");
        if (kib == 2400)
            assert_int_equal(stat_number(instance, "corpus_count"), entries);
        assert_contains(succeeds(fuzz("-", "-E 1 -- " TARGET)).err,
                        format("resumed with %ld entries", entries));
    }
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, new_output, end_commands)
    const struct CMUnitTest tests[] = {
        TEST(finds_the_demonstrations_crash),
        TEST(fuzzes_a_stock_program_stably),
        TEST(takes_a_list_of_risky_functions),
        TEST(saves_and_marks_each_kind_of_finding),
        TEST(explains_a_program_that_cannot_be_fuzzed),
        TEST(explains_seeds_that_cannot_be_used),
        TEST(explains_a_mistaken_command_line),
        TEST(takes_a_seed_folder_as_it_comes),
        TEST(keeps_inputs_within_the_sizes_given),
        TEST(uses_a_dictionary),
        TEST(names_stay_plain_text),
        TEST(never_overwrites_a_campaign),
        TEST(notices_a_changed_program),
        TEST(is_locked_and_pinned_until_it_is_interrupted),
        TEST(stops_at_the_time_limit),
        TEST(a_full_disk_ends_it_with_all_findings_whole),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
