/*
 * The agent beside code that runs natively. Linux turns the system calls that it must see into
 * SIGSYS: all of them on the way to the start point (syscall user dispatch, from 5.11), and in a
 * process that restores itself only those that need undoing (a seccomp filter). At all other times
 * it is out of the program's way.
 */
#include <linux/audit.h>
#include <linux/prctl.h>

#include "agent/core/agent.h"
#include "agent/core/calls.h"
#include "agent/core/helpers.h"
#include "agent/core/native_signals.h"
#include "agent/core/sys.h"
#include "agent/snapshot/snapshot.h"
#include "agent/snapshot/traps.h"

static void on_syscall(int signal, siginfo_t *info, ucontext_t *context);

static bool set_dispatch(bool on)
{
    return sys(__NR_prctl, PR_SET_SYSCALL_USER_DISPATCH, on, on ? AGENT_BASE : 0,
               on ? AGENT_CODE_SIZE : 0, 0) == 0;
}

/* Only ptrace can see a child's crash, or a fault that the program catches. */
static void have_supervisor_watch(void)
{
    if (!(boot.flags & AGENT_WATCHED))
        return;
    RUN->watched = 0;
    /* By way of the host: a server that has given up root may not signal the supervisor. */
    RUN->wants_watch = (int32_t)sys(__NR_getpid);
    agent_ring();
    while (!RUN->watched)
        sys(__NR_futex, &RUN->watched, FUTEX_WAIT, 0);
}

static struct thread_state state_in(ucontext_t *context)
{
    const uint64_t *saved = registers_of(context);
    struct thread_state state = {.rflags = saved[REG_EFL],
                                 .pc = saved[REG_RIP] - SYSCALL_SIZE,
                                 .mask = *mask_of(context),
                                 .vectors = (uint64_t)context->uc_mcontext.fpregs};

    for (unsigned reg = 0; reg < REG_COUNT; reg++)
        state.regs[reg] = saved[context_index(reg)];
    return state;
}

static void put_state(const struct thread_state *state, ucontext_t *context)
{
    uint64_t *saved = registers_of(context);

    for (unsigned reg = 0; reg < REG_COUNT; reg++)
        saved[context_index(reg)] = state->regs[reg];
    saved[REG_EFL] = state->rflags;
    saved[REG_RIP] = state->pc;
    *mask_of(context) = state->mask;
    context->uc_mcontext.fpregs = (fpregset_t)state->vectors;
}

static _Noreturn void go_on_sleeping(void *stack)
{
    const struct sleeper *sleeper = *(const struct sleeper **)stack;
    ucontext_t context = {.uc_stack.ss_flags = SS_DISABLE};

    sys(__NR_set_robust_list, sleeper->robust_list[0], sleeper->robust_list[1]);
    put_state(&sleeper->state, &context);
    registers_of(&context)[REG_CSGSFS] = USER_CS_64;
    sigreturn_from((uint64_t)&context);
}

/* It begins below the vector registers in the signal frame of its last call. */
static long start_sleeper(const struct sleeper *sleeper)
{
    const struct clone_call *call = &sleeper->call;
    const struct sleeper **stack = (const struct sleeper **)sleeper->state.vectors - 2;

    *stack = sleeper;
    return clone_onto(call->flags, stack, call->parent_tid, call->child_tid, call->tls,
                      go_on_sleeping);
}

/* All signals are blocked. `mask` is the one that the program goes on with. */
static void await_and_prepare(int64_t stopped_at, uint64_t *mask)
{
    set_dispatch(false);
    native_signals_take(on_syscall);
    bool is_restored = server_await(stopped_at);
    if (phase == PHASE_ADVANCING && !set_dispatch(true))
        is_restored = server_await(-1);
    if (phase == PHASE_SNAPSHOT && !is_restored && !traps_install())
        snapshot_abandon(ABANDON_KERNEL);
    if (phase == PHASE_RUNNING) {
        native_signals_give_back();
        have_supervisor_watch();
        helpers_wake(start_sleeper);
    } else {
        *mask &= ~SIGNAL_BIT(SIGSYS);
    }
}

void native_start(void)
{
    uint64_t all = ~0ULL, mask = 0;

    sys(__NR_rt_sigprocmask, SIG_SETMASK, &all, &mask, sizeof(mask));
    await_and_prepare(-1, &mask);
    sys(__NR_rt_sigprocmask, SIG_SETMASK, &mask, 0, sizeof(mask));
    resume_natively();
}

/* Makes the call, such that it outlives our handler's return. */
static long make_call(const uint64_t *regs, ucontext_t *context)
{
    if (regs[RAX] == __NR_rt_sigreturn)
        native_signals_return(regs[RSP]);
    if (regs[RAX] == __NR_rt_sigaction)
        return native_signals_set_action(regs);
    if (regs[RAX] == __NR_rt_sigprocmask)
        return native_signals_set_mask(regs, context);
    long result = phase == PHASE_SNAPSHOT ? snapshot_call(regs) : calls_pass_on(regs);
    if (regs[RAX] == __NR_sigaltstack)
        sys(__NR_sigaltstack, 0, &context->uc_stack);
    return result;
}

/* The filter can never be taken off, and would kill a child or a new program. */
static _Noreturn void leave_run_to_a_fork(void)
{
    RUN->unfinished = seal(0);
    sys_exit(0);
}

static void on_syscall(int signal, siginfo_t *info, ucontext_t *context)
{
    struct thread_state state = state_in(context);
    const uint64_t *regs = state.regs;

    (void)signal;
    if (info->si_code == SI_USER)
        snapshot_end_if_at_rest();
    /* A SIGSYS that was sent, or a 32-bit call. */
    if (info->si_code <= 0 || info->si_arch != AUDIT_ARCH_X86_64) {
        RUN->abandoned = seal(__NR_kill);
        leave_run_to_a_fork();
    }
    enum early_step step = phase == PHASE_ADVANCING ? helpers_step(&state) : EARLY_MAKE_CALL;
    if (step != EARLY_MAKE_CALL) {
        put_state(&state, context);
        if (step == EARLY_START)
            await_and_prepare((int64_t)regs[RAX], mask_of(context));
        return;
    }
    if (regs[RAX] == __NR_exit_group || regs[RAX] == __NR_exit)
        native_signals_check_exit(context);
    if (phase == PHASE_SNAPSHOT && !snapshot_admit(regs))
        leave_run_to_a_fork();
    registers_of(context)[REG_RAX] = (uint64_t)make_call(regs, context);
}
