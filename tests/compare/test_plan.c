/* Plans as people write and save them, and those that are shipped. */
#include <glob.h>
#include <string.h>

#include "compare/plan.h"
#include "tests/support/test.h"

#define PROGRAM "[program a]\ncommand = cat @@\nseeds = s\n"
#define CONFIGURATION "[configuration c]\n"

static const char plain[] = "trials = 3\nbudget = 90s\nbaseline = two\n\n"
                            "[program cat]\ncommand = cat -n \"a #b\" @@\nseeds = my seeds\n"
                            "timeout = 2s\n\n[configuration one]\n\n"
                            "[configuration two]\noptions = --metric none\n";

static uint64_t check_plain(const char *path)
{
    struct plan plan;
    struct error err;

    assert_ok(plan_read(path, &plan, &err), &err);
    assert_int_equal(plan.n_trials, 3);
    assert_int_equal(plan.budget_ms, 90000);
    assert_int_equal(plan.baseline, 1);
    assert_int_equal(plan.programs.count, 1);
    assert_int_equal(plan.programs.items[0].timeout_ms, 2000);
    assert_string_equal(plan.programs.items[0].values[KEY_SEEDS], "my seeds");
    assert_contains(plan.programs.items[0].values[KEY_COMMAND], "\"a #b\" @@");
    assert_string_equal(plan.configurations.items[1].values[KEY_OPTIONS], "--metric none");
    uint64_t fingerprint = plan_fingerprint(&plan, 0, 1);
    assert_int_not_equal(fingerprint, plan_fingerprint(&plan, 0, 0));
    plan_free(&plan);
    return fingerprint;
}

static void test_any_spelling_gives_the_same_plan(void **state)
{
    static const char *const filters[] = {
        "sed 's/$/\\r/'",
        "tr '\\n' '\\r'",
        "sed '1s/^/\\xef\\xbb\\xbf/'",
        "iconv -t UTF-16",
        "sed 's/ = /: /; s/^trials/TRIALS/; s/^/\\t/'",
        "sed 's/$/  # why not/'",
        "sed 's/90s/1.5 Minutes/; s/2s/2000/; s/= two/= \"two\"/'",
        "sed 's/-n /-n \\\\\\n    /'",
        "head -c -1",
    };
    const char *path = scratch_text("plain", plain), *variant = scratch_path("variant");

    (void)state;
    for (size_t i = 0; i < COUNT_OF(filters); i++) {
        assert_int_equal(shell("%s <%s >%s", filters[i], path, variant).code, 0);
        assert_string_not_equal(read_text(variant), plain);
        assert_int_equal(check_plain(variant), check_plain(path));
    }
}

static void test_mistakes_are_named_with_their_line(void **state)
{
    static const char *const cases[][2] = {
        {"", "has no [program NAME]"},
        {PROGRAM, "has no [configuration NAME]"},
        {PROGRAM CONFIGURATION, "has no budget"},
        {"\nbudget = soon\n", "bad:2: the budget is a time"},
        {"budget = 1,5m\n", "not '1,5m'"},
        {"budget = -3\n", "not '-3'"},
        {"budget = nan\n", "not 'nan'"},
        {"\ntrials\u00a0= 1\n", "bad:2: the line has a typographic"},
        {"baseline = \u201ca\u201d\n", "typographic"},
        {"# caf\xe9\n", "not text in UTF-8"},
        {"trials = 0\n", "from 1 to 1000"},
        {"trials = 2\ntrials = 3\n", "bad:2: trials is given twice"},
        {"trails = 2\n", "'trails' is not a setting"},
        {PROGRAM "budget = 2\n", "bad:4: 'budget' is not a setting of a program"},
        {"five trials\n", "neither KEY = VALUE"},
        {"[program]\n", "a heading is"},
        {"[program ../x]\n", "cannot be a name"},
        {PROGRAM PROGRAM, "bad:4: the name a is taken"},
        {"[program a]\ncommand = cat\n", "bad:1: the program a needs a line `seeds"},
        {PROGRAM "judge = b\n", "the judge, b, is not a program"},
        {CONFIGURATION "options = -j 2\ncommand = x\n", "both options and a command"},
        {"budget = 1\nbaseline = z\n" PROGRAM CONFIGURATION, "the baseline, z,"},
        {"include = absent\n", "absent"},
        {"include = bad\n", "in a circle"},
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct plan plan;
        struct error err;
        assert_int_equal(plan_read(scratch_text("bad", cases[i][0]), &plan, &err), -1);
        assert_contains(err.cause, cases[i][1]);
        plan_free(&plan);
    }
}

static void test_each_shipped_plan_has_the_trials_that_it_states(void **state)
{
    glob_t found;

    (void)state;
    assert_int_equal(glob("targets/plans/*.plan", 0, NULL, &found), 0);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        struct plan plan;
        struct error err;
        assert_ok(plan_read(found.gl_pathv[i], &plan, &err), &err);
        assert_contains(read_text(found.gl_pathv[i]),
                        format("# %zu trials",
                               plan.n_trials * plan.programs.count * plan.configurations.count));
        plan_free(&plan);
    }
    globfree(&found);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_any_spelling_gives_the_same_plan),
        cmocka_unit_test(test_mistakes_are_named_with_their_line),
        cmocka_unit_test(test_each_shipped_plan_has_the_trials_that_it_states),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
