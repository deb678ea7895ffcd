#include "trace/inject.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/deadline.h"
#include "base/file.h"
#include "base/memory.h"
#include "trace/agent_image.h"
#include "trace/remote.h"

#define USER_CS_64 0x33
#define INT3 0xcc
#define SYSCALL_THEN_INT3 0xcc050f
#define RED_ZONE 128

enum stop {
    STOP_TRAP,
    STOP_EXEC,
    STOP_GONE,
    STOP_LATE
};

int inject_seize(pid_t tid, struct error *err)
{
    if (ptrace(PTRACE_SEIZE, tid, 0, PTRACE_O_TRACEEXEC | PTRACE_O_EXITKILL) == 0)
        return 0;
    error_errno(err, "cannot attach to the target with ptrace");
    return error_remedy(err, "ptortoise needs ptrace for a moment, to start its own child:\n"
                             "do not run it under `strace -f` or a debugger that follows forks;\n"
                             "kernel.yama.ptrace_scope must be 0 or 1;\n"
                             "a container may need --cap-add SYS_PTRACE");
}

/* Passes other signals on until the tracee traps, execs or ends. A deadline of 0 is none. */
static enum stop await_stop(idtype_t type, pid_t id, uint64_t deadline_us, pid_t *stopped)
{
    for (unsigned pause_us = 20;;) {
        siginfo_t info = {0};
        if (waitid(type, (id_t)id, &info,
                   WEXITED | WSTOPPED | __WALL | (deadline_us ? WNOHANG : 0))) {
            if (errno == EINTR)
                continue;
            return STOP_GONE;
        }
        *stopped = info.si_pid;
        if (info.si_pid == 0) {
            if (clock_now_us() > deadline_us || deadline_is_overdue())
                return STOP_LATE;
            usleep(pause_us);
            pause_us = MIN(pause_us + pause_us / 4, 10000);
        } else if (info.si_code != CLD_TRAPPED && info.si_code != CLD_STOPPED) {
            return STOP_GONE;
        } else if (info.si_status == SIGTRAP) {
            return STOP_TRAP;
        } else if (info.si_status >> 8 == PTRACE_EVENT_EXEC) {
            return STOP_EXEC;
        } else {
            ptrace(PTRACE_CONT, info.si_pid, 0, info.si_status >> 8 ? 0 : info.si_status);
        }
    }
}

enum exec_result inject_await_exec(pid_t pid)
{
    pid_t stopped = 0;

    /* By group, because any thread may call exec and is then reported under the process's id. */
    enum stop stop = await_stop(P_PGID, getpgid(pid), 0, &stopped);
    if (stop == STOP_TRAP)
        ptrace(PTRACE_DETACH, stopped, 0, 0);
    return stop == STOP_EXEC ? EXEC_STOPPED : stop == STOP_TRAP ? EXEC_REFUSED : EXEC_DIED;
}

bool inject_is_supported(pid_t pid)
{
    struct user_regs_struct regs;

    return ptrace(PTRACE_GETREGS, pid, 0, &regs) == 0 && regs.cs == USER_CS_64;
}

/* Runs the tracee with `code` in the place of its own at `address`, until that traps. */
static enum stop run_patched(pid_t pid, uint64_t address, uint64_t code, unsigned size,
                             uint64_t deadline_us, struct user_regs_struct *regs)
{
    uint64_t word_address = address & ~7ULL;
    unsigned shift = (unsigned)(address - word_address) * 8;
    uint64_t mask = ((1ULL << size * 8) - 1) << shift;
    uint64_t original = (uint64_t)ptrace(PTRACE_PEEKTEXT, pid, word_address, 0);
    enum stop stop;
    int signal = 0;

    if (ptrace(PTRACE_POKETEXT, pid, word_address, (original & ~mask) | code << shift))
        return STOP_GONE;
    do {
        pid_t stopped = 0;
        ptrace(PTRACE_CONT, pid, 0, signal);
        stop = await_stop(P_PID, pid, deadline_us, &stopped);
        signal = SIGTRAP; /* if it traps elsewhere, that is the program's own affair */
    } while (stop == STOP_TRAP && ptrace(PTRACE_GETREGS, pid, 0, regs) == 0 &&
             regs->rip != address + size);
    if (stop == STOP_TRAP)
        ptrace(PTRACE_POKETEXT, pid, word_address, original);
    return stop;
}

static long remote_syscall(pid_t pid, struct user_regs_struct regs, long number,
                           const uint64_t args[6])
{
    regs.rip &= ~7ULL;
    regs.rax = (uint64_t)number;
    regs.rdi = args[0], regs.rsi = args[1], regs.rdx = args[2];
    regs.r10 = args[3], regs.r8 = args[4], regs.r9 = args[5];
    if (ptrace(PTRACE_SETREGS, pid, 0, &regs) ||
        run_patched(pid, regs.rip, SYSCALL_THEN_INT3, 3, 0, &regs) != STOP_TRAP)
        return -ESRCH;
    return (long)regs.rax;
}

static int read_auxv(pid_t pid, struct agent_boot *boot, struct error *err)
{
    char path[32];
    struct bytes auxv;

    snprintf(path, sizeof(path), "/proc/%d/auxv", (int)pid);
    if (file_read(path, 1 << 16, &auxv, err))
        return error_remedy(err, "ptortoise needs /proc: mount it");
    const Elf64_auxv_t *entries = (const Elf64_auxv_t *)auxv.data;
    for (size_t i = 0; i < auxv.size / sizeof(*entries); i++) {
        if (entries[i].a_type == AT_ENTRY)
            boot->program_entry = entries[i].a_un.a_val + (uint64_t)boot->start_from_entry;
        if (entries[i].a_type == AT_SYSINFO_EHDR)
            boot->vdso = entries[i].a_un.a_val;
    }
    free(auxv.data);
    return 0;
}

static void describe(struct agent_boot *boot, const struct user_regs_struct *r)
{
    const uint64_t regs[REG_COUNT] = {r->rax, r->rcx, r->rdx, r->rbx, r->rsp, r->rbp,
                                      r->rsi, r->rdi, r->r8,  r->r9,  r->r10, r->r11,
                                      r->r12, r->r13, r->r14, r->r15};

    memcpy(boot->regs, regs, sizeof(regs));
    boot->rflags = r->eflags;
    boot->pc = r->rip;
    boot->host_pid = getpid();
}

/* Returns 0, or -1 with errno. */
static int map_and_enter(pid_t pid, struct user_regs_struct regs, const struct channel *channel,
                         struct agent_boot *boot)
{
    uint64_t notes = (regs.rsp - RED_ZONE - sizeof(*boot)) & ~15ULL;
    char path[AGENT_PATH_SIZE] = "";

    channel_name_file(channel, &channel->code, path);
    if (!remote_write(pid, notes, path, sizeof(path)))
        return -1;
    long fd = remote_syscall(pid, regs, SYS_open, (uint64_t[6]){notes, O_RDONLY});
    long mapped =
        fd < 0 ? fd
               : remote_syscall(pid, regs, SYS_mmap,
                                (uint64_t[6]){AGENT_BASE, AGENT_CODE_SIZE, PROT_READ | PROT_EXEC,
                                              MAP_PRIVATE | MAP_FIXED_NOREPLACE, fd, 0});
    if (mapped != AGENT_BASE) {
        errno = mapped < 0 ? (int)-mapped : EEXIST;
        return -1;
    }

    describe(boot, &regs);
    boot->code_fd = (int32_t)fd;
    channel_name_file(channel, &channel->pages, boot->paths[FILE_CHANNEL]);
    regs.rip = agent_header()->entry;
    regs.rdi = notes;
    regs.rsp = notes - 8; /* as after a call */
    if (!remote_write(pid, notes, boot, sizeof(*boot)) || ptrace(PTRACE_SETREGS, pid, 0, &regs))
        return -1;
    return 0;
}

int inject_explain_late(unsigned timeout_ms, struct error *err)
{
    error_set(err, "the target did not reach its entry point within %u s", timeout_ms / 1000);
    return error_remedy(err, "a library's constructor seems to hang; check that it starts by hand");
}

static enum inject_result give_up(pid_t pid)
{
    pid_t stopped = 0;

    /* Its parent cannot collect it until we, its tracer, have seen it end. */
    kill(pid, SIGKILL);
    while (await_stop(P_PID, pid, 0, &stopped) != STOP_GONE)
        continue;
    return INJECT_FAILED;
}

enum inject_result inject_agent(pid_t pid, const struct channel *channel, struct agent_boot *boot,
                                unsigned timeout_ms, struct error *err)
{
    bool translates = boot->flags & AGENT_TRANSLATES;
    uint64_t deadline_us = translates ? 0 : clock_now_us() + timeout_ms * 1000ULL;
    struct user_regs_struct regs = {0};
    uint64_t start = 0, mask = 0;
    enum stop stop;

    /* A library's constructor may exec again, as programs that set up their own environment do. */
    do {
        if (read_auxv(pid, boot, err))
            return give_up(pid);
        ptrace(PTRACE_GETREGS, pid, 0, &regs);
        ptrace(PTRACE_GETSIGMASK, pid, sizeof(mask), &mask);
        start = translates ? regs.rip : boot->program_entry;
        stop = run_patched(pid, start, INT3, 1, deadline_us, &regs);
    } while (stop == STOP_EXEC);
    if (stop == STOP_GONE) {
        give_up(pid);
        return INJECT_DIED;
    }
    if (stop == STOP_LATE) {
        inject_explain_late(timeout_ms, err);
        return give_up(pid);
    }

    regs.rip = start;
    if (map_and_enter(pid, regs, channel, boot)) {
        error_errno(err, "cannot map ptortoise's agent into the target");
        error_remedy(
            err,
            "the target must be able to open a file in /proc/%d/fd and to map it executable;\n"
            "look for a security policy that forbids this, or too low an -m",
            (int)channel->keeper);
        return give_up(pid);
    }
    /* Our breakpoints unblock SIGTRAP as a side effect. */
    if (translates)
        ptrace(PTRACE_SETSIGMASK, pid, sizeof(mask), &mask);
    ptrace(PTRACE_DETACH, pid, 0, 0);
    return INJECT_DONE;
}
