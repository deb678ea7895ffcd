/* What leaves the machine: exported folders and SARIF, from a target with hostile names. */
#include <stdlib.h>
#include <string.h>

#include "tests/triage/json_query.h"

#define RELEASE FIXTURES "/triage/release-"
#define HOSTILE "a b'\"$(touch owned)`touch owned`{0}[x](y)\033[2J#\377"

/* The program, its folder and its last argument all have that name. */
static struct shell_result triage_hostile(const char *options, const char *inputs)
{
    setenv("NAME", HOSTILE, 1);
    struct shell_result result = shell(
        "top=$PWD && mkdir -p %s/\"$NAME\" && cd %s/\"$NAME\" && cp \"$top\"/" RELEASE
        "2 \"$NAME\" && \"$top\"/" PTORTOISE " triage -t 500 %s %s -- \"./$NAME\" @@ \"$NAME\n\"",
        scratch_path("odd"), scratch_path("odd"), options, inputs);

    if (result.code != 0)
        test_fail("triage failed:\n%s", result.err);
    return result;
}

static void each_folder_reproduces_its_bug_wherever_it_is_moved(void **state)
{
    const char *sent = scratch_path("sent"), *moved = scratch_path("moved here");
    struct shell_result result = triage_hostile(format("--json -j 2 --export %s", sent),
                                                folder_of_words("found", "abc!defgh usual d"));

    (void)state;
    assert_contains(result.err, "minimising: ");
    scratch_text("json", result.out);
    assert_string_equal(shell("ls %s", sent).out,
                        query("[.bugs[], .hangs[] | \"\\(.kind)-\\(.fingerprint)\\n\"] | sort[]"));
    assert_string_equal(
        shell("cd %s && cat heap*/input assert*/input hang*/input heap*/original", sent).out,
        "!udabc!defgh");
    const char *report = shell("cat %s/heap*/report.txt", sent).out;
    assert_contains(report, "write of 1 byte at offset 32 of a block of 32 bytes");
    assert_contains(report, "severity     high");
    assert_null(strstr(report, scratch_path("found")));
    assert_null(strchr(report, '\033'));

    shell("mv %s '%s' && rm -r %s %s", sent, moved, scratch_path("found"), scratch_path("cache"));
    assert_int_equal(shell("cd '%s' && heap*/reproduce.sh", moved).code, 128 + 11);
    assert_int_equal(shell("cd '%s'/assert* && sh reproduce.sh", moved).code, 128 + 6);
    assert_int_equal(shell("timeout 0.3 '%s'/hang*/reproduce.sh", moved).code, 124);
    assert_string_equal(shell("find %s -name owned", scratch_path("")).out, "");

    /* The vendor has neither our folder nor our build. */
    shell("rm -r %s", scratch_path("odd"));
    assert_int_equal(shell("'%s'/assert*/reproduce.sh " RELEASE "3", moved).code, 128 + 6);
    assert_int_equal(shell("'%s'/assert*/reproduce.sh " RELEASE "1", moved).code, 0);
}

static void a_folder_that_cannot_be_written_is_refused_first(void **state)
{
    (void)state;
    struct shell_result result = shell(PTORTOISE " triage --export %s/below %s -- " RELEASE "1",
                                       scratch_text("file", ""), folder_of_words("one", "n"));
    assert_int_equal(result.code, 1);
    assert_contains(result.err, "give --export a folder");
    assert_string_equal(result.out, "");
}

/* The schema is not ours to ship. PTORTOISE_SARIF_SCHEMA may name a copy. */
static void assert_valid(const char *log)
{
    const char *schema = getenv("PTORTOISE_SARIF_SCHEMA");

    scratch_text("json", log);
    assert_string_equal(query(".version"), "2.1.0");
    assert_string_equal(query(".runs[] | .tool.driver.rules as $rules | "
                              "all(.results[]; $rules[.ruleIndex].id == .ruleId)"),
                        "true");
    if (!schema)
        return;
    struct shell_result result = shell("jsonschema -i %s %s", scratch_path("json"), schema);
    if (result.code != 0)
        test_fail("the log is not valid:\n%s", result.err);
}

static void names_stay_plain_text_in_sarif(void **state)
{
    (void)state;
    assert_valid(triage_hostile("--sarif", folder_of_words("some", "! u d")).out);
    assert_string_equal(query("[.runs[0].results[] | .ruleId + \" \" + .level] | join(\", \")"),
                        "heap-overflow error, assertion-failure note, hang note");
    assert_contains(query(".runs[0].results[0].message.text"), "`{{0}}[x] (y)?[2J#?+0x");
    assert_string_equal(query("[.. | .text? // empty | gsub(\"\\\\{\\\\{|}}\"; \"\") | "
                              "test(\"[{}[:cntrl:]]|]\\\\(\")] | any"),
                        "false");
    assert_string_equal(
        query("[.. | .uri? // empty | test(\"^(file://)?[-A-Za-z0-9/._~%]+$\")] | all"), "true");
}

static void sarif_has_the_stacks_and_fingerprints_of_the_json(void **state)
{
    const char *target = "-- " FIXTURES "/triage/faults @@";

    (void)state;
    triage(format("%s %s", folder_of_words("old", "n"), target));
    const char *baseline = scratch_text("baseline", query("tojson"));
    const char *fingerprint = query(".bugs[0].fingerprint"), *frames = query(".bugs[0].frames");
    const char *source = query(".bugs[0].place | split(\" at \")[1]");
    assert_valid(shell(PTORTOISE " triage --sarif --baseline %s %s %s", baseline,
                       folder_of_words("new", "n c1"), target)
                     .out);
    assert_string_equal(query("[.runs[0].results[].baselineState] | join(\" \")"), "new unchanged");
    assert_string_equal(query(".runs[0].results[1].fingerprints[\"ptortoise/v1\"]"), fingerprint);
    assert_string_equal(query("[.runs[0].results[1].stacks[0].frames[].location.message.text]"),
                        frames);
    assert_string_equal(query(".runs[0].results[1].locations[0].physicalLocation | "
                              "\"\\(.artifactLocation.uri):\\(.region.startLine)\""),
                        source);
    assert_valid(
        shell(PTORTOISE " triage --sarif %s %s", folder_of_words("calm", "x"), target).out);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_folder_reproduces_its_bug_wherever_it_is_moved),
        cmocka_unit_test(a_folder_that_cannot_be_written_is_refused_first),
        cmocka_unit_test(names_stay_plain_text_in_sarif),
        cmocka_unit_test(sarif_has_the_stacks_and_fingerprints_of_the_json),
    };

    setenv("PTORTOISE_CACHE", scratch_path("cache"), 1);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
