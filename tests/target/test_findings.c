/* Every distinct bug that a campaign hits is saved, and what goes wrong is named. */
#include <signal.h>
#include <string.h>

#include "base/memory.h"
#include "tests/target/places.h"
#include "trace/tracer.h"

#define FUZZ_HERE "./ptortoise fuzz --no-solve -s 1 -i seeds -o out "
/* In a script: only an examination runs it under ptrace. */
#define IF_EXAMINED "grep -q 'TracerPid:.[1-9]' /proc/$$/status && "
#define INSTANCE here("out/default")

static long count_bugs(const char *arguments)
{
    kinds_of(arguments);
    return number_from(must("jq '.bugs | length' bugs.json"));
}

static void bugs_on_one_path_are_all_saved(void **state)
{
    (void)state;
    assert_contains(must(FUZZ_HERE "-E 5000 -- ./bugs fields @@").out, "bugs 8;");
    assert_int_equal(count_bugs("out"), 8);
}

static void bugs_within_the_c_library_are_told_apart_by_their_callers(void **state)
{
    static const char *const programs[] = {"bugs", "bugs-static"};

    (void)state;
    put("in/1", "AAA!");
    put("in/2", "AA!A");
    put("in/3", "A!AA");
    put("in/4", "!AAA");
    for (size_t i = 0; i < COUNT_OF(programs); i++) {
        assert_contains(
            must("rm -rf out; " FUZZ_HERE "-F in -E 10 -- ./%s library @@", programs[i]).out,
            "bugs 4;");
        assert_string_equal(
            kinds_of("out"),
            "null-dereference null-dereference assertion-failure assertion-failure");
    }
}

static void a_frequent_crash_is_examined_and_saved_a_few_times(void **state)
{
    (void)state;
    put("seeds/a", "BBBB");
    put("run", "#!/bin/sh\n" IF_EXAMINED "echo >>starts\nexec ./bugs paths \"$1\"\n");
    must("chmod +x run && : >starts && " FUZZ_HERE
         "-E 1000 --tracer soft --no-sandbox --heap-guard off -- ./run @@");
    assert_true(stat_number(INSTANCE, "total_crashes") > 200);
    assert_in_range(count_files(INSTANCE, "crashes/id*"), 2, 4);
    assert_in_range(number_from(must("wc -l <starts")), 2, 50);
}

static void the_guards_findings_on_one_path_are_all_saved(void **state)
{
    (void)state;
    put("seeds/read", "\200A");
    put("seeds/write", "A\200");
    must(FUZZ_HERE "-E 300 -- ./bugs overflows @@");
    assert_string_equal(kinds_of("out"), "heap-overflow heap-overflow");
}

static void a_restored_process_faults_where_a_fresh_one_does(void **state)
{
    static const char *const inputs[] = {"GA", "AR", "SA", "SR", "GR", "AA", "GR", "AR"};
    char *const argv[] = {(char *)here("bugs"), "heap", "@@", NULL};
    struct error err;

    (void)state;
    for (enum tracer_kind kind = TRACER_SOFT; kind <= TRACER_NONE; kind++) {
        struct tracer *tracer = NULL;
        struct execution execution;
        int n_restored_crashes = 0;
        assert_ok(
            tracer_open(&(struct tracer_options){.target.argv = argv, .kind = kind}, &tracer, &err),
            &err);
        for (size_t i = 0; i < COUNT_OF(inputs); i++) {
            bool crashes = run("printf %s >x && ./bugs heap x", inputs[i]).code == 128 + SIGSEGV;
            assert_ok(tracer_run(tracer, (struct bytes){(uint8_t *)inputs[i], 2}, 60000, &execution,
                                 &err),
                      &err);
            assert_int_equal(execution.ending.outcome == OUTCOME_CRASHED, crashes);
            assert_int_equal(execution.ending.fault != NULL, crashes);
            n_restored_crashes += crashes && execution.restored;
        }
        assert_int_equal(n_restored_crashes, 3);
        tracer_close(tracer);
    }
}

static void a_handler_that_waits_while_the_program_exits_hides_no_crash(void **state)
{
    (void)state;
    assert_int_equal(run("./ptortoise trace -i seeds/a -- ./bugs reporter @@").code, 2);
    assert_string_equal(kinds_of("seeds -- ./bugs reporter @@"), "null-dereference");
}

static void crashing_seeds_are_findings(void **state)
{
    (void)state;
    put("seeds/a", "segfault");
    assert_contains(run(FUZZ_HERE "-E 10 -- ./bugs words @@").err, "every seed crashes");
    put("seeds/b", "sound");
    assert_contains(must(FUZZ_HERE "-E 10 -- ./bugs words @@").out, "crashes 1, hangs 0, bugs 1;");
    assert_string_equal(must("cat out/default/crashes/id*orig:a").out, "segfault");
}

static void a_slow_path_is_kept_and_fuzzed(void **state)
{
    (void)state;
    put("in/a", "FB");
    must("AFL_BENCH_UNTIL_CRASH=1 " FUZZ_HERE "-F in -E 200000 -- ./bugs slow @@");
    must("grep -l ^F out/default/queue/*");
    assert_string_equal(kinds_of("out"), "null-dereference");
}

static void a_moved_folder_is_made_again(void **state)
{
    (void)state;
    must("mkdir in");
    pid_t campaign = start_command(from_here(FUZZ_HERE "-F in -- ./bugs words @@"));
    wait_until(format("test -f '%s/fuzzer_stats'", INSTANCE));
    must("mv out/default/crashes out/default/hangs . && printf segfault >x && printf eternity >y "
         "&& mv x y in");
    wait_until(format("grep -rq segfault '%s/crashes' && grep -rq eternity '%s/hangs'", INSTANCE,
                      INSTANCE));
    assert_int_equal(finish_command(campaign, SIGTERM), 0);
}

/* Each of these would otherwise take an hour. */
static void a_stop_does_not_wait_for_the_run_or_the_analysis(void **state)
{
    (void)state;
    put("in/a", "eternity");
    must(FUZZ_HERE "-F in -t 3600000 -V 1 -- ./bugs words @@");

    put("in/a", "segfault");
    put("run",
        "#!/bin/sh\n" IF_EXAMINED "{ : >examining; sleep 3600; }\nexec ./bugs words \"$1\"\n");
    must("chmod +x run && rm -r out");
    pid_t campaign = start_command(from_here(
        FUZZ_HERE "-F in -t 3600000 --tracer soft --no-sandbox --heap-guard off -- ./run @@"));
    wait_until(format("test -f '%s'", here("examining")));
    assert_int_equal(finish_command(campaign, SIGTERM), 0);
    assert_string_equal(must("cat out/default/crashes/id*").out, "segfault");
}

static void messages_name_the_true_cause(void **state)
{
    (void)state;
    assert_contains(run(FUZZ_HERE "-E 10 -- ./bugs daemon @@").err, "staying in the foreground");
    assert_contains(
        must("rm -r out; " FUZZ_HERE "-E 11000 --start-at words -- ./bugs words @@").err,
        "--start-at");
    put("risky", "fopen\nno_such_function\nother.so+0x1000\n");
    assert_contains(must("rm -r out; " FUZZ_HERE "-E 1 --risky risky -- ./bugs words @@").err,
                    "so far: no_such_function, 0x1000\n");
    assert_contains(run("./ptortoise cmin -e -i seeds -o few -- ./bugs words @@").err,
                    "-e takes an extension");
    assert_contains(must("./ptortoise triage seeds -- ./bugs straddle @@").out,
                    "write of 8 bytes at offset 1 of a block of 8 bytes");
}

static void afls_spellings_mean_the_same(void **state)
{
    (void)state;
    must("head -c 1500000 /dev/zero >seeds/a");
    const char *said =
        must("AFL_EXPAND_HAVOC_NOW=1 AFL_SKIP_CPUFREQ=1 AFL_QEMU_PERSISTENT_ADDR=0x10 " FUZZ_HERE
             "-M main:1/2 -G 1000 -g 0 -m 1G -p COE -E 1 -- ./bugs words @@")
            .err;
    assert_contains(said, "warning: AFL_EXPAND_HAVOC_NOW is ignored\n");
    assert_contains(said, "warning: AFL_QEMU_PERSISTENT_ADDR is ignored; runs begin");
    assert_null(strstr(said, "CPUFREQ"));
    assert_contains(read_text(here("out/main/campaign")), "memory_mb=1024 ");
    assert_string_equal(stat_text(here("out/main"), "power_schedule"), "fast");
    assert_in_range(number_from(must("cat out/main/queue/id:000000* | wc -c")), 1, 1000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        place_test(bugs_on_one_path_are_all_saved),
        place_test(bugs_within_the_c_library_are_told_apart_by_their_callers),
        place_test(a_frequent_crash_is_examined_and_saved_a_few_times),
        place_test(the_guards_findings_on_one_path_are_all_saved),
        place_test(a_restored_process_faults_where_a_fresh_one_does),
        place_test(a_handler_that_waits_while_the_program_exits_hides_no_crash),
        place_test(crashing_seeds_are_findings),
        place_test(a_slow_path_is_kept_and_fuzzed),
        place_test(a_moved_folder_is_made_again),
        place_test(a_stop_does_not_wait_for_the_run_or_the_analysis),
        place_test(messages_name_the_true_cause),
        place_test(afls_spellings_mean_the_same),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
