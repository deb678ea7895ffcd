/*
 * The agent beside code that runs natively. While it must see system calls, Linux turns each into a
 * SIGSYS (syscall user dispatch, from 5.11). At all other times it is out of the program's way.
 */
#include <linux/prctl.h>
#include <signal.h>

#include "agent/caught.h"
#include "agent/core/agent.h"
#include "agent/core/calls.h"
#include "agent/core/context.h"
#include "agent/core/sys.h"
#include "agent/snapshot/snapshot.h"

static struct handler own_sigsys; /* the program's action, while ours stands in its place */
static bool handling;
static uint64_t noted_faults; /* the signals for which on_fault stands in the default's place */

static void on_syscall(int signal, siginfo_t *info, ucontext_t *context);

static bool set_dispatch(bool on)
{
    return sys(__NR_prctl, PR_SET_SYSCALL_USER_DISPATCH, on, on ? AGENT_BASE : 0,
               on ? AGENT_CODE_SIZE : 0, 0) == 0;
}

static bool start_intercepting(void)
{
    const struct handler ours = {(uint64_t)on_syscall, SA_SIGINFO | SA_NODEFER | KERNEL_SA_RESTORER,
                                 (uint64_t)signal_restorer, 0};

    if (!set_dispatch(true))
        return false;
    sys(__NR_rt_sigaction, SIGSYS, &ours, 0, sizeof(ours.mask));
    handling = true;
    return true;
}

/* The supervisor does not watch a process that restores itself, so that reports its own faults. */
static void on_fault(int signal, siginfo_t *info, ucontext_t *context)
{
    const uint64_t *regs = registers_of(context);

    agent_note_fault(signal, regs[REG_RIP], regs[REG_RSP], (uint64_t)info->si_addr);
    sys(__NR_rt_sigaction, signal, &(struct handler){0}, 0, sizeof(uint64_t));
    sys(__NR_tkill, sys(__NR_gettid), signal);
}

static void start_noting_faults(void)
{
    const struct handler ours = {(uint64_t)on_fault, SA_SIGINFO | SA_NODEFER | KERNEL_SA_RESTORER,
                                 (uint64_t)signal_restorer, 0};

    for (int signal = 1; signal < SIGNAL_COUNT; signal++) {
        struct handler action = {HANDLER_IGNORE, 0, 0, 0};
        if (is_crash_signal(signal) && signal != SIGABRT)
            sys(__NR_rt_sigaction, signal, 0, &action, sizeof(action.mask));
        if (action.function == HANDLER_DEFAULT) {
            sys(__NR_rt_sigaction, signal, &ours, 0, sizeof(ours.mask));
            noted_faults |= SIGNAL_BIT(signal);
        }
    }
}

static void stop_noting_faults(void)
{
    for (; noted_faults; noted_faults &= noted_faults - 1)
        sys(__NR_rt_sigaction, __builtin_ctzll(noted_faults) + 1, &(struct handler){0}, 0,
            sizeof(uint64_t));
}

static void stop_intercepting(void)
{
    if (!handling)
        return;
    set_dispatch(false);
    sys(__NR_rt_sigaction, SIGSYS, &own_sigsys, 0, sizeof(own_sigsys.mask));
    handling = false;
}

/* Only ptrace can see a child's crash, or a fault that the program catches. */
static void have_supervisor_watch(void)
{
    if (!(boot.flags & AGENT_WATCHED))
        return;
    RUN->watched = 0;
    sys(__NR_kill, sys(__NR_getppid), WATCH_SIGNAL);
    while (!RUN->watched)
        sys(__NR_futex, &RUN->watched, FUTEX_WAIT, 0);
}

static bool catches_faults(void)
{
    for (int signal = 1; signal < SIGNAL_COUNT; signal++) {
        struct handler action = {0};
        if (is_crash_signal(signal))
            sys(__NR_rt_sigaction, signal, 0, &action, sizeof(action.mask));
        if (action.function > HANDLER_IGNORE)
            return true;
    }
    return false;
}

/* `mask` is the one that the program goes on with. */
static void await_and_prepare(int64_t stopped_at, uint64_t *mask)
{
    const uint64_t all = ~0ULL;
    bool has_fault_handler = catches_faults();

    sys(__NR_rt_sigprocmask, SIG_SETMASK, &all, 0, sizeof(all));
    stop_intercepting();
    start_noting_faults();
    server_await(stopped_at);
    if (phase == PHASE_ADVANCING && !start_intercepting())
        server_await(-1);
    if (phase == PHASE_SNAPSHOT && (has_fault_handler || !start_intercepting()))
        snapshot_abandon(has_fault_handler ? ABANDON_FAULT_HANDLER : ABANDON_KERNEL);
    if (phase != PHASE_SNAPSHOT)
        stop_noting_faults();
    if (phase == PHASE_RUNNING)
        have_supervisor_watch();
    else
        *mask &= ~SIGNAL_BIT(SIGSYS);
}

void native_start(void)
{
    uint64_t mask = 0;

    sys(__NR_rt_sigprocmask, SIG_BLOCK, 0, &mask, sizeof(mask));
    sys(__NR_rt_sigaction, SIGSYS, 0, &own_sigsys, sizeof(mask));
    await_and_prepare(-1, &mask);
    sys(__NR_rt_sigprocmask, SIG_SETMASK, &mask, 0, sizeof(mask));
    resume_natively();
}

/* Makes the call, such that it outlives our handler's return and never blocks SIGSYS. */
static long make_call(const uint64_t *regs, ucontext_t *context)
{
    struct handler action = {0};

    if (regs[RAX] == __NR_rt_sigreturn)
        sigreturn_from(regs[RSP]);
    if (regs[RAX] == __NR_tgkill && (int)regs[RDX] == SIGABRT)
        agent_note_fault(SIGABRT, registers_of(context)[REG_RIP], regs[RSP], 0);
    long result = phase == PHASE_SNAPSHOT ? snapshot_call(regs) : calls_pass_on(regs);
    if (regs[RAX] == __NR_rt_sigprocmask) {
        uint64_t sigsys = SIGNAL_BIT(SIGSYS);
        sys(__NR_rt_sigprocmask, SIG_UNBLOCK, &sigsys, mask_of(context), sizeof(sigsys));
        *mask_of(context) &= ~sigsys;
    } else if (regs[RAX] == __NR_sigaltstack) {
        sys(__NR_sigaltstack, 0, &context->uc_stack);
    } else if (regs[RAX] == __NR_rt_sigaction && !regs[RSI] && regs[RDX] && result == 0) {
        if (noted_faults & SIGNAL_BIT((int)regs[RDI]))
            *(struct handler *)regs[RDX] = action;
    } else if (regs[RAX] == __NR_rt_sigaction && regs[RSI] && result == 0) {
        sys(__NR_rt_sigaction, regs[RDI], 0, &action, sizeof(action.mask));
        action.mask &= ~SIGNAL_BIT(SIGSYS);
        sys(__NR_rt_sigaction, regs[RDI], &action, 0, sizeof(action.mask));
    }
    return result;
}

static void on_syscall(int signal, siginfo_t *info, ucontext_t *context)
{
    uint64_t *saved = registers_of(context), regs[REG_COUNT];

    (void)signal, (void)info;
    for (unsigned reg = 0; reg < REG_COUNT; reg++)
        regs[reg] = saved[context_index(reg)];
    bool wants_sigsys = regs[RAX] == __NR_rt_sigaction && (int)regs[RDI] == SIGSYS;

    if (phase == PHASE_ADVANCING && (wants_sigsys || !calls_may_precede_start(regs))) {
        saved[REG_RIP] -= SYSCALL_SIZE;
        await_and_prepare((int64_t)regs[RAX], mask_of(context));
        return;
    }
    if (phase == PHASE_SNAPSHOT && regs[RAX] == __NR_rt_sigaction && regs[RSI] &&
        is_crash_signal((int)regs[RDI]))
        snapshot_abandon(ABANDON_FAULT_HANDLER);
    /* A timer that ticks would show its handler the agent's addresses. */
    if (phase == PHASE_SNAPSHOT && (wants_sigsys || regs[RAX] == __NR_setitimer))
        snapshot_abandon(regs[RAX]);
    if (phase == PHASE_ADVANCING || (phase == PHASE_SNAPSHOT && snapshot_admit(regs))) {
        saved[REG_RAX] = (uint64_t)make_call(regs, context);
        return;
    }
    saved[REG_RIP] -= SYSCALL_SIZE;
    stop_intercepting();
    stop_noting_faults();
    have_supervisor_watch();
}
