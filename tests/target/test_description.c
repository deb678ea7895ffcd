/* A crash is run as it was found: by triage, by a resume, and by the commands that are printed. */
#include <signal.h>
#include <string.h>

#include "store/manifest.h"
#include "tests/target/places.h"

/* With a seed, or their few mutations would now and then find another of the planted bugs. */
#define FIND "./ptortoise fuzz --no-solve -s 1 -i seeds -o out -F in -E 20 "
#define RESUME "./ptortoise fuzz --no-solve -s 1 -i - -o out -E 1 "

static struct shell_result paste(const char *key)
{
    return run("jq -r '.bugs[0].%s' bugs.json >paste.sh && cd / && sh '%s'", key, here("paste.sh"));
}

static void the_campaigns_libraries_are_used_again(void **state)
{
    (void)state;
    put("in/a", "crashing");
    must("SECRET=hunter2 LD_LIBRARY_PATH=broken " FIND "-- ./linked @@");
    assert_int_equal(run("grep -r hunter2 out").code, 1);
    assert_string_equal(kinds_of("out"), "null-dereference");
    assert_int_equal(paste("command").code, 128 + SIGSEGV);
    assert_contains(paste("gdb").out, "SIGSEGV");
    assert_contains(must("./ptortoise report -o - out").out, "null-dereference");
    assert_contains(must("cd seeds && ../ptortoise fuzz -i - -o ../out -E 1 -- ../linked @@").out,
                    "bugs 1;");

    struct shell_result fixed = must("LD_LIBRARY_PATH=sound ./ptortoise triage out");
    assert_contains(fixed.err, "note: using LD_LIBRARY_PATH as it is set now");
    assert_contains(fixed.out, "0 bugs in ");
}

static void a_resume_with_other_options_keeps_earlier_crashes(void **state)
{
    (void)state;
    put("in/a", "segfault");
    must(FIND "-e png -- ./bugs png @@");
    assert_contains(must(RESUME "-- ./bugs png @@").out, "bugs 1;");
    put("more/a", "!");
    assert_contains(must(RESUME "-F more -- ./bugs library @@").out, "bugs 2;");
    assert_contains(must(RESUME).out, "bugs 2;");
    assert_string_equal(kinds_of("out"), "null-dereference null-dereference");
    assert_contains(must("./ptortoise triage out/default/crashes/id:000000*").out, "1 bug in 1");

    struct shell_result given = must("./ptortoise triage out -- ./bugs-static png @@");
    assert_contains(given.err, "note: running ./bugs-static as given");
    assert_contains(given.out, "1 bug in 2");
}

static void an_exit_code_that_was_a_crash_stays_one(void **state)
{
    (void)state;
    put("in/a", "exit code");
    assert_contains(must("AFL_CRASH_EXITCODE=101 " FIND "-- ./bugs words @@").out, "bugs 1;");
    assert_string_equal(kinds_of("out"), "exit-code");
    assert_contains(must("jq .bugs[0].place bugs.json").out, "in words");
    assert_int_equal(paste("command").code, 101);
}

static void a_campaign_keeps_to_the_files_it_started_with(void **state)
{
    static const char *const changes[] = {
        "cp sound/libparse.so new && mv new lib/libparse.so",
        "cp sound/libparse.so lib/libparse.so",
        "cp bugs new && mv new program",
        "rm -r program lib",
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(changes); i++) {
        must("rm -rf out in lib program && mkdir in && cp -r broken lib && cp linked program");
        pid_t campaign = start_command(
            from_here("env LD_LIBRARY_PATH=lib ./ptortoise fuzz --no-solve -s 1 -i seeds "
                      "-o out -F in -- ./program @@"));
        wait_until(format("test -f '%s'", here("out/default/fuzzer_stats")));
        must("%s && printf crashing >x && mv x in", changes[i]);
        wait_until(format("ls '%s'/id*sync*", here("out/default/crashes")));
        assert_int_equal(finish_command(campaign, SIGINT), 0);
        assert_int_equal(count_files(here("out/default"), "crashes/id*"), 1);
        assert_int_equal(stat_number(here("out/default"), "unconfirmed_crashes"), 0);
        assert_int_equal(stat_number(here("out/default"), "corpus_count"), 1);
    }
}

static void where_it_cannot_keep_to_them_it_stops(void **state)
{
    (void)state;
    pid_t campaign = start_command(
        from_here("./ptortoise fuzz --no-sandbox -i seeds -o out -- ./bugs words @@ 2>log"));
    wait_until(format("test -f '%s'", here("out/default/fuzzer_stats")));
    must("mv vandal bugs");
    assert_int_equal(finish_command(campaign, 0), 1);
    assert_contains(read_text(here("log")), "bugs was replaced during the campaign");
}

static void a_printed_command_runs_on_a_copy(void **state)
{
    static const char *const commands[] = {"-- ./bugs convert @@", "-e png -- ./bugs png @@",
                                           "-- ./bugs words /dev/stdin",
                                           "-f 'app conf' -- ./bugs convert 'app conf'"};

    (void)state;
    put("it's in/a", "segfault");
    put("app conf", "precious");
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        assert_string_equal(kinds_of(format("\"it's in\" %s", commands[i])), "null-dereference");
        assert_int_equal(paste("command").code, 128 + SIGSEGV);
        assert_contains(paste("gdb").out, "SIGSEGV");
        assert_string_equal(must("cat it*/a 'app conf'").out, "segfaultprecious");
    }
}

static void a_printed_command_works_for_launchers(void **state)
{
    static const char *const scripts[] = {
        "#!/bin/sh\nexec ./bugs words \"$@\"\n",
        "#!/usr/bin/env bash\nfolder=$(dirname \"$0\")\n\"$folder/bugs\" words \"$@\"\necho done\n",
    };

    (void)state;
    put("in/a", "segfault");
    for (size_t i = 0; i < COUNT_OF(scripts); i++) {
        put("run", scripts[i]);
        must("chmod +x run");
        assert_string_equal(kinds_of("in -- ./run @@"), "null-dereference");
        assert_contains(paste("gdb").out, "SIGSEGV");
    }
}

static void a_program_that_cannot_start_is_an_error(void **state)
{
    static const char *const commands[] = {"triage in -- ./linked", "triage in -- ./run",
                                           "triage in -- ./lost", "tmin -i in/a -o b -- ./run"};

    (void)state;
    put("in/a", "crashing");
    put("run", "#!/bin/sh\n./linked \"$@\"\n");
    put("lost", "#!/bin/sh\nexec ./absent \"$@\"\n");
    must("chmod +x run lost");
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        struct shell_result result = run("./ptortoise %s @@", commands[i]);
        assert_int_equal(result.code, 1);
        assert_contains(result.err, strstr(commands[i], "lost") ? "absent: not found"
                                                                : "libparse.so: cannot open");
    }
}

/*
 * tests/target/format-1 is as release b856cc8 wrote it, with AFL_CRASH_EXITCODE set, but for its
 * paths, the hashes of two programs, and the guard's library.
 */
static void a_folder_of_the_first_release_resumes_whole(void **state)
{
    (void)state;
    assert_int_equal(shell("cp -r tests/target/format-1/. '%s'", here("")).code, 0);
    must("sed -i \"s|@PLACE@|$PWD|; s|@BUGS@|%llu|; s|@DASH@|%llu|\" out/default/campaign && cp -r "
         "out before",
         (unsigned long long)manifest_hash_file(here("bugs")),
         (unsigned long long)manifest_hash_file("/usr/bin/dash"));
    assert_string_equal(kinds_of("out"), "heap-overflow null-dereference exit-code");

    struct shell_result resumed = must(RESUME "-- ./launcher @@");
    assert_contains(resumed.err, "resumed with 2 entries");
    assert_null(strstr(resumed.err, "has changed"));
    assert_contains(resumed.out, "crashes 3, hangs 1, bugs 3;");
    assert_true(stat_number(here("out/default"), "execs_done") >
                stat_number(here("before/default"), "execs_done"));
    must("for f in queue crashes hangs; do diff -r before/default/$f out/default/$f || exit; done");
    must("for f in journal plot_data; do cmp -n $(wc -c <before/default/$f) before/default/$f "
         "out/default/$f || exit; done");
    assert_string_equal(kinds_of("out"), "heap-overflow null-dereference exit-code");
    const char *page = must("./ptortoise report -o - before").out;
    assert_contains(page, "id=\"coverage\"");
    assert_contains(page, "exit-code");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        place_test(the_campaigns_libraries_are_used_again),
        place_test(a_resume_with_other_options_keeps_earlier_crashes),
        place_test(an_exit_code_that_was_a_crash_stays_one),
        place_test(a_campaign_keeps_to_the_files_it_started_with),
        place_test(where_it_cannot_keep_to_them_it_stops),
        place_test(a_printed_command_runs_on_a_copy),
        place_test(a_printed_command_works_for_launchers),
        place_test(a_program_that_cannot_start_is_an_error),
        place_test(a_folder_of_the_first_release_resumes_whole),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
