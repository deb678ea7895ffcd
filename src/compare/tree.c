#include "compare/tree.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/proc.h"

#define STOP_POLL_US 10000
/* In /proc/PID/stat: utime, which stime, cutime and cstime follow. */
#define FIRST_TIME_FIELD 14

/* Its own time, and that of the children which it has collected. */
static uint64_t ticks_of(pid_t pid)
{
    char *stat = proc_read(pid, "stat"), *at = stat ? strrchr(stat, ')') : NULL;
    uint64_t ticks = 0;

    for (int field = 3; at && (at = strchr(at, ' ')) && field < FIRST_TIME_FIELD + 4; field++) {
        at++;
        ticks += field >= FIRST_TIME_FIELD ? strtoull(at, NULL, 10) : 0;
    }
    free(stat);
    return ticks;
}

/* The proportional set size, so that pages shared after a fork count once. */
static uint64_t memory_of(pid_t pid)
{
    char *rollup = proc_read(pid, "smaps_rollup"), *line = rollup ? strstr(rollup, "\nPss:") : NULL;
    uint64_t kb = line ? strtoull(line + strlen("\nPss:"), NULL, 10) : 0;

    free(rollup);
    return kb;
}

static uint64_t collected_ms(void)
{
    struct rusage usage;

    getrusage(RUSAGE_CHILDREN, &usage);
    return (uint64_t)((usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * 1000 +
                      (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1000);
}

static _Noreturn void become(char *const *argv, const char *cwd, int log)
{
    setsid();
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    signal(SIGINT, SIG_DFL); /* a shell's background job starts with it ignored */
    dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
    dup2(log, STDOUT_FILENO);
    dup2(log, STDERR_FILENO);
    if (chdir(cwd) == 0)
        execv(argv[0], argv);
    dprintf(STDERR_FILENO, "cannot execute %s: %s\n", argv[0], strerror(errno));
    _exit(127);
}

int tree_start(char *const *argv, const char *cwd, const char *log_path, struct tree *out,
               struct error *err)
{
    if (access("/proc/thread-self/children", R_OK) || prctl(PR_SET_CHILD_SUBREAPER, 1)) {
        error_errno(err, "cannot follow a fuzzer's processes");
        return error_remedy(err, "mount /proc, on a kernel built with CONFIG_PROC_CHILDREN");
    }
    int log = open(log_path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
    if (log < 0)
        return error_errno(err, "cannot write %s", log_path);
    *out = (struct tree){.earlier_ms = collected_ms()};
    out->root = fork();
    if (out->root == 0)
        become(argv, cwd, log);
    int result = out->root < 0 ? error_errno(err, "cannot start a process") : 0;
    close(log);
    return result;
}

static bool collect(struct tree *tree)
{
    int status;
    pid_t pid;

    while ((pid = waitpid(-1, &status, WNOHANG | __WALL)) > 0)
        if (pid == tree->root)
            tree->root_status = status;
    return pid == 0;
}

bool tree_measure(struct tree *tree, bool with_memory)
{
    bool is_alive = collect(tree);
    uint64_t ticks = 0, kb = 0;
    pid_list pids = proc_descendants(getpid());

    /* Parents come first, so a child that is collected meanwhile is missed once, never doubled. */
    for (size_t i = 0; i < pids.count; i++) {
        ticks += ticks_of(pids.items[i]);
        kb += with_memory ? memory_of(pids.items[i]) : 0;
    }
    array_free(&pids);
    uint64_t living_ms = ticks * 1000 / (uint64_t)sysconf(_SC_CLK_TCK);
    uint64_t cpu_ms = collected_ms() - tree->earlier_ms + living_ms;
    tree->cpu_ms = MAX(tree->cpu_ms, cpu_ms);
    tree->peak_kb = MAX(tree->peak_kb, kb);
    return is_alive;
}

/* A child's id cannot pass to a stranger before we collect it, and nor can that of its group. */
static void signal_children(int number)
{
    pid_list children = proc_children(getpid());

    for (size_t i = 0; i < children.count; i++) {
        pid_t child = children.items[i], group = getpgid(child);
        kill(group > 1 && group != getpgrp() ? -group : child, number);
    }
    array_free(&children);
}

void tree_stop(struct tree *tree, unsigned grace_ms)
{
    uint64_t kill_us = clock_now_us() + grace_ms * UINT64_C(1000);
    /* A process that has become root's, as under sudo, cannot be ended by us. */
    uint64_t give_up_us = kill_us + 60 * UINT64_C(1000000);

    signal_children(SIGINT);
    while (collect(tree) && clock_now_us() < give_up_us) {
        if (clock_now_us() >= kill_us)
            signal_children(SIGKILL);
        usleep(STOP_POLL_US);
    }
    tree_measure(tree, false);
}
