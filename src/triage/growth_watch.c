#include "triage/growth_watch.h"

#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "target/watch.h"
#include "triage/run_time.h"

#define BYTES_PER_STACK (8 << 20)
#define MAX_PLACES 256
#define SYSCALL_STOP (SIGTRAP | 0x80)
#define MAX_ERRNO 4095

/* The observer's state. */
struct profile {
    uint64_t enough;
    uint64_t last_break;
    int64_t mapped, most_mapped; /* only a new record counts, so memory that is reused does not */
    uint64_t unattributed;
    size_t n_places;
    struct allocating_place {
        uint64_t key, bytes;
    } places[MAX_PLACES];
    struct crash heaviest, latest;
};

/* By how much a system call that has returned changed the memory that the process may fill. */
static int64_t growth_by(struct profile *profile, const struct user_regs_struct *regs)
{
    uint64_t old_break = profile->last_break;

    if (regs->rax >= (uint64_t)-MAX_ERRNO) /* also on the way in, when it is -ENOSYS */
        return 0;
    switch (regs->orig_rax) {
    case SYS_mmap:
        return regs->rdx & PROT_WRITE &&
                       (regs->r10 & (MAP_ANONYMOUS | MAP_NORESERVE)) == MAP_ANONYMOUS
                   ? (int64_t)regs->rsi
                   : 0;
    case SYS_mprotect: /* the heaps of glibc's threads grow so */
        return regs->rdx & PROT_WRITE ? (int64_t)regs->rsi : 0;
    case SYS_mremap:
        return (int64_t)(regs->rdx - regs->rsi);
    case SYS_munmap:
        return -(int64_t)regs->rsi;
    case SYS_brk:
        profile->last_break = regs->rax;
        return regs->rdi && old_break ? (int64_t)(regs->rax - old_break) : 0;
    default:
        return 0;
    }
}

/* Else every blow-up of a program would have its place in xmalloc. */
static void skip_wrappers(const struct tracee *tracee, struct crash *crash)
{
    for (struct site *site = crash->stack.of; site + 1 < crash->stack.of + crash->stack.count;
         site++) {
        if (!crash_site_is_own(crash, site))
            continue;
        const char *name = tracee_function_name(tracee, crash, site);
        if (!name || !strcasestr(name, "alloc"))
            return;
        site->is_run_time = true;
    }
}

static void attribute(struct profile *profile, pid_t tid, uint64_t bytes)
{
    struct crash *crash = &profile->latest;
    struct crash_keys keys;
    struct tracee tracee;
    size_t at = 0;

    crash->kind = CRASH_MEMORY_BLOW_UP;
    crash->n_modules = 0;
    tracee_open(&tracee, tid);
    tracee_unwind(&tracee, crash);
    run_time_mark(&tracee, crash);
    skip_wrappers(&tracee, crash);
    tracee_close(&tracee);
    crash_keys(crash, 1, &keys);
    while (at < profile->n_places && profile->places[at].key != keys.of[0])
        at++;
    if (at == MAX_PLACES)
        return;
    profile->n_places += at == profile->n_places;
    profile->places[at].key = keys.of[0];
    crash->block_size = profile->places[at].bytes += bytes;
    if (crash->block_size > profile->heaviest.block_size)
        profile->heaviest = *crash;
}

/* Returns whether the run has shown enough. */
static bool note_call(struct profile *profile, pid_t tid)
{
    struct user_regs_struct regs;
    int64_t growth = ptrace(PTRACE_GETREGS, tid, 0, &regs) ? 0 : growth_by(profile, &regs);

    profile->mapped = MAX(profile->mapped + growth, 0);
    if (profile->mapped <= profile->most_mapped)
        return false;
    if (growth >= BYTES_PER_STACK) {
        attribute(profile, tid, (uint64_t)growth);
    } else {
        profile->unattributed += (uint64_t)(profile->mapped - profile->most_mapped);
        if (profile->unattributed >= BYTES_PER_STACK) {
            attribute(profile, tid, profile->unattributed);
            profile->unattributed = 0;
        }
    }
    profile->most_mapped = profile->mapped;
    return (uint64_t)growth >= profile->enough ||
           profile->heaviest.block_size >= 2 * profile->enough;
}

static enum observer_result handle(const struct observation *observation, pid_t tid, int status)
{
    int event = status >> 16, signal = WSTOPSIG(status);

    if (!WIFSTOPPED(status))
        return OBSERVER_GOES_ON;
    if (signal == SYSCALL_STOP && note_call(observation->state, tid))
        return OBSERVER_ENDS_RUN;
    bool job_is_stopped = event == PTRACE_EVENT_STOP && signal != SIGTRAP;
    ptrace(job_is_stopped ? PTRACE_LISTEN : PTRACE_SYSCALL, tid, 0,
           event || signal == SYSCALL_STOP ? 0 : signal);
    return OBSERVER_GOES_ON;
}

int growth_watch_run(struct supervisor *supervisor, unsigned timeout_ms, uint64_t enough,
                     struct crash *out, struct error *err)
{
    static const struct observer observer = {
        WATCH_OPTIONS | PTRACE_O_TRACEEXEC | PTRACE_O_TRACESYSGOOD, .handle = handle};
    struct profile *profile = supervisor_prepare(supervisor, err);
    struct wait wait = {.limit_us = timeout_ms * UINT64_C(1000)};

    if (!profile)
        return -1;
    memset(profile, 0, sizeof(*profile));
    profile->enough = enough;
    enum wait_result ending = supervisor_observe(
        supervisor, &observer, (struct launch_mode){.is_under_ptrace = true}, &wait, err);
    *out = profile->heaviest;
    out->kind = CRASH_MEMORY_BLOW_UP;
    return ending == WAIT_FAILED ? -1 : 0;
}
