/* The causes and remedies for machines that the guest cannot play. */
#include <errno.h>

#include "base/memory.h"
#include "tests/support/test.h"
#include "trace/pt/machine.h"

#define INTEL .vendor = "GenuineIntel", .family = 6

static void each_reason_for_a_missing_device_has_its_remedy(void **state)
{
    static const struct {
        struct pt_machine machine;
        const char *cause, *remedy;
    } cases[] = {
        {{.vendor = "AuthenticAMD", .virtual_machine = true},
         "not Intel's (AuthenticAMD)",
         "Intel"},
        {{INTEL, .virtual_machine = true}, "virtual machine", "bare-metal"},
        {{INTEL, .model = 60}, "model 60", "Broadwell"},
        {{INTEL, .cpu_has_pt = true, .container = true}, "no intel_pt device", "container"},
        {{INTEL, .cpu_has_pt = true}, "no intel_pt device", "CONFIG_PERF_EVENTS"},
    };
    struct error err;

    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_int_equal(machine_explain_no_pmu(&cases[i].machine, &err), -1);
        assert_contains(err.cause, cases[i].cause);
        assert_contains(err.remedy, cases[i].remedy);
    }
}

static void a_refusal_is_blamed_only_on_what_can_cause_it(void **state)
{
    static const struct {
        struct pt_machine machine;
        int code;
        const char *cause, *remedy;
    } cases[] = {
        {{.paranoid = 4, .container = true}, EACCES, "paranoid is 4", "on the host"},
        {{.paranoid = 2}, EACCES, "Permission denied", "SELinux"},
        {{.paranoid = 3, .container = true}, EPERM, "container", "--cap-add"},
        {{.paranoid = 3}, EPERM, "not permitted", "set-uid"},
        {{.paranoid = 2}, EMFILE, "open files", "ulimit -n"},
        {{.paranoid = 3}, EINVAL, "Invalid argument", "doctor --selftest"},
    };
    struct error err;

    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_int_equal(machine_explain_open(&cases[i].machine, cases[i].code, &err), -1);
        assert_contains(err.cause, cases[i].cause);
        assert_contains(err.remedy, cases[i].remedy);
    }
}

static const char *cpuinfo(const char *field)
{
    return shell("sed -n 's/^%s[[:space:]]*: //p' /proc/cpuinfo | head -n 1", field).out;
}

static void the_cpu_is_the_one_that_linux_sees(void **state)
{
    struct pt_machine machine;

    (void)state;
    machine_inspect(&machine);
    assert_string_equal(format("%s\n", machine.vendor), cpuinfo("vendor_id"));
    assert_string_equal(format("%u\n", machine.family), cpuinfo("cpu family"));
    assert_string_equal(format("%u\n", machine.model), cpuinfo("model"));
    assert_string_equal(format("%u\n", machine.stepping), cpuinfo("stepping"));
    assert_int_equal(machine.virtual_machine, !shell("grep -qw hypervisor /proc/cpuinfo").code);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_reason_for_a_missing_device_has_its_remedy),
        cmocka_unit_test(a_refusal_is_blamed_only_on_what_can_cause_it),
        cmocka_unit_test(the_cpu_is_the_one_that_linux_sees),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
