/* What the guard finds in single runs, and what it leaves alone. */
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/memory.h"
#include "guard/guard.h"
#include "tests/support/stock.h"
#include "tests/support/test.h"

#define HEAP FIXTURES "/guard/heap"
#define TRACE PTORTOISE " trace --tracer soft -t 60000 -o /dev/null "
#define ADVICE_GUARD_INSTALL 102

static struct shell_result trace_heap(const char *options, const char *arguments)
{
    return shell(TRACE "%s -i %s -- " HEAP " @@ %s", options, scratch_text("bang", "!"), arguments);
}

static void require_report(const char *arguments, const char *kind, const char *words)
{
    struct shell_result found = trace_heap("--heap-guard always", arguments);

    assert_int_equal(trace_heap("", arguments).code, 0);
    if (found.code != 2 || !strstr(found.err, format("guard: %s at heap+0x", kind)) ||
        !strstr(found.err, words) || !strstr(found.err, "the target crashed"))
        test_fail("%s is not reported as %s, '%s':\n%s", arguments, kind, words, found.err);
}

static void reports_each_error_that_does_not_crash(void **state)
{
    static const char *const cases[][3] = {
        {"write_after", "heap-overflow", "write of 1 byte at offset 13 of a block of 13 bytes"},
        {"read_before", "heap-underflow", "read of 1 byte at offset -1"},
        {"write_before", "heap-underflow", "write of 1 byte at offset -1"},
        {"write_before_kept", "heap-underflow", "write of 1 byte at offset -1"},
        {"write_before_exit", "heap-underflow", "write of 1 byte at offset -1"},
        {"read_freed", "use-after-free", "read of 1 byte at offset 12 of a freed block"},
        {"write_freed", "use-after-free", "write of 1 byte at offset 12 of a freed block"},
        {"free_twice", "double-free", "of a freed block of 13 bytes"},
        {"free_inside", "invalid-free", "free at offset 16 of a block of 128 bytes"},
        {"after_calloc", "heap-overflow", "at offset 39 of a block of 39 bytes"},
        {"after_realloc", "heap-overflow", "at offset 15 of a block of 15 bytes"},
        {"before_realloc", "use-after-free", "at offset 0 of a freed block of 13 bytes"},
        {"after_memalign", "heap-overflow", "read of 1 byte at offset 13"},
        {"write_after_page", "heap-overflow", "write at offset 13 of a block of 13 bytes, noticed"},
        {"endless_string", "heap-overflow", "read of"},
        {"long_read_call", "heap-overflow", "write at offset 13"},
        {"in_thread", "heap-overflow", "read of 1 byte at offset 13"},
        {"in_child", "heap-overflow", "read of 1 byte at offset 13"},
        {"after_aligned", "heap-overflow", "read of 1 byte at offset 13"},
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        require_report(cases[i][0], cases[i][1], cases[i][2]);
}

static struct guard_verdict examine(char *const *argv, const char *cwd, struct bytes input)
{
    struct guard_verdict verdict;
    struct guard *guard = NULL;
    struct error err;

    assert_ok(
        guard_open(&(struct tracer_options){.target.argv = argv, .target.cwd = cwd}, &guard, &err),
        &err);
    assert_ok(guard_examine_fully(guard, input, 120000, &verdict, &err), &err);
    guard_close(guard);
    return verdict;
}

static enum outcome heap_outcome(const char *error, size_t size)
{
    char *argv[] = {(HEAP), "@@", (char *)error, (char *)format("%zu", size), NULL};

    return examine(argv, NULL, (struct bytes){(uint8_t *)"!", 1}).outcome;
}

static void one_byte_is_enough_at_any_size(void **state)
{
    static const size_t sizes[] = {1, 2, 3, 7, 8, 15, 16, 17, 24, 4095, 4096, 4097, 300001};

    (void)state;
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        assert_int_equal(heap_outcome("none", sizes[i]), OUTCOME_EXITED);
        assert_int_equal(heap_outcome("read_after", sizes[i]), OUTCOME_CRASHED);
        assert_int_equal(heap_outcome("write_before_kept", sizes[i]), OUTCOME_CRASHED);
    }
}

static void guards_more_blocks_than_there_are_mappings(void **state)
{
    void *page = mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    bool has_regions = madvise(page, 4096, ADVICE_GUARD_INSTALL) == 0;

    (void)state;
    munmap(page, 4096);
    /* An older kernel leaves the last blocks unguarded, and the program undisturbed. */
    assert_int_equal(heap_outcome("after_many_blocks", 13),
                     has_regions ? OUTCOME_CRASHED : OUTCOME_EXITED);
}

static void checks_cxx_operators(void **state)
{
    char *argv[] = {FIXTURES "/guard/heap-new", NULL};

    (void)state;
    for (const char *letter = "avdx"; *letter; letter++) {
        assert_int_equal(shell("echo %c | %s", *letter, argv[0]).code, 0);
        assert_int_equal(examine(argv, NULL, (struct bytes){(uint8_t *)letter, 1}).outcome,
                         *letter == 'x' ? OUTCOME_EXITED : OUTCOME_CRASHED);
    }
}

static void aligns_blocks_for_those_who_need_it(void **state)
{
    char *argv[] = {HEAP, "@@", "needs_alignment", NULL};
    struct guard_verdict verdict = examine(argv, NULL, (struct bytes){(uint8_t *)"!", 1});

    (void)state;
    assert_int_equal(verdict.outcome, OUTCOME_EXITED);
    assert_int_equal(__builtin_popcountll(verdict.setting.aligned), 2);
    assert_contains(trace_heap("--heap-guard always", "needs_alignment").err, "exited with 0");
    argv[2] = "needs_wide_alignment";
    verdict = examine(argv, NULL, (struct bytes){(uint8_t *)"!", 1});
    assert_int_equal(__builtin_popcountll(verdict.setting.aligned), 1);
}

static void a_need_that_comes_by_chance_is_no_error_either(void **state)
{
    (void)state;
    for (int i = 0; i < 30; i++)
        assert_int_equal(heap_outcome("may_need_alignment", 13), OUTCOME_EXITED);
}

static void keeps_mallocs_contract(void **state)
{
    char *argv[] = {FIXTURES "/guard/contract", NULL};
    struct guard *guard = NULL;
    struct error err;

    (void)state;
    assert_int_equal(shell("%s crowds", argv[0]).code, 0);
    assert_ok(guard_open(&(struct tracer_options){.target.argv = argv}, &guard, &err), &err);
    const char *preload = format("LD_PRELOAD=%s PTORTOISE_GUARD", guard_library_path(guard));
    guard_close(guard);
    assert_int_equal(shell("%s=end:ffffffffffffffff %s crowds", preload, argv[0]).code, 0);
    assert_int_equal(shell("%s=start %s", preload, argv[0]).code, 0);
}

static void raises_no_alarm_in_stock_programs(void **state)
{
    size_t count = 0, n_guarded = 0;
    const struct stock_command *commands = stock_commands(&count);

    (void)state;
    for (const struct stock_command *command = commands; command < commands + count; command++) {
        struct tracer_options target = {.target.argv = command->argv,
                                        .target.cwd = command->folder};
        struct guard_verdict verdict;
        struct guard *guard = NULL;
        struct bytes input;
        struct error err;
        if (guard_open(&target, &guard, &err)) {
            assert_contains(err.cause, "the heap guard cannot work");
            continue;
        }
        assert_ok(
            file_read(format("%s/%s", command->folder, command->input), 1 << 20, &input, &err),
            &err);
        assert_ok(guard_examine_fully(guard, input, 120000, &verdict, &err), &err);
        if (verdict.outcome != OUTCOME_EXITED)
            test_fail("%s does not end well under the guard", stock_quoted(command, "@@"));
        n_guarded += guard_control(guard)->n_own_blocks > 0;
        guard_close(guard);
        free(input.data);
    }
    assert_in_range(n_guarded, 30, count);
}

static void says_where_it_cannot_work(void **state)
{
    struct shell_result linked = shell(TRACE "--heap-guard queue -i %s -- " HEAP "-static @@ none",
                                       scratch_text("bang", "!"));
    struct shell_result own = shell(TRACE "--heap-guard always -- " FIXTURES "/guard/own-malloc");
    struct shell_result absent = shell(TRACE "--heap-guard always -- /no/such/program");

    (void)state;
    assert_true(linked.code == 0 && own.code == 0 && absent.code == 1);
    assert_contains(linked.err, "is linked statically");
    assert_contains(own.err, "has a malloc of its own");
    assert_null(strstr(absent.err, "guard"));
}

static void works_in_programs_of_other_kinds(void **state)
{
    static const char *const programs[] = {HEAP "-musl", HEAP "-named", HEAP "-named-pie",
                                           HEAP "-musl-named", "/lib64/ld-linux-x86-64.so.2 " HEAP};
    static const char *const cases[][2] = {{"none", NULL},
                                           {"read_after", "heap-overflow at heap"},
                                           {"write_before", "heap-underflow at heap"},
                                           {"free_twice", "double-free at heap"}};

    (void)state;
    for (size_t i = 0; i < COUNT_OF(programs) * COUNT_OF(cases); i++) {
        const char *const *what = cases[i % COUNT_OF(cases)];
        struct shell_result result =
            shell(TRACE "--heap-guard queue -i %s -- %s @@ %s", scratch_text("bang", "!"),
                  programs[i / COUNT_OF(cases)], what[0]);
        assert_int_equal(result.code, what[1] ? 2 : 0);
        assert_contains(result.err, what[1] ? what[1] : "exited with 0");
        assert_null(strstr(result.err, "cannot work"));
    }
}

/* So no version of a C library is too old for it. */
static void the_library_needs_no_other(void **state)
{
    struct guard *guard = NULL;
    struct error err;

    (void)state;
    assert_ok(
        guard_open(&(struct tracer_options){.target.argv = (char *[]){HEAP, NULL}}, &guard, &err),
        &err);
    const char *tables = shell("readelf -W -d --dyn-syms %s", guard_library_path(guard)).out;
    guard_close(guard);
    assert_contains(tables, " malloc\n");
    assert_true(!strstr(tables, "NEEDED") && !strstr(tables, "GLIBC") &&
                !strstr(tables, "GLOBAL DEFAULT  UND"));
}

static void is_not_traced_and_keeps_snapshots(void **state)
{
    const char *command =
        format(PTORTOISE " trace --tracer soft --repeat 300 -i %s", scratch_text("bang", "!"));
    struct shell_result plain = shell("%s -- " HEAP " @@ none", command);
    struct shell_result guarded = shell("%s --heap-guard always -- " HEAP " @@ none", command);

    (void)state;
    assert_contains(plain.out, "heap+0x");
    assert_string_equal(guarded.out, plain.out);
    assert_contains(guarded.err, "(soft, snapshot)");
}

static void counts_bytes_and_not_pages_against_the_memory_limit(void **state)
{
    (void)state;
    assert_contains(trace_heap("-m 20 --heap-guard always", "many_blocks").err, "exited with 0");
    assert_contains(trace_heap("-m 20 --heap-guard always", "none 30000000").err,
                    "null-dereference");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reports_each_error_that_does_not_crash),
        cmocka_unit_test(one_byte_is_enough_at_any_size),
        cmocka_unit_test(guards_more_blocks_than_there_are_mappings),
        cmocka_unit_test(checks_cxx_operators),
        cmocka_unit_test(aligns_blocks_for_those_who_need_it),
        cmocka_unit_test(a_need_that_comes_by_chance_is_no_error_either),
        cmocka_unit_test(keeps_mallocs_contract),
        cmocka_unit_test(raises_no_alarm_in_stock_programs),
        cmocka_unit_test(says_where_it_cannot_work),
        cmocka_unit_test(works_in_programs_of_other_kinds),
        cmocka_unit_test(the_library_needs_no_other),
        cmocka_unit_test(is_not_traced_and_keeps_snapshots),
        cmocka_unit_test(counts_bytes_and_not_pages_against_the_memory_limit),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
