/* The system calls that would take a program out of the cache, or leave the cache out of date. */
#include <asm/prctl.h>
#include <errno.h>
#include <linux/sched.h>
#include <signal.h>
#include <sys/mman.h>

#include "agent/core/agent.h"
#include "agent/core/calls.h"
#include "agent/core/sys.h"
#include "agent/snapshot/snapshot.h"
#include "agent/soft/runtime.h"

/* Read by translated code at every system call. */
uint8_t syscall_filter[UINT16_MAX + 1];

void syscalls_set_filter(void)
{
    /* clang-format off */
    static const uint16_t emulated[] = {
        __NR_mmap, __NR_munmap, __NR_mprotect, __NR_pkey_mprotect, __NR_mremap, __NR_shmat,
        __NR_rt_sigaction, __NR_rt_sigreturn,
        __NR_clone, __NR_clone3, __NR_fork, __NR_vfork, __NR_exit, __NR_exit_group,
        __NR_execve, __NR_execveat, __NR_wait4, __NR_waitid,
        __NR_arch_prctl, __NR_prctl, __NR_rseq,
    };
    /* clang-format on */
    static enum phase filtered_for;

    if (filtered_for == phase && syscall_filter[__NR_exit])
        return;
    filtered_for = phase;
    for (unsigned number = 0; number < CALL_COUNT; number++)
        syscall_filter[number] =
            phase == PHASE_ADVANCING ||
            (phase == PHASE_SNAPSHOT && (!calls_is_plain(number) || helpers_watch(number)));
    for (size_t i = 0; i < sizeof(emulated) / sizeof(emulated[0]); i++)
        syscall_filter[emulated[i]] = 1;
}

static long pass_on(const uint64_t *regs)
{
    return phase == PHASE_SNAPSHOT ? snapshot_call(regs) : calls_pass_on(regs);
}

/* The mask that counts is the one that the thread leaves with. */
static long change_mask(struct thread *thread)
{
    const uint64_t all = ~0ULL;

    sys(__NR_rt_sigprocmask, SIG_SETMASK, &thread->mask, 0, sizeof(all));
    long result = pass_on(thread->regs);
    sys(__NR_rt_sigprocmask, SIG_SETMASK, &all, &thread->mask, sizeof(all));
    return result;
}

static long change_mappings(const uint64_t *regs)
{
    long result = pass_on(regs);
    uint64_t address = regs[RDI], size = regs[RSI];

    switch ((uint32_t)regs[RAX]) {
    case __NR_mprotect:
    case __NR_pkey_mprotect:
        /* It can fail halfway, so its result does not matter. */
        regions_changed(address, size, regs[RDX] & PROT_EXEC);
        return result;
    case __NR_mremap:
        if (!sys_failed(result)) {
            regions_changed(address, size, false);
            regions_changed((uint64_t)result, regs[RDX], false);
        }
        return result;
    case __NR_shmat:
        regions_changed(0, 0, false);
        return result;
    case __NR_mmap:
        /* Plain memory from malloc replaces nothing and holds no code. */
        if (!(regs[R10] & MAP_FIXED) && !(regs[RDX] & PROT_EXEC))
            return result;
        address = (uint64_t)result;
        break;
    default:
        break;
    }
    if (!sys_failed(result))
        regions_changed(address, size, false);
    return result;
}

/* The host attaches, waits for the new program, and maps the agent into it. */
static long follow_exec(struct thread *thread)
{
    runtime_ask(thread, REQUEST_EXEC);
    bool followed = thread->request.code;
    if (!followed)
        sys(__NR_rt_sigprocmask, SIG_SETMASK, &thread->mask, 0, sizeof(thread->mask));
    long result = pass_on(thread->regs);
    if (followed)
        __asm__ volatile("int3"); /* it failed: this tells the host to let go */
    return result;
}

static long arch_prctl_with_own_gs(struct thread *thread)
{
    uint64_t argument = thread->regs[RSI];

    if ((int)thread->regs[RDI] == ARCH_SET_GS) {
        if (argument >> 47)
            return -EPERM;
        thread->gs = argument;
        return 0;
    }
    long result = pass_on(thread->regs);
    if ((int)thread->regs[RDI] == ARCH_GET_GS && result == 0)
        *(uint64_t *)argument = thread->gs;
    return result;
}

/* For what only clone3 can do, it is as on an older kernel, and libraries fall back. */
static long clone3_as_clone(struct thread *thread, const struct clone_args *args, uint64_t size)
{
    if (!args || size < CLONE_ARGS_SIZE_VER0 || args->flags >> 32 ||
        args->flags & (CLONE_PIDFD | CSIGNAL) || (size >= CLONE_ARGS_SIZE_VER1 && args->set_tid))
        return -ENOSYS;
    return threads_clone(thread,
                         &(struct clone_call){args->flags | args->exit_signal,
                                              args->stack + args->stack_size, args->parent_tid,
                                              args->child_tid, args->tls});
}

long syscalls_emulate(struct thread *thread)
{
    const uint64_t *regs = thread->regs;

    switch ((uint32_t)regs[RAX]) {
    case __NR_mmap:
    case __NR_munmap:
    case __NR_mprotect:
    case __NR_pkey_mprotect:
    case __NR_mremap:
    case __NR_shmat:
        return change_mappings(regs);
    case __NR_rt_sigaction:
        return signals_set_action(thread, (int)regs[RDI], (const struct handler *)regs[RSI],
                                  (struct handler *)regs[RDX], regs[R10]);
    case __NR_rt_sigprocmask: /* only on the way to the start point, where no signal comes */
        return change_mask(thread);
    case __NR_rt_sigreturn:
        signals_return(thread);
    case __NR_clone:
        return threads_clone(
            thread, &(struct clone_call){regs[RDI], regs[RSI], regs[RDX], regs[R10], regs[R8]});
    case __NR_clone3:
        return clone3_as_clone(thread, (const struct clone_args *)regs[RDI], regs[RSI]);
    case __NR_fork:
        return threads_clone(thread, &(struct clone_call){.flags = SIGCHLD});
    case __NR_vfork:
        return threads_clone(thread,
                             &(struct clone_call){.flags = CLONE_VM | CLONE_VFORK | SIGCHLD});
    case __NR_exit:
    case __NR_exit_group:
        threads_exit(thread, (long)regs[RAX]);
    case __NR_execve:
    case __NR_execveat:
        return follow_exec(thread);
    case __NR_wait4:
    case __NR_waitid:
        return children_wait(thread);
    case __NR_arch_prctl:
        return arch_prctl_with_own_gs(thread);
    case __NR_rseq: /* its critical sections are address ranges, which translation moves */
        return -ENOSYS;
    default:
        return pass_on(regs);
    }
}
