#include "tests/trace/traced.h"

#include <limits.h>
#include <string.h>
#include <unistd.h>

#define MAX_WORDS 16

const char *traced_path(const char *name)
{
    char folder[PATH_MAX];

    assert_non_null(getcwd(folder, sizeof(folder)));
    return format("%s/" FIXTURES "/traced/%s", folder, name);
}

char *const *traced_argv(const char *command)
{
    static char *lists[4][MAX_WORDS];
    static unsigned next;
    char **argv = lists[next++ % 4], *rest = (char *)format("%s", command);
    size_t count = 0;

    while (rest && count + 1 < MAX_WORDS)
        argv[count++] = strsep(&rest, " ");
    argv[count] = NULL;
    if (argv[0] && !strchr(argv[0], '/'))
        argv[0] = (char *)traced_path(argv[0]);
    return argv;
}

struct tracer *traced_open(const char *command, struct tracer_options options)
{
    struct tracer *tracer = NULL;
    struct error err;

    options.target.argv = traced_argv(command);
    assert_ok(tracer_open(&options, &tracer, &err), &err);
    return tracer;
}

struct execution traced_run(struct tracer *tracer, const char *input, unsigned timeout_ms)
{
    struct execution execution;
    struct error err;

    assert_ok(tracer_run(tracer, (struct bytes){(uint8_t *)input, strlen(input)}, timeout_ms,
                         &execution, &err),
              &err);
    return execution;
}
