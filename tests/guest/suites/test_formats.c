/* Mending and custom mutators under the pt tracer. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "tests/guest/suites/guest.h"

#define SEALED FIXTURES "/formats/sealed-gcc"

/* Returns the names of the crashes. */
static const char *falls(const char *variables, const char *shape, const char *seed_command)
{
    const char *seeds = scratch_path(format("seeds-%s", shape)), *out = scratch_path(shape);
    struct shell_result result =
        shell("mkdir %s && %s >%s/seed && %s AFL_NO_UI=1 AFL_BENCH_UNTIL_CRASH=1 " PTORTOISE
              " fuzz --tracer pt --heap-guard off --module sealed-gcc -s 1 -t 20000 -E 2000 -b %d"
              " -i %s -o %s -- " SEALED " %s",
              seeds, seed_command, seeds, variables, HOME_CPU, seeds, out, shape);

    if (result.code != 0)
        test_fail("exit code %d: %s", result.code, result.err);
    assert_int_equal(shell("grep -q '^tracer *: pt$' %s/default/fuzzer_stats", out).code, 0);
    assert_int_equal(shell("cat %s/default/crashes/id* | " SEALED " %s", out, shape).code,
                     128 + SIGABRT);
    return shell("ls %s/default/crashes", out).out;
}

static void a_fault_behind_a_crc_is_found(void **state)
{
    (void)state;
    falls("", "crc", SEALED " crc --seed");
    assert_contains(read_text(scratch_path("crc/default/checks")), "algorithm=CRC-32 ");
}

static void nested_records_with_checksums_grow(void **state)
{
    (void)state;
    falls("", "parcels", SEALED " parcels --seed");
    assert_null(strstr(read_text(scratch_path("parcels/default/checks")), "CRC-16"));
}

static void the_check_of_a_guessed_checksum_is_the_first_branch_that_rejects(void **state)
{
    (void)state;
    falls("", "late", SEALED " late --seed");
    const char *checks = read_text(scratch_path("late/default/checks"));
    assert_contains(checks, "algorithm=CRC-32 ");
    assert_string_equal(strchr(checks, '\n'), "\n");
    /* Its code's addresses are offsets in the file, and the comparison ends with the residue. */
    size_t branch = strtoul(strstr(checks, "vaddr=") + strlen("vaddr="), NULL, 10);
    assert_memory_equal(shell("tail -c +%zu " SEALED, branch - 3).out, "\x1c\xdf\x44\x21", 4);
}

static void a_custom_mutator_leads_to_a_crash_that_needs_no_library(void **state)
{
    (void)state;
    assert_contains(falls("AFL_CUSTOM_MUTATOR_ONLY=1 AFL_DISABLE_TRIM=1 "
                          "AFL_CUSTOM_MUTATOR_LIBRARY=" FIXTURES "/formats/libhex.so",
                          "wall", "printf 00000042000000d700000000"),
                    "op:custom");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        guest_test(a_fault_behind_a_crc_is_found),
        guest_test(nested_records_with_checksums_grow),
        guest_test(the_check_of_a_guessed_checksum_is_the_first_branch_that_rejects),
        guest_test(a_custom_mutator_leads_to_a_crash_that_needs_no_library),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
