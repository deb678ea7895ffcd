#include "triage/loop_watch.h"

#include <errno.h>
#include <glob.h>
#include <string.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/proc.h"
#include "target/resident.h"
#include "target/watch.h"
#include "triage/run_time.h"

#define MAX_TRAPS 8192
#define INT3 0xcc
/* How long a thread may take to stop, before we do without its stack. */
#define STOP_PATIENCE_US 5000000

/* The host asks for each step with a SIGSTOP, which the observer swallows. */
enum phase {
    RUNNING,
    STACK_WANTED,
    STACK_TAKEN,
    TRAPS_WANTED,
    WATCHING,
};

struct trap {
    uint64_t address;
    uint32_t frame;
    uint8_t original;
    bool is_set, was_hit;
};

/* The observer's state. */
struct watcher {
    _Atomic int phase;
    pid_t tid;
    bool had_fault;
    size_t n_traps;
    uint64_t biases[MAX_CRASH_MODULES];
    struct crash crash;
    struct trap traps[MAX_TRAPS]; /* outermost first */
};

static void take_stack(struct watcher *watcher)
{
    struct tracee tracee;

    tracee_open(&tracee, watcher->tid);
    tracee_unwind(&tracee, &watcher->crash);
    run_time_mark(&tracee, &watcher->crash);
    int n_modules = watcher->crash.n_modules;
    for (size_t i = 0; i < tracee.maps.mappings.count; i++) {
        const struct proc_mapping *mapping = &tracee.maps.mappings.items[i];
        uint64_t middle = mapping->start + (mapping->end - mapping->start) / 2;
        /* A segment need not fill its pages, but it holds one of these. */
        const uint64_t probes[] = {mapping->start, middle, mapping->end - 1};
        for (size_t k = 0; k < COUNT_OF(probes) && mapping->protection & PROT_EXEC; k++) {
            struct site site = tracee_site(&tracee, &watcher->crash, probes[k], false);
            if (site.module != NO_MODULE && site.module < n_modules)
                watcher->biases[site.module] = probes[k] - site.vaddr;
        }
    }
    watcher->crash.n_modules = n_modules;
    tracee_close(&tracee);
}

static bool swap_byte(pid_t tid, uint64_t address, uint8_t *byte)
{
    errno = 0;
    uint64_t word = (uint64_t)ptrace(PTRACE_PEEKTEXT, tid, address, 0);

    if (errno || ptrace(PTRACE_POKETEXT, tid, address, (word & ~UINT64_C(0xff)) | *byte))
        return false;
    *byte = (uint8_t)word;
    return true;
}

static void set_traps(struct watcher *watcher)
{
    for (struct trap *trap = watcher->traps; trap < watcher->traps + watcher->n_traps; trap++) {
        trap->original = INT3;
        trap->is_set = swap_byte(watcher->tid, trap->address, &trap->original);
    }
}

/* Other threads, and children that were forked since, run into the breakpoints too. */
static bool take_trap(struct watcher *watcher, pid_t tid)
{
    struct user_regs_struct regs;

    if (watcher->phase != WATCHING || ptrace(PTRACE_GETREGS, tid, 0, &regs))
        return false;
    for (struct trap *trap = watcher->traps; trap < watcher->traps + watcher->n_traps; trap++) {
        if (!trap->is_set || trap->address != regs.rip - 1 || trap->original == INT3)
            continue;
        trap->was_hit = true;
        regs.rip--;
        swap_byte(tid, trap->address, &(uint8_t){trap->original});
        return ptrace(PTRACE_SETREGS, tid, 0, &regs) == 0;
    }
    return false;
}

static bool take_request(struct watcher *watcher, pid_t tid)
{
    int phase = watcher->phase;

    if (tid != watcher->tid || (phase != STACK_WANTED && phase != TRAPS_WANTED))
        return false;
    (phase == STACK_WANTED ? take_stack : set_traps)(watcher);
    watcher->phase = phase + 1;
    return true;
}

static enum observer_result handle(const struct observation *observation, pid_t tid, int status)
{
    struct watcher *watcher = observation->state;
    int event = status >> 16, signal = WSTOPSIG(status);

    if (!WIFSTOPPED(status))
        return OBSERVER_GOES_ON;
    bool is_ours = event || (signal == SIGSTOP && take_request(watcher, tid)) ||
                   (signal == SIGTRAP && take_trap(watcher, tid));
    watcher->had_fault |= !is_ours && (is_crash_signal(signal) || signal == SIGTRAP);
    bool job_is_stopped = event == PTRACE_EVENT_STOP && signal != SIGTRAP;
    ptrace(job_is_stopped ? PTRACE_LISTEN : PTRACE_CONT, tid, 0, is_ours ? 0 : signal);
    return OBSERVER_GOES_ON;
}

/* The host's side */

struct host {
    struct supervisor *supervisor;
    struct graphs *graphs;
    struct watcher *watcher;
    uint64_t half_us;
    pid_t pid; /* of the watched thread's process */
    struct loop_watch_limits limits;
    bool was_huge;
    struct loop_watch_result *result;
};

/* 0 for a thread that sleeps; for one that runs, more than the ticks that it has used. */
static uint64_t busyness(const char *path)
{
    const int fields_before_times = 11;
    struct bytes text;
    struct error gone;

    if (file_read(path, BUFSIZ, &text, &gone))
        return 0;
    char *at = strrchr((char *)text.data, ')');
    uint64_t ticks = at && at[1] && at[2] == 'R' ? UINT32_MAX : 0;
    for (int i = 0; at && i <= fields_before_times; i++)
        at = strchr(at + 1, ' ');
    for (int i = 0; at && ticks && i < 2; i++)
        ticks += strtoull(at, &at, 10);
    free(text.data);
    return ticks;
}

/* If all are asleep, it is the first thread of the youngest process, for which the others wait. */
static void choose_thread(struct host *host)
{
    pid_list pids = proc_descendants(host->supervisor->channel.supervisor);
    uint64_t most = 0;

    for (size_t i = 0; i < pids.count; i++) {
        char *pattern = mem_printf("/proc/%d/task/*/stat", (int)pids.items[i]);
        glob_t threads = {0};
        if (most == 0)
            host->pid = host->watcher->tid = pids.items[i];
        glob(pattern, GLOB_NOSORT, NULL, &threads);
        for (size_t k = 0; k < threads.gl_pathc; k++) {
            uint64_t ticks = busyness(threads.gl_pathv[k]);
            if (ticks <= most)
                continue;
            most = ticks;
            host->pid = pids.items[i];
            host->watcher->tid =
                (pid_t)strtol(strchr(strstr(threads.gl_pathv[k], "task"), '/') + 1, NULL, 10);
        }
        globfree(&threads);
        free(pattern);
    }
    host->result->was_busy = most;
    array_free(&pids);
}

static void plan_traps(struct host *host)
{
    struct watcher *watcher = host->watcher;
    const struct crash *crash = &watcher->crash;
    uint64_t *heads = mem_alloc(MAX_TRAPS, sizeof(*heads));
    struct map planned = {0};
    struct graph_function function;

    for (size_t frame = crash->stack.count; frame-- > 0;) {
        const struct site *site = &crash->stack.of[frame];
        if (!crash_site_is_own(crash, site) || !graphs_find(host->graphs, crash, site, &function))
            continue;
        size_t count = graphs_loop_heads(function, heads, MAX_TRAPS - watcher->n_traps);
        for (size_t i = 0; i < count; i++) {
            uint64_t address = heads[i] + watcher->biases[site->module];
            if (map_get(&planned, address) == MAP_NONE)
                watcher->traps[watcher->n_traps++] =
                    (struct trap){address, .frame = (uint32_t)frame};
            map_put(&planned, address, 0);
        }
    }
    map_free(&planned);
    free(heads);
}

static void request(struct host *host, enum phase phase, struct wait *wait)
{
    host->watcher->phase = (int)phase;
    bool is_sent = host->pid > 0 && tgkill(host->pid, host->watcher->tid, SIGSTOP) == 0;
    wait->limit_us = clock_now_us() - wait->start_us + (is_sent ? STOP_PATIENCE_US : host->half_us);
}

/* The time that the steps take is not the run's: it gets its second half once the traps are set. */
static int serve(struct wait *wait, struct error *err)
{
    struct host *host = wait->context;
    uint64_t spent_us = clock_now_us() - wait->start_us;
    pid_t supervisor = host->supervisor->channel.supervisor;
    int phase = host->watcher->phase;

    (void)err;
    if (!host->result->was_large)
        host->result->was_large = resident_exceeds(supervisor, host->limits.large_resident);
    if (host->result->was_large && resident_exceeds(supervisor, host->limits.huge_resident)) {
        host->was_huge = true;
        wait->limit_us = 0;
    } else if (phase == RUNNING && spent_us >= host->half_us) {
        choose_thread(host);
        request(host, STACK_WANTED, wait);
    } else if (phase == STACK_TAKEN) {
        plan_traps(host);
        request(host, TRAPS_WANTED, wait);
    } else if (phase == WATCHING) {
        wait->limit_us = MIN(wait->limit_us, spent_us + host->half_us);
    }
    return 0;
}

/* The frames inside the loop differ from one moment to the next, so they are left out. */
static void cut_at_loop(const struct watcher *watcher, struct crash *crash)
{
    struct sites *stack = &crash->stack;

    for (const struct trap *trap = watcher->traps; trap < watcher->traps + watcher->n_traps;
         trap++) {
        if (!trap->was_hit)
            continue;
        stack->count -= trap->frame;
        memmove(stack->of, stack->of + trap->frame, stack->count * sizeof(*stack->of));
        stack->of[0].vaddr = trap->address - watcher->biases[stack->of[0].module];
        stack->of[0].is_caller = false;
        crash->is_in_loop = true;
        return;
    }
}

int loop_watch_run(struct supervisor *supervisor, struct graphs *graphs,
                   struct loop_watch_limits limits, struct loop_watch_result *result,
                   struct crash *out, struct error *err)
{
    static const struct observer observer = {WATCH_OPTIONS, .handle = handle};
    struct watcher *watcher = supervisor_prepare(supervisor, err);
    struct host host = {supervisor,       graphs,
                        watcher,          limits.timeout_ms * UINT64_C(500),
                        .limits = limits, .result = result};
    struct wait wait = {.limit_us = 2 * host.half_us, .serve = serve, .context = &host};

    if (!watcher)
        return -1;
    memset(watcher, 0, offsetof(struct watcher, traps));
    *result = (struct loop_watch_result){0};
    result->ending = supervisor_observe(supervisor, &observer,
                                        (struct launch_mode){.is_under_ptrace = true}, &wait, err);
    if (host.was_huge && result->ending == WAIT_LATE)
        result->ending = WAIT_OUT_OF_MEMORY;
    result->had_fault = watcher->had_fault;
    *out = watcher->crash;
    out->kind = CRASH_HANG;
    cut_at_loop(watcher, out);
    return result->ending == WAIT_FAILED ? -1 : 0;
}
