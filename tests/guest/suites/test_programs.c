/* `trace --tracer pt` prints what `--tracer soft` prints. One row adds a case, or a mode. */
#include <string.h>

#include "base/memory.h"
#include "tests/guest/suites/guest.h"

#define DIR FIXTURES "/traced/"
#define CRASHED 2
#define TIMED_OUT 3

static const char *const exec_modes[] = {"snapshot", "fork", "spawn"};

/* Kinds of CPU, and of bad luck, as parameters of the model. */
static const char *const other_cpus[] = {
    "ranges=0 psb_periods=0 multiple_entries=0", /* Broadwell */
    "ranges=1 psb_on_enable=1 interrupt_every=1",
};

enum flag {
    EVERYWHERE = 1, /* as root too, and on the other CPUs */
    CRASHES = 2,    /* on the input "BOOM" */
    SURVIVES = 4,
    STAYS_FILTERED = 16, /* though it calls exec */
    BY_FILE = 8,         /* with the filters of Linux 5.15 too */
};

static struct program {
    const char *name;
    const char *options_and_command;
    const char *parser; /* the module that must have edges */
    unsigned flags;
} programs[] = {
    {"pie", DIR "pie plain @@", "pie", EVERYWHERE | CRASHES},
    {"non_pie", DIR "non-pie plain", "non-pie", 0},
    {"static", DIR "static plain @@", "static", EVERYWHERE},
    {"static_pie", DIR "static-pie plain @@", "static-pie", 0},
    {"shared_library", DIR "linked plain @@", "libparser.so", EVERYWHERE | BY_FILE},
    {"one_module_of_two", "--module libparser " DIR "linked plain @@", "libparser.so", 0},
    {"threads", DIR "pie thread @@", "pie", EVERYWHERE | CRASHES},
    {"forked_child", DIR "pie fork @@", "pie", EVERYWHERE | CRASHES},
    {"signal_handler", DIR "pie handler @@", "pie", EVERYWHERE | CRASHES},
    {"callback", DIR "pie callback @@", "pie", 0},
    {"siglongjmp", DIR "pie siglongjmp @@", "pie", 0},
    {"repaired_fault", DIR "pie repair @@", "pie", 0},
    {"caught_fault", DIR "pie catch @@", "pie", CRASHES},
    {"caught_fault_on_own_stack", DIR "pie catch-altstack @@", "pie", CRASHES},
    {"survived_fault", DIR "pie survive @@", "pie", SURVIVES},
    {"closed_descriptors", DIR "pie close @@", "pie", 0},
    {"generated_code", DIR "machine generated @@", "machine", EVERYWHERE},
    {"heap_guard", "--heap-guard always " DIR "pie plain @@", "pie", 0},
    {"exception", DIR "exceptions throw @@", "libparser.so", 0},
    {"rust", DIR "parser-rust @@", "parser-rust", CRASHES},
    {"exec", DIR "pie exec @@", "pie", CRASHES},
    {"spawned_child", DIR "pie spawn @@", "pie", CRASHES},
    {"launcher_script", DIR "launcher.sh plain @@", "pie", CRASHES | STAYS_FILTERED},
    {"more_libraries_than_ranges",
     DIR "plugins dlopen @@ " DIR "liba-b.so " DIR "libvariant.so " DIR "libparser.so",
     "libvariant.so", 0},
    {"named_late_library", "--module liba-b.so " DIR "plugins dlopen @@ " DIR "liba-b.so",
     "liba-b.so", 0},
    {"libraries_in_turn", DIR "plugins turns @@ " DIR "liba-b.so " DIR "libvariant.so",
     "libvariant.so", EVERYWHERE},
};

static struct shell_result trace(const char *user, const char *options, const char *input,
                                 const char *command)
{
    return shell("%s" PTORTOISE " trace -t 60000 -i %s %s %s", user, scratch_text("input", input),
                 options, command);
}

static void assert_same(struct shell_result pt, struct shell_result soft, const char *how)
{
    if (pt.code != soft.code || strstr(pt.err, "warning") || !strstr(pt.err, "(pt, "))
        test_fail("%s: pt exits with %d and soft with %d\n%s%s", how, pt.code, soft.code, pt.err,
                  soft.err);
    if (strcmp(pt.out, soft.out) != 0)
        test_fail(
            "%s: the edges differ\n%.2000s", how,
            shell("diff %s %s", scratch_text("pt", pt.out), scratch_text("soft", soft.out)).out);
}

static size_t trace_size(struct shell_result result)
{
    return strtoul(strstr(result.err, " edges from ") + strlen(" edges from "), NULL, 10);
}

static void edges_equal_those_of_soft(void **state)
{
    const struct program *program = *state;
    const char *command = program->options_and_command, *input = "some (input) 12, 345";
    struct shell_result soft = trace("", "--tracer soft", input, command);
    size_t filtered_size = 0;

    assert_int_equal(soft.code, 0);
    assert_contains(soft.out, format(" %s+0x", program->parser));
    /* Later runs show what earlier ones left behind. */
    for (size_t i = 0; i < COUNT_OF(exec_modes); i++) {
        const char *options = format("--tracer pt --repeat 3 --exec %s", exec_modes[i]);
        struct shell_result pt = trace(AS_USER, options, input, command);
        assert_same(pt, soft, exec_modes[i]);
        filtered_size = trace_size(pt);
        if (program->flags & STAYS_FILTERED)
            assert_true(filtered_size < 2 * trace_size(soft) + 4096);
    }
    /* Only the verdict: how far other threads get before a crash is up to the scheduler. */
    if (program->flags & (CRASHES | SURVIVES))
        assert_int_equal(trace(AS_USER, "--tracer pt", "BOOM", command).code,
                         program->flags & CRASHES ? CRASHED : 0);
    if (program->flags & BY_FILE) {
        model_set("no_address_filters", 1);
        struct shell_result pt = trace(AS_USER, "--tracer pt --repeat 2", input, command);
        assert_same(pt, soft, "by file");
        assert_true(trace_size(pt) < 2 * filtered_size);
        model_set("no_address_filters", 0);
    }
    if (!(program->flags & EVERYWHERE))
        return;
    assert_same(trace("", "", input, command), soft, "as root");
    for (size_t i = 0; i < COUNT_OF(other_cpus); i++) {
        model_load(other_cpus[i]);
        assert_same(trace(AS_USER, "--tracer pt", input, command), soft, other_cpus[i]);
    }
}

static void a_path_may_hold_what_a_filter_by_file_cannot(void **state)
{
    const char *command = format("'%s' plain", scratch_path("a b,c"));

    (void)state;
    assert_int_equal(shell("cp " DIR "pie '%s'", scratch_path("a b,c")).code, 0);
    assert_same(trace(AS_USER, "--tracer pt", "x", command),
                trace("", "--tracer soft", "x", command), "blank and comma");
}

static void a_run_that_overflows_is_repeated(void **state)
{
    const char *command = DIR "pie plain @@", *input = "some (input) 12, 345";
    struct shell_result soft = trace("", "--tracer soft", input, command);

    (void)state;
    model_set("overflow_every", 50);
    model_set("overflows", 1);
    assert_same(trace("", "--tracer pt", input, command), soft, "one overflow");
    assert_int_equal(model_get("overflows"), 0);

    model_set("overflows", 1000);
    assert_contains(trace("", "--tracer pt", input, command).err, "the trace is gapped");
}

static void a_hang_ends_with_the_edges_so_far(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(exec_modes); i++) {
        const char *options = format("--tracer pt --exec %s -t 2000", exec_modes[i]);
        struct shell_result pt = trace(AS_USER, options, "x", DIR "pie spin @@");
        assert_int_equal(pt.code, TIMED_OUT);
        assert_contains(pt.out, " pie+0x");
        assert_null(strstr(pt.err, "warning"));
    }
}

/* Go's scheduler never takes the same path twice, but each byte is one call of `consume`. */
static void go_is_counted_exactly(void **state)
{
    const char *input = "some (input) 12, 345";
    const char *symbol = shell("readelf -sW " DIR "parser-go | grep ' main.consume$'").out;
    struct shell_result pt = trace(AS_USER, "--tracer pt", input, DIR "parser-go @@");

    (void)state;
    assert_int_equal(pt.code, 0);
    assert_null(strstr(pt.err, "warning"));
    assert_contains(pt.out, format(" parser-go+0x%lx %zu\n",
                                   strtoul(strchr(symbol, ':') + 1, NULL, 16), strlen(input)));
}

int main(int argc, char **argv)
{
    enum {
        N_FIXED = 4
    };
    struct CMUnitTest tests[N_FIXED + COUNT_OF(programs)] = {
        guest_test(a_path_may_hold_what_a_filter_by_file_cannot),
        guest_test(a_run_that_overflows_is_repeated),
        guest_test(a_hang_ends_with_the_edges_so_far),
        guest_test(go_is_counted_exactly),
    };

    for (size_t i = 0; i < COUNT_OF(programs); i++)
        tests[N_FIXED + i] = (struct CMUnitTest){programs[i].name, edges_equal_those_of_soft,
                                                 guest_reset, NULL, &programs[i]};
    /* The soft tracer denies restartable sequences, which shows in a static program's start. */
    setenv("GLIBC_TUNABLES", "glibc.pthread.rseq=0", 1);
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
