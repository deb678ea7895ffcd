#include "target/inject.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent/image.h"
#include "base/proc.h"
#include "target/remote.h"

#define INT3 0xcc
#define SYSCALL_THEN_INT3 0xcc050f

struct injection *inject_prepare(struct supervisor *supervisor, struct error *err)
{
    const struct channel *channel = &supervisor->channel;
    struct injection *injection = supervisor_prepare(supervisor, err);

    if (!injection)
        return NULL;
    *injection = (struct injection){.boot.host_pid = getpid()};
    channel_name_file(channel, &channel->code, injection->code_path);
    channel_name_file(channel, &channel->pages, injection->boot.paths[FILE_CHANNEL]);
    return injection;
}

/* Lets the tracee go on with `code` in the place of its own at `address`. Says whether it could. */
static bool run_patched(struct injection *injection, pid_t pid, uint64_t address, uint64_t code,
                        unsigned size)
{
    unsigned shift = (unsigned)(address % 8) * 8;
    uint64_t mask = ((1ULL << size * 8) - 1) << shift;

    injection->trap_at = address + size;
    injection->patched = address & ~7ULL;
    injection->original = (uint64_t)ptrace(PTRACE_PEEKTEXT, pid, injection->patched, 0);
    return ptrace(PTRACE_POKETEXT, pid, injection->patched,
                  (injection->original & ~mask) | code << shift) == 0 &&
           ptrace(PTRACE_CONT, pid, 0, 0) == 0;
}

static bool begin_syscall(struct injection *injection, pid_t pid, long number,
                          const uint64_t args[6])
{
    struct user_regs_struct regs = injection->regs;

    regs.rip &= ~7ULL;
    regs.rax = (uint64_t)number;
    regs.rdi = args[0], regs.rsi = args[1], regs.rdx = args[2];
    regs.r10 = args[3], regs.r8 = args[4], regs.r9 = args[5];
    return ptrace(PTRACE_SETREGS, pid, 0, &regs) == 0 &&
           run_patched(injection, pid, regs.rip, SYSCALL_THEN_INT3, 3);
}

static bool read_auxv(pid_t pid, struct agent_boot *boot)
{
    Elf64_auxv_t *entries = (Elf64_auxv_t *)proc_read(pid, "auxv");
    bool is_read = entries;

    for (const Elf64_auxv_t *entry = entries; entry && *(const char *)entry != AT_NULL; entry++) {
        if (entry->a_type == AT_ENTRY)
            boot->program_entry = entry->a_un.a_val + (uint64_t)boot->start_from_entry;
        if (entry->a_type == AT_SYSINFO_EHDR)
            boot->vdso = entry->a_un.a_val;
    }
    free(entries);
    return is_read;
}

/* Also if a library's constructor calls exec again, as programs that set up their own environment
 * do. */
static bool after_exec(struct injection *injection, pid_t pid, const struct user_regs_struct *regs)
{
    struct agent_boot *boot = &injection->boot;

    ptrace(injection->pid ? PTRACE_SETSIGMASK : PTRACE_GETSIGMASK, pid, sizeof(injection->mask),
           &injection->mask);
    injection->stage = regs->cs == USER_CS_64 ? INJECT_AWAITS_START : INJECT_DONE;
    return injection->stage == INJECT_DONE ||
           (read_auxv(pid, boot) &&
            run_patched(injection, pid,
                        boot->flags & AGENT_TRANSLATES ? regs->rip : boot->program_entry, INT3, 1));
}

/* Where we may write on the program's stack. */
static uint64_t notes_address(const struct injection *injection)
{
    return (injection->regs.rsp - RED_ZONE - sizeof(injection->boot)) & ~15ULL;
}

static bool enter_agent(struct injection *injection, pid_t pid)
{
    struct user_regs_struct r = injection->regs;
    struct agent_boot *boot = &injection->boot;
    const uint64_t regs[REG_COUNT] = {r.rax, r.rcx, r.rdx, r.rbx, r.rsp, r.rbp, r.rsi, r.rdi,
                                      r.r8,  r.r9,  r.r10, r.r11, r.r12, r.r13, r.r14, r.r15};

    memcpy(boot->regs, regs, sizeof(regs));
    boot->rflags = r.eflags;
    boot->pc = r.rip;
    r.rip = agent_header()->entry;
    r.rdi = notes_address(injection);
    r.rsp = r.rdi - 8; /* as after a call */
    /* Our breakpoints unblock SIGTRAP as a side effect. */
    if (boot->flags & AGENT_TRANSLATES)
        ptrace(PTRACE_SETSIGMASK, pid, sizeof(injection->mask), &injection->mask);
    return remote_write(pid, r.rdi, boot, sizeof(*boot)) && ptrace(PTRACE_SETREGS, pid, 0, &r) == 0;
}

static bool let_go(struct injection *injection, pid_t pid)
{
    injection->stage = INJECT_DONE;
    ptrace(PTRACE_SETSIGMASK, pid, sizeof(injection->mask), &injection->mask);
    return ptrace(PTRACE_SETREGS, pid, 0, &injection->regs) == 0;
}

/* Our code has run, and each stage begins the next. */
static bool after_patch(struct injection *injection, pid_t pid, const struct user_regs_struct *regs)
{
    long result = (long)regs->rax;

    ptrace(PTRACE_POKETEXT, pid, injection->patched, injection->original);
    errno = result < 0 ? (int)-result : EEXIST;
    switch (injection->stage++) {
    case INJECT_AWAITS_START:
        injection->regs = *regs;
        injection->regs.rip--;
        return remote_write(pid, notes_address(injection), injection->code_path, AGENT_PATH_SIZE) &&
               begin_syscall(injection, pid, SYS_open,
                             (uint64_t[6]){notes_address(injection), O_RDONLY});
    case INJECT_OPENS_AGENT:
        injection->boot.code_fd = (int32_t)result;
        if (result < 0 && injection->pid) /* after chroot, or as another user: it runs untraced */
            return let_go(injection, pid);
        return result >= 0 &&
               begin_syscall(injection, pid, SYS_mmap,
                             (uint64_t[6]){AGENT_BASE, AGENT_CODE_SIZE, PROT_READ | PROT_EXEC,
                                           MAP_PRIVATE | MAP_FIXED_NOREPLACE, regs->rax, 0});
    default:
        return result == AGENT_BASE && enter_agent(injection, pid);
    }
}

static enum observer_result handle(const struct observation *observation, pid_t tid, int status)
{
    struct injection *injection = observation->state;
    struct user_regs_struct regs = {0};
    int event = status >> 16;
    bool works = true, is_trap = !event && WSTOPSIG(status) == SIGTRAP;

    /* A thread that calls exec takes over the id of its process. */
    if (!WIFSTOPPED(status))
        return tid == observation->root || tid == injection->pid ? OBSERVER_DETACHED
                                                                 : OBSERVER_GOES_ON;
    ptrace(PTRACE_GETREGS, tid, 0, &regs);
    if (event == PTRACE_EVENT_EXEC)
        works = after_exec(injection, tid, &regs);
    else if (is_trap && injection->stage == INJECT_AWAITS_EXEC)
        injection->stage = INJECT_DONE;
    else if (is_trap && regs.rip == injection->trap_at)
        works = after_patch(injection, tid, &regs);
    else
        ptrace(PTRACE_CONT, tid, 0, event ? 0 : WSTOPSIG(status));

    if (!works) {
        injection->failure = errno;
        injection->stage = INJECT_FAILED;
        kill(tid, SIGKILL);
    } else if (injection->stage == INJECT_DONE) {
        ptrace(PTRACE_DETACH, tid, 0, 0);
    }
    return injection->stage >= INJECT_DONE ? OBSERVER_DETACHED : OBSERVER_GOES_ON;
}

const struct observer inject_observer = {PTRACE_O_TRACEEXEC | PTRACE_O_EXITKILL, .handle = handle};
