/* The observer runs in the supervisor's process, where libdw reads the target's wreck at no risk to
 * us. */
#include "triage/inspect.h"

#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "target/environment.h"
#include "target/sanitizer.h"
#include "target/watch.h"
#include "triage/diagnose.h"
#include "triage/last_words.h"

/* Beyond a run's own limit, for reading the wreck of a very large program. */
#define DIAGNOSIS_PATIENCE_US 60000000

/* The observer's state. */
struct inspector {
    const struct launch *launch;
    struct watch watch;
    pid_t faulted;        /* the thread that the inspection's crash describes, or 0 */
    uint64_t faulted_rsp; /* and its stack pointer then */
    bool describes_exit;  /* that crash is an exit instead */
    bool has_forked, is_whole;
    uint64_t timeout_us;
    _Atomic uint64_t excused_us;
    struct inspection inspection;
};

static bool dumps_core(int signal)
{
    return is_crash_signal(signal) || signal == SIGTRAP || signal == SIGSYS;
}

/* A handler that raises the signal again, or aborts, only passes the first fault on. */
static bool passes_fault_on(const struct inspector *inspector, pid_t tid, uint64_t rsp)
{
    return tid == inspector->faulted &&
           (rsp == inspector->faulted_rsp || watch_is_handling(&inspector->watch, tid, rsp));
}

static void note_signal(struct inspector *inspector, pid_t tid)
{
    uint64_t start_us = clock_now_us();
    struct user_regs_struct regs;
    siginfo_t info;

    if (ptrace(PTRACE_GETSIGINFO, tid, 0, &info) || !dumps_core(info.si_signo) ||
        ptrace(PTRACE_GETREGS, tid, 0, &regs))
        return;
    bool is_our_step = info.si_signo == SIGTRAP && info.si_code > 0 && info.si_code != SI_KERNEL;
    if (is_our_step || (info.si_code <= 0 && passes_fault_on(inspector, tid, regs.rsp)))
        return;
    /* Once only, or a program that faults for ever would never time out. */
    bool is_excused = !inspector->excused_us;
    if (is_excused)
        inspector->excused_us = DIAGNOSIS_PATIENCE_US;
    char *last_words = launch_last_words(inspector->launch);
    diagnose_signal(tid, &info, last_words, &inspector->inspection.crash);
    free(last_words);
    inspector->describes_exit = false;
    if (is_excused)
        inspector->excused_us = clock_now_us() - start_us;
    inspector->faulted = tid;
    inspector->faulted_rsp = regs.rsp;
}

/* Describes the first exit that would make the run a crash. With `tid` 0, the thread is gone. */
static void note_exit(struct inspector *inspector, pid_t tid, int status)
{
    const struct launch *launch = inspector->launch;
    char *last_words = launch_last_words(launch);
    const char *report =
        sanitizer_find_report(last_words, environment_detects_leaks(&launch->target));
    bool is_crash_code = WIFEXITED(status) && WEXITSTATUS(status) == launch->crash_exit_code;

    /* A sanitizer that was told to go on has long left the place when the program exits. */
    if (!inspector->describes_exit && (is_crash_code || (report && (!tid || status)))) {
        diagnose_exit(tid, last_words, report, &inspector->inspection.crash);
        inspector->describes_exit = true;
        inspector->faulted = 0;
    }
    free(last_words);
}

static void note_event(struct inspector *inspector, pid_t tid, int event)
{
    unsigned long status = 0;

    inspector->has_forked |= event == PTRACE_EVENT_FORK || event == PTRACE_EVENT_VFORK;
    if (event == 0)
        note_signal(inspector, tid);
    else if (event == PTRACE_EVENT_EXIT && tid != inspector->faulted &&
             ptrace(PTRACE_PEEKUSER, tid, offsetof(struct user_regs_struct, orig_rax), 0) ==
                 SYS_exit_group &&
             ptrace(PTRACE_GETEVENTMSG, tid, 0, &status) == 0)
        note_exit(inspector, tid, (int)status);
}

static void judge_exit(struct inspector *inspector, int status)
{
    struct inspection *inspection = &inspector->inspection;
    struct ending ending = {OUTCOME_EXITED, .status = WEXITSTATUS(status)};

    launch_judge(inspector->launch, &ending);
    inspection->outcome = ending.outcome;
    if (ending.outcome == OUTCOME_CRASHED) {
        note_exit(inspector, 0, status);
        return;
    }
    char *last_words = launch_last_words(inspector->launch);
    const char *refusal = last_words_find_refusal(last_words, ending.status);
    if (refusal)
        snprintf(inspection->refusal, sizeof(inspection->refusal), "%.*s",
                 (int)strcspn(refusal, "\n"), refusal);
    free(last_words);
}

static enum observer_result handle(const struct observation *observation, pid_t tid, int status)
{
    struct inspector *inspector = observation->state;
    struct inspection *inspection = &inspector->inspection;

    inspector->launch = observation->launch;
    if (WIFSTOPPED(status))
        note_event(inspector, tid, status >> 16);
    int signal = watch_handle(&inspector->watch, tid, status);
    bool root_ended = tid == observation->root && !WIFSTOPPED(status);
    if (root_ended && WIFSIGNALED(status))
        signal = WTERMSIG(status);
    if (signal && !(inspector->faulted && dumps_core(signal))) {
        inspection->crash = (struct crash){.kind = CRASH_SIGNAL};
        note_exit(inspector, 0, status); /* LeakSanitizer's abort, which we do not watch */
        inspection->crash.signal = signal;
    }
    inspection->outcome = signal ? OUTCOME_CRASHED : OUTCOME_EXITED;
    if (root_ended && !signal)
        judge_exit(inspector, status);
    inspection->crash.has_forked = inspector->has_forked;
    inspector->is_whole = signal || root_ended;
    return inspector->is_whole ? OBSERVER_ENDS_RUN : OBSERVER_GOES_ON;
}

static int excuse_diagnosis(struct wait *wait, struct error *err)
{
    const struct inspector *inspector = wait->context;

    (void)err;
    wait->limit_us = inspector->timeout_us + inspector->excused_us;
    return 0;
}

static int run_once(struct supervisor *supervisor, struct launch_mode mode, struct bytes input,
                    unsigned timeout_ms, struct inspection *out, struct error *err)
{
    static const struct observer with_ptrace = {WATCH_OPTIONS | PTRACE_O_TRACEEXIT,
                                                .handle = handle},
                                 without = {.handle = handle};
    struct inspector *inspector =
        supervisor_feed(supervisor, input, true, err) ? NULL : supervisor_prepare(supervisor, err);

    if (!inspector)
        return -1;
    memset(inspector, 0, offsetof(struct inspector, inspection.crash));
    inspector->timeout_us = timeout_ms * UINT64_C(1000);
    struct wait wait = {.serve = excuse_diagnosis, .context = inspector};
    enum wait_result result = supervisor_observe(
        supervisor, mode.is_under_ptrace ? &with_ptrace : &without, mode, &wait, err);
    const struct inspection *seen = &inspector->inspection;
    memcpy(out, seen,
           seen->outcome == OUTCOME_CRASHED ? sizeof(*out) : offsetof(struct inspection, crash));
    /* A target that kills its parent has not shown a crash. */
    if (!inspector->is_whole)
        out->outcome = result == WAIT_DONE ? OUTCOME_EXITED : OUTCOME_TIMED_OUT;
    out->out_of_memory = !inspector->is_whole && result == WAIT_OUT_OF_MEMORY;
    return result == WAIT_FAILED ? -1 : 0;
}

int inspect_run(struct supervisor *supervisor, bool preloads, struct bytes input,
                unsigned timeout_ms, struct inspection *out, struct error *err)
{
    struct launch_mode mode = {.preloads = preloads, .is_under_ptrace = true};

    if (run_once(supervisor, mode, input, timeout_ms, out, err))
        return -1;
    mode.is_under_ptrace = false;
    if (out->outcome == OUTCOME_EXITED && environment_forbids_ptrace(&supervisor->launch.target))
        return run_once(supervisor, mode, input, timeout_ms, out, err);
    return 0;
}
