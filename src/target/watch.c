#include "target/watch.h"

#include <stddef.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>

#include "target/remote.h"

static struct watched_fault *fault_of(struct watch *watch, pid_t tid)
{
    for (size_t i = 0; i < WATCHED_FAULTS; i++)
        if (watch->faults[i].tid == tid)
            return &watch->faults[i];
    return NULL;
}

static uint64_t stack_pointer(pid_t tid)
{
    return (uint64_t)ptrace(PTRACE_PEEKUSER, tid, offsetof(struct user_regs_struct, rsp), 0);
}

static uint64_t signal_mask(pid_t tid)
{
    uint64_t mask = 0;

    ptrace(PTRACE_GETSIGMASK, tid, sizeof(mask), &mask);
    return mask;
}

static void note_handler(struct watched_fault *fault)
{
    struct caught *caught = &fault->caught;

    fault->entering = false;
    caught->frame = stack_pointer(fault->tid);
    caught->return_address = (uint64_t)ptrace(PTRACE_PEEKDATA, fault->tid, caught->frame, 0);
    caught->blocks_itself = signal_mask(fault->tid) >> (caught->signal - 1) & 1;
    ptrace(PTRACE_SETOPTIONS, fault->tid, 0,
           WATCH_OPTIONS | PTRACE_O_TRACEEXIT | PTRACE_O_TRACEEXEC);
}

static bool ends_in_handler(const struct watched_fault *fault, int event)
{
    const struct caught *caught = &fault->caught;
    unsigned long status = 0;

    if (event == PTRACE_EVENT_EXEC) /* the stack is gone, but the mask stays */
        return caught->blocks_itself && signal_mask(fault->tid) >> (caught->signal - 1) & 1;
    if (event != PTRACE_EVENT_EXIT)
        return false;
    ptrace(PTRACE_GETEVENTMSG, fault->tid, 0, &status);
    return WIFEXITED(status) &&
           caught_may_be_running(caught, stack_pointer(fault->tid), signal_mask(fault->tid)) &&
           (uint64_t)ptrace(PTRACE_PEEKDATA, fault->tid, caught->frame, 0) ==
               caught->return_address;
}

bool watch_is_handling(const struct watch *watch, pid_t tid, uint64_t rsp)
{
    for (size_t i = 0; i < WATCHED_FAULTS; i++) {
        const struct caught *caught = &watch->faults[i].caught;
        uint64_t there = 0;
        if (watch->faults[i].tid == tid && caught_may_be_running(caught, rsp, UINT64_MAX) &&
            remote_read(tid, caught->frame, &there, sizeof(there)) &&
            there == caught->return_address)
            return true;
    }
    return false;
}

static void record_failure(const struct watch *watch, pid_t tid, const siginfo_t *info)
{
    struct fault *record = watch->record;
    struct user_regs_struct regs;
    bool is_fault = info->si_code > 0;

    /* A handler that aborts only passes the first fault on. */
    if (!record || ptrace(PTRACE_GETREGS, tid, 0, &regs) ||
        (!is_fault && watch_is_handling(watch, tid, regs.rsp)))
        return;
    record->stack_size = (uint32_t)remote_read(tid, regs.rsp, record->stack, sizeof(record->stack));
    remote_read(tid, regs.rip, record->code, sizeof(record->code));
    record->pc = regs.rip;
    record->sp = regs.rsp;
    record->address = is_fault ? (uint64_t)info->si_addr : 0;
    record->signal = seal((uint32_t)info->si_signo);
}

static void deliver(struct watch *watch, pid_t tid, int signal)
{
    struct watched_fault *fault = fault_of(watch, tid);
    siginfo_t info = {0};

    if (fault && fault->entering && signal == SIGTRAP) {
        note_handler(fault);
        ptrace(PTRACE_CONT, tid, 0, 0);
    } else if (ptrace(PTRACE_GETSIGINFO, tid, 0, &info) == 0 && is_failure(&info)) {
        record_failure(watch, tid, &info);
        if (!fault)
            fault = &watch->faults[watch->next++ % WATCHED_FAULTS];
        *fault = (struct watched_fault){.tid = tid, .entering = true, .caught.signal = signal};
        ptrace(PTRACE_SINGLESTEP, tid, 0, signal);
    } else {
        ptrace(PTRACE_CONT, tid, 0, signal);
    }
}

int watch_handle(struct watch *watch, pid_t tid, int status)
{
    const struct watched_fault *fault = fault_of(watch, tid);
    int event = status >> 16;

    if (!WIFSTOPPED(status))
        return WIFSIGNALED(status) && is_crash_signal(WTERMSIG(status)) ? WTERMSIG(status) : 0;
    if (event == 0) {
        deliver(watch, tid, WSTOPSIG(status));
        return 0;
    }
    int crash = fault && ends_in_handler(fault, event) ? fault->caught.signal : 0;
    bool job_is_stopped = event == PTRACE_EVENT_STOP && WSTOPSIG(status) != SIGTRAP;
    ptrace(job_is_stopped ? PTRACE_LISTEN : PTRACE_CONT, tid, 0, 0);
    return crash;
}
