#include "trace/probe/follow.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/proc.h"
#include "target/remote.h"
#include "trace/probe/reading.h"

#define OPTIONS                                                                                    \
    (PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACEEXEC |         \
     PTRACE_O_TRACESYSGOOD | PTRACE_O_EXITKILL)
#define SYSCALL_STOP (SIGTRAP | 0x80)

struct followed_task {
    pid_t tid;
    bool planted; /* since its code last changed */
    struct placements placements;
    uint64_t stepping_at; /* the breakpoint that is lifted for it, or 0 */
    uint32_t stepping_point;
};

static struct followed_task *find_task(struct follower *follower, pid_t tid)
{
    for (size_t i = 0; i < follower->tasks.count; i++)
        if (follower->tasks.items[i].tid == tid)
            return &follower->tasks.items[i];
    array_push(&follower->tasks, (struct followed_task){.tid = tid});
    return &follower->tasks.items[follower->tasks.count - 1];
}

static void forget_task(struct follower *follower, pid_t tid)
{
    struct followed_task *task = find_task(follower, tid);

    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it takes the moved task for this one */
    array_free(&task->placements.ranges);
    *task = follower->tasks.items[--follower->tasks.count];
}

static bool is_input_fd(const struct follower *follower, pid_t tid, uint64_t fd)
{
    char path[64];
    struct stat st;

    snprintf(path, sizeof(path), "/proc/%d/fd/%d", (int)tid, (int)fd);
    return (int)fd >= 0 && stat(path, &st) == 0 && st.st_dev == follower->input_ids[0].device &&
           st.st_ino == follower->input_ids[0].inode;
}

static bool is_input_path(const struct follower *follower, pid_t tid, uint64_t address)
{
    char path[256] = "";

    return follower->input_path && remote_read(tid, address, path, sizeof(path) - 1) &&
           strcmp(path, follower->input_path) == 0;
}

static bool touches_input(const struct follower *follower, pid_t tid,
                          const struct user_regs_struct *call)
{
    switch (call->orig_rax) {
    case SYS_accept:
    case SYS_accept4:
    case SYS_recvfrom:
    case SYS_recvmsg:
    case SYS_recvmmsg:
        return follower->is_server;
    case SYS_read:
    case SYS_pread64:
    case SYS_readv:
    case SYS_preadv:
    case SYS_preadv2:
    case SYS_lseek:
    case SYS_fstat:
    case SYS_splice:
    case SYS_copy_file_range:
        return is_input_fd(follower, tid, call->rdi);
    case SYS_sendfile:
        return is_input_fd(follower, tid, call->rsi);
    case SYS_mmap:
        return is_input_fd(follower, tid, call->r8);
    case SYS_open:
    case SYS_stat:
    case SYS_lstat:
        return is_input_path(follower, tid, call->rdi);
    case SYS_openat:
    case SYS_newfstatat:
    case SYS_statx:
        return is_input_path(follower, tid, call->rsi) || is_input_fd(follower, tid, call->rdi);
    default:
        return false;
    }
}

static void on_syscall(struct follower *follower, struct followed_task *task)
{
    struct user_regs_struct call;

    if (ptrace(PTRACE_GETREGS, task->tid, 0, &call))
        return;
    if (call.rax == (uint64_t)-ENOSYS) /* on the way in */
        follower->touched = follower->touched || touches_input(follower, task->tid, &call);
    else if ((call.orig_rax == SYS_mmap || call.orig_rax == SYS_mprotect) && call.rdx & PROT_EXEC)
        task->planted = false;
}

static void resume(struct follower *follower, struct followed_task *task, int signal)
{
    if (follower->touched && !task->planted) {
        breakpoints_plant(&follower->breakpoints, task->tid, &task->placements);
        task->planted = true;
    }
    /* System calls matter only while the input or a library is still to come. */
    bool settled = task->planted && task->placements.complete;
    ptrace(settled ? PTRACE_CONT : PTRACE_SYSCALL, task->tid, 0, signal);
}

static void take_hit(struct follower *follower, struct followed_task *task, uint32_t point,
                     struct user_regs_struct *registers)
{
    const struct probe_plan *plan = &follower->plan;
    struct breakpoint *breakpoint = &follower->breakpoints.each[point];

    registers->rip--;
    follower->n_hits++;
    if (!breakpoint->spent) {
        struct probe_reading *reading = &follower->readings[follower->n_readings];
        *reading = (struct probe_reading){point, .nth = breakpoint->hits++};
        reading_take(task->tid, &plan->points[point], registers, reading);
        follower->n_readings++;
        breakpoint->spent =
            breakpoint->hits >= plan->max_hits_each || follower->n_readings >= plan->max_readings;
    }
    if (!breakpoint->spent &&
        emulation_run(&breakpoint->emulation, task->tid, breakpoint->original, registers)) {
        ptrace(PTRACE_SETREGS, task->tid, 0, registers);
        resume(follower, task, 0);
        return;
    }
    ptrace(PTRACE_POKEUSER, task->tid, offsetof(struct user_regs_struct, rip), registers->rip);
    breakpoints_lift(&follower->breakpoints, task->tid, point, registers->rip);
    if (breakpoint->spent) {
        resume(follower, task, 0);
        return;
    }
    task->stepping_at = registers->rip;
    task->stepping_point = point;
    ptrace(PTRACE_SINGLESTEP, task->tid, 0, 0);
}

static void on_trap(struct follower *follower, struct followed_task *task, uint64_t stepped_at)
{
    struct breakpoints *breakpoints = &follower->breakpoints;
    struct user_regs_struct registers;

    if (ptrace(PTRACE_GETREGS, task->tid, 0, &registers))
        return;
    /* Unless another thread has put the breakpoint back too soon, this is the end of the step. */
    if (stepped_at && registers.rip - 1 != stepped_at) {
        resume(follower, task, 0);
        return;
    }
    uint32_t point = breakpoints_find(breakpoints, &task->placements, registers.rip - 1);
    if (point == NO_POINT && follower->touched) { /* another thread may have loaded that code */
        breakpoints_plant(breakpoints, task->tid, &task->placements);
        point = breakpoints_find(breakpoints, &task->placements, registers.rip - 1);
    }
    if (point == NO_POINT)
        resume(follower, task, SIGTRAP);
    else
        take_hit(follower, task, point, &registers);
}

static void on_stop(struct follower *follower, pid_t tid, int status)
{
    int event = status >> 16, signal = WSTOPSIG(status);

    if (event == PTRACE_EVENT_EXEC) {
        unsigned long former = (unsigned long)tid;
        ptrace(PTRACE_GETEVENTMSG, tid, 0, &former);
        forget_task(follower, (pid_t)former);
        forget_task(follower, tid);
    }
    struct followed_task *task = find_task(follower, tid);
    uint64_t stepped_at = task->stepping_at;

    task->stepping_at = 0;
    if (stepped_at)
        breakpoints_restore(&follower->breakpoints, tid, task->stepping_point, stepped_at);
    if (signal == SYSCALL_STOP)
        on_syscall(follower, task);
    if (!event && signal == SIGTRAP)
        on_trap(follower, task, stepped_at);
    else
        resume(follower, task, event || signal == SYSCALL_STOP ? 0 : signal);
}

/* The threads that a library's constructor has started would die of a breakpoint. */
static void seize_other_threads(pid_t pid)
{
    pid_list threads = proc_threads(pid);

    for (size_t i = 0; i < threads.count; i++)
        if (threads.items[i] != pid && ptrace(PTRACE_SEIZE, threads.items[i], 0, OPTIONS) == 0)
            ptrace(PTRACE_INTERRUPT, threads.items[i], 0, 0);
    array_free(&threads);
}

static enum observer_result handle(const struct observation *observation, pid_t tid, int status)
{
    struct follower *follower = observation->state;

    if (!follower->breakpoints.each) {
        follower->is_server = observation->launch->target.socket;
        follower->input_path = observation->launch->input.path;
        breakpoints_init(&follower->breakpoints, &follower->plan);
        seize_other_threads(observation->root);
    }
    if (WIFSTOPPED(status))
        on_stop(follower, tid, status);
    else
        forget_task(follower, tid);
    return follower->breakpoints.failure ? OBSERVER_ENDS_RUN : OBSERVER_GOES_ON;
}

static void finish(const struct observation *observation)
{
    struct follower *follower = observation->state;

    for (size_t i = 0; i < follower->tasks.count; i++)
        array_free(&follower->tasks.items[i].placements.ranges);
    array_free(&follower->tasks);
    breakpoints_free(&follower->breakpoints);
}

const struct observer follow_observer = {OPTIONS, handle, finish, .interrupts = true};
