/* Fingerprints across builds, the merging of one mistake's places, and severities. */
#include <string.h>

#include "base/memory.h"
#include "tests/triage/json_query.h"

#define NEIGHBOURS FIXTURES "/triage/neighbours-"
#define ALL_WORDS "a b c d e f g h i j0 j1 j2 j3 k l m n[ n{ n[{{ o p q"
#define WORDS "([.inputs[] | split(\"/\")[-1]] | sort | join(\",\"))"
#define GROUPS "[.bugs[] | " WORDS "] | sort | join(\" \")"
#define PRINTS "[.bugs[] | " WORDS " + \"=\" + .fingerprint] | sort | join(\" \")"

static void all_hold_and_none_merge_when_functions_are_added(void **state)
{
    /* No allocator can be found in a static program without symbols. */
    static const struct {
        const char *name, *groups;
    } builds[] = {
        {"named", NULL},
        {"stripped", NULL},
        {"clang", NULL},
        {"static", "a b c d e f g h i n[,n[{{,n{ o q"},
    };
    const char *mistakes = "a b c d e f g h i j0,j1,j2,j3 k l m n[,n[{{,n{ o p q";
    const char *folder = folder_of_words("all", ALL_WORDS);

    (void)state;
    for (size_t i = 0; i < COUNT_OF(builds); i++) {
        triage(format("%s -- " NEIGHBOURS "%s-1", folder, builds[i].name));
        const char *before = query(PRINTS),
                   *places = query("[.bugs[].place | split(\"+\")[1]] | sort");
        assert_string_equal(query(GROUPS), builds[i].groups ? builds[i].groups : mistakes);
        triage(format("%s -- " NEIGHBOURS "%s-2", folder, builds[i].name));
        assert_string_equal(query(PRINTS), before);
        assert_string_not_equal(query("[.bugs[].place | split(\"+\")[1]] | sort"), places);
        /* Told apart by their code, and not by a count. */
        assert_string_equal(
            query("[.bugs[].evidence.fingerprints[]] | length == (unique | length)"), "true");
    }
}

static const char *alone(const char *word, const char *filter)
{
    triage(format("%s -- " NEIGHBOURS "stripped-1", scratch_text("one", word)));
    return query(filter);
}

static void a_fingerprint_does_not_depend_on_the_input(void **state)
{
    static const char *const pairs[][2] = {{"n[", "n{"}, {"n[", "n{[[[{"}, {"j0", "j3"}};

    (void)state;
    for (size_t i = 0; i < COUNT_OF(pairs); i++)
        assert_string_equal(alone(pairs[i][0], ".bugs[0].fingerprint"),
                            alone(pairs[i][1], ".bugs[0].fingerprint"));
}

static void a_merged_bug_has_the_id_of_its_lowest_place(void **state)
{
    (void)state;
    const char *lowest = alone("j3", ".bugs[0] | .id + \" \" + .place");
    assert_string_not_equal(alone("j0", ".bugs[0] | .id + \" \" + .place"), lowest);
    const char *folder = folder_of_words("long", "j0 j1 j2 j3");
    triage(format("%s -- " NEIGHBOURS "stripped-1", folder));
    assert_string_equal(query(".bugs[] | .id + \" \" + .places[0].place"), lowest);
    assert_string_equal(query(".bugs[].places | map(.place) | [length, . == sort] | tostring"),
                        "[4,true]");
    assert_contains(shell(PTORTOISE " triage %s -- " NEIGHBOURS "stripped-1", folder).out,
                    format("also at      %s\n", strchr(lowest, ' ') + 1));
}

static void a_baseline_with_symbols_knows_a_stripped_build(void **state)
{
    const char *folder = folder_of_words("all", ALL_WORDS);

    (void)state;
    triage(format("%s -- " NEIGHBOURS "named-1", folder));
    const char *before = query(PRINTS), *baseline = scratch_text("named", query("tojson"));
    triage(format("--fail-on-bug --baseline %s %s -- " NEIGHBOURS "stripped-2", baseline, folder));
    assert_string_equal(query(PRINTS), before);
}

static void a_look_alike_of_a_known_bug_is_new(void **state)
{
    (void)state;
    triage(format("%s -- " NEIGHBOURS "stripped-1", folder_of_words("stores", "f g")));
    const char *baseline = scratch_text("stores.json", query("tojson"));
    triage(format("--baseline %s %s -- " NEIGHBOURS "stripped-2", baseline,
                  folder_of_words("third", "3")));
    assert_string_equal(query("[.bugs[].state] | sort | join(\" \")"), "known known new");
    assert_string_equal(query(".bugs[] | select(.state == \"new\") | " WORDS), "3");
}

static void severities_follow_the_rules(void **state)
{
    static const char *const cases[][3] = {
        {"k", NEIGHBOURS "named-1", "medium: a read out of bounds"},
        {"l", NEIGHBOURS "named-1", "high: a write out of bounds"},
        {"p", NEIGHBOURS "named-1", "high: a read of a freed block"},
        {"o", NEIGHBOURS "named-1", "high: a wild jump"},
        {"c", NEIGHBOURS "named-1", "low: it only ends the program"},
        {"wn", FIXTURES "/triage/faults", "medium: a read out of bounds"},
        {"wnAAAAAAA", FIXTURES "/triage/faults", "high: a read at an address from the input"},
        {"sAAAAAAAAAAAAAAAAAAAAAAAABCDEFG", FIXTURES "/triage/faults",
         "critical: a jump to an address from the input"},
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_contains(
            shell(PTORTOISE " triage %s -- %s", scratch_text("one", cases[i][0]), cases[i][1]).out,
            format("  severity     %s\n", cases[i][2]));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(all_hold_and_none_merge_when_functions_are_added),
        cmocka_unit_test(a_fingerprint_does_not_depend_on_the_input),
        cmocka_unit_test(a_merged_bug_has_the_id_of_its_lowest_place),
        cmocka_unit_test(a_baseline_with_symbols_knows_a_stripped_build),
        cmocka_unit_test(a_look_alike_of_a_known_bug_is_new),
        cmocka_unit_test(severities_follow_the_rules),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
