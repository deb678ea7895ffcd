/* What the report learns by running the queue: blocks, untaken branches and their tokens. */
#include <stdio.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "tests/report/campaigns.h"

/* Where the linker puts a program that is not position-independent. */
#define LOAD_ADDRESS 0x400000
#define SPAN 0x4000

static void step_through(const char *input, bool executed[SPAN])
{
    struct user_regs_struct registers;
    int status;
    pid_t child = fork();

    if (child == 0) {
        ptrace(PTRACE_TRACEME, 0, NULL, NULL);
        execl(GATES, GATES, input, NULL);
        _exit(127);
    }
    while (waitpid(child, &status, 0) == child && WIFSTOPPED(status)) {
        assert_int_equal(ptrace(PTRACE_GETREGS, child, NULL, &registers), 0);
        if (registers.rip - LOAD_ADDRESS < SPAN)
            executed[registers.rip - LOAD_ADDRESS] = true;
        assert_int_equal(ptrace(PTRACE_SINGLESTEP, child, NULL, NULL), 0);
    }
    assert_int_equal(status, 0);
}

static void test_drcov_holds_the_blocks_that_single_stepping_sees(void **state)
{
    const char *out = campaign_of_seed("drcov", "open <sesame>", ""), *path = scratch_path("cov");
    static bool executed[SPAN], covered[SPAN];
    struct bytes file;
    struct error err;

    (void)state;
    page_of(out, format("--drcov %s", path));
    step_through(scratch_text("input", "open <sesame>"), executed);
    assert_ok(file_read(path, 1 << 20, &file, &err), &err);
    char *text = (char *)file.data, *table;
    assert_contains(text,
                    "DRCOV VERSION: 2\nDRCOV FLAVOR: drcov\nModule Table: version 2, count 1\n");
    assert_contains(text, "/report/gates\nBB Table: ");
    size_t count = strtoul(strstr(text, "BB Table: ") + strlen("BB Table: "), &table, 10);
    table += strlen(" bbs\n");
    assert_int_equal(text + file.size - table, count * 8);
    for (size_t i = 0; i < count; i++) {
        struct {
            uint32_t start;
            uint16_t size, module;
        } block;
        memcpy(&block, table + i * 8, 8);
        assert_int_equal(block.module, 0);
        assert_in_range(block.start + block.size, 1, SPAN);
        if (!executed[block.start])
            test_fail("the block at +0x%x did not run", block.start);
        memset(covered + block.start, true, block.size);
    }
    for (unsigned at = 0; at < SPAN; at++)
        if (executed[at] && !covered[at])
            test_fail("+0x%x ran, and is in no block", at);
    assert_true(count > 20);
    free(file.data);
}

static const char *frontier_of(const char *out)
{
    return part_of(part_of(page_of(out, ""), "id=\"frontier\"", "</section>"), "<tbody>",
                   "</tbody>");
}

static void test_untaken_branches_are_ranked_and_name_their_tokens(void **state)
{
    const char *rows = frontier_of(campaign_of_seed("frontier", "plain", ""));
    const char *first = part_of(rows, "<tr>", "</tr>");

    (void)state;
    assert_contains(first, "<code>main</code>");
    assert_contains(first, " equal to 0xfe224b50");
    /* The token, then three risky calls and one loop. */
    assert_contains(first, "<code>&#34;PK\\&#34;\\xfe&#34;</code></td><td><code>behind_magic</code>"
                           "</td><td class=\"n\">3</td><td class=\"n\">1</td>");
    assert_contains(first, "id:000000");
    assert_contains(part_of(rows, "a match in strcmp", "</tr>"),
                    "&#34;open &#60;sesame&#62;&#34;</code></td><td><code>behind_word<");
    assert_contains(part_of(rows, "case 0x6f of a switch", "</tr>"),
                    "&#34;o&#34;</code></td><td><code>behind_case<");
    assert_null(strstr(rows, "case 0x70 "));
}

static void test_instances_add_up_each_under_its_own_command(void **state)
{
    const char *out = campaign_of_seed("several", "plain", "-S one");

    (void)state;
    campaign_of_seed("several", "PK\"\xfe", "-S two");
    const char *rows = frontier_of(out);
    assert_null(strstr(rows, "behind_magic</code></td><td class"));
    assert_contains(rows, "behind_word");

    campaign_of_seed("several", "plain", "-S three -- " GATES " @@ 'open <sesame>'");
    const char *page = page_of(out, "");
    assert_contains(page, "3 instances");
    assert_contains(part_of(page, "<tr><td><code>behind_word<", "</tr>"), ">100%");
    assert_contains(part_of(page, "<tr><td><code>behind_case<", "</tr>"), ">0%");
    assert_null(strstr(page_of(format("%s/one", out), ""), "<td>two</td>"));
}

static void test_a_changed_or_missing_program_is_a_notice(void **state)
{
    const char *copy = scratch_path("copy");

    (void)state;
    assert_int_equal(shell("cp " GATES " %s", copy).code, 0);
    const char *out = campaign_of_seed("moved", "plain", format("-- %s @@", copy));
    assert_null(strstr(page_of(out, ""), "class=\"notice\""));
    shell("echo >>%s", copy);
    assert_contains(page_of(out, ""), "copy has changed since the campaign");
    shell("rm %s", copy);
    const char *page = page_of(out, "");
    assert_contains(page, "could not be run, so its coverage is missing");
    assert_contains(page, "aria-label=\"Edges\"");

    struct shell_result result = shell(PTORTOISE " report --drcov %s/cov %s", out, out);
    assert_int_equal(result.code, 1);
    assert_contains(result.err, "no input of the queue gave any coverage");
}

/* Returns the page that was written while the campaign ran. */
static const char *report_while_running(const char *name, const char *options)
{
    const char *out = scratch_path(name);
    struct shell_result result =
        shell("AFL_NO_AFFINITY=1 " PTORTOISE " fuzz --tracer soft -V 120 -i %s -o %s %s >&2 & "
              "until [ -e %s/default/fuzzer_stats ]; do kill -0 $! || exit 9; sleep 0.05; "
              "done; " PTORTOISE " report -o - %s; kill $! && wait $!",
              scratch_text("seed", "plain"), out, options, out, out);

    assert_int_equal(result.code, 0);
    assert_contains(result.out, "<td>default</td><td>running</td>");
    assert_contains(page_of(out, ""), "id=\"coverage\"");
    return result.out;
}

static void test_a_running_campaign_is_reported_and_not_disturbed(void **state)
{
    const char *fixed = scratch_path("fixed");

    (void)state;
    assert_contains(report_while_running("running", "-- " GATES " @@"), "id=\"coverage\"");
    const char *page = report_while_running("named", format("-f %s -- " GATES " %s", fixed, fixed));
    assert_contains(page, "id=\"coverage\"");
    page = report_while_running("unnamed",
                                format("-f %s -- /bin/sh -c 'exec " GATES " %s'", fixed, fixed));
    assert_contains(page, "id=\"coverage\"");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_drcov_holds_the_blocks_that_single_stepping_sees),
        cmocka_unit_test(test_untaken_branches_are_ranked_and_name_their_tokens),
        cmocka_unit_test(test_instances_add_up_each_under_its_own_command),
        cmocka_unit_test(test_a_changed_or_missing_program_is_a_notice),
        cmocka_unit_test(test_a_running_campaign_is_reported_and_not_disturbed),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
