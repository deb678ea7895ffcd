/* A function, servers, a program that never exits and another system's tree, under the pt tracer.
 */
#include <string.h>

#include "base/memory.h"
#include "tests/guest/suites/guest.h"
#include "tests/support/campaigns.h"

#define WAYS FIXTURES "/ways/"
#define GREETING "HELO\n<<next>>\nAUTH\n<<next>>\n"

/* From a seed that is one bit away from the fault. */
static void assert_finds_a_crash(const char *seed, const char *command)
{
    const char *out = fresh_path("out"), *instance = format("%s/default", out);
    struct shell_result result =
        shell("chmod 777 %s && AFL_BENCH_UNTIL_CRASH=1 " AS_USER PTORTOISE
              " fuzz --tracer pt --no-solve -s 1 -E 5000 -G %zu -t 5000 -b %d -i %s -o %s %s",
              scratch_path(""), strlen(seed), HOME_CPU, FOLDER_OF(seed), out, command);

    if (result.code != 0)
        test_fail("%s%s", result.out, result.err);
    print_message("%s runs\n", stat_text(instance, "execs_done"));
    assert_string_equal(stat_text(instance, "tracer"), "pt");
    assert_string_equal(stat_text(instance, "exec_mode"), "snapshot");
    assert_string_equal(stat_text(instance, "stability"), "100.00%");
    assert_string_equal(stat_text(instance, "traces_damaged"), "0");
    assert_true(stat_number(instance, "saved_crashes") > 0);
}

static void a_function_is_fuzzed(void **state)
{
    (void)state;
    assert_finds_a_crash("C", "-- " WAYS "functions.so");
}

static void a_server_is_fuzzed(void **state)
{
    (void)state;
    assert_finds_a_crash(GREETING " ", "--socket tcp:80 -- " WAYS "server epoll 80");
}

static void a_program_that_never_exits_is_fuzzed(void **state)
{
    (void)state;
    assert_finds_a_crash(" ", "-t 1000 -- " WAYS "lingerer poll @@");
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
        guest_test(a_program_that_never_exits_is_fuzzed),
        guest_test(edges_equal_those_of_soft),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
