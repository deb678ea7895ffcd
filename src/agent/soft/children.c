/*
 * Waiting for a child. The kernel kills one that faults with the signal blocked, or with no stack
 * left, before our handler can run; only its parent learns of that.
 */
#include <errno.h>
#include <sys/wait.h>
#include <time.h>

#include "agent/core/agent.h"
#include "agent/core/calls.h"
#include "agent/soft/runtime.h"

/* Another thread may take the SIGCHLD. */
#define LOOK_AGAIN_NS 2000000

/* Leaves the child to be collected. Says whether the program's call would return at once. */
static bool peek(const uint64_t *regs)
{
    uint64_t type = regs[RDI], id = regs[RSI], options = regs[R10];
    siginfo_t info = {0};

    if (regs[RAX] == __NR_wait4) {
        int pid = (int)regs[RDI];
        type = pid > 0 ? P_PID : pid == -1 ? P_ALL : P_PGID;
        id = (uint64_t)(pid < 0 ? -(int64_t)pid : pid);
        options = (uint32_t)regs[RDX] | WEXITED;
    }
    if (sys(__NR_waitid, type, id, &info, options | WNOHANG | WNOWAIT, 0))
        return true;
    if ((info.si_code == CLD_KILLED || info.si_code == CLD_DUMPED) &&
        is_crash_signal(info.si_status))
        RUN->crash = seal((uint32_t)info.si_status);
    return info.si_pid || options & WNOHANG;
}

long children_wait(struct thread *thread)
{
    uint64_t awaited = ~thread->mask | SIGNAL_BIT(SIGCHLD);

    while (!peek(thread->regs)) {
        siginfo_t info = {0};
        int signal = (int)sys(__NR_rt_sigtimedwait, &awaited, &info,
                              &(struct timespec){.tv_nsec = LOOK_AGAIN_NS}, sizeof(awaited));
        if (signal <= 0)
            continue;
        signals_send_again(&info);
        if (thread->mask & SIGNAL_BIT(signal)) {
            awaited &= ~SIGNAL_BIT(signal);
        } else if (!peek(thread->regs)) { /* the signal strikes as we return */
            const struct handler *handler = &thread->handlers[signal];
            if (handler->function > HANDLER_IGNORE && !(handler->flags & SA_RESTART))
                return -EINTR;
            thread->next_pc -= SYSCALL_SIZE;
            return (long)thread->regs[RAX];
        }
    }
    return calls_pass_on(thread->regs);
}
