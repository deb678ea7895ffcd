#include "agent/core/native_signals.h"

#include <errno.h>

#include "agent/caught.h"
#include "agent/core/agent.h"
#include "agent/core/sys.h"
#include "agent/snapshot/snapshot.h"

#define MASK_SIZE sizeof(uint64_t)

/* The program's actions for the signals that are taken. SIGSYS has the highest number of those. */
static struct handler own[SIGSYS + 1];
static struct caught caught;
static bool are_taken;

static void on_fault(int signal, siginfo_t *info, ucontext_t *context);

static bool is_taken(int signal)
{
    return is_crash_signal(signal) || signal == SIGSYS;
}

/* A trapped call kills a thread that has SIGSYS blocked, so no handler may run that way. */
static long install(int signal, struct handler action)
{
    if (is_crash_signal(signal) && action.function == HANDLER_DEFAULT)
        action = (struct handler){.flags = SA_NODEFER | KERNEL_SA_RESTORER,
                                  .restorer = (uint64_t)signal_restorer};
    if (is_crash_signal(signal) && action.function != HANDLER_IGNORE) {
        action.function = (uint64_t)on_fault;
        action.flags = (action.flags & ~(uint64_t)SA_RESETHAND) | SA_SIGINFO;
    }
    action.mask &= ~SIGNAL_BIT(SIGSYS);
    return sys(__NR_rt_sigaction, signal, &action, 0, MASK_SIZE);
}

void native_signals_take(signal_handler *on_sigsys)
{
    const struct handler ours = {(uint64_t)on_sigsys, SA_SIGINFO | KERNEL_SA_RESTORER,
                                 (uint64_t)signal_restorer, ~0ULL};

    if (are_taken)
        return;
    are_taken = true;
    for (int signal = 1; signal < SIGNAL_COUNT; signal++) {
        struct handler action = {0};
        sys(__NR_rt_sigaction, signal, 0, &action, MASK_SIZE);
        if (is_taken(signal))
            own[signal] = action;
        if (is_crash_signal(signal) || action.mask & SIGNAL_BIT(SIGSYS))
            install(signal, action);
    }
    sys(__NR_rt_sigaction, SIGSYS, &ours, 0, MASK_SIZE);
}

void native_signals_give_back(void)
{
    for (int signal = 1; signal <= SIGSYS; signal++)
        if (is_taken(signal))
            sys(__NR_rt_sigaction, signal, &own[signal], 0, MASK_SIZE);
    are_taken = false;
}

long native_signals_set_action(const uint64_t *regs)
{
    const struct handler *action = (const struct handler *)regs[RSI];
    struct handler *old = (struct handler *)regs[RDX];
    int signal = (int)regs[RDI];

    /* Asked to change SIGKILL, the kernel checks the pointer and then refuses. */
    if (action && sys(__NR_rt_sigaction, SIGKILL, action, 0, regs[R10]) == -EFAULT)
        return -EFAULT;
    struct handler wanted = action ? *action : (struct handler){0};
    long result = sys(__NR_rt_sigaction, signal, 0, old, regs[R10]);
    if (result)
        return result;
    if (old && is_taken(signal))
        *old = own[signal];
    if (action && is_taken(signal))
        own[signal] = wanted;
    return action && signal != SIGSYS ? install(signal, wanted) : 0;
}

/* All signals are blocked here, so the kernel's SIG_BLOCK does nothing but check a pointer. */
long native_signals_set_mask(const uint64_t *regs, ucontext_t *context)
{
    const uint64_t *set = (const uint64_t *)regs[RSI];
    uint64_t *mask = mask_of(context), before = *mask;
    long result = sys(__NR_rt_sigprocmask, SIG_BLOCK, set, 0, regs[R10]);
    int how = (int)regs[RDI];

    if (result)
        return result;
    if (set && how != SIG_BLOCK && how != SIG_UNBLOCK && how != SIG_SETMASK)
        return -EINVAL;
    if (set)
        *mask = how == SIG_BLOCK ? before | *set : how == SIG_UNBLOCK ? before & ~*set : *set;
    *mask &= ~SIGNAL_BIT(SIGSYS);
    if (regs[RDX] && (result = sys(__NR_rt_sigprocmask, SIG_BLOCK, 0, regs[RDX], MASK_SIZE)) == 0)
        *(uint64_t *)regs[RDX] = before;
    return result;
}

void native_signals_return(uint64_t rsp)
{
    if (caught.frame == rsp - sizeof(uint64_t))
        caught.frame = 0;
    *mask_of((ucontext_t *)rsp) &= ~SIGNAL_BIT(SIGSYS);
    sigreturn_from(rsp);
}

static bool is_handling_fault(uint64_t rsp, uint64_t mask)
{
    return caught_may_be_running(&caught, rsp, mask) &&
           *(const uint64_t *)caught.frame == caught.return_address;
}

void native_signals_check_exit(ucontext_t *context)
{
    if (is_handling_fault(registers_of(context)[REG_RSP], *mask_of(context)))
        RUN->crash = seal((uint32_t)caught.signal);
}

static void on_fault(int signal, siginfo_t *info, ucontext_t *context)
{
    const uint64_t *regs = registers_of(context), *frame = (uint64_t *)context - 1;
    const struct handler handler = own[signal];
    bool is_fault = info->si_code > 0;

    /* A handler that aborts only passes the first fault on. */
    if (is_fault || (is_failure(info) && !is_handling_fault(regs[REG_RSP], ~0ULL)))
        agent_note_fault(signal, regs[REG_RIP], regs[REG_RSP],
                         is_fault ? (uint64_t)info->si_addr : 0);
    if (handler.function == HANDLER_DEFAULT) {
        sys(__NR_rt_sigaction, signal, &handler, 0, MASK_SIZE);
        sys(__NR_tkill, sys(__NR_gettid), signal);
        return;
    }
    if (is_failure(info))
        caught =
            (struct caught){(uint64_t)frame, *frame, signal,
                            !(handler.flags & SA_NODEFER) || handler.mask & SIGNAL_BIT(signal)};
    if (handler.flags & SA_RESETHAND) {
        snapshot_touch_signal(signal);
        own[signal].function = HANDLER_DEFAULT;
        install(signal, own[signal]);
    }
    enter_handler(signal, info, context, handler.function);
}
