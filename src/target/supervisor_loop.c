#include "target/supervisor_loop.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include "target/remote.h"
#include "target/watch.h"

struct loop {
    struct supervisor_page *page;
    struct supervisor_news *news;
    const struct channel *channel;
    pid_t root;
    int children_fd;
    const struct observer *observer; /* or NULL, and then the watch takes all stops */
    struct observation observation;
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
static void sweep(const struct loop *loop, pid_t ended, pid_t spared)
{
    char list[4096];

    loop->news->left_child = false;
    if (loop->children_fd < 0) { /* a kernel without that list: the group must do */
        kill(-ended, SIGKILL);
        while (waitpid(-ended, NULL, __WALL) > 0)
            continue;
        return;
    }
    for (bool found = true; found;) {
        ssize_t size = pread(loop->children_fd, list, sizeof(list) - 1, 0);
        list[MAX(size, 0)] = '\0';
        found = false;
        /* Each id is followed by a blank, so one that was cut short waits for the next round. */
        for (char *at = list, *end = NULL;; at = end + 1) {
            pid_t child = (pid_t)strtol(at, &end, 10);
            if (child <= 0 || *end != ' ')
                break;
            if (child == spared || !is_ours(child))
                continue;
            loop->news->left_child |= is_running(child);
            if (!found)
                kill(-ended, SIGKILL); /* all at once, before they can fork again */
            found = true;
            kill(child, SIGKILL);
            await_death(child, spared);
        }
    }
}

static void kill_if_ours(pid_t pid)
{
    if (is_ours(pid))
        kill(pid, SIGKILL);
}

static void finish_observing(struct loop *loop)
{
    if (!loop->observer)
        return;
    if (loop->observer->finish)
        loop->observer->finish(&loop->observation);
    loop->observer = NULL;
    loop->news->is_observing = false;
    channel_ring(loop->channel);
}

static void note_death(struct loop *loop, pid_t pid, int status)
{
    if (pid == loop->root) {
        finish_observing(loop);
        sweep(loop, pid, 0);
        loop->root = 0;
        loop->news->root_status = status;
        loop->news->root_ended = true;
        channel_ring(loop->channel);
    } else if (pid == loop->channel->control->run_pid) {
        finish_observing(loop);
        sweep(loop, pid, loop->root);
        loop->news->run_status = status;
        loop->news->run_ended = true;
        channel_ring(loop->channel);
    }
}

/* A server that becomes a daemon lives on in its child, which the kernel has just handed to us. */
static void follow_daemon(struct loop *loop, pid_t ended, int status)
{
    struct agent_control *control = loop->channel->control;
    bool is_root = ended == loop->root;
    char list[256];

    if (!loop->observation.launch->target.socket || status != 0 ||
        (!is_root && ended != control->run_pid))
        return;
    ssize_t size = pread(loop->children_fd, list, sizeof(list) - 1, 0);
    list[MAX(size, 0)] = '\0';
    char *at = list;
    pid_t heir = (pid_t)strtol(at, &at, 10);
    heir = heir == loop->root ? (pid_t)strtol(at, &at, 10) : heir;
    if (heir > 0 && is_root)
        loop->observation.root = loop->root = heir;
    else if (heir > 0)
        control->run_pid = heir;
}

static bool fails_unseen(pid_t tid, int status)
{
    return WIFSTOPPED(status) && is_crash_signal(WSTOPSIG(status)) && remote_is_closed(tid);
}

/* Takes one stop or death of a task, and says whether there was any. */
static bool collect(struct loop *loop)
{
    int status = 0;
    pid_t tid = waitpid(-1, &status, WNOHANG | __WALL);

    if (tid <= 0)
        return false;
    follow_daemon(loop, tid, status);
    loop->news->was_closed |= loop->observer && fails_unseen(tid, status);
    int crash = loop->observer && WIFSTOPPED(status) ? 0 : watch_handle(&loop->watch, tid, status);
    if (crash)
        loop->channel->run->crash = seal((uint32_t)crash);
    enum observer_result result =
        loop->observer ? loop->observer->handle(&loop->observation, tid, status) : OBSERVER_GOES_ON;
    if (result != OBSERVER_GOES_ON)
        finish_observing(loop);
    if (result == OBSERVER_ENDS_RUN)
        kill_if_ours(loop->root);
    if (!WIFSTOPPED(status))
        note_death(loop, tid, status);
    return true;
}

/* The run may have ended by itself, and the next begun. So the id is read before the count. */
static void kill_doomed_run(const struct loop *loop)
{
    pid_t pid = loop->channel->control->run_pid;

    if (loop->channel->control->orders == loop->page->doomed)
        kill_if_ours(pid);
}

static void begin_watch(struct loop *loop, pid_t pid)
{
    struct agent_run *run = loop->channel->run;

    /* Where ptrace is refused, the run goes unwatched. */
    if (is_ours(pid) && ptrace(PTRACE_SEIZE, pid, 0, WATCH_OPTIONS) == 0)
        loop->watch = (struct watch){.record = loop->channel->fault};
    run->watched = 1;
    shared_word_wake(&run->watched);
}

static void end_everything(struct loop *loop)
{
    finish_observing(loop);
    if (!loop->root)
        return;
    kill_if_ours(loop->channel->control->run_pid);
    kill_if_ours(loop->root);
    sweep(loop, loop->root, 0);
    loop->root = 0;
}

static void observe_and_answer(struct loop *loop, pid_t tid)
{
    struct supervisor_page *page = loop->page;
    unsigned options = page->observer->ptrace_options;

    page->ptrace_errno = tid > 0 && options && ptrace(PTRACE_SEIZE, tid, 0, options) ? errno : 0;
    if (tid > 0 && !page->ptrace_errno) {
        loop->observer = page->observer;
        loop->observation.root = tid;
        loop->news->is_observing = true;
        if (page->observer->interrupts)
            ptrace(PTRACE_INTERRUPT, tid, 0, 0);
    }
    page->answered = 1;
    shared_word_wake(&page->answered);
}

static void launch_root(struct loop *loop)
{
    struct supervisor_page *page = loop->page;

    end_everything(loop);
    *loop->news = (struct supervisor_news){0};
    pid_t pid = fork();
    if (pid == 0) {
        while (!page->answered)
            shared_word_wait(&page->answered, 0, 1000000);
        if (!page->ptrace_errno)
            page->news.launch_errno = launch_exec(loop->observation.launch, page->mode);
        _exit(127);
    }
    if (pid < 0) {
        loop->news->launch_errno = errno;
    } else {
        loop->news->root = loop->root = pid;
        setpgid(pid, pid);
    }
    observe_and_answer(loop, pid);
}

static void obey(struct loop *loop, uint32_t orders)
{
    if (orders & SUPERVISOR_KILL_RUN)
        kill_doomed_run(loop);
    if (orders & SUPERVISOR_KILL_ROOT) {
        finish_observing(loop);
        kill_if_ours(loop->root);
    }
    if (orders & SUPERVISOR_LAUNCH)
        launch_root(loop);
    if (orders & SUPERVISOR_ATTACH) {
        finish_observing(loop);
        observe_and_answer(loop, loop->page->tid);
    }
    if (orders & SUPERVISOR_WATCH)
        begin_watch(loop, loop->page->tid);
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

void supervisor_loop(const struct supervisor *supervisor, pid_t host)
{
    const struct channel *channel = &supervisor->channel;
    const int kept[] = {channel->code.fd, channel->pages.fd, supervisor->files[0],
                        supervisor->files[1]};
    struct supervisor_page *page = supervisor->page;
    struct loop loop = {page, &page->news, channel,
                        .observation = {&supervisor->launch, .state = page->state}};
    sigset_t all;

    sigfillset(&all);
    signal(SIGCHLD, SIG_DFL);
    leave_terminal();
    prctl(PR_SET_NAME, "ptortoise-super");
    if (launch_enter(&supervisor->launch, kept, COUNT_OF(kept))) {
        page->entry_errno = errno;
        _exit(1);
    }
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    prctl(PR_SET_PDEATHSIG, WAKE_SIGNAL);
    loop.children_fd = open("/proc/thread-self/children", O_RDONLY | O_CLOEXEC);

    for (uint32_t orders;
         !((orders = atomic_exchange(&page->orders, 0)) & SUPERVISOR_QUIT) && getppid() == host;) {
        obey(&loop, orders);
        if (!collect(&loop))
            sigwaitinfo(&all, NULL);
    }
    end_everything(&loop);
    if (getppid() != host)
        sandbox_abandon(supervisor->launch.sandbox);
    _exit(0);
}
