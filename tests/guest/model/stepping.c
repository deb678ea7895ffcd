/*
 * Every return to user code passes on_return, which sets the trap flag while TraceEn is set. The
 * task then comes back after one instruction, through on_trap; or through a system call; or, if
 * through neither, it was interrupted or faulted before the instruction.
 *
 * The flag can come back later, from a signal's frame. So a task that was once stepped keeps the
 * harmless ID flag until it calls exec, and its trap flag is the model's unless ptrace has set it.
 */
#include <linux/kdebug.h>
#include <linux/mm.h>
#include <linux/sched/task_stack.h>
#include <linux/smp.h>
#include <linux/tracepoint.h>
#include <linux/uaccess.h>
#include <linux/user-return-notifier.h>

#include "model.h"

#define LONGEST_INSTRUCTION 15

/* The instruction has just run, so its page is present. */
static u8 code_byte(u64 address)
{
    u8 byte = 0;

    pagefault_disable();
    WARN_ON_ONCE(__get_user(byte, (const u8 __user *)address));
    pagefault_enable();
    return byte;
}

static bool is_branch_prefix(u8 byte)
{
    return (byte & 0xf0) == 0x40 || (byte & 0xe7) == 0x26 || (byte & 0xfc) == 0x64 ||
           (byte & 0xfe) == 0xf2;
}

/* Whether the instruction at `ip`, after which the task is at `next`, is a branch, and which. */
static bool classify(u64 ip, u64 next, enum branch *branch)
{
    u64 at = ip;
    u8 opcode = code_byte(at);

    while (is_branch_prefix(opcode) && at < ip + LONGEST_INSTRUCTION - 1)
        opcode = code_byte(++at);

    if ((opcode & 0xf0) == 0x70 || (opcode & 0xfc) == 0xe0) { /* jcc, loop, jrcxz */
        *branch = next == at + 2 ? BRANCH_NOT_TAKEN : BRANCH_TAKEN;
        return true;
    }
    switch (opcode) {
    case 0x0f: /* jcc with 32 bits */
        *branch = next == at + 6 ? BRANCH_NOT_TAKEN : BRANCH_TAKEN;
        return (code_byte(at + 1) & 0xf0) == 0x80;
    case 0xe8: /* call, jmp */
    case 0xe9:
    case 0xeb:
        *branch = BRANCH_DIRECT;
        return true;
    case 0xc2: /* ret, far ret, iret */
    case 0xc3:
    case 0xca:
    case 0xcb:
    case 0xcf:
        *branch = BRANCH_INDIRECT;
        return true;
    case 0xff: /* call and jmp are /2 to /5 */
        *branch = BRANCH_INDIRECT;
        return (code_byte(at + 1) >> 3 & 7) - 2U < 4;
    default:
        return false;
    }
}

/* The size of an element if the instruction is `rep movs` or `rep stos` of bytes or quadwords. */
static size_t string_width(u64 ip, bool *moves)
{
    if (code_byte(ip) != 0xf3)
        return 0;
    bool wide = code_byte(ip + 1) == 0x48;
    u8 opcode = code_byte(ip + 1 + wide);

    *moves = opcode == 0xa4 + wide;
    if (!*moves && opcode != 0xaa + wide)
        return 0;
    return wide ? sizeof(u64) : 1;
}

/*
 * These trap after every element and write no packets, so we do most of their work ourselves: up
 * to a page that would fault, and never the last element.
 */
static void hasten_string(struct pt_regs *regs)
{
    u8 bytes[256];
    bool moves = false;
    size_t width = string_width(regs->ip, &moves);

    if (width == 0 || regs->flags & X86_EFLAGS_DF)
        return;
    for (size_t i = 0; !moves && i < sizeof(bytes); i++)
        bytes[i] = (u8)(regs->ax >> i % width * 8);
    while (regs->cx > 1) {
        size_t room = min_t(size_t, sizeof(bytes), PAGE_SIZE - offset_in_page(regs->di));
        size_t size = min_t(size_t, regs->cx - 1, room / width) * width;
        if (moves && (regs->di - regs->si < size ||
                      copy_from_user_nofault(bytes, (const void __user *)regs->si, size)))
            break;
        if (size == 0 || copy_to_user_nofault((void __user *)regs->di, bytes, size))
            break;
        regs->si += moves ? size : 0;
        regs->di += size;
        regs->cx -= size / width;
    }
}

void stepping_interrupt(struct unit *unit)
{
    if (unit->task)
        packets_interrupt(unit, unit->ip);
    unit->task = NULL;
}

static int on_trap(struct notifier_block *block, unsigned long reason, void *argument)
{
    struct pt_regs *regs = ((struct die_args *)argument)->regs;
    struct unit *unit = this_cpu_ptr(&units);
    enum branch branch = BRANCH_DIRECT;

    (void)block;
    if (reason != DIE_DEBUG || !user_mode(regs) || unit->task != current)
        return NOTIFY_DONE;
    if (classify(unit->ip, regs->ip, &branch))
        packets_branch(unit, branch, regs->ip);
    else if (regs->ip == unit->ip && !test_thread_flag(TIF_SINGLESTEP))
        hasten_string(regs);
    else if (!unit->packet_enabled) /* flow may fall into a range */
        packets_resume(unit, regs->ip);
    unit->ip = regs->ip;
    unit->in_own_trap = true;

    if (knobs.interrupt_every && ++unit->steps % knobs.interrupt_every == 0)
        stepping_interrupt(unit);
    if (unit->interrupt_pending) {
        stepping_interrupt(unit);
        unit->interrupt_pending = false;
        driver_interrupt();
    }
    return test_thread_flag(TIF_SINGLESTEP) ? NOTIFY_DONE : NOTIFY_STOP;
}

static void on_syscall(void *data, struct pt_regs *regs, long number)
{
    unsigned long flags;

    (void)data, (void)regs, (void)number;
    local_irq_save(flags);
    struct unit *unit = this_cpu_ptr(&units);
    if (unit->task == current) {
        packets_syscall(unit);
        unit->task = NULL;
    }
    local_irq_restore(flags);
}

static void on_return(struct user_return_notifier *notifier)
{
    struct unit *unit = this_cpu_ptr(&units);
    struct pt_regs *regs = task_pt_regs(current);

    (void)notifier;
    /* On the way out of our trap the kernel may have turned to a signal handler or another task. */
    if (!unit->in_own_trap || unit->task != current || unit->ip != regs->ip)
        stepping_interrupt(unit);
    unit->in_own_trap = false;

    if (!unit_traces_user_code(unit)) {
        if (regs->flags & X86_EFLAGS_ID && !test_thread_flag(TIF_SINGLESTEP))
            regs->flags &= ~X86_EFLAGS_TF;
        return;
    }
    regs->flags |= X86_EFLAGS_TF | X86_EFLAGS_ID;
    if (!unit->task) {
        unit->task = current;
        unit->ip = regs->ip;
        packets_resume(unit, regs->ip);
    }
}

static struct notifier_block trap_notifier = {.notifier_call = on_trap};
static DEFINE_PER_CPU(struct user_return_notifier, return_notifiers);
static struct tracepoint *sys_enter;

static void find_sys_enter(struct tracepoint *tracepoint, void *unused)
{
    (void)unused;
    if (strcmp(tracepoint->name, "sys_enter") == 0)
        sys_enter = tracepoint;
}

static void watch_returns(void *unused)
{
    (void)unused;
    this_cpu_ptr(&return_notifiers)->on_user_return = on_return;
    user_return_notifier_register(this_cpu_ptr(&return_notifiers));
}

static void stop_watching_returns(void *unused)
{
    (void)unused;
    user_return_notifier_unregister(this_cpu_ptr(&return_notifiers));
}

int stepping_start(void)
{
    for_each_kernel_tracepoint(find_sys_enter, NULL);
    int error = sys_enter ? tracepoint_probe_register(sys_enter, on_syscall, NULL) : -ENOENT;

    if (error)
        return error;
    register_die_notifier(&trap_notifier);
    on_each_cpu(watch_returns, NULL, true);
    return 0;
}

void stepping_stop(void)
{
    on_each_cpu(stop_watching_returns, NULL, true);
    unregister_die_notifier(&trap_notifier);
    tracepoint_probe_unregister(sys_enter, on_syscall, NULL);
    tracepoint_synchronize_unregister();
}
