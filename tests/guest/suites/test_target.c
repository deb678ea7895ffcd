/* The sandbox on Debian's kernel, and findings by place, under the pt tracer. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "tests/guest/suites/guest.h"
#include "tests/support/campaigns.h"

#define BUGS "/checkout/" FIXTURES "/target/bugs"
#define HELPERS "/checkout/" FIXTURES "/traced/helpers"
#define RECLUSE "/checkout/" FIXTURES "/target/recluse"
#define VANDAL "/checkout/" FIXTURES "/target/vandal"

static const char *const users[] = {"", AS_USER};
static const char *place;

static struct shell_result ptortoise(const char *user, const char *arguments)
{
    return shell("cd %s && %s/checkout/" PTORTOISE " %s", place, user, arguments);
}

static void move_in(const char *user)
{
    place = fresh_path("place");
    assert_int_equal(shell("chmod 777 %s && %s sh -c 'mkdir -p %s/seeds && cd %s && printf AAAA "
                           ">seeds/a && printf precious >notes'",
                           scratch_path(""), user, place, place)
                         .code,
                     0);
}

static struct shell_result fuzz(const char *user, const char *rest)
{
    struct shell_result result =
        ptortoise(user, format("fuzz --tracer pt --no-solve -s 1 -i seeds -o out -t 60000 -b %d %s",
                               HOME_CPU, rest));

    if (result.code != 0 || strstr(result.err, "sandbox"))
        test_fail("%s%s", result.out, result.err);
    assert_string_equal(stat_text(format("%s/out/default", place), "tracer"), "pt");
    return result;
}

static void a_target_changes_no_file_and_signals_no_stranger(void **state)
{
    (void)state;
    for (size_t i = 0; i < 2; i++) {
        move_in(users[i]);
        pid_t decoy = start_command(format("%s sleep 600", users[i]));
        const char *said =
            ptortoise(users[i],
                      format("trace --tracer pt --repeat 3 -t 60000 -i seeds/a -- " VANDAL
                             " @@ read notes write notes "
                             "remove seeds/a create new temporary new signal child signal %d",
                             decoy))
                .err;
        assert_contains(said, "exited with 7");
        assert_null(strstr(said, "sandbox"));
        assert_int_equal(finish_command(decoy, SIGKILL), 128 + SIGKILL);
        assert_string_equal(shell("cd %s && cat notes seeds/a new /tmp/new", place).out,
                            "preciousAAAA");
    }
}

static void readelf_is_fuzzed_confined(void **state)
{
    (void)state;
    for (size_t i = 0; i < 2; i++) {
        move_in(users[i]);
        fuzz(users[i], "-E 12 -- readelf -a @@");
        assert_true(stat_number(format("%s/out/default", place), "edges_found") > 20);
    }
}

/* Each crash follows a sound run, so it strikes in a restored process, which no ptrace watches. */
static void crashes_are_told_apart_by_place(void **state)
{
    static const char *const modes[] = {"snapshot", "fork"};

    (void)state;
    for (size_t i = 0; i < 2; i++) {
        move_in(AS_USER);
        shell("cd %s/seeds && for seed in AAA! AA!A A!AA !AAA; do printf $seed >$seed; printf "
              "B$seed | sed s/!/C/ >$seed-sound; done",
              place);
        assert_contains(
            fuzz(AS_USER,
                 format("--exec %s --heap-guard off -E 1 -- " BUGS " library @@", modes[i]))
                .out,
            "crashes 4, hangs 0, bugs 4;");
    }
}

static void a_grown_heap_hides_no_fault(void **state)
{
    (void)state;
    move_in(AS_USER);
    shell("cd %s/seeds && printf GA >b && printf AR >c", place);
    assert_contains(fuzz(AS_USER, "--heap-guard off -E 1 -- " BUGS " heap @@").out, "bugs 1;");
}

static void a_start_ups_thread_sleeps_until_a_run_needs_it(void **state)
{
    (void)state;
    move_in(AS_USER);
    const char *instance = format("%s/out/default", place);
    shell("printf 1 >%s/seeds/a", place);
    const char *said = fuzz(AS_USER, "--exec snapshot -G 1 -E 40 -- " HELPERS " waiting @@").err;
    if (strcmp(stat_text(instance, "exec_mode"), "snapshot") != 0)
        test_fail("%s", said);

    shell("cd %s && rm -r out && printf 3w >seeds/w && printf 0! >seeds/x", place);
    assert_contains(fuzz(AS_USER, "-E 1 -- " HELPERS " waiting @@").out,
                    "crashes 1, hangs 0, bugs 1;");
    assert_int_equal(stat_number(instance, "traces_damaged"), 0);
}

static void a_limit_on_processes_makes_no_hang(void **state)
{
    bool has_told = false;

    (void)state;
    move_in(AS_USER);
    shell("printf 3w >%s/seeds/a", place);
    assert_contains(fuzz(AS_USER, "-E 1 -- " HELPERS " hardened @@").out, "queue 1;");
    for (int limit = 5; limit < 9 && !has_told; limit++) {
        shell("rm -r %s/out", place);
        struct shell_result result =
            ptortoise(format(AS_USER "prlimit --nproc=%d ", limit),
                      "fuzz --tracer pt -t 5000 -E 1 -i seeds -o out -- " HELPERS " waiting @@");
        assert_contains(result.err, "Resource temporarily unavailable");
        has_told = strstr(result.err, "cannot get the threads");
    }
    assert_true(has_told);
}

static void a_target_that_shuts_debuggers_out_is_solved_and_triaged(void **state)
{
    static const char *const ways[] = {"nobody", "undumpable", "untraced"};

    (void)state;
    for (size_t i = 0; i < 3; i++) {
        move_in(users[i > 0]);
        const char *command = format(
            "fuzz --tracer pt -s 1 -t 60000 -E 30 -i seeds -o out -- " RECLUSE " %s", ways[i]);
        assert_contains(ptortoise(users[i > 0], command).out, "crashes 2, hangs 0, bugs 2;");
        assert_contains(ptortoise(users[i > 0], "triage --tracer pt out").out,
                        "bug 2: arithmetic-error");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        guest_test(a_target_changes_no_file_and_signals_no_stranger),
        guest_test(readelf_is_fuzzed_confined),
        guest_test(crashes_are_told_apart_by_place),
        guest_test(a_grown_heap_hides_no_fault),
        guest_test(a_start_ups_thread_sleeps_until_a_run_needs_it),
        guest_test(a_limit_on_processes_makes_no_hang),
        guest_test(a_target_that_shuts_debuggers_out_is_solved_and_triaged),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
