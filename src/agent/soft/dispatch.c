/* Between translated code and the host: finding the next piece of code, and the start of a run. */
#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <time.h>

#include "agent/core/agent.h"
#include "agent/core/sys.h"
#include "agent/snapshot/snapshot.h"
#include "agent/soft/runtime.h"

#define MAX_PREMAPPED (4U << 20)
#define MAX_POLLS 4096
#define CPU_SEGMENT 0x7b
#define CPU_MASK 0xfff

/* The fork server outlives every run, so what it needs cannot stay in the shared slot. */
static struct {
    _Alignas(AGENT_PAGE) uint8_t stack[4 * AGENT_PAGE - 768];
    struct thread at_start;
    int64_t stopped_at;
} server;

static _Noreturn void leave_to(struct thread *thread, uint64_t address)
{
    thread->resume = address;
    if (thread->deferring)
        thread->rflags |= TRAP_FLAG;
    leave_runtime(thread);
}

void runtime_resume(struct thread *thread)
{
    leave_to(thread, (uint64_t)lookup_next_pc);
}

/* Linux keeps it in a segment's limit. A system call might offend the program's sandbox. */
static uint32_t current_cpu(void)
{
    uint32_t limit = 0;

    __asm__ volatile("lsl %1, %0" : "+r"(limit) : "r"(CPU_SEGMENT) : "cc");
    return limit & CPU_MASK;
}

/* See trace/doorbell.h. */
static void poll_for_answer(const struct request *request)
{
    if (!RUN->polling_cpu || RUN->polling_cpu == current_cpu() + 1)
        return;
    for (int i = 0; i < MAX_POLLS && request->pending; i++)
        __builtin_ia32_pause();
}

void runtime_ask(struct thread *thread, enum request_kind kind)
{
    struct request *request = &thread->request;
    const struct timespec patience = {.tv_sec = 1};

    request->kind = (uint8_t)kind;
    request->pid = (int32_t)sys(__NR_getpid);
    request->tid = (int32_t)sys(__NR_gettid);
    request->stop_pc = boot.program_entry;
    request->pending = 1;
    agent_ring();
    poll_for_answer(request);
    while (request->pending)
        if (sys(__NR_futex, &request->pending, FUTEX_WAIT, 1, &patience) == -ETIMEDOUT &&
            sys(__NR_kill, boot.host_pid, 0) == -ESRCH)
            sys_exit(1);
}

/* Writes the packet, if any, that hardware would for this step, and goes to the answered code. */
static _Noreturn void arrive(struct thread *thread, bool from_traced, bool indirect)
{
    const struct request *answer = &thread->request;
    uint64_t pc = thread->next_pc;

    if (answer->code && answer->traced) {
        if (indirect || !from_traced)
            packets_put(thread, from_traced ? SOFT_TIP : SOFT_PGE, pc + answer->alias);
        thread->r11 = thread->regs[R11];
        thread->regs[R11] = thread->trace;
    } else if (from_traced) {
        packets_put(thread, SOFT_PGD, pc);
    }
    /* With no translation, jump to the address itself: the kernel raises the fault that is due. */
    leave_to(thread, answer->code ? answer->code : pc);
}

/* A new process has to map the shared pages again. A read maps sixteen, and a write only one. */
static void map_trace_pages(const struct thread *thread)
{
    const volatile uint8_t *packets = (const uint8_t *)thread->trace;

    for (uint32_t at = 0; at < LESSER(RUN->last_trace_size, MAX_PREMAPPED); at += 16 * AGENT_PAGE)
        (void)packets[at];
}

static _Noreturn void serve_runs(void)
{
    struct thread *thread = server.at_start.self;

    /* Set before a snapshot is taken, the filter need not be set again in each of its runs. */
    phase = PHASE_SNAPSHOT;
    syscalls_set_filter();
    phase = PHASE_RUNNING;
    server_await(server.stopped_at);
    syscalls_set_filter();
    *thread = server.at_start;
    thread->trace = 0;
    thread->overrun = false;
    packets_begin(thread);
    if (phase == PHASE_RUNNING) {
        map_trace_pages(thread);
        threads_wake_sleepers();
    }
    arrive(thread, false, true);
}

/* Runs will go on from here. The host takes the packets so far. */
static _Noreturn void wait_here(struct thread *thread, int64_t stopped_at)
{
    /* Found once here, the vDSO's region costs no run a request. */
    regions_resolve(thread, REQUEST_REGION, boot.vdso);
    regions_resolve(thread, REQUEST_CODE, thread->next_pc);
    server.at_start = *thread;
    server.stopped_at = stopped_at;
    call_on_stack(serve_runs, server.stack + sizeof(server.stack));
}

static _Noreturn void find_code(struct thread *thread, enum pad pad)
{
    bool from_traced = pad != PAD_LOOKUP_UNTRACED && pad != PAD_DIRECT_UNTRACED;

    if (from_traced) {
        thread->trace = thread->regs[R11];
        thread->regs[R11] = thread->r11;
    }
    if (phase == PHASE_LOADING && thread->next_pc == boot.program_entry)
        wait_here(thread, -1);
    thread->request.table = (uint8_t)pad;
    regions_resolve(thread, pad < TABLE_COUNT ? REQUEST_LOOKUP : REQUEST_CODE, thread->next_pc);
    arrive(thread, from_traced, pad == PAD_LOOKUP_TRACED);
}

static void handle_syscall(struct thread *thread)
{
    uint64_t *regs = thread->regs;

    regs[RCX] = thread->next_pc;
    regs[R11] = thread->rflags;
    /* Where it is not made now, the instruction runs again. A signal that is waiting goes first. */
    thread->next_pc -= SYSCALL_SIZE;
    if (thread->deferring)
        return;
    enum early_step step = phase == PHASE_ADVANCING ? threads_step_early(thread) : EARLY_MAKE_CALL;
    if (step == EARLY_START)
        wait_here(thread, (int64_t)regs[RAX]);
    if (step == EARLY_GO_ON)
        return;
    if (regs[RAX] == __NR_exit_group || regs[RAX] == __NR_exit || regs[RAX] == __NR_execve)
        signals_check_exit(thread);
    if (phase == PHASE_SNAPSHOT && !snapshot_admit(regs)) {
        syscalls_set_filter();
        threads_wake_sleepers();
        return;
    }
    thread->next_pc += SYSCALL_SIZE;
    regs[RAX] = (uint64_t)syscalls_emulate(thread);
}

void runtime_dispatch(struct thread *thread)
{
    if (thread->pad != PAD_SYSCALL)
        find_code(thread, (enum pad)thread->pad);
    handle_syscall(thread);
    runtime_resume(thread);
}

void runtime_start(void)
{
    uint64_t all = ~0ULL, mask = 0;
    uint64_t slots_size = slot_offset(boot.slot_tier, slot_count(boot.slot_tier));

    sys(__NR_rt_sigprocmask, SIG_SETMASK, &all, &mask, sizeof(mask));
    agent_map(FILE_CACHE, CACHE_BASE, CACHE_SIZE, 0, PROT_READ | PROT_EXEC);
    agent_map(FILE_SLOTS, SLOTS_BASE, slots_size, 0, PROT_NONE);
    sys(__NR_madvise, CACHE_BASE, CACHE_SIZE, MADV_DONTDUMP);
    sys(__NR_madvise, SLOTS_BASE, slots_size, MADV_DONTDUMP);
    phase = boot.flags & AGENT_MID_RUN ? PHASE_RUNNING : PHASE_LOADING;
    syscalls_set_filter();

    struct thread *thread = threads_adopt(boot.slot);
    for (int reg = 0; reg < REG_COUNT; reg++)
        thread->regs[reg] = boot.regs[reg];
    thread->rflags = boot.rflags;
    thread->next_pc = boot.pc;
    thread->mask = mask;
    thread->gs = 0;
    packets_begin(thread);
    signals_start(thread);
    runtime_resume(thread);
}
