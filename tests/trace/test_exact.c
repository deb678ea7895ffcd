/* The soft tracer's edges, in every mode and by both engines, against a single-stepper's. */
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

#include "base/affinity.h"
#include "base/file.h"
#include "doctor/stepper.h"
#include "run/edge_lines.h"
#include "run/runner.h"
#include "tests/trace/traced.h"

static bool is_traced(const char *name)
{
    static const char *const left_out[] = {"ld-linux", "libc.so", "libm.so", "libstdc++",
                                           "libgcc_s"};

    for (size_t i = 0; i < sizeof(left_out) / sizeof(left_out[0]); i++)
        if (strncmp(name, left_out[i], strlen(left_out[i])) == 0)
            return false;
    return true;
}

static void require_edges(const char *what, struct runner *runner, const struct run *run,
                          const char *expected)
{
    size_t count = 0;
    char *text = edge_lines(runner_edges(runner), run->hits, &count);

    if (run->quality != TRACE_COMPLETE)
        test_fail("%s: %s", what, runner_why_damaged(runner));
    if (strcmp(text, expected) != 0)
        test_fail("%s:\n%s", what,
                  shell("diff %s %s | head", scratch_text("stepped", expected),
                        scratch_text("traced", text))
                      .out);
    assert_true(count > 10);
    free(text);
}

static void require_mode(struct tracer_options options, struct bytes input,
                         const struct stepping *stepped)
{
    const char *what = format("%s %s, %s", file_name(options.target.argv[0]),
                              options.target.argv[1], exec_mode_name(options.exec_mode));
    struct risky_list *risky = NULL;
    struct runner *runner = NULL;
    struct error err;
    struct run run;

    assert_ok(risky_list_load(NULL, &risky, &err), &err);
    assert_ok(runner_open(&options, risky, &runner, &err), &err);
    /* The first run translates, and the fourth is one that is restored and not repeated. */
    for (int i = 0; i < 4; i++) {
        assert_ok(runner_run(runner, input, PATIENCE_MS, &run, &err), &err);
        require_edges(what, runner, &run, stepped->edges);
    }
    assert_true(runner_decode_with_libipt(runner, &run));
    require_edges(what, runner, &run, stepped->edges);
    if (WIFSIGNALED(stepped->wait_status))
        assert_int_equal(run.ending.outcome, OUTCOME_CRASHED);
    else if (run.ending.outcome != OUTCOME_CRASHED)
        assert_int_equal(run.ending.status, WEXITSTATUS(stepped->wait_status));
    assert_false(run.ending.outcome == OUTCOME_EXITED && run.ending.status != 0);
    runner_close(runner);
    risky_list_free(risky);
}

/* The command has one %s, for the input's path, or reads standard input. */
static void require_exact_on(const char *command, struct bytes input)
{
    const char *path = scratch_file("input", input.data, input.size);
    const char *mark = strstr(command, "%s");
    struct tracer_options options = {.kind = TRACER_SOFT, .target.input_path = mark ? path : NULL};
    struct stepping stepped;
    struct error err;

    options.target.argv = traced_argv(
        mark ? format("%.*s%s%s", (int)(mark - command), command, path, mark + 2) : command);
    assert_ok(stepper_run(options.target.argv, mark ? NULL : path, is_traced, &stepped, &err),
              &err);
    for (options.exec_mode = EXEC_SNAPSHOT; options.exec_mode <= EXEC_SPAWN; options.exec_mode++)
        require_mode(options, input, &stepped);
    free(stepped.edges);
}

static void require_exact(const char *command, const char *input)
{
    require_exact_on(command, (struct bytes){(uint8_t *)input, strlen(input)});
}

static void every_kind_of_executable(void **state)
{
    static const char *const programs[] = {"pie",        "non-pie", "static",
                                           "static-pie", "split",   "linked"};

    (void)state;
    for (size_t i = 0; i < sizeof(programs) / sizeof(programs[0]); i++) {
        require_exact(format("%s plain %%s", programs[i]), PLAIN_INPUT);
        require_exact(format("%s plain", programs[i]), CRASHING_INPUT);
    }
}

static void every_place_that_a_parser_runs_in(void **state)
{
    static const char *const habits[] = {"thread",     "fork",   "handler", "callback", "catch",
                                         "siglongjmp", "repair", "survive", "chdir"};

    (void)state;
    for (size_t i = 0; i < sizeof(habits) / sizeof(habits[0]); i++) {
        require_exact(format("linked %s %%s", habits[i]), PLAIN_INPUT);
        if (i > 0) /* a thread's crash cuts the others off anywhere */
            require_exact(format("pie %s %%s", habits[i]), CRASHING_INPUT);
    }
    require_exact("exceptions throw %s", PLAIN_INPUT);
}

static void after_exec(void **state)
{
    (void)state;
    require_exact("linked exec %s", PLAIN_INPUT);
    require_exact("static exec %s", CRASHING_INPUT);
    require_exact("non-pie spawn %s", PLAIN_INPUT);
}

static void libraries_that_are_loaded_late(void **state)
{
    const char *first = traced_path("liba-b.so"), *second = traced_path("libvariant.so");

    (void)state;
    require_exact(format("plugins dlopen %%s %s %s", first, second), PLAIN_INPUT);
    require_exact(format("plugins turns %%s %s %s %s", first, second, first), PLAIN_INPUT);
}

static void what_translators_get_wrong(void **state)
{
    static const char *const habits[] = {"odd", "vectors", "gs", "generated", "context"};

    (void)state;
    for (size_t i = 0; i < sizeof(habits) / sizeof(habits[0]); i++)
        require_exact(format("machine %s %%s", habits[i]), PLAIN_INPUT);
    require_exact("machine race %s", "abc");
}

static void rust(void **state)
{
    (void)state;
    require_exact("parser-rust %s", PLAIN_INPUT);
}

/* Go's scheduler never takes the same path twice, but each byte is one call of `consume`. */
static void go(void **state)
{
    const char *program = traced_path("parser-go");
    const char *address =
        shell("nm %s | sed -n 's/^0*\\(.*\\) T main.consume$/\\1/p' | tr -d '\\n'", program).out;
    struct shell_result result = shell(PTORTOISE " trace --tracer soft --repeat 3 -i %s -- %s @@ | "
                                                 "awk '$2 == \"parser-go+0x%s\" { print $3 }'",
                                       scratch_text("input", PLAIN_INPUT), program, address);

    (void)state;
    assert_string_equal(result.out, format("%zu\n", strlen(PLAIN_INPUT)));
    assert_null(strstr(result.err, "warning"));
}

static void readelf(void **state)
{
    struct bytes object;
    struct error err;

    (void)state;
    const char *source = scratch_text("small.s", ".globl f\nf: call g\n.data\n.quad f\n");
    assert_int_equal(shell("as -o %s.o %s", source, source).code, 0);
    assert_ok(file_read(format("%s.o", source), MAX_INPUT_SIZE, &object, &err), &err);
    require_exact_on("/usr/bin/readelf -a %s", object);
    free(object.data);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_kind_of_executable),
        cmocka_unit_test(every_place_that_a_parser_runs_in),
        cmocka_unit_test(after_exec),
        cmocka_unit_test(libraries_that_are_loaded_late),
        cmocka_unit_test(what_translators_get_wrong),
        cmocka_unit_test(rust),
        cmocka_unit_test(go),
        cmocka_unit_test(readelf),
    };

    struct error ignored;

    affinity_pin(sched_getcpu(), &ignored); /* a step is much faster within one core */
    /* The soft tracer refuses rseq, which a static program's own start-up would show. */
    setenv("GLIBC_TUNABLES", "glibc.pthread.rseq=0", 1);
    setenv("LC_ALL", "C", 1);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
