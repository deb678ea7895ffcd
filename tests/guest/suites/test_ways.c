/* A function, servers, a program that never exits and another system's tree, under the pt tracer.
 */
#include <string.h>

#include "base/memory.h"
#include "tests/guest/suites/guest.h"
#include "tests/support/campaigns.h"

#define WAYS FIXTURES "/ways/"
#define GREETING "HELO\n<<next>>\nAUTH\n<<next>>\n"

/* Every instruction is a trap here, so a campaign is short, and is handed the crashing input. */
static void assert_is_fuzzed(const char *seed, const char *crash, const char *command)
{
    const char *out = fresh_path("out"), *instance = format("%s/default", out);
    struct shell_result result =
        shell("chmod 777 %s && " AS_USER PTORTOISE " fuzz --tracer pt --no-solve --heap-guard off "
              "-s 1 -E 60 -t 3000 -b %d -i %s -F %s -o %s %s",
              scratch_path(""), HOME_CPU, FOLDER_OF(seed), FOLDER_OF(crash), out, command);

    if (result.code != 0)
        test_fail("%s%s", result.out, result.err);
    print_message("%s", result.out);
    assert_string_equal(stat_text(instance, "tracer"), "pt");
    assert_string_equal(stat_text(instance, "exec_mode"), "snapshot");
    assert_string_equal(stat_text(instance, "stability"), "100.00%");
    assert_string_equal(stat_text(instance, "traces_damaged"), "0");
    assert_true(stat_number(instance, "saved_crashes") > 0);
    if (!strstr(command, "lingerer")) /* which has one path */
        assert_true(count_files(instance, "queue/*src:*") > 0);
}

static void a_function_is_fuzzed(void **state)
{
    (void)state;
    assert_is_fuzzed("C", "B", "-G 8 -- " WAYS "functions.so");
}

static void a_server_is_fuzzed(void **state)
{
    (void)state;
    assert_is_fuzzed(GREETING "fine", GREETING "!",
                     "--socket tcp:80 -- " WAYS "server epoll 80 notice");
}

/* Runs begin after the server has changed its user, and so may no longer signal the supervisor. */
static void a_server_that_gives_up_root_is_watched(void **state)
{
    (void)state;
    assert_contains(shell(PTORTOISE " trace --tracer pt --exec fork --repeat 2 -t 60000 -i %s "
                                    "--socket tcp:80 -- " WAYS "server epoll 80 nobody",
                          scratch_text("input", GREETING "fine"))
                        .err,
                    "exited with 0");
}

static void a_program_that_never_exits_is_fuzzed(void **state)
{
    (void)state;
    assert_is_fuzzed("fine", "!", "-- " WAYS "lingerer poll @@");
}

static struct shell_result trace(const char *options, const char *input, const char *command)
{
    return shell(PTORTOISE " trace -t 60000 %s -i %s %s", options, scratch_text("input", input),
                 command);
}

static void edges_equal_those_of_soft(void **state)
{
    static const char *const commands[] = {
        "--socket tcp:80 -- " WAYS "server forks 80 daemon nobody",
        "--socket unix:/tmp/s -- " WAYS "server pool /tmp/s",
        "--sysroot /tmp/tree -- /opt/tenant-plain @@",
    };

    (void)state;
    assert_int_equal(
        shell(
            "mkdir -p /tmp/tree/opt/plugins /tmp/tree/etc && echo x >/tmp/tree/etc/tenant.conf && "
            "cp --parents /lib64/ld-* /lib/*/libc.so.6 /tmp/tree && cp " WAYS
            "tenant-plain /tmp/tree/opt && "
            "cp " WAYS "functions.so /tmp/tree/opt/plugins")
            .code,
        0);
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        struct shell_result pt = trace("--tracer pt", GREETING "fine", commands[i]);
        assert_contains(pt.err, "exited with 0");
        assert_string_equal(pt.out, trace("--tracer soft", GREETING "fine", commands[i]).out);
    }
    assert_int_equal(trace("--tracer pt", GREETING "!", commands[0]).code, 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        guest_test(a_function_is_fuzzed),
        guest_test(a_server_is_fuzzed),
        guest_test(a_server_that_gives_up_root_is_watched),
        guest_test(a_program_that_never_exits_is_fuzzed),
        guest_test(edges_equal_those_of_soft),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
