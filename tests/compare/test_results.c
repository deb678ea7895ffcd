/* The shipped records, and the tables that the manual quotes from them. */
#include <glob.h>
#include <string.h>

#include "base/file.h"
#include "base/memory.h"
#include "tests/support/test.h"

#define MANUAL "docs/evaluation.md"

/* What `compare` prints for each plan that has records, one after the other. */
static const char *results = "";

/* With the line ends around it, so that it matches no part of a longer table. */
static const char *table_at(const char *start)
{
    assert_non_null(start);
    const char *end = strstr(start, "|\n\n");
    return end ? format("%.*s|\n\n", (int)(end - start), start) : format("%s\n", start);
}

static int make_tables(void **state)
{
    glob_t found;

    (void)state;
    assert_int_equal(glob("targets/results/*", 0, NULL, &found), 0);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        const char *file = file_name(found.gl_pathv[i]);
        const char *name = format("%.*s", (int)strcspn(file, "."), file);
        struct shell_result result =
            shell("PTORTOISE=" PTORTOISE " targets/tables.sh %s '%s'", name, scratch_path(name));
        assert_int_equal(result.code, 0);
        results = format("%s%s", results, result.out);
    }
    globfree(&found);
    return 0;
}

/* Returns how many tables of `from` start with `heading`. */
static size_t assert_tables_in(const char *from, const char *heading, const char *to)
{
    size_t count = 0;

    for (const char *at = from; (at = strstr(at, heading)); at++, count++)
        assert_contains(to, table_at(at));
    return count;
}

static void test_the_manual_quotes_each_plan(void **state)
{
    (void)state;
    assert_true(
        assert_tables_in(results, "\n\n| Configuration ", format("%s\n", read_text(MANUAL))) > 0);
}

static void test_the_manuals_tables_come_from_the_records(void **state)
{
    static const char *const headings[] = {"Configuration", "Program", "Edges", "Distinct bugs",
                                           "Reported bugs"};
    size_t count = 0;

    (void)state;
    for (size_t i = 0; i < COUNT_OF(headings); i++)
        count += assert_tables_in(read_text(MANUAL), format("\n\n| %s ", headings[i]), results);
    assert_true(count > 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_the_manual_quotes_each_plan),
        cmocka_unit_test(test_the_manuals_tables_come_from_the_records),
    };

    return cmocka_run_group_tests(tests, make_tables, NULL);
}
