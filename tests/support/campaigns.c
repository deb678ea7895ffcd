#include "tests/support/campaigns.h"

#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/memory.h"

/* Only a failing test waits this long. */
#define PATIENCE_US (90 * UINT64_C(1000000))

static pid_t running[8];

const char *fresh_path(const char *name)
{
    static unsigned count;

    return scratch_path(format("%s%u", name, count++));
}

const char *folder_of(const char *const *texts)
{
    const char *folder = fresh_path("inputs");

    for (size_t i = 0; texts[i]; i++)
        scratch_text(format("%s/%02zu", strrchr(folder, '/') + 1, i), texts[i]);
    return folder;
}

const char *stat_text(const char *instance, const char *key)
{
    struct shell_result result =
        shell("sed -n 's/^%s *: //p' '%s/fuzzer_stats' | tr -d '\\n'", key, instance);

    if (!result.out[0])
        test_fail("%s/fuzzer_stats has no %s", instance, key);
    return result.out;
}

long stat_number(const char *instance, const char *key)
{
    return strtol(stat_text(instance, key), NULL, 10);
}

long number_from(struct shell_result result)
{
    char *end;
    long number = strtol(result.out, &end, 10);

    if (end == result.out)
        test_fail("expected a number, and got: %s%s", result.out, result.err);
    return number;
}

long count_files(const char *instance, const char *pattern)
{
    return number_from(
        shell("cd '%s' && find . -path './%s' -printf x | wc -c", instance, pattern));
}

pid_t start_command(const char *command)
{
    const char *line = format("exec env %s </dev/null", command);
    size_t slot = 0;

    while (running[slot])
        assert_true(++slot < COUNT_OF(running));
    pid_t pid = fork();
    if (pid == 0) {
        execl("/bin/sh", "sh", "-c", line, NULL);
        _exit(127);
    }
    assert_true(pid > 0);
    return running[slot] = pid;
}

int finish_command(pid_t pid, int signal_number)
{
    int status;

    kill(pid, signal_number);
    assert_int_equal(waitpid(pid, &status, 0), pid);
    for (size_t slot = 0; slot < COUNT_OF(running); slot++)
        if (running[slot] == pid)
            running[slot] = 0;
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

void wait_until(const char *command)
{
    for (uint64_t start_us = clock_now_us(); shell("%s", command).code != 0; usleep(50000))
        if (clock_now_us() - start_us > PATIENCE_US)
            test_fail("this never came true: %s", command);
}

int end_commands(void **state)
{
    (void)state;
    for (size_t slot = 0; slot < COUNT_OF(running); slot++)
        if (running[slot])
            finish_command(running[slot], SIGKILL);
    return 0;
}
