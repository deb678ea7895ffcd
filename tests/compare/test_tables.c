/* Records with known figures, and what the tables and files make of them. */
#include "compare/results.h"
#include "tests/support/test.h"

static const char plan_text[] = "budget = 60\n[program p]\ncommand = x\nseeds = x\n"
                                "[configuration old]\n[configuration new]\n";

/* The new one has 10 edges more than any trial of the old, and finds a bug in all trials but one.
 */
static void write_records(const struct plan *plan)
{
    for (unsigned i = 0; i < 10; i++) {
        bool is_new = i >= 5;
        struct record record = {.program = "p",
                                .number = i % 5 + 1,
                                .budget_ms = 60000,
                                .fingerprint = plan_fingerprint(plan, 0, is_new),
                                .program_hash = i == 3,
                                .is_guarded = true};
        struct error err;
        record_set_text(record.configuration, is_new ? "new" : "old");
        record_set_text(record.processor, i == 9 ? "Other" : "Some");
        record.figures[FIGURE_EDGES] = 1000 + 10 * i;
        record.figures[FIGURE_EXECS] = is_new ? 120000 : 0;
        record.figures[FIGURE_EXIT_CPU_MS] = 60000;
        if (i > 5)
            array_push(&record.bugs, (struct found_bug){"0123456789abcdef", "abort", "=<b>\"f\"",
                                                        .cpu_ms = 1000 * i});
        const char *name = format("r/records/p@%s@%u", record.configuration, i % 5 + 1);
        assert_ok(record_write(&record, scratch_text(name, ""), &err), &err);
        record_free(&record);
    }
}

static void test_the_tables_follow_the_records(void **state)
{
    const char *path = scratch_text("plan", plan_text), *folder = scratch_path("r");
    struct plan plan;
    struct error err;

    (void)state;
    assert_ok(plan_read(path, &plan, &err), &err);
    write_records(&plan);
    plan_free(&plan);
    const char *text = shell(PTORTOISE " compare -o %s %s | tr -s ' '", folder, path).out;
    assert_contains(
        text, "| p | new | 5 | 1,070 | 1,060-1,080 | 1,050-1,090 | 1.05 | 25 | 0.008 * | 1.00 |");
    assert_contains(text, "| new | 1 | 1.049 | 1 | 0 | 0.8 | 1 | - |");
    assert_contains(text, "| Edges | old | new |");
    assert_contains(text, "| p | 1,020 | * 1,070 |");
    assert_contains(text, "| p | 0.0 (0) | * 0.8 (1) |");
    assert_contains(text, "| new | 4 of 5 | 7.5 | 6-9 | 22.5 | 0.048 * | 0.90 |");
    assert_contains(text, "| p | new | 5 | 2,000 | 2,000-2,000 | 2,000-2,000 | - | - | - | - |");
    assert_contains(text, "did not all have the same executable");
    assert_contains(text, "more than one kind of processor");
    assert_contains(read_text(format("%s/tests.csv", folder)),
                    "p,old,new,edges,1020,1010,1030,1070,0,0.00793650793650794,0\n");
    assert_contains(read_text(format("%s/curves.csv", folder)),
                    "p,new,2,5,0,0,0\np,new,2,6,0,0,1\n");
    assert_contains(read_text(format("%s/bugs.csv", folder)), ",\"'=<b>\"\"f\"\"\",\n");
    assert_contains(read_text(format("%s/index.html", folder)), "=&#60;b&#62;");
    assert_contains(
        shell(PTORTOISE " compare --baseline new -o %s %s | tr -s ' '", folder, path).out,
        "| 0.95 | 0 | 0.008 * | 0.00 |");
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_the_tables_follow_the_records)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
