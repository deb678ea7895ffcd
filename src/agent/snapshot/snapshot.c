#include "agent/snapshot/snapshot.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/prctl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/time.h>

#include "agent/core/agent.h"
#include "agent/core/calls.h"
#include "agent/core/descriptors.h"
#include "agent/core/helpers.h"
#include "agent/core/sys.h"
#include "agent/core/vectors.h"
#include "agent/snapshot/mappings.h"
#include "agent/snapshot/pages.h"

/* One input that writes much must not slow all that follow: a new process starts afresh. */
#define DIRTY_GROWTH 3
#define DIRTY_ALLOWANCE 128

/* What stays as it is when memory goes back. */
struct lasting {
    uint8_t stack[0x8000];
    _Alignas(VECTORS_ALIGNMENT) uint8_t vectors[VECTORS_SIZE];
    void *context[5];
    int folder, exit_code;
    long umask;
    stack_t signal_stack;
    struct handler actions[SIGNAL_COUNT];
    struct heap heap;
    uint64_t faults;
    unsigned dirty_limit;
};

_Static_assert(sizeof(struct lasting) <= PAGES_OFFSET, "it runs into the vault");
#define LASTING ((struct lasting *)SNAPSHOT_BASE)

/* What this run has changed. */
static struct {
    uint64_t signals;
    bool folder, umask, signal_stack, timers, pending_signals;
} changed;

static void save_process_state(void)
{
    for (int signal = 1; signal < SIGNAL_COUNT; signal++) {
        sys(__NR_rt_sigaction, signal, 0, &LASTING->actions[signal], sizeof(uint64_t));
        if (LASTING->actions[signal].flags & SA_RESETHAND)
            snapshot_touch_signal(signal);
    }
    sys(__NR_sigaltstack, 0, &LASTING->signal_stack);
    LASTING->umask = sys(__NR_umask, 0);
    sys(__NR_umask, LASTING->umask);
    vectors_save(LASTING->vectors);
}

static void restore_signals(void)
{
    const uint64_t all = ~0ULL;

    for (int timer = ITIMER_REAL; changed.timers && timer <= ITIMER_PROF; timer++)
        sys(__NR_setitimer, timer, &(struct itimerval){0}, 0);
    while (changed.pending_signals &&
           sys(__NR_rt_sigtimedwait, &all, 0, &(struct timespec){0}, sizeof(all)) > 0)
        continue;
    for (uint64_t left = changed.signals; left; left &= left - 1) {
        int signal = __builtin_ctzll(left) + 1;
        sys(__NR_rt_sigaction, signal, &LASTING->actions[signal], 0, sizeof(all));
    }
    if (changed.signal_stack)
        sys(__NR_sigaltstack, &LASTING->signal_stack, 0);
}

/* Undoes all but the memory, and finds out which of that needs it. */
static bool undo_run(void)
{
    uint64_t other_faults = 0;

    restore_signals();
    if (changed.umask)
        sys(__NR_umask, LASTING->umask);
    if ((changed.folder && sys(__NR_fchdir, LASTING->folder)) || !descriptors_restore() ||
        !mappings_undo(&LASTING->heap, &other_faults))
        return false;
    uint64_t faults = pages_count_faults();
    if (faults != LASTING->faults + other_faults && !pages_scan(LASTING->heap.open_end))
        return false;
    LASTING->faults = faults; /* those that we take from here on cost one more look */
    return true;
}

static _Noreturn void finish_run(void)
{
    if (!undo_run()) {
        RUN->abandoned = seal(ABANDON_TOO_LARGE);
        sys_exit(LASTING->exit_code);
    }
    if (!LASTING->dirty_limit)
        LASTING->dirty_limit = pages_dirty_count() * DIRTY_GROWTH + DIRTY_ALLOWANCE;
    if (pages_dirty_count() > LASTING->dirty_limit)
        sys_exit(LASTING->exit_code);
    pages_restore(LASTING->heap.open_end);
    mappings_shrink_heap(&LASTING->heap);
    RUN->gate_open = 0;
    RUN->parked = seal((uint32_t)LASTING->exit_code);
    agent_ring();
    server_pass_gate();
    vectors_restore(LASTING->vectors);
    __builtin_longjmp(LASTING->context, 1);
}

/* The host leaves this much between the two limits that -m sets. */
static bool map_own_memory(void)
{
    struct rlimit limit = {0};

    sys(__NR_getrlimit, RLIMIT_AS, &limit);
    if (limit.rlim_max != RLIM_INFINITY && limit.rlim_max - limit.rlim_cur >= SNAPSHOT_SIZE) {
        limit.rlim_cur += SNAPSHOT_SIZE;
        sys(__NR_setrlimit, RLIMIT_AS, &limit);
    }
    return sys(__NR_mmap, SNAPSHOT_BASE, SNAPSHOT_SIZE, PROT_READ | PROT_WRITE,
               MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED_NOREPLACE, -1,
               0) == SNAPSHOT_BASE;
}

static void give_up(uint64_t reason)
{
    phase = PHASE_RUNNING;
    descriptors_close_hidden();
    RUN->abandoned = seal((uint32_t)LESSER(reason, SEALED_BITS));
}

bool snapshot_take(int server_memory)
{
    int memory = descriptors_hide(server_memory);
    int pagemap = descriptors_hide(sys(__NR_open, "/proc/self/pagemap", O_RDONLY));

    /* With huge pages, one fault could bring in many pages. */
    if (memory < 0 || pagemap < 0 || sys(__NR_prctl, PR_SET_THP_DISABLE, 1, 0, 0, 0) ||
        sys(__NR_close_range, ~0U, ~0U, 0) || !map_own_memory()) {
        give_up(ABANDON_KERNEL);
        return false;
    }
    LASTING->folder = descriptors_hide(sys(__NR_open, ".", O_PATH));
    LASTING->heap.real_break = (uint64_t)sys(__NR_brk, 0);
    LASTING->heap.open_end = PAGE_UP(LASTING->heap.real_break);
    save_process_state();
    phase = PHASE_SNAPSHOT;
    if (!descriptors_back_up()) {
        give_up(ABANDON_TOO_LARGE);
        return false;
    }
    if (__builtin_setjmp(LASTING->context))
        return true;
    if (!pages_take(pagemap, memory))
        give_up(ABANDON_TOO_LARGE);
    return false;
}

void snapshot_abandon(uint64_t reason)
{
    mappings_release(&LASTING->heap);
    give_up(reason);
}

void snapshot_touch_signal(int signal)
{
    if (signal > 0 && signal < SIGNAL_COUNT)
        changed.signals |= SIGNAL_BIT(signal);
}

static bool changes_mappings(uint64_t number)
{
    return number == __NR_brk || number == __NR_mmap || number == __NR_munmap ||
           number == __NR_mprotect || number == __NR_mremap || number == __NR_madvise;
}

static bool can_undo(const uint64_t *regs)
{
    switch (regs[RAX]) {
    case __NR_fcntl: /* one that waits must be open to signals; closing drops the other locks */
        if ((int)regs[RSI] == F_SETLKW || (int)regs[RSI] == F_OFD_SETLKW)
            return false;
        /* fall through */
    case __NR_close:
        descriptors_touch((int)regs[RDI]);
        return true;
    case __NR_dup2:
    case __NR_dup3:
        descriptors_touch((int)regs[RSI]);
        return !descriptors_is_hidden((int)regs[RSI]);
    case __NR_rt_sigaction:
        if (regs[RSI])
            snapshot_touch_signal((int)regs[RDI]);
        return true;
    case __NR_chdir:
    case __NR_fchdir:
        changed.folder = true;
        return LASTING->folder >= 0;
    case __NR_umask:
        return changed.umask = true;
    case __NR_sigaltstack:
        return changed.signal_stack = true;
    case __NR_alarm:
    case __NR_setitimer:
        return changed.timers = changed.pending_signals = true;
    case __NR_kill:
    case __NR_tgkill:
        return changed.pending_signals = true;
    case __NR_prlimit64:
        return !regs[RDX];
    case __NR_prctl: /* libcap asks this as it is loaded, which a look-up of a user's name can do */
        return (int)regs[RDI] == PR_CAPBSET_READ || (int)regs[RDI] == PR_GET_NAME ||
               calls_is_ignored(regs);
    case __NR_rt_sigreturn:
        return true;
    default:
        return changes_mappings(regs[RAX]) ? mappings_can_undo(regs) : calls_is_plain(regs[RAX]);
    }
}

static _Noreturn void end_run(int exit_code)
{
    LASTING->exit_code = exit_code;
    call_on_stack(finish_run, LASTING->stack + sizeof(LASTING->stack));
}

void snapshot_end_if_at_rest(void)
{
    if (phase == PHASE_SNAPSHOT && unseal(RUN->is_at_rest) >= 0)
        end_run(0);
}

bool snapshot_admit(const uint64_t *regs)
{
    const uint64_t all = ~0ULL;

    if (helpers_are_needed(regs)) {
        snapshot_abandon(ABANDON_HELPERS);
        return false;
    }
    if (regs[RAX] == __NR_exit_group || regs[RAX] == __NR_exit) {
        sys(__NR_rt_sigprocmask, SIG_SETMASK, &all, 0, sizeof(all));
        end_run((int)(regs[RDI] & 0xff));
    }
    if (can_undo(regs))
        return true;
    snapshot_abandon(regs[RAX]);
    return false;
}

long snapshot_call(const uint64_t *regs)
{
    if (changes_mappings(regs[RAX]))
        return mappings_call(&LASTING->heap, regs);
    if ((regs[RAX] == __NR_close || regs[RAX] == __NR_fcntl) &&
        descriptors_is_hidden((int)regs[RDI]))
        return -EBADF;
    return calls_pass_on(regs);
}
