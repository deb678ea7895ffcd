#include "agent/core/helpers.h"

#include <asm/prctl.h>
#include <errno.h>
#include <linux/prctl.h>
#include <linux/sched.h>

#include "agent/core/agent.h"
#include "agent/core/calls.h"
#include "agent/core/sys.h"

#define MAX_THREADS 33
#define MAIN 0
/* Above any real id, so that a call which is given one fails. */
#define FIRST_TID 0x3fff0000
/* More than these are a loop that waits for something which only real threads would bring. */
#define MOST_TURNS 65536
#define MOST_MAIN_SLEEPS 8

#define THREAD_FLAGS                                                                               \
    (CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD | CLONE_SETTLS)
#define OPTIONAL_FLAGS (CLONE_SYSVSEM | CLONE_PARENT_SETTID | CLONE_CHILD_CLEARTID | CLONE_DETACHED)

static struct turn_taker {
    enum {
        GONE,
        READY,
        ON_FUTEX,
        ASLEEP, /* until a time or a signal comes */
    } status;
    struct sleeper saved;
} threads[MAX_THREADS];
static unsigned current, n_helpers, n_turns, n_main_sleeps;

static _Noreturn void give_up(void)
{
    sys_exit(0);
}

static void count_helpers(int change)
{
    CONTROL->n_helpers = n_helpers += (unsigned)change;
    CONTROL->had_helpers = true;
}

static bool is_made_up(uint64_t tid)
{
    return (uint32_t)tid - FIRST_TID < MAX_THREADS;
}

static unsigned futex_command(const uint64_t *regs)
{
    unsigned command = (unsigned)regs[RSI] & FUTEX_CMD_MASK;

    return command == FUTEX_WAIT_BITSET   ? FUTEX_WAIT
           : command == FUTEX_WAKE_BITSET ? FUTEX_WAKE
                                          : command;
}

/* Whoever wakes a waiter changes its word first, so the wake-up itself need not be followed. */
static bool would_wait(const uint64_t *futex_call)
{
    return *(const uint32_t *)futex_call[RDI] == (uint32_t)futex_call[RDX];
}

static bool can_run(const struct turn_taker *thread)
{
    return thread->status == READY ||
           (thread->status == ON_FUTEX && !would_wait(thread->saved.state.regs));
}

static void leave(const struct thread_state *state, unsigned status)
{
    threads[current].status = status;
    threads[current].saved.state = *state;
    sys(__NR_arch_prctl, ARCH_GET_FS, &threads[current].saved.call.tls);
}

static enum early_step enter(unsigned index, struct thread_state *state)
{
    if (++n_turns > MOST_TURNS)
        give_up();
    current = index;
    *state = threads[index].saved.state;
    sys(__NR_arch_prctl, ARCH_SET_FS, threads[index].saved.call.tls);
    return EARLY_GO_ON;
}

/* Gives the turn to the next thread that can run, or else to the main one. Fails if that has it. */
static bool pass_turn(struct thread_state *state, unsigned status)
{
    unsigned next = (current + 1) % MAX_THREADS;

    while (next != current && !can_run(&threads[next]))
        next = (next + 1) % MAX_THREADS;
    if (next == current && current == MAIN)
        return false;
    leave(state, status);
    enter(next == current ? MAIN : next, state);
    return true;
}

static enum early_step answer(struct thread_state *state, long result)
{
    state->regs[RAX] = (uint64_t)result;
    state->pc += SYSCALL_SIZE;
    return EARLY_GO_ON;
}

/* The new thread goes first, so it is ready by the time that its maker looks. */
static enum early_step add_thread(struct thread_state *state)
{
    const uint64_t *regs = state->regs;
    const struct clone_call call = {regs[RDI], regs[RSI], regs[RDX], regs[R10], regs[R8]};
    unsigned index = MAIN + 1;

    count_helpers(1);
    while (index < MAX_THREADS && threads[index].status != GONE)
        index++;
    if (index == MAX_THREADS || !call.stack || (call.flags & ~OPTIONAL_FLAGS) != THREAD_FLAGS)
        give_up();
    if (call.flags & CLONE_PARENT_SETTID)
        *(uint32_t *)call.parent_tid = FIRST_TID + index;
    answer(state, FIRST_TID + index);
    leave(state, READY);
    state->regs[RAX] = 0;
    state->regs[RSP] = call.stack;
    threads[index] = (struct turn_taker){READY, {*state, .call = call}};
    return enter(index, state);
}

static enum early_step end_thread(struct thread_state *state)
{
    const struct clone_call *call = &threads[current].saved.call;

    if (call->flags & CLONE_CHILD_CLEARTID)
        *(uint32_t *)call->child_tid = 0;
    count_helpers(-1);
    pass_turn(state, GONE);
    return EARLY_GO_ON;
}

/* One that nothing but time or a signal ends. */
static bool is_sleep(const uint64_t *regs)
{
    switch (regs[RAX]) {
    case __NR_nanosleep:
    case __NR_clock_nanosleep:
    case __NR_pause:
    case __NR_rt_sigsuspend:
    case __NR_rt_sigtimedwait:
        return true;
    case __NR_poll:
    case __NR_ppoll:
        return regs[RSI] == 0;
    case __NR_select:
    case __NR_pselect6:
        return (int)regs[RDI] == 0;
    default:
        return false;
    }
}

static enum early_step step_helper(struct thread_state *state)
{
    const uint64_t *regs = state->regs;
    struct sleeper *saved = &threads[current].saved;

    if (is_sleep(regs)) {
        pass_turn(state, ASLEEP);
        return EARLY_GO_ON;
    }
    if (regs[RAX] == __NR_exit)
        return end_thread(state);
    if (regs[RAX] == __NR_set_robust_list) {
        saved->robust_list[0] = regs[RDI];
        saved->robust_list[1] = regs[RSI];
        return answer(state, 0);
    }
    /* A thread does as well without a name, and without restartable sequences. */
    if (regs[RAX] == __NR_rseq || (regs[RAX] == __NR_prctl && (int)regs[RDI] == PR_SET_NAME))
        return answer(state, 0);
    if (regs[RAX] == __NR_sigaltstack || regs[RAX] == __NR_set_tid_address || !calls_is_early(regs))
        give_up();
    return EARLY_MAKE_CALL;
}

static enum early_step step_main(struct thread_state *state)
{
    bool may_precede = calls_may_precede_start(state->regs);

    if (may_precede && !is_sleep(state->regs))
        return EARLY_MAKE_CALL;
    if (pass_turn(state, READY))
        return EARLY_GO_ON;
    if (may_precede && ++n_main_sleeps > MOST_MAIN_SLEEPS)
        give_up();
    return may_precede ? EARLY_MAKE_CALL : EARLY_START;
}

static enum early_step step_futex(struct thread_state *state)
{
    unsigned command = futex_command(state->regs);

    if (command == FUTEX_WAKE || (command == FUTEX_WAIT && !would_wait(state->regs)))
        return EARLY_MAKE_CALL;
    if (command == FUTEX_WAIT && pass_turn(state, ON_FUTEX))
        return EARLY_GO_ON;
    if (command != FUTEX_WAIT || !state->regs[R10] || ++n_main_sleeps > MOST_MAIN_SLEEPS)
        give_up();
    return EARLY_MAKE_CALL;
}

/* As pthread_setname_np does. The path is the C library's own, if the check gets that far. */
static bool opens_task_file(const uint64_t *regs)
{
    static const char folder[] = "/proc/self/task/";
    const char *path = (const char *)regs[regs[RAX] == __NR_open ? RDI : RSI];
    unsigned same = 0;

    while ((regs[RAX] == __NR_open || regs[RAX] == __NR_openat) && path && folder[same] &&
           path[same] == folder[same])
        same++;
    return !folder[same];
}

static bool names_helper(const uint64_t *regs)
{
    return regs[RAX] != __NR_futex &&
           (is_made_up(regs[RDI]) || is_made_up(regs[RSI]) || opens_task_file(regs));
}

enum early_step helpers_step(struct thread_state *state)
{
    const uint64_t *regs = state->regs;

    /* The C library then falls back to clone. */
    if (boot.flags & AGENT_TAKES_THREADS && regs[RAX] == __NR_clone3)
        return answer(state, -ENOSYS);
    if (boot.flags & AGENT_TAKES_THREADS && regs[RAX] == __NR_clone && regs[RDI] & CLONE_THREAD)
        return add_thread(state);
    if (n_helpers == 0)
        return calls_may_precede_start(regs) ? EARLY_MAKE_CALL : EARLY_START;
    if (names_helper(regs) || calls_would_block(regs))
        give_up();
    if (regs[RAX] == __NR_futex)
        return step_futex(state);
    if (regs[RAX] == __NR_sched_yield) {
        answer(state, 0);
        pass_turn(state, READY);
        return EARLY_GO_ON;
    }
    return current == MAIN ? step_main(state) : step_helper(state);
}

void helpers_wake(long (*start)(const struct sleeper *))
{
    bool has_sleepers = n_helpers > 0;

    n_helpers = 0;
    for (unsigned index = MAIN + 1; has_sleepers && index < MAX_THREADS; index++) {
        struct clone_call *call = &threads[index].saved.call;
        if (threads[index].status == GONE)
            continue;
        /* The C library's copy of the id is renewed, but not a variable that has since gone. */
        if (call->flags & CLONE_PARENT_SETTID && !is_made_up(*(uint32_t *)call->parent_tid))
            call->flags &= ~(uint64_t)CLONE_PARENT_SETTID;
        long tid = start(&threads[index].saved);
        if (sys_failed(tid)) {
            RUN->no_thread = seal((uint32_t)-tid);
            sys_exit(0);
        }
    }
}

bool helpers_watch(uint64_t number)
{
    /* clang-format off */
    static const uint16_t watched[] = {
        __NR_futex, __NR_sched_yield, __NR_nanosleep, __NR_clock_nanosleep, __NR_pause,
        __NR_poll, __NR_ppoll, __NR_select, __NR_pselect6,
        __NR_epoll_wait, __NR_epoll_pwait, __NR_epoll_pwait2,
        __NR_sched_getaffinity, __NR_kill, __NR_tgkill, __NR_exit,
    };
    /* clang-format on */

    for (unsigned i = 0; n_helpers && i < sizeof(watched) / sizeof(watched[0]); i++)
        if (watched[i] == number)
            return true;
    return false;
}

bool helpers_are_needed(const uint64_t *regs)
{
    if (!helpers_watch(regs[RAX]))
        return false;
    if (regs[RAX] == __NR_sched_getaffinity)
        return is_made_up(regs[RDI]);
    if (regs[RAX] != __NR_futex || futex_command(regs) != FUTEX_WAKE)
        return true;
    /* pthread_once ends in a wake-up, whether or not anyone waits. */
    for (unsigned index = MAIN + 1; index < MAX_THREADS; index++)
        if (threads[index].status == ON_FUTEX &&
            (threads[index].saved.state.regs[RDI] == regs[RDI] || can_run(&threads[index])))
            return true;
    return false;
}
