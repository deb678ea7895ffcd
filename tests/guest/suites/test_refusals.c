/* Each way in which the kernel can refuse, and what the user is told. */
#include <string.h>
#include <unistd.h>

#include "tests/guest/suites/guest.h"
#include "tests/guest/suites/raw.h"

#define TARGET " -- " FIXTURES "/traced/pie plain"

/* `prefix` starts each command. */
static void assert_refused(const char *prefix, const char *cause, const char *remedy)
{
    struct shell_result result = shell("%s" PTORTOISE " trace --tracer pt" TARGET, prefix);

    assert_int_equal(result.code, 1);
    assert_contains(result.err, cause);
    assert_contains(result.err, remedy);
    assert_contains(result.err, "--tracer soft");

    result = shell("%s" PTORTOISE " doctor", prefix);
    assert_int_equal(result.code, 0);
    assert_contains(result.out, cause);
    assert_contains(result.out, remedy);
    assert_contains(result.out, "will use the soft tracer");
}

static void assert_traced(const char *prefix)
{
    struct shell_result result = shell("%s" PTORTOISE " trace --tracer pt" TARGET, prefix);

    assert_contains(result.err, "(pt, ");
    assert_null(strstr(result.err, "warning"));
    assert_int_equal(result.code, 0);
}

static void a_virtual_machine_without_pt(void **state)
{
    (void)state;
    model_unload();
    assert_refused("", "this is a virtual machine", "bare-metal");
}

static void debians_paranoid_level(void **state)
{
    (void)state;
    kernel_set("perf_event_paranoid", "3");
    assert_refused(AS_USER, "perf_event_paranoid is 3", "sudo sysctl kernel.perf_event_paranoid=2");
    assert_string_equal(read_text("/proc/sys/kernel/perf_event_paranoid"), "3\n");
    assert_traced("");

    struct shell_result automatic = shell(AS_USER PTORTOISE " trace" TARGET);
    assert_int_equal(automatic.code, 0);
    assert_contains(automatic.err, "using the soft tracer: kernel.perf_event_paranoid is 3");

    kernel_set("perf_event_paranoid", "2");
    assert_traced(AS_USER);
}

static void a_seccomp_filter(void **state)
{
    (void)state;
    assert_refused(FIXTURES "/guest/forbid-perf ", "forbids perf_event_open", "--cap-add PERFMON");
}

static void another_user_of_pt(void **state)
{
    int whole_cpu = raw_event(raw_attr(), -1, OTHER_CPU);

    (void)state;
    assert_true(whole_cpu >= 0);
    assert_refused("", "Intel PT is busy", "perf record -a");
    close(whole_cpu);
    assert_traced("");
}

static void no_locked_memory(void **state)
{
    (void)state;
    kernel_set("perf_event_mlock_kb", "0");
    assert_refused("ulimit -l 32; " AS_USER, "no locked memory is left", "raise `ulimit -l`");
    assert_traced("ulimit -l 256; " AS_USER);
    assert_contains(shell("ulimit -l 256; " AS_USER PTORTOISE " doctor").out,
                    "can grow to 128 KiB only");
}

static void vmx(void **state)
{
    (void)state;
    model_set("vmx", 1);
    assert_refused("", "while VMX is on", "modprobe -r kvm_intel");
}

static void silence(void **state)
{
    (void)state;
    model_set("silent", 1);
    assert_refused("", "produced no packets", "doctor --selftest");
}

static void no_filter_ranges_cost_only_speed(void **state)
{
    (void)state;
    model_load("ranges=0");
    assert_traced(AS_USER);

    struct shell_result result = shell(AS_USER PTORTOISE " doctor");
    assert_contains(result.out, "no address ranges: libc is traced");
    assert_contains(result.out, "will use Intel PT");
}

static void ptrace_for_root_only(void **state)
{
    (void)state;
    kernel_set("yama/ptrace_scope", "2");
    assert_traced("");
    struct shell_result result = shell(AS_USER PTORTOISE " doctor");
    kernel_set("yama/ptrace_scope", "1");

    assert_int_equal(result.code, 1);
    assert_contains(result.out, "sudo sysctl kernel.yama.ptrace_scope=1");
    assert_contains(result.out, "No tracer works here");
    assert_traced(AS_USER);
}

/* Doctor says when a crash would start the helper, and this checks that against the kernel. */
static void a_core_pattern_helper(void **state)
{
    const char *witness = scratch_path("helper-ran"), *input = scratch_text("boom", "BOOM");

    (void)state;
    kernel_set("core_pattern", format("|/bin/mkdir %s", witness));
    kernel_set("core_pipe_limit", "1"); /* so that the kernel waits for it */
    for (int limited = 0; limited <= 1; limited++) {
        const char *prefix = limited ? "ulimit -c 0; " AS_USER : AS_USER;
        assert_int_equal(shell("%s" PTORTOISE " trace -i %s" TARGET, prefix, input).code, 2);
        assert_int_equal(access(witness, F_OK) == 0, limited);
        assert_contains(shell("%s" PTORTOISE " doctor", prefix).out,
                        limited ? "crashes go to /bin/mkdir" : "starts no helper");
    }
    kernel_set("core_pattern", "core");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        guest_test(a_virtual_machine_without_pt),
        guest_test(debians_paranoid_level),
        guest_test(a_seccomp_filter),
        guest_test(another_user_of_pt),
        guest_test(no_locked_memory),
        guest_test(vmx),
        guest_test(silence),
        guest_test(no_filter_ranges_cost_only_speed),
        guest_test(ptrace_for_root_only),
        guest_test(a_core_pattern_helper),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
