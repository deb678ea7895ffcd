/* `ptortoise doctor` on this machine, and its remarks on settings that this machine lacks. */
#include <sched.h>
#include <unistd.h>

#include "base/rng.h"
#include "doctor/bug_report.h"
#include "doctor/selftest.h"
#include "doctor/settings.h"
#include "tests/support/test.h"
#include "trace/pt/pmu.h"

static void the_selftest_passes_and_leaves_only_its_report(void **state)
{
    const char *folder = scratch_path("work");
    struct shell_result result = shell("program=$PWD/" PTORTOISE
                                       "; mkdir %s && cd %s && TMPDIR=. $program doctor --selftest",
                                       folder, folder);

    (void)state;
    assert_contains(result.out, "The self-test passed");
    assert_int_equal(result.code, 0);
    assert_contains(result.out, "ok     soft, fork ");
    assert_contains(result.out, "ok     soft, speed ");
    assert_string_equal(shell("ls -A %s", folder).out, "ptortoise-selftest.txt\n");

    const char *report = read_text(format("%s/ptortoise-selftest.txt", folder));
    assert_contains(report, format("Linux %s", shell("uname -r | tr -d '\\n'").out));
    assert_contains(report, "all as single-stepped");
}

static void mistakes_are_named(void **state)
{
    static const char *const cases[][2] = {
        {"extra", "'extra' is not an option"},
        {"-o file", "-o names the report of --selftest"},
        {"--selftest -o /nonexistent/file", "cannot write the report to /nonexistent/file"},
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct shell_result result = shell(PTORTOISE " doctor %s", cases[i][0]);
        assert_int_equal(result.code, 1);
        assert_contains(result.err, cases[i][1]);
    }
}

static void without_pt_the_cause_is_named_and_soft_is_offered(void **state)
{
    struct tracer_options options = {.kind = TRACER_AUTO};
    struct error err;
    char why[64] = "stale";

    (void)state;
    if (access(PMU_FOLDER, F_OK) == 0)
        skip();
    struct shell_result result = shell(PTORTOISE " trace --tracer pt -- true");
    assert_int_equal(result.code, 1);
    assert_contains(result.err, "Intel PT");
    assert_contains(result.err, "--tracer soft");
    assert_contains(shell(PTORTOISE " doctor").out, "\nno     Intel PT ");

    assert_ok(selftest_vet_pt(&options, why, sizeof(why), &err), &err);
    assert_int_equal(options.kind, TRACER_AUTO);
    assert_string_equal(why, "");
}

static const char *remarks_with(const char *file, const char *content)
{
    static unsigned n_roots;
    const char *root = format("root%u", n_roots++), *text = "";
    struct diagnosis diagnosis = {0};

    scratch_text(format("%s/%s", root, file), content);
    settings_check_others(&diagnosis, scratch_path(root));
    for (size_t i = 0; i < diagnosis.remarks.count; i++) {
        char *row = remark_text(&diagnosis.remarks.items[i]);
        text = format("%s%s", text, row);
        free(row);
    }
    diagnosis_free(&diagnosis);
    return text;
}

static void slow_or_strict_settings_get_a_remedy(void **state)
{
    cpu_set_t allowed, one;

    (void)state;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    sched_getaffinity(0, sizeof(allowed), &allowed);
    sched_setaffinity(0, sizeof(one), &one);
    const char *governor =
        format("sys/devices/system/cpu/cpu%d/cpufreq/scaling_governor", sched_getcpu());
    assert_contains(remarks_with(governor, "powersave\n"), "note   governor       powersave");
    assert_contains(remarks_with(governor, "powersave\n"), "echo performance | sudo tee");
    assert_contains(remarks_with(governor, "performance\n"), "ok     governor       performance");
    sched_setaffinity(0, sizeof(allowed), &allowed);

    assert_contains(remarks_with("proc/sys/kernel/yama/ptrace_scope", "1\n"), "ok     ptrace");
    assert_contains(remarks_with("proc/sys/kernel/yama/ptrace_scope", "3\n"), "reboot");
    assert_contains(remarks_with("proc/sys/kernel/core_pattern", "@/run/\033[2Jdump x\n"),
                    "crashes go to /run/?[2Jdump, ");
}

static void files_in_the_evidence_can_be_restored(void **state)
{
    struct rng rng = {1};
    uint8_t bytes[200];

    (void)state;
    for (size_t i = 0; i < sizeof(bytes); i++)
        bytes[i] = (uint8_t)rng_next(&rng);
    for (size_t size = 112; size <= 116; size++) {
        const char *path = scratch_file("evidence/trace.pt", bytes, size);
        char *evidence = bug_report_evidence("a\n", "b\n", scratch_path("evidence"));
        assert_contains(
            evidence, format("begin-base64 644 trace.pt\n%s====\n", shell("base64 %s", path).out));
        free(evidence);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_selftest_passes_and_leaves_only_its_report),
        cmocka_unit_test(mistakes_are_named),
        cmocka_unit_test(without_pt_the_cause_is_named_and_soft_is_offered),
        cmocka_unit_test(slow_or_strict_settings_get_a_remedy),
        cmocka_unit_test(files_in_the_evidence_can_be_restored),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
