#include "trace/keeper.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/memory.h"
#include "target/resident.h"
#include "trace/inject.h"
#include "trace/watch.h"

/* Only a hint to look at the orders, so a target that signals its parent does no harm. */
#define WAKE_SIGNAL SIGUSR1

enum order {
    ORDER_LAUNCH = 1,
    ORDER_KILL_RUN = 2,
    ORDER_KILL_ROOT = 4,
    ORDER_QUIT = 8
};

/* Shared by ptortoise, the keeper and, until it calls exec, the root. */
struct desk {
    struct keeper_news news;
    _Atomic uint32_t orders;
    _Atomic uint32_t doomed;   /* the run to be killed, by the count of the agent's orders */
    _Atomic uint32_t launched; /* the root's id, or UINT32_MAX if fork failed */
    _Atomic uint32_t seized;
    int entry_errno, launch_errno;
};

struct keeper {
    pid_t pid; /* 0 once it is dead */
    struct desk *desk;
    const struct launch *launch;
    const struct channel *channel;
    /* Used in the keeper's own process only. */
    pid_t root;
    int children_fd;
    struct watch watch;
};

/* The threads of a watched process must be collected before it can be. */
static void await_death(pid_t child, pid_t spared)
{
    for (;;) {
        siginfo_t next = {0};
        int status = 0;
        if (waitid(P_ALL, 0, &next, WEXITED | WNOWAIT | __WALL))
            return;
        /* The server's end is news for later, and would otherwise be first in line for ever. */
        pid_t pid = waitpid(next.si_pid == spared ? child : next.si_pid, &status, __WALL);
        if (pid > 0 && WIFSTOPPED(status))
            ptrace(PTRACE_CONT, pid, 0, 0);
        else if (pid < 0 || pid == child)
            return;
    }
}

static bool is_ours(pid_t pid)
{
    siginfo_t info;

    return pid > 0 && waitid(P_PID, (id_t)pid, &info, WEXITED | WNOHANG | WNOWAIT | __WALL) == 0;
}

static bool is_running(pid_t child)
{
    siginfo_t info = {0};

    return waitid(P_PID, (id_t)child, &info, WEXITED | WNOHANG | WNOWAIT | __WALL) == 0 &&
           info.si_code != CLD_EXITED;
}

/* Kills and collects every child but `spared`. Their orphans become our children in turn. */
static void sweep(const struct keeper *keeper, pid_t ended, pid_t spared)
{
    char list[4096];

    keeper->desk->news.left_child = false;
    if (keeper->children_fd < 0) { /* a kernel without that list: the group must do */
        kill(-ended, SIGKILL);
        while (waitpid(-ended, NULL, __WALL) > 0)
            continue;
        return;
    }
    for (bool found = true; found;) {
        ssize_t size = pread(keeper->children_fd, list, sizeof(list) - 1, 0);
        list[MAX(size, 0)] = '\0';
        found = false;
        /* Each id is followed by a blank, so one that was cut short waits for the next round. */
        for (char *at = list, *end = NULL;; at = end + 1) {
            pid_t child = (pid_t)strtol(at, &end, 10);
            if (child <= 0 || *end != ' ')
                break;
            if (child == spared || !is_ours(child))
                continue;
            keeper->desk->news.left_child |= is_running(child);
            if (!found)
                kill(-ended, SIGKILL); /* all at once, before they can fork again */
            found = true;
            kill(child, SIGKILL);
            await_death(child, spared);
        }
    }
}

static void collect_children(struct keeper *keeper)
{
    struct keeper_news *news = &keeper->desk->news;
    int status = 0;

    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG | __WALL)) > 0;) {
        int crash = watch_handle(&keeper->watch, pid, status);
        if (crash)
            keeper->channel->run->crash = seal((uint32_t)crash);
        if (WIFSTOPPED(status))
            continue;
        if (pid == keeper->root) {
            sweep(keeper, pid, 0);
            keeper->root = 0;
            news->root_status = status;
            news->root_ended = true;
            channel_ring(keeper->channel);
        } else if (pid == keeper->channel->control->run_pid) {
            sweep(keeper, pid, keeper->root);
            news->run_status = status;
            news->run_ended = true;
            channel_ring(keeper->channel);
        }
    }
}

static void kill_if_ours(pid_t pid)
{
    if (is_ours(pid))
        kill(pid, SIGKILL);
}

/* The run may have ended by itself, and the next begun. So the id is read before the count. */
static void kill_doomed_run(const struct keeper *keeper)
{
    pid_t pid = keeper->channel->control->run_pid;

    if (keeper->channel->control->orders == keeper->desk->doomed)
        kill_if_ours(pid);
}

static void begin_watch(struct keeper *keeper, pid_t pid)
{
    struct agent_run *run = keeper->channel->run;

    if (is_ours(pid))
        watch_begin(&keeper->watch, pid, keeper->channel->fault, false);
    run->watched = 1;
    shared_word_wake(&run->watched);
}

static void end_everything(struct keeper *keeper)
{
    if (!keeper->root)
        return;
    kill_if_ours(keeper->channel->control->run_pid);
    kill_if_ours(keeper->root);
    sweep(keeper, keeper->root, 0);
    keeper->root = 0;
}

static void launch_root(struct keeper *keeper)
{
    struct desk *desk = keeper->desk;

    end_everything(keeper);
    desk->news.root_ended = desk->news.run_ended = false;
    pid_t pid = fork();
    if (pid == 0) {
        while (!desk->seized)
            shared_word_wait(&desk->seized, 0, 1000000);
        desk->launch_errno = launch_exec(keeper->launch);
        _exit(127);
    }
    if (pid < 0) {
        desk->launch_errno = errno;
    } else {
        keeper->root = pid;
        setpgid(pid, pid);
    }
    desk->launched = (uint32_t)pid;
    shared_word_wake(&desk->launched);
}

/*
 * The target must get no Ctrl-C, nor draw on the status screen. A new session would do that too,
 * but Linux schedules each session as a group of its own, out of the reach of `nice`.
 */
static void leave_terminal(void)
{
    int terminal = open("/dev/tty", O_RDONLY | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);

    setpgid(0, 0);
    if (terminal >= 0) {
        ioctl(terminal, TIOCNOTTY);
        close(terminal);
    }
}

static _Noreturn void keep(struct keeper *keeper, pid_t host, const int files[2])
{
    const int kept[] = {keeper->channel->code.fd, keeper->channel->pages.fd, files[0], files[1]};
    sigset_t all;
    siginfo_t sender = {0};
    char path[64];

    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    signal(SIGCHLD, SIG_DFL);
    leave_terminal();
    prctl(PR_SET_NAME, "ptortoise-keep");
    if (launch_enter(keeper->launch, kept, COUNT_OF(kept))) {
        keeper->desk->entry_errno = errno;
        _exit(1);
    }
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    prctl(PR_SET_PDEATHSIG, WAKE_SIGNAL);
    snprintf(path, sizeof(path), "/proc/self/task/%d/children", (int)getpid());
    keeper->children_fd = open(path, O_RDONLY | O_CLOEXEC);

    for (int woken = WAKE_SIGNAL;; woken = sigwaitinfo(&all, &sender)) {
        if (woken == WATCH_SIGNAL)
            begin_watch(keeper, sender.si_pid);
        collect_children(keeper);
        if (woken == SIGCHLD || woken == WATCH_SIGNAL)
            continue;
        uint32_t orders = atomic_exchange(&keeper->desk->orders, 0);
        if (orders & ORDER_QUIT || getppid() != host)
            break;
        if (orders & ORDER_KILL_RUN)
            kill_doomed_run(keeper);
        if (orders & ORDER_KILL_ROOT)
            kill_if_ours(keeper->root);
        if (orders & ORDER_LAUNCH)
            launch_root(keeper);
    }
    end_everything(keeper);
    if (getppid() != host)
        sandbox_abandon(keeper->launch->sandbox);
    _exit(0);
}

int keeper_start(const struct launch *launch, struct channel *channel, const int files[2],
                 struct keeper **out, struct error *err)
{
    struct keeper keeper = {.launch = launch, .channel = channel};
    pid_t host = getpid();
    sigset_t all, before;

    keeper.desk =
        mmap(NULL, sizeof(*keeper.desk), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (keeper.desk == MAP_FAILED)
        return error_errno(err, "cannot map shared memory");
    /* Blocked from its birth, or our first order could kill it. */
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &before);
    keeper.pid = fork();
    if (keeper.pid == 0)
        keep(&keeper, host, files);
    sigprocmask(SIG_SETMASK, &before, NULL);
    if (keeper.pid < 0) {
        error_errno(err, "cannot start a process");
        munmap(keeper.desk, sizeof(*keeper.desk));
        return error_remedy(err, "raise `ulimit -u`, or end some other processes");
    }
    channel->keeper = keeper.pid;
    *out = mem_copy(&keeper, sizeof(keeper));
    return 0;
}

static void give_order(struct keeper *keeper, enum order order)
{
    keeper->desk->orders |= order;
    if (keeper->pid) {
        kill(keeper->pid, WAKE_SIGNAL);
        kill(keeper->pid, SIGCONT); /* in case the target stopped its parent */
    }
}

void keeper_stop(struct keeper *keeper)
{
    if (!keeper)
        return;
    give_order(keeper, ORDER_QUIT);
    while (keeper->pid && waitpid(keeper->pid, NULL, 0) < 0 && errno == EINTR)
        continue;
    munmap(keeper->desk, sizeof(*keeper->desk));
    free(keeper);
}

struct keeper_news *keeper_news(const struct keeper *keeper)
{
    return &keeper->desk->news;
}

bool keeper_is_alive(struct keeper *keeper)
{
    if (keeper->pid && waitpid(keeper->pid, NULL, WNOHANG) != 0)
        keeper->pid = 0;
    return keeper->pid != 0;
}

bool keeper_is_out_of_memory(const struct keeper *keeper)
{
    return resident_exceeds(keeper->pid, target_resident_limit(&keeper->launch->target));
}

void keeper_kill(struct keeper *keeper, bool root)
{
    keeper->desk->doomed = keeper->channel->control->orders;
    give_order(keeper, root ? ORDER_KILL_ROOT : ORDER_KILL_RUN);
}

int keeper_launch(struct keeper *keeper, pid_t *pid, struct error *err)
{
    struct desk *desk = keeper->desk;

    desk->launched = desk->seized = 0;
    desk->launch_errno = 0;
    give_order(keeper, ORDER_LAUNCH);
    while (!desk->launched) {
        if (!keeper_is_alive(keeper))
            return desk->entry_errno
                       ? launch_explain_entry(keeper->launch, desk->entry_errno, err)
                       : error_set(err, "the process that starts the target was killed");
        shared_word_wait(&desk->launched, 0, 100000);
    }
    *pid = (pid_t)desk->launched;
    if (*pid > 0) {
        if (inject_seize(*pid, err))
            return -1;
        desk->seized = 1;
        shared_word_wake(&desk->seized);
        if (inject_await_exec(*pid) == EXEC_STOPPED)
            return 0;
    }
    return launch_explain(keeper->launch, desk->launch_errno, err);
}
