/*
 * Signals for a program that must not see the cache. The kernel builds the frame as usual, but for
 * our handler, which rewrites it to the program's own addresses and runs the program's handler
 * translated.
 *
 * A signal may arrive in the middle of code that we added. It is then put aside, the thread is
 * single-stepped to the next boundary between two of the program's instructions, and the signal is
 * sent again there.
 */
#include <errno.h>
#include <signal.h>

#include "agent/core/agent.h"
#include "agent/core/context.h"
#include "agent/core/sys.h"
#include "agent/snapshot/snapshot.h"
#include "agent/soft/runtime.h"

#define DIRECTION_FLAG 0x400

#define FAULTS                                                                                     \
    (SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS) | SIGNAL_BIT(SIGILL) | SIGNAL_BIT(SIGFPE) |          \
     SIGNAL_BIT(SIGTRAP))
/* The trace must show where a crash struck, and stepping needs SIGTRAP. */
#define ALWAYS_OURS (FAULTS | SIGNAL_BIT(SIGABRT))

static struct handler process_handlers[SIGNAL_COUNT];
/* The thread of this process that has last caught a failure. */
static const struct thread *catcher;
static long catcher_tid;

static void on_signal(int signal, siginfo_t *info, ucontext_t *context);

static long install(int signal, const struct handler *wanted)
{
    struct handler real = *wanted;

    if (wanted->function > HANDLER_IGNORE || ALWAYS_OURS & SIGNAL_BIT(signal)) {
        real.function = (uint64_t)on_signal;
        real.flags = (real.flags & ~(uint64_t)SA_RESETHAND) | SA_SIGINFO | KERNEL_SA_RESTORER;
        if (wanted->function <= HANDLER_IGNORE)
            real.flags |= SA_ONSTACK | SA_RESTART;
        real.restorer = (uint64_t)signal_restorer;
        real.mask = ~0ULL;
    }
    return sys(__NR_rt_sigaction, signal, &real, 0, sizeof(real.mask));
}

void signals_start(struct thread *thread)
{
    thread->handlers = process_handlers;
    for (int signal = 1; signal < SIGNAL_COUNT; signal++) {
        sys(__NR_rt_sigaction, signal, 0, &process_handlers[signal], sizeof(uint64_t));
        if (ALWAYS_OURS & SIGNAL_BIT(signal))
            install(signal, &process_handlers[signal]);
    }
}

long signals_set_action(struct thread *thread, int signal, const struct handler *action,
                        struct handler *old, uint64_t mask_size)
{
    /* Asked to change SIGKILL, the kernel checks the pointer and then refuses. */
    if (action && sys(__NR_rt_sigaction, SIGKILL, action, 0, mask_size) == -EFAULT)
        return -EFAULT;
    struct handler wanted = action ? *action : (struct handler){0};
    long result = sys(__NR_rt_sigaction, signal, 0, old, mask_size);
    if (result)
        return result;

    if (old)
        *old = thread->handlers[signal];
    if (!action)
        return 0;
    if (signal == SIGKILL || signal == SIGSTOP)
        return -EINVAL;
    wanted.mask &= ~(SIGNAL_BIT(SIGKILL) | SIGNAL_BIT(SIGSTOP));
    thread->handlers[signal] = wanted;
    return install(signal, &wanted);
}

void signals_return(struct thread *thread)
{
    uint64_t *regs = registers_of((ucontext_t *)thread->regs[RSP]);

    if (thread->caught.frame == thread->regs[RSP] - sizeof(uint64_t))
        thread->caught.frame = 0;
    thread->next_pc = regs[REG_RIP];
    regs[REG_RIP] = (uint64_t)lookup_next_pc;
    sigreturn_from(thread->regs[RSP]);
}

static bool is_handling_fault(const struct caught *caught, uint64_t rsp, uint64_t mask)
{
    return caught_may_be_running(caught, rsp, mask) &&
           *(const uint64_t *)caught->frame == caught->return_address;
}

/* The stack pointer of another thread that waits in a system call; otherwise 0. */
static uint64_t waiting_stack_pointer(long tid)
{
    char path[] = "/proc/self/task/0000000000/syscall", text[256] = "",
         *digit = path + sizeof("/proc/self/task/0000000000") - 1;
    uint64_t fields[2] = {0};

    /* Linux takes no leading zeroes, but any number of slashes. */
    for (int i = 0; i < 10; i++, tid /= 10)
        *--digit = (char)(tid ? '0' + tid % 10 : '/');
    long fd = sys(__NR_open, path, 0);
    sys(__NR_read, fd, text, sizeof(text) - 1);
    sys(__NR_close, fd);
    /* The line ends with "0xSP 0xPC". */
    for (const char *at = text; *at >= ' '; at++) {
        if (*at == ' ' || *at == 'x')
            fields[0] = *at == ' ' ? fields[1] : fields[0], fields[1] = 0;
        else
            fields[1] = fields[1] << 4 | (uint64_t)(*at <= '9' ? *at - '0' : *at - 'a' + 10);
    }
    return fields[0];
}

void signals_check_exit(const struct thread *thread)
{
    if (is_handling_fault(&thread->caught, thread->regs[RSP], thread->mask))
        RUN->crash = seal((uint32_t)thread->caught.signal);
    /* A crash reporter's handler waits while another thread ends the program. */
    if (catcher && catcher != thread && thread->regs[RAX] == __NR_exit_group &&
        is_handling_fault(&catcher->caught, waiting_stack_pointer(catcher_tid), 0))
        RUN->crash = seal((uint32_t)catcher->caught.signal);
}

static const struct code_mark *find_mark(uint64_t rip)
{
    const struct code_mark *marks = (const struct code_mark *)(CACHE_BASE + CACHE_MARKS);
    uint64_t offset = rip - CACHE_BASE;
    uint32_t low = 0, high = *(const _Atomic uint32_t *)(CACHE_BASE + CACHE_MARK_COUNT);

    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if (marks[middle].offset == offset)
            return &marks[middle];
        if (marks[middle].offset < offset)
            low = middle + 1;
        else
            high = middle;
    }
    return 0;
}

static bool is_ours(uint64_t rip)
{
    return rip - AGENT_BASE < CACHE_BASE + CACHE_SIZE - AGENT_BASE;
}

/* Rewrites the context into what the program would have had without us. */
static void restore_program_view(struct thread *thread, uint64_t *regs,
                                 const struct code_mark *mark)
{
    for (int i = 0; i < 2; i++)
        if (mark->spilled[i] != NO_REG)
            regs[context_index(mark->spilled[i])] = thread->spill[i];
    if (mark->flags & MARK_SWAPPED) {
        thread->trace = regs[REG_R11];
        regs[REG_R11] = thread->r11;
    }
    if (mark->flags & MARK_TRACING)
        packets_interrupt(thread, mark->pc);
    regs[REG_RIP] = mark->pc;
}

void signals_send_again(const siginfo_t *info)
{
    sys(__NR_rt_tgsigqueueinfo, sys(__NR_getpid), sys(__NR_gettid), info->si_signo, info);
}

/* The pads save the flags, so stepping pauses there; the run-time system resumes it on leaving. */
static void keep_stepping(uint64_t *regs)
{
    if (regs[REG_RIP] >= (uint64_t)pads_begin && regs[REG_RIP] < (uint64_t)pads_end)
        regs[REG_EFL] &= ~(uint64_t)TRAP_FLAG;
    else
        regs[REG_EFL] |= TRAP_FLAG;
}

static void defer(struct thread *thread, const siginfo_t *info, ucontext_t *context)
{
    /* Only a fault's number, sent with kill, can get past the mask below; it merges. */
    if (thread->deferring)
        return;
    thread->deferring = true;
    thread->deferred_mask = *mask_of(context);
    *(siginfo_t *)thread->deferred_info = *info;
    *mask_of(context) = ~FAULTS;
    keep_stepping(registers_of(context));
}

static void stop_deferring(struct thread *thread, ucontext_t *context)
{
    thread->deferring = false;
    *mask_of(context) = thread->deferred_mask;
    registers_of(context)[REG_EFL] &= ~(uint64_t)TRAP_FLAG;
    signals_send_again((const siginfo_t *)thread->deferred_info);
}

/* Returns into the default action, which for the signals in ALWAYS_OURS is death. */
static void die_of(const siginfo_t *info, ucontext_t *context)
{
    const struct handler by_default = {0};

    if (is_crash_signal(info->si_signo))
        RUN->crash = seal((uint32_t)info->si_signo);
    sys(__NR_rt_sigaction, info->si_signo, &by_default, 0, sizeof(by_default.mask));
    *mask_of(context) = ~SIGNAL_BIT(info->si_signo);
    signals_send_again(info);
}

static _Noreturn void run_handler(struct thread *thread, siginfo_t *info, ucontext_t *context)
{
    int signal = info->si_signo;
    struct handler *handler = &thread->handlers[signal];
    const uint64_t *regs = registers_of(context);
    uint64_t *return_address = (uint64_t *)context - 1;

    *return_address = handler->restorer;
    for (int reg = 0; reg < REG_COUNT; reg++)
        thread->regs[reg] = regs[context_index(reg)];
    thread->regs[RAX] = 0;
    thread->regs[RDI] = (uint64_t)signal;
    thread->regs[RSI] = (uint64_t)info;
    thread->regs[RDX] = (uint64_t)context;
    thread->regs[RSP] = (uint64_t)return_address;
    thread->rflags = regs[REG_EFL] & ~(uint64_t)(TRAP_FLAG | DIRECTION_FLAG);
    thread->next_pc = handler->function;
    thread->mask = *mask_of(context) | handler->mask;
    if (!(handler->flags & SA_NODEFER))
        thread->mask |= SIGNAL_BIT(signal);
    if (is_failure(info)) {
        thread->caught = (struct caught){(uint64_t)return_address, handler->restorer, signal,
                                         thread->mask & SIGNAL_BIT(signal)};
        catcher_tid = sys(__NR_gettid);
        catcher = thread;
    }
    if (handler->flags & SA_RESETHAND) {
        snapshot_touch_signal(signal);
        handler->function = HANDLER_DEFAULT;
        install(signal, handler);
    }
    runtime_resume(thread);
}

/* Deals with a fault that the added code caused, and says whether it was one. */
static bool absorb_fault(struct thread *thread, const siginfo_t *info, uint64_t *regs,
                         const struct code_mark *mark)
{
    if (mark && mark->flags & MARK_REDIRECT) {
        regs[REG_RIP] = mark->pc;
        return true;
    }
    if (is_ours(regs[REG_RIP]) && info->si_signo == SIGSEGV &&
        (uint64_t)info->si_addr - regs[REG_R11] < sizeof(uint64_t) &&
        (uint64_t)info->si_addr - slot_guard_address(thread->slot) < AGENT_PAGE) {
        packets_overrun(thread);
        regs[REG_R11] = thread->trace;
        return true;
    }
    return false;
}

static void on_signal(int signal, siginfo_t *info, ucontext_t *context)
{
    struct thread *thread = thread_self();
    uint64_t *regs = registers_of(context);
    uint64_t rip = regs[REG_RIP];
    const struct code_mark *mark = is_ours(rip) ? find_mark(rip) : 0;
    bool at_boundary = !is_ours(rip) || (mark && mark->flags & MARK_BOUNDARY);
    bool is_fault = FAULTS & SIGNAL_BIT(signal) && info->si_code > 0;
    uint64_t function = thread->handlers[signal].function;

    if (signal == REST_SIGNAL_SOFT && info->si_code == SI_USER)
        snapshot_end_if_at_rest();
    if (thread->deferring && signal == SIGTRAP && info->si_code == TRAP_TRACE) {
        if (at_boundary)
            stop_deferring(thread, context);
        else
            keep_stepping(regs);
        return;
    }
    if (is_fault ? absorb_fault(thread, info, regs, mark) : function == HANDLER_IGNORE)
        return;
    if (!is_fault && !at_boundary) {
        defer(thread, info, context);
        return;
    }
    if (function == HANDLER_DEFAULT && !(ALWAYS_OURS & SIGNAL_BIT(signal))) {
        signals_send_again(info); /* another thread has just reset the handler */
        return;
    }

    if (thread->deferring)
        stop_deferring(thread, context);
    if (mark)
        restore_program_view(thread, regs, mark);
    else if (rip == (uint64_t)leave_jump) /* to an address that is not canonical */
        regs[REG_RIP] = thread->next_pc;
    if (is_fault && (uint64_t)info->si_addr == rip)
        info->si_addr = (void *)regs[REG_RIP];
    /* A handler that aborts only passes the first fault on. */
    if (is_fault || (is_failure(info) && !is_handling_fault(&thread->caught, regs[REG_RSP], ~0ULL)))
        agent_note_fault(signal, regs[REG_RIP], regs[REG_RSP],
                         is_fault ? (uint64_t)info->si_addr : 0);

    if (function <= HANDLER_IGNORE || is_ours(regs[REG_RIP]))
        die_of(info, context);
    else
        run_handler(thread, info, context);
}
