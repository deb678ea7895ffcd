/*
 * Errors that take no edge of their own, which only checks in the campaign's own runs can find.
 * Valgrind is the oracle.
 */
#include <string.h>

#include "base/memory.h"
#include "fuzz/findings/rotation.h"
#include "tests/support/campaigns.h"

#define RARE FIXTURES "/guard/rare"
#define ONE_IN " 200"

static const char *fuzz(const char *variables, const char *options, const char *error)
{
    const char *out = fresh_path("out");
    struct shell_result result = shell(
        "%s " FUZZ " --tracer soft -s 1 -t 5000 -E 5000 %s -i %s -o %s -- " RARE " @@ %s" ONE_IN,
        variables, options, FOLDER_OF("hello, world 123\n"), out, error);

    if (result.code != 0)
        test_fail("the campaign on %s failed:\n%s", error, result.err);
    assert_string_equal(stat_text(format("%s/default", out), "stability"), "100.00%");
    return format("%s/default", out);
}

/* One line for each bug, sorted. */
static const char *faults(const char *instance)
{
    return shell(PTORTOISE " triage --tracer soft %s | sed -n 's/^  fault  *//p' | sort", instance)
        .out;
}

static const char *last_crash(const char *instance)
{
    return shell("ls -d %s/crashes/id* | tail -1 | tr -d '\\n'", instance).out;
}

static const char *valgrind(const char *options, const char *input, const char *error)
{
    return shell("valgrind -q %s " RARE " %s %s" ONE_IN, options, input, error).err;
}

static int reproduce_last(const char *instance)
{
    return shell("cd / && tail -1 %s/crashes/README.txt | sh", instance).code;
}

static void finds_each_kind_in_some_layout(void **state)
{
    static const char *const cases[][3] = {
        {"read_after", "read of 1 byte at offset 13 of a block of 13 bytes\n", "Invalid read"},
        {"write_freed", "write of 1 byte at offset 12 of a freed block of 13 bytes\n",
         "Invalid write"},
        {"write_before", "write of 1 byte at offset -1 of a block of 13 bytes\n", NULL},
        {"read_before", "read of 1 byte at offset -1 of a block of 13 bytes\n", NULL},
        {"read_freed", "read of 1 byte at offset 12 of a freed block of 13 bytes\n", NULL},
        {"in_early_block", "read of 1 byte at offset 13 of a block of 13 bytes\n", NULL},
        {"endless_string", "of a block of 13 bytes\n", "uninitialised"},
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        /* Only one run in 16 shows a read after free. */
        const char *instance = fuzz("", "-E 30000", cases[i][0]);
        assert_contains(faults(instance), cases[i][1]);
        assert_int_equal(count_files(instance, "queue/id*"), 1);
        assert_true(reproduce_last(instance) > 128);
        if (cases[i][2])
            assert_contains(valgrind("", last_crash(instance), cases[i][0]), cases[i][2]);
    }
}

static void does_so_without_guard_regions(void **state)
{
    (void)state;
    assert_contains(faults(fuzz("PTORTOISE_NO_GUARD_REGIONS=1", "", "read_after")), "offset 13");
    assert_contains(
        faults(fuzz("PTORTOISE_NO_GUARD_REGIONS=1", "--exec fork -E 1000", "write_freed")),
        "freed block");
}

static void an_error_in_every_run_hides_no_other(void **state)
{
    static const char *const cases[][2] = {
        {"behind_read", "write of 1 byte at offset 13 of a block of 13 bytes\n"},
        {"behind_read_of_same_block", "write at offset 13 of a block of 13 bytes, noticed later\n"},
        {"behind_early_read", "write of 1 byte at offset 12 of a freed block of 13 bytes\n"},
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *instance = fuzz("", "-E 2000", cases[i][0]);
        assert_string_equal(
            faults(instance),
            format("read of 1 byte at offset 13 of a block of 13 bytes\n%s", cases[i][1]));
        /* The command goes past the first error too. */
        assert_true(reproduce_last(instance) > 128);
        assert_contains(shell("cat %s/crashes/README.txt", instance).out, "-0-10-0");
    }
}

static void a_rare_error_hides_none_on_its_block(void **state)
{
    (void)state;
    assert_string_equal(faults(fuzz("", "-E 10000", "twice_in_early_block")),
                        "read of 1 byte at offset 13 of a block of 13 bytes\n"
                        "read of 1 byte at offset 13 of a block of 13 bytes\n");
}

static void a_write_into_another_slot_is_found_unchecked(void **state)
{
    (void)state;
    const char *instance = fuzz("", "-E 30000", "into_other_block");
    assert_int_equal(shell(RARE " %s into_other_block" ONE_IN, last_crash(instance)).code,
                     128 + 11);
}

static void a_child_has_a_heap_of_its_own(void **state)
{
    (void)state;
    assert_int_equal(count_files(fuzz("", "-E 200", "in_own_heap"), "crashes/id*"), 0);
}

static void leaks_count_only_on_request(void **state)
{
    (void)state;
    assert_int_equal(count_files(fuzz("", "-E 1000", "leak"), "crashes/id*"), 0);
    const char *instance = fuzz("", "-E 1000 --detect leaks", "leak");
    assert_string_equal(faults(instance), "nothing points to a block of 100 bytes at exit\n"
                                          "nothing points to a block of 200 bytes at exit\n");
    assert_true(reproduce_last(instance) > 128);
    const char *report = valgrind("--leak-check=full", last_crash(instance), "leak");
    assert_contains(report, "100 bytes in 1 blocks are definitely lost");
    assert_contains(report, "200 bytes in 1 blocks are definitely lost");
    assert_null(strstr(report, "300 bytes"));
}

static void a_branch_on_unset_memory_is_placed_as_valgrind_does(void **state)
{
    (void)state;
    assert_int_equal(count_files(fuzz("", "-E 2000", "unset"), "crashes/id*"), 0);
    const char *instance = fuzz("", "--detect unset", "unset");
    const char *place =
        shell(PTORTOISE
              " triage --tracer soft %s | sed -n 's/^bug 1: uninitialised-value at rare+//p'",
              instance)
            .out;
    /* Valgrind loads a position-independent program at 0x108000. */
    assert_contains(valgrind("", last_crash(instance), "unset"),
                    format("at 0x%lX:", strtoul(place, NULL, 16) + 0x108000));
    assert_int_equal(reproduce_last(instance), 1);
}

static void tmin_keeps_a_leak_and_an_unset_branch(void **state)
{
    static const char *const cases[][3] = {{"leaks", "leak", "keeping the memory-leak"},
                                           {"unset", "unset", "keeping the uninitialised-value"}};

    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *small = fresh_path("small");
        assert_contains(shell(PTORTOISE
                              " tmin --tracer soft -t 5000 --detect %s -i %s -o %s -- " RARE
                              " @@ %s 1",
                              cases[i][0], scratch_text("long", "abcd"), small, cases[i][1])
                            .err,
                        cases[i][2]);
        assert_in_range(strlen(read_text(small)), 0, 1);
    }
}

static double checked_share(struct rotation *rotation, unsigned cost)
{
    const int n_runs = 2000000;
    int n_checked = 0;

    for (int i = 0; i < n_runs; i++) {
        enum variant variant = rotation_next(rotation);
        n_checked +=
            (variant == VARIANT_USUAL ? rotation_usual(rotation) : variant) != VARIANT_UNCHECKED;
        if (rotation_wants_cost(rotation))
            rotation_add_cost(rotation, cost, 100);
    }
    return (double)n_checked / n_runs;
}

static void dear_checks_take_a_share(void **state)
{
    struct rotation rotation = {0};

    (void)state;
    assert_float_equal(checked_share(&rotation, 150), 15.0 / 16, 0.01);
    /* At 8 times the cost, checking one run in 20 adds 35%. */
    assert_float_equal(checked_share(&rotation, 800), 0.05, 0.02);
    assert_true(checked_share(&rotation, 120) > 0.8);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(finds_each_kind_in_some_layout),
        cmocka_unit_test(does_so_without_guard_regions),
        cmocka_unit_test(an_error_in_every_run_hides_no_other),
        cmocka_unit_test(a_rare_error_hides_none_on_its_block),
        cmocka_unit_test(a_write_into_another_slot_is_found_unchecked),
        cmocka_unit_test(a_child_has_a_heap_of_its_own),
        cmocka_unit_test(leaks_count_only_on_request),
        cmocka_unit_test(a_branch_on_unset_memory_is_placed_as_valgrind_does),
        cmocka_unit_test(tmin_keeps_a_leak_and_an_unset_branch),
        cmocka_unit_test(dear_checks_take_a_share),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
