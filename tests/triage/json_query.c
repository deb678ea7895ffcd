#include "tests/triage/json_query.h"

const char *folder_of_words(const char *name, const char *words)
{
    const char *folder = scratch_path(name);

    shell("set -f; mkdir -p %s && for word in %s; do printf %%s \"$word\" >%s/\"$word\"; done",
          folder, words, folder);
    return folder;
}

void triage(const char *arguments)
{
    struct shell_result result = shell(PTORTOISE " triage --json %s", arguments);

    if (result.code != 0)
        test_fail("triage %s failed:\n%s", arguments, result.err);
    scratch_text("json", result.out);
}

const char *query(const char *filter)
{
    struct shell_result result = shell("jq -j '%s' %s", filter, scratch_path("json"));

    if (result.code != 0)
        test_fail("jq: %s", result.err);
    return result.out;
}
