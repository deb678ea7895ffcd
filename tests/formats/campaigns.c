#include "tests/formats/campaigns.h"

#include <signal.h>
#include <stdlib.h>

const char *succeeds(struct shell_result result)
{
    if (result.code != 0)
        test_fail("exit code %d: %s", result.code, result.err);
    return result.out;
}

const char *new_out(void)
{
    static int count;

    return scratch_path(format("campaign%d", count++));
}

const char *seeds_of(const char *shape)
{
    const char *folder = scratch_path(format("seeds-%s", shape));

    succeeds(shell("mkdir -p %s && " SEALED " %s --seed | tee %s/seed | " SEALED " %s", folder,
                   shape, folder, shape));
    return folder;
}

long figure(const char *out, const char *key)
{
    return strtol(succeeds(shell("grep -Po '^%s *: \\K.*' %s/default/fuzzer_stats", key, out)),
                  NULL, 10);
}

const char *crash_of(const char *out, const char *command)
{
    const char *path = shell("set -- %s/default/crashes/id*; printf %%s \"$1\"", out).out;

    if (shell("%s <'%s'", command, path).code != 128 + SIGABRT)
        test_fail("%s has not fallen", command);
    return path;
}
