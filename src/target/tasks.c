#include "target/tasks.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "agent/abi.h"
#include "base/file.h"
#include "target/remote.h"

/* The value of a mutex that has waiters, in glibc and in Rust. */
#define CONTENDED 2

static bool read_text(int fd, char *text, size_t size)
{
    ssize_t length = fd < 0 ? -1 : pread(fd, text, size - 1, 0);

    text[MAX(length, 0)] = '\0';
    return length >= 0;
}

static int open_entry(pid_t pid, pid_t tid, const char *name)
{
    char path[64];

    snprintf(path, sizeof(path), "/proc/%d/task/%d/%s", (int)pid, (int)tid, name);
    return open(path, O_RDONLY | O_CLOEXEC);
}

static bool read_entry(pid_t pid, pid_t tid, const char *name, char *text, size_t size)
{
    int fd = open_entry(pid, tid, name);
    bool is_read = read_text(fd, text, size);

    file_close(fd);
    return is_read;
}

/* The letter in "PID (NAME) S ...", or that of a running task if this one has just gone. */
static char state_in(const char *stat)
{
    const char *name_end = strrchr(stat, ')');

    return *(name_end && name_end[1] ? name_end + 2 : "R");
}

static enum sleep_kind kind_of_futex(const uint64_t *arguments)
{
    int operation = (int)arguments[1] & FUTEX_CMD_MASK;
    /* musl and robust mutexes set the top bit. */
    bool is_mutex = (int32_t)arguments[2] == CONTENDED || (int32_t)arguments[2] < -1;

    return operation == FUTEX_LOCK_PI || (operation == FUTEX_WAIT && is_mutex && !arguments[3])
               ? SLEEP_LOCK
               : SLEEP_EVENT;
}

/* Says whether the call is a wait of the program's own. */
static bool classify(struct sleeper *sleeper)
{
    /* The agent sleeps while it waits for the host, and while it looks out for a child. */
    bool is_agent = sleeper->pc - AGENT_BASE < AGENT_CODE_SIZE;

    switch (sleeper->call) {
    case SYS_select:
    case SYS_pselect6:
        sleeper->kind = (int)sleeper->arguments[0] ? SLEEP_DESCRIPTORS : SLEEP_TIME;
        return true;
    case SYS_poll:
    case SYS_ppoll:
        sleeper->kind = (int)sleeper->arguments[1] ? SLEEP_DESCRIPTORS : SLEEP_TIME;
        return true;
    case SYS_read:
    case SYS_readv:
    case SYS_splice:
    case SYS_accept:
    case SYS_accept4:
    case SYS_recvfrom:
    case SYS_recvmsg:
    case SYS_recvmmsg:
    case SYS_epoll_wait:
    case SYS_epoll_pwait:
    case SYS_epoll_pwait2:
    case SYS_io_uring_enter:
    case SYS_restart_syscall: /* mostly a poll that was stopped */
        sleeper->kind = SLEEP_DESCRIPTORS;
        return true;
    case SYS_nanosleep:
    case SYS_clock_nanosleep:
        sleeper->kind = SLEEP_TIME;
        return true;
    case SYS_futex:
        sleeper->kind = kind_of_futex(sleeper->arguments);
        return !is_agent;
    case SYS_flock:
    case SYS_fcntl:
    case SYS_semop:
    case SYS_semtimedop:
        sleeper->kind = SLEEP_LOCK;
        return true;
    case SYS_wait4:
    case SYS_waitid:
        sleeper->kind = SLEEP_CHILD;
        return true;
    case SYS_pause:
    case SYS_msgrcv:
    case SYS_mq_timedreceive:
    case SYS_rt_sigsuspend:
    case SYS_rt_sigtimedwait:
        sleeper->kind = is_agent ? SLEEP_CHILD : SLEEP_EVENT;
        return true;
    default:
        return false;
    }
}

/* The text is "running", or "NUMBER ARGUMENT... SP PC". */
static bool add_sleeper(struct tasks *tasks, pid_t pid, pid_t tid, char *text)
{
    struct sleeper sleeper = {.tid = tid, .is_first = tid == pid};
    char *at = text;

    sleeper.call = strtol(text, &at, 10);
    if (at == text)
        return false;
    for (size_t i = 0; i < COUNT_OF(sleeper.arguments); i++)
        sleeper.arguments[i] = strtoull(at, &at, 16);
    sleeper.sp = strtoull(at, &at, 16);
    sleeper.pc = strtoull(at, &at, 16);
    if (!classify(&sleeper))
        return false;
    array_push(&tasks->sleepers, sleeper);
    return true;
}

static void close_sole(struct tasks *tasks)
{
    if (tasks->sole) {
        file_close(tasks->sole_call_fd);
        file_close(tasks->sole_stat_fd);
    }
    tasks->sole = 0;
}

static bool sole_is_asleep(const struct tasks *tasks)
{
    char text[256];

    return !read_text(tasks->sole_stat_fd, text, sizeof(text)) || state_in(text) == 'S';
}

/*
 * Nothing traces it, so its call nearly tells all. But it may be reading from a disk, or be on its
 * way to wake up on another core, and only its state shows that.
 */
static bool look_at_sole(struct tasks *tasks, pid_t pid, bool has_other_core)
{
    char text[256];

    if (tasks->sole != pid) {
        close_sole(tasks);
        tasks->sole = pid;
        tasks->sole_call_fd = open_entry(pid, pid, "syscall");
        tasks->sole_stat_fd = open_entry(pid, pid, "stat");
    }
    if (has_other_core && !sole_is_asleep(tasks))
        return false;
    if (!read_text(tasks->sole_call_fd, text, sizeof(text))) {
        close_sole(tasks);
        return false;
    }
    if (!add_sleeper(tasks, pid, pid, text))
        return false;
    int64_t call = tasks->sleepers.items[0].call;
    return has_other_core || (call != SYS_read && call != SYS_readv && call != SYS_splice) ||
           sole_is_asleep(tasks);
}

static uint64_t cpu_ns_of(pid_t pid)
{
    struct timespec time = {0};
    clockid_t clock;

    if (clock_getcpuclockid(pid, &clock) == 0)
        clock_gettime(clock, &time);
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

static void add_children(struct tasks *tasks, pid_t pid, pid_t tid, pid_t spared)
{
    char text[4096], *at = text;

    read_entry(pid, tid, "children", text, sizeof(text));
    for (pid_t child; (child = (pid_t)strtol(at, &at, 10)) > 0;)
        if (child != spared)
            array_push(&tasks->processes, (struct seen_process){.pid = child});
}

static bool look_at_task(struct tasks *tasks, pid_t pid, pid_t tid)
{
    char text[256];

    read_entry(pid, tid, "stat", text, sizeof(text));
    char state = state_in(text);
    if (state != 'S')
        return state == 'Z';
    add_children(tasks, pid, tid, 0);
    if (read_entry(pid, tid, "syscall", text, sizeof(text)))
        return add_sleeper(tasks, pid, tid, text);
    /* A plain user may not look into a process that has asked for that. */
    bool is_closed = errno == EACCES || errno == EPERM;
    if (is_closed)
        array_push(&tasks->sleepers, (struct sleeper){tid, SLEEP_DESCRIPTORS, .call = -1});
    return is_closed;
}

static bool look_at_process(struct tasks *tasks, pid_t pid)
{
    char path[32];

    snprintf(path, sizeof(path), "/proc/%d/task", (int)pid);
    DIR *folder = opendir(path);
    bool is_asleep = folder;
    for (struct dirent *entry; is_asleep && (entry = readdir(folder));)
        is_asleep = entry->d_name[0] == '.' ||
                    look_at_task(tasks, pid, (pid_t)strtol(entry->d_name, NULL, 10));
    if (folder)
        closedir(folder);
    return is_asleep;
}

/*
 * Tasks are looked at in turn, and one may wake another that has had its turn. But it has to run
 * for that, which shows in its process's CPU time. The supervisor counts too: it may have news.
 */
static bool look_at_all(struct tasks *tasks, struct task_scope scope)
{
    pid_t top = scope.supervisor;
    char text[256];

    array_push(&tasks->processes, (struct seen_process){top, cpu_ns_of(top)});
    add_children(tasks, top, top, scope.spared);
    for (size_t i = 1; i < tasks->processes.count; i++) {
        pid_t pid = tasks->processes.items[i].pid;
        tasks->processes.items[i].cpu_ns = cpu_ns_of(pid);
        if (!look_at_process(tasks, pid))
            return false;
    }
    if (!read_entry(top, top, "stat", text, sizeof(text)) || state_in(text) != 'S')
        return false;
    for (size_t i = 0; i < tasks->processes.count; i++)
        if (cpu_ns_of(tasks->processes.items[i].pid) != tasks->processes.items[i].cpu_ns)
            return false;
    return tasks->sleepers.count > 0;
}

bool tasks_are_asleep(struct tasks *tasks, struct task_scope scope)
{
    tasks->sleepers.count = tasks->processes.count = 0;
    if (scope.sole) {
        bool is_asleep = look_at_sole(tasks, scope.sole, scope.has_other_core);
        if (tasks->sole)
            return is_asleep;
    }
    return look_at_all(tasks, scope);
}

void tasks_free(struct tasks *tasks)
{
    close_sole(tasks);
    array_free(&tasks->sleepers);
    array_free(&tasks->processes);
}

uint64_t tasks_cpu_ns(const struct tasks *tasks)
{
    uint64_t sum = 0;

    for (size_t i = 1; i < tasks->processes.count; i++)
        sum += tasks->processes.items[i].cpu_ns;
    return sum;
}

static uint64_t seconds_at(const struct sleeper *sleeper, unsigned argument)
{
    uint64_t seconds = 0;

    if (!sleeper->arguments[argument])
        return UINT64_MAX;
    remote_read(sleeper->tid, sleeper->arguments[argument], &seconds, sizeof(seconds));
    return seconds;
}

static uint64_t seconds_in(uint64_t milliseconds)
{
    return (int)milliseconds < 0 ? UINT64_MAX : (uint64_t)(int)milliseconds / 1000;
}

uint64_t sleeper_limit_s(const struct sleeper *sleeper)
{
    const uint64_t *arguments = sleeper->arguments;

    switch (sleeper->call) {
    case SYS_nanosleep:
        return seconds_at(sleeper, 0);
    case SYS_clock_nanosleep:
        return arguments[1] & TIMER_ABSTIME ? 0 : seconds_at(sleeper, 2);
    case SYS_poll:
        return seconds_in(arguments[2]);
    case SYS_epoll_wait:
    case SYS_epoll_pwait:
        return seconds_in(arguments[3]);
    case SYS_ppoll:
    case SYS_rt_sigtimedwait:
        return seconds_at(sleeper, 2);
    case SYS_epoll_pwait2:
        return seconds_at(sleeper, 3);
    case SYS_select:
    case SYS_pselect6:
        return seconds_at(sleeper, 4);
    case SYS_futex:
        return arguments[3] ? 0 : UINT64_MAX;
    case SYS_restart_syscall:
        return 0;
    default:
        return UINT64_MAX;
    }
}
