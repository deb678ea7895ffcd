/* Baselines and exit codes, over the releases of fixtures/release.c. */
#include <stdlib.h>

#include "base/memory.h"
#include "tests/triage/json_query.h"

#define RELEASE FIXTURES "/triage/release-"
#define FUZZ "AFL_NO_AFFINITY=1 " PTORTOISE " fuzz --tracer soft -s 1 "
#define VERDICTS "[.baseline[] | .kind + \" \" + .verdict] | sort | join(\", \")"

/* The JSON of some inputs under one release. The files themselves are gone afterwards. */
static const char *baseline_of(int release, const char *words)
{
    const char *folder = folder_of_words("gone", words);

    triage(format("-t 500 %s -- " RELEASE "%d @@", folder, release));
    shell("rm -r %s", folder);
    return scratch_text("baseline", query("tojson"));
}

static struct shell_result gate(const char *options, const char *folder, int release)
{
    struct shell_result result =
        shell(PTORTOISE " triage -t 500 %s %s -- " RELEASE "%d @@", options, folder, release);

    scratch_text("json", result.out);
    return result;
}

static void a_release_fixes_one_turns_one_into_a_hang_and_adds_one(void **state)
{
    const char *with = format("--baseline %s", baseline_of(1, "n d !"));
    const char *kept = query(".bugs[] | select(.kind == \"heap-overflow\").fingerprint");
    const char *folder = folder_of_words("found", "n d ! u");

    (void)state;
    assert_string_equal(query(".bugs | length"), "3");
    assert_int_equal(gate("", folder, 1).code, 0);
    assert_int_equal(gate("--fail-on-bug", folder, 1).code, 2);
    assert_int_equal(gate(format("--fail-on-bug --fail-on-hang %s", with), folder, 1).code, 0);

    assert_int_equal(gate(format("--json --fail-on-bug %s", with), folder, 2).code, 2);
    assert_string_equal(query(VERDICTS), "arithmetic-error now-a-hang, heap-overflow still-there, "
                                         "null-dereference fixed");
    assert_string_equal(query("[.bugs[], .hangs[] | .kind + \" \" + .state] | join(\", \")"),
                        "heap-overflow known, assertion-failure new, hang new");
    assert_string_equal(query(".bugs[0].fingerprint"), kept);
    assert_string_equal(query(".hangs[0].fingerprint"),
                        query(".baseline[] | select(.verdict == \"now-a-hang\").now"));

    /* The result is the next baseline, and a fixed bug that comes back is new. */
    const char *next =
        format("--json --fail-on-bug --baseline %s", scratch_text("next", query("tojson")));
    assert_int_equal(gate(format("--fail-on-hang %s", next), folder, 3).code, 0);
    assert_int_equal(gate(next, folder_of_words("back", "n"), 1).code, 2);

    struct shell_result text = gate(with, folder, 2);
    assert_int_equal(text.code, 0);
    assert_contains(text.out, "1 new bug and 1 new hang since the baseline; of its findings, "
                              "1 fixed, 1 still-there, 1 now-a-hang\n");
}

static void earlier_inputs_are_tried_without_their_files(void **state)
{
    const char *with = format("--json --baseline %s", baseline_of(1, "n d ! p"));
    const char *calm = folder_of_words("calm", "x");

    (void)state;
    assert_int_equal(gate(format("--fail-on-bug %s", with), calm, 3).code, 2);
    assert_string_equal(query(VERDICTS),
                        "arithmetic-error now-a-hang, heap-overflow still-there, "
                        "null-dereference fixed, null-dereference now-another-bug");
    assert_int_equal(shell("%s", query(".bugs[] | select(.state == \"new\").command")).code,
                     128 + 11);
}

static void a_hang_fails_only_the_gate_for_hangs(void **state)
{
    const char *with = format("--baseline %s", baseline_of(1, "d")),
               *calm = folder_of_words("calm", "x");

    (void)state;
    assert_int_equal(gate(format("--fail-on-bug %s", with), calm, 2).code, 0);
    assert_int_equal(gate(format("--fail-on-hang %s", with), calm, 2).code, 2);
    /* Even when hangs are not wanted, one is no fix. */
    gate(format("--json --no-hangs %s", with), calm, 2);
    assert_string_equal(query(VERDICTS), "arithmetic-error now-a-hang");
}

static void each_error_of_one_input_has_its_own_verdict(void **state)
{
    const char *with = format("--json --fail-on-bug --baseline %s", baseline_of(1, "?!"));

    (void)state;
    assert_string_equal(query("[.bugs[].access] | sort | join(\" \")"), "read write");
    assert_int_equal(gate(with, folder_of_words("calm", "x"), 2).code, 0);
    assert_string_equal(query(VERDICTS), "heap-overflow fixed, heap-overflow still-there");
}

static void what_was_not_looked_for_is_not_fixed(void **state)
{
    const char *with = format("--json --baseline %s", baseline_of(1, "!"));

    (void)state;
    gate(format("--heap-guard off %s", with), folder_of_words("calm", "x"), 1);
    assert_string_equal(query(VERDICTS), "heap-overflow untested");
}

static void a_bad_baseline_is_refused_with_its_cause(void **state)
{
    static const char *const cases[][2] = {
        {"true", "is empty"},
        {"head -c 100", "is not JSON"},
        {"iconv -t UTF-16", "UTF-16"},
        {"jq .bugs", "no list of bugs"},
        {"jq 'del(.fingerprint_version)'", "another version"},
        {"jq '.bugs[0].evidence.inputs[] = \"00\"'", "entry 1 of \"bugs\""},
        {"jq '.depth = 2'", "--depth 2"},
        {"jq . | sed '1s/^/\\xef\\xbb\\xbf/; s/$/\\r/'", NULL},
    };
    const char *good = baseline_of(1, "n"), *bad = scratch_path("bad");

    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        shell("(%s) <%s >%s", cases[i][0], good, bad);
        struct shell_result result = gate(format("--depth 1 --fail-on-bug --baseline %s", bad),
                                          folder_of_words("one", "n"), 1);
        assert_int_equal(result.code, cases[i][1] ? 1 : 0);
        if (cases[i][1])
            assert_contains(result.err, cases[i][1]);
    }
}

static struct shell_result fuzz(const char *name, const char *options, int release)
{
    return shell(FUZZ "-i %s -o %s %s -- " RELEASE "%d @@", scratch_path("seeds"),
                 scratch_path(name), options, release);
}

static void a_campaign_fails_on_a_bug_that_is_not_in_the_baseline(void **state)
{
    (void)state;
    folder_of_words("seeds", "x n");
    assert_int_equal(fuzz("plain", "-E 1", 1).code, 0);
    assert_int_equal(fuzz("failing", "-E 1 --fail-on-bug", 1).code, 2);
    assert_contains(shell(PTORTOISE " report -o - %s", scratch_path("failing")).out,
                    "Severity <b>low</b>: it only ends the program");
    assert_int_equal(fuzz("fixed", "-E 1 --fail-on-bug", 2).code, 0);

    const char *with = format("-E 1 --fail-on-bug --baseline %s", baseline_of(1, "! p"));
    folder_of_words("seeds", "! p");
    assert_int_equal(fuzz("known", with, 2).code, 0);
    assert_int_equal(fuzz("new", with, 3).code, 2);
    assert_int_equal(fuzz("unread", "--fail-on-bug --baseline absent", 1).code, 1);
}

static void a_campaign_ends_when_it_finds_nothing_more(void **state)
{
    (void)state;
    for (int workers = 1; workers <= 2; workers++) {
        struct shell_result result =
            shell("AFL_EXIT_ON_TIME=1 " FUZZ "-j %d -G 4 -V 200 -i %s -o %s%d -- cmp @@ /dev/null",
                  workers, folder_of_words("few", "x"), scratch_path("idle"), workers);
        assert_int_equal(result.code, 0);
        assert_contains(result.out, "stopped after AFL_EXIT_ON_TIME");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_release_fixes_one_turns_one_into_a_hang_and_adds_one),
        cmocka_unit_test(earlier_inputs_are_tried_without_their_files),
        cmocka_unit_test(a_hang_fails_only_the_gate_for_hangs),
        cmocka_unit_test(each_error_of_one_input_has_its_own_verdict),
        cmocka_unit_test(what_was_not_looked_for_is_not_fixed),
        cmocka_unit_test(a_bad_baseline_is_refused_with_its_cause),
        cmocka_unit_test(a_campaign_fails_on_a_bug_that_is_not_in_the_baseline),
        cmocka_unit_test(a_campaign_ends_when_it_finds_nothing_more),
    };

    setenv("PTORTOISE_CACHE", scratch_path("cache"), 1);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
