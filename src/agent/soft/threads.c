/* A slot for every thread and child process, so that all of them stay translated and traced. */
#include <asm/prctl.h>
#include <errno.h>
#include <linux/sched.h>
#include <sys/mman.h>

#include "agent/core/agent.h"
#include "agent/core/sys.h"
#include "agent/core/vectors.h"
#include "agent/soft/runtime.h"

static struct thread *open_slot(uint32_t slot)
{
    struct thread *thread = (struct thread *)(slot_address(slot) + SLOT_THREAD);

    sys(__NR_mprotect, slot_address(slot), SLOT_GUARD(slot_size(boot.slot_tier, slot)),
        PROT_READ | PROT_WRITE);
    thread->self = thread;
    thread->slot = slot;
    thread->deferring = false;
    thread->caught.frame = 0;
    return thread;
}

struct thread *threads_adopt(uint32_t slot)
{
    struct thread *thread = open_slot(slot);

    sys(__NR_arch_prctl, ARCH_SET_GS, thread);
    return thread;
}

static struct thread *take_slot(void)
{
    for (uint32_t slot = 1; slot < slot_count(boot.slot_tier); slot++) {
        if (__atomic_test_and_set((void *)&RUN->slot_taken[slot], __ATOMIC_ACQUIRE))
            continue;
        uint32_t used = RUN->slots_used;
        while (used <= slot &&
               !__atomic_compare_exchange_n((uint32_t *)&RUN->slots_used, &used, slot + 1, false,
                                            __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST))
            continue;
        return open_slot(slot);
    }
    return 0;
}

static _Noreturn void start_thread(void *stack)
{
    struct thread *thread = stack;

    sys(__NR_arch_prctl, ARCH_SET_GS, thread);
    thread->request.tid = (int32_t)sys(__NR_gettid); /* tells the host whose packets follow */
    packets_begin(thread);
    runtime_resume(thread);
}

static _Noreturn void start_process(void *own_stack)
{
    struct thread *thread = own_stack;
    stack_t stack = {0};

    regions_unlock();
    sys(__NR_sigaltstack, 0, &stack);
    if (stack.ss_flags & SS_DISABLE ||
        (uint64_t)stack.ss_sp - AGENT_BASE < AGENT_LIMIT - AGENT_BASE) {
        stack = (stack_t){(void *)(slot_address(thread->slot) + SLOT_SIGNAL_STACK), 0,
                          SLOT_SIGNAL_STACK_SIZE};
        sys(__NR_sigaltstack, &stack, 0);
    }
    start_thread(thread);
}

static void inherit(struct thread *child, const struct thread *parent, uint64_t flags)
{
    for (int reg = 0; reg < REG_COUNT; reg++)
        child->regs[reg] = parent->regs[reg];
    child->regs[RAX] = 0;
    child->rflags = parent->rflags;
    child->next_pc = parent->next_pc;
    child->mask = parent->mask;
    child->gs = parent->gs;
    child->handlers = parent->handlers;

    bool table_is_shared_memory = (uint64_t)parent->handlers >= SLOTS_BASE;
    if (!(flags & CLONE_SIGHAND) && (flags & CLONE_VM || table_is_shared_memory)) {
        child->handlers = (struct handler *)(slot_address(child->slot) + SLOT_PRIVATE_HANDLERS);
        for (int signal = 0; signal < SIGNAL_COUNT; signal++)
            child->handlers[signal] = parent->handlers[signal];
    }
}

long threads_clone(struct thread *parent, const struct clone_call *call)
{
    uint64_t flags = call->flags;
    struct thread *child = take_slot();
    bool copies_memory = !(flags & CLONE_VM);

    if (!child)
        return -EAGAIN;
    uint32_t slot = child->slot;
    inherit(child, parent, flags);
    if (call->stack)
        child->regs[RSP] = call->stack;

    if (copies_memory)
        regions_lock();
    long result = clone_onto(flags, child, call->parent_tid, call->child_tid, call->tls,
                             copies_memory ? start_process : start_thread);
    if (copies_memory)
        regions_unlock();
    if (sys_failed(result))
        RUN->slot_taken[slot] = 0;
    return result;
}

static void put_state(const struct thread_state *state, struct thread *thread)
{
    for (int reg = 0; reg < REG_COUNT; reg++)
        thread->regs[reg] = state->regs[reg];
    thread->rflags = state->rflags;
    thread->next_pc = state->pc;
    thread->mask = state->mask;
    thread->gs = state->gs;
}

enum early_step threads_step_early(struct thread *thread)
{
    uint64_t vectors = (thread->regs[RSP] - RED_ZONE - VECTORS_SIZE) & -(uint64_t)VECTORS_ALIGNMENT;
    struct thread_state state = {{0},          thread->rflags, thread->next_pc,
                                 thread->mask, thread->gs,     vectors};

    for (int reg = 0; reg < REG_COUNT; reg++)
        state.regs[reg] = thread->regs[reg];
    enum early_step step = helpers_step(&state);
    /* Another thread's turn has come. A new one has its maker's `vectors`. */
    if (state.regs[RSP] != thread->regs[RSP]) {
        vectors_save((void *)vectors);
        vectors_restore((const void *)state.vectors);
    }
    put_state(&state, thread);
    return step;
}

/* Until the thread first leaves the run-time system, its `resume` points to the sleeper. */
static _Noreturn void go_on_sleeping(void *stack)
{
    struct thread *thread = stack;
    const struct sleeper *sleeper = (const struct sleeper *)thread->resume;

    sys(__NR_set_robust_list, sleeper->robust_list[0], sleeper->robust_list[1]);
    vectors_restore((const void *)sleeper->state.vectors);
    start_thread(thread);
}

static long start_sleeper(const struct sleeper *sleeper)
{
    const struct clone_call *call = &sleeper->call;
    struct thread *child = take_slot();

    if (!child)
        return -EAGAIN;
    put_state(&sleeper->state, child);
    child->handlers = thread_self()->handlers;
    child->resume = (uint64_t)sleeper;
    return clone_onto(call->flags, child, call->parent_tid, call->child_tid, call->tls,
                      go_on_sleeping);
}

void threads_wake_sleepers(void)
{
    helpers_wake(start_sleeper);
}

void threads_exit(struct thread *thread, long number)
{
    /* The next owner may use this stack at once, so nothing may touch it after the release. */
    __asm__ volatile("movb $0, (%1); syscall"
                     :
                     : "a"(number), "r"(&RUN->slot_taken[thread->slot]), "D"(thread->regs[RDI])
                     : "memory");
    __builtin_unreachable();
}
