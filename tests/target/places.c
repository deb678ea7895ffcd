#include "tests/target/places.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/file.h"

static const char *place;

int new_place(void **state)
{
    (void)state;
    place = fresh_path("place");
    setenv("AFL_NO_AFFINITY", "1", 1);
    put("seeds/a", "AAAAAAAA");
    /* Open to all, and with copies, so that a plain user can work there too. */
    chmod(scratch_path(""), 0755);
    return shell("cp -r " PTORTOISE " " FIXTURES "/target/[!s]* " FIXTURES "/target/sound '%s' && "
                 "ln -s \"$PWD\"/" FIXTURES "/target/sanitized-* \"$PWD\"/" FIXTURES
                 "/ways '%s' && chmod 777 '%s'",
                 place, place, place)
        .code;
}

const char *here(const char *name)
{
    return format("%s/%s", place, name);
}

void put(const char *name, const char *text)
{
    scratch_text(format("%s/%s", file_name(place), name), text);
}

const char *from_here(const char *command)
{
    return format("sh -c 'cd \"%s\" && exec %s'", place, command);
}

__attribute__((format(printf, 1, 0))) static struct shell_result run_list(const char *pattern,
                                                                          va_list arguments)
{
    char command[8192];

    vsnprintf(command, sizeof(command), pattern, arguments);
    return shell("cd '%s' && {\n%s\n}", place, command);
}

struct shell_result run(const char *pattern, ...)
{
    va_list arguments;

    va_start(arguments, pattern);
    struct shell_result result = run_list(pattern, arguments);
    va_end(arguments);
    return result;
}

struct shell_result must(const char *pattern, ...)
{
    va_list arguments;

    va_start(arguments, pattern);
    struct shell_result result = run_list(pattern, arguments);
    va_end(arguments);
    if (result.code != 0)
        test_fail("exit code %d from %s:\n%s%s", result.code, pattern, result.out, result.err);
    return result;
}

const char *kinds_of(const char *arguments)
{
    return must("./ptortoise triage --json %s >bugs.json && jq -j '[.bugs[].kind] | join(\" \")' "
                "bugs.json",
                arguments)
        .out;
}
