/* Probes of a program whose operands are known. nm says where its points are. */
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/support/test.h"
#include "trace/probe/probe.h"

#define PROBED FIXTURES "/magic/probed"
#define PATIENT_MS 60000
#define NONE INSN_NO_REGISTER

static const char input[] = "abcd\x02\0\0\0ijklmnop and more";
static struct probe_log found;
static struct target options;
static enum exec_mode exec_mode;
static struct probe_plan plan;

static uint64_t address_of(const char *symbol)
{
    return strtoull(shell("nm " PROBED " | grep -w %s", symbol).out, NULL, 16);
}

/* The linker puts a PIE's code at its offset in the file. */
static struct probe_point point_at(const char *label, struct probe_point point)
{
    point.vaddr = point.file_offset = address_of(label);
    return point;
}

static struct operand in_register(int number)
{
    return (struct operand){.kind = OPERAND_REGISTER, (int8_t)number, NONE};
}

static struct probe_point values_point(void)
{
    const struct operand memory = {4, OPERAND_MEMORY, RSI, .index = NONE};

    return point_at(
        "at_values",
        (struct probe_point){.operands = {in_register(RDI), memory}, PROBE_VALUES, .width = 4});
}

static int reset(void **state)
{
    (void)state;
    options = (struct target){.writable = scratch_writable()};
    exec_mode = EXEC_AUTO;
    plan = (struct probe_plan){.max_hits_each = 1000, .max_readings = 1000, PATIENT_MS};
    return 0;
}

/* Runs twice, to show that a probe can be used again. Returns what the program wrote. */
static long probe(const char *mode, struct probe_point point)
{
    const char *result = scratch_path("result");
    char *argv[] = {PROBED, (char *)mode, (char *)result, NULL};
    char *path = realpath(PROBED, NULL);
    const char *paths[] = {NULL, path};
    struct probe_plan full = plan;
    struct target command = options;
    struct error err;

    command.argv = argv;
    point.module = 1;
    full.paths = paths;
    full.n_paths = COUNT_OF(paths);
    full.points = &point;
    full.n_points = 1;
    struct prober *prober =
        prober_create(&(struct tracer_options){command, .exec_mode = exec_mode});
    for (int i = 0; i < 2; i++) {
        unlink(result);
        assert_ok(
            probe_run(prober, &full, (struct bytes){(uint8_t *)input, sizeof(input)}, &found, &err),
            &err);
    }
    prober_close(prober);
    free(path);
    return strtol(read_text(result), NULL, 10);
}

static void assert_reading(size_t index, int side, const void *data, size_t size)
{
    assert_true(index < found.readings.count);
    assert_int_equal(found.readings.items[index].size[side], size);
    assert_memory_equal(found.readings.items[index].data[side], data, size);
}

static void reads_each_hit_after_the_input_is_touched(void **state)
{
    (void)state;
    assert_int_equal(probe("5", values_point()), 6);
    assert_int_equal(found.readings.count, 5);
    for (uint32_t i = 0; i < 5; i++) {
        assert_int_equal(found.readings.items[i].nth, i);
        assert_reading(i, 0, &i, 4);
        assert_reading(i, 1, input + 4, 4);
    }
    assert_false(found.timed_out);
}

static void reads_vectors_and_pointees(void **state)
{
    const struct operand constant = {address_of("sixteen"), OPERAND_RIP_RELATIVE, NONE,
                                     .index = NONE};

    (void)state;
    probe("1", point_at("at_vectors", (struct probe_point){.operands = {in_register(3), constant},
                                                           PROBE_VECTORS,
                                                           .width = 16}));
    assert_reading(0, 0, input, 16);
    assert_reading(0, 1, "0123456789abcdef", 16);

    /* The loop's counter serves as a length, and as a pointer that is not valid. */
    assert_int_equal(
        probe("4", point_at("at_call",
                            (struct probe_point){.operands = {in_register(RSI), in_register(RDI)},
                                                 PROBE_POINTEES,
                                                 .length = RDI})),
        5);
    assert_reading(3, 0, "abc", 3);
    assert_int_equal(found.readings.items[3].size[1], 0);
}

static void lets_a_hot_loop_go(void **state)
{
    (void)state;
    plan.max_hits_each = 7;
    assert_int_equal(probe("3000000", values_point()), 3000001);
    assert_int_equal(found.readings.count, 7);
    plan.max_readings = 3;
    assert_int_equal(probe("3000000", values_point()), 3000001);
    assert_int_equal(found.readings.count, 3);
}

static void follows_threads_and_children(void **state)
{
    (void)state;
    assert_int_equal(probe("threads", values_point()), 4 * 201);
    assert_int_equal(found.readings.count, 4 * 200);
    for (size_t i = 0; i < found.readings.count; i++)
        assert_reading(i, 1, input + 4, 4);

    assert_int_equal(probe("child", values_point()), 40);
    assert_int_equal(found.readings.count, 1);
    assert_reading(0, 0, &(uint32_t){77}, 4);
}

/* No fork can serve such a program, and its thread is there before the probe. */
static void follows_a_thread_from_before_the_entry_point(void **state)
{
    (void)state;
    assert_int_equal(probe("early-thread", values_point()), 201);
    assert_int_equal(found.readings.count, 200);
}

static void starts_the_program_once_unless_told_to_spawn(void **state)
{
    (void)state;
    assert_int_equal(probe("starts", values_point()), 1);
    unlink(scratch_path("result.starts"));
    exec_mode = EXEC_SPAWN;
    assert_int_equal(probe("starts", values_point()), 2);
}

/* The fixture sums up the flags that each instruction leaves, for operands at all the limits. */
static void leaves_the_flags_that_the_cpu_would(void **state)
{
    static const char *const labels[] = {"at_cmp8",    "at_cmp16", "at_cmp32",  "at_cmp64",
                                         "at_cmp_imm", "at_test8", "at_test64", "at_sub"};

    (void)state;
    shell("printf x | " PROBED " flags %s", scratch_path("result"));
    long native = strtol(read_text(scratch_path("result")), NULL, 10);
    for (size_t i = 0; i < COUNT_OF(labels); i++) {
        struct probe_point point = {.operands = {in_register(RDI), in_register(RSI)}, .width = 8};
        assert_int_equal(probe("flags", point_at(labels[i], point)), native);
        assert_int_equal(found.readings.count, 14 * 14);
    }
}

static void passes_signals_and_foreign_traps_on(void **state)
{
    (void)state;
    assert_int_equal(probe("signals", values_point()), 1000 * SIGTRAP + 201);
    assert_true(found.readings.count >= 200);
}

static void obeys_the_memory_limit(void **state)
{
    (void)state;
    options.memory_limit_mb = 300;
    assert_int_equal(probe("limit", values_point()), (300 << 20) + AGENT_END - AGENT_BASE);
}

static void leaves_no_process_however_it_ends(void **state)
{
    static const char *const modes[] = {"stray", "stray-crash", "stray-orphan", "stray-hang"};

    (void)state;
    for (size_t i = 0; i < COUNT_OF(modes); i++) {
        bool hangs = strcmp(modes[i], "stray-hang") == 0;
        plan.timeout_ms = hangs ? 1000 : PATIENT_MS;
        long stray = probe(modes[i], values_point());
        assert_true(stray > 0);
        /* With the supervisor dead, collecting it is up to init. */
        assert_string_equal(shell("grep -s ^State /proc/%ld/status | grep -v zombie", stray).out,
                            "");
        assert_int_equal(found.timed_out, hangs);
        assert_int_equal(found.readings.count, 1);
    }
}

static void collects_no_child_of_the_caller(void **state)
{
    pid_t child = fork();
    int status = 0;

    (void)state;
    if (child == 0)
        _exit(9);
    probe("1", values_point());
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(WEXITSTATUS(status), 9);
}

static void names_a_missing_program(void **state)
{
    struct error err;

    (void)state;
    options.argv = (char *const[]){"no-such-program", NULL};
    struct prober *prober = prober_create(&(struct tracer_options){.target = options});
    assert_int_equal(probe_run(prober, &plan, (struct bytes){0}, &found, &err), -1);
    assert_contains(err.cause, "no-such-program");
    prober_close(prober);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(reads_each_hit_after_the_input_is_touched, reset),
        cmocka_unit_test_setup(reads_vectors_and_pointees, reset),
        cmocka_unit_test_setup(lets_a_hot_loop_go, reset),
        cmocka_unit_test_setup(follows_threads_and_children, reset),
        cmocka_unit_test_setup(follows_a_thread_from_before_the_entry_point, reset),
        cmocka_unit_test_setup(starts_the_program_once_unless_told_to_spawn, reset),
        cmocka_unit_test_setup(leaves_the_flags_that_the_cpu_would, reset),
        cmocka_unit_test_setup(passes_signals_and_foreign_traps_on, reset),
        cmocka_unit_test_setup(obeys_the_memory_limit, reset),
        cmocka_unit_test_setup(leaves_no_process_however_it_ends, reset),
        cmocka_unit_test_setup(collects_no_child_of_the_caller, reset),
        cmocka_unit_test_setup(names_a_missing_program, reset),
    };
    int failed = cmocka_run_group_tests(tests, NULL, NULL);

    array_free(&found.readings);
    return failed;
}
