/*
 * Each run has a supervising process. It can wait for any child without taking those of a campaign,
 * and libdw reads the target's wreck at no risk to us.
 */
#include "triage/inspect.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/deadline.h"
#include "target/environment.h"
#include "target/resident.h"
#include "target/sanitizer.h"
#include "trace/shared_file.h"
#include "trace/watch.h"
#include "triage/diagnose.h"
#include "triage/last_words.h"

/* Beyond a run's own limit, for reading the wreck of a very large program. */
#define SUPERVISOR_PATIENCE_US 60000000

/* Shared with the supervisor, and with the target until it calls exec. */
struct report {
    bool is_whole, is_unwatched;
    int entry_errno, launch_errno;
    struct inspection inspection;
};

struct inspector {
    struct launch launch;
    struct shared_file report;
};

struct supervisor {
    const struct launch *launch;
    struct inspection *inspection;
    struct watch watch;
    pid_t root;
    ARRAY(pid_t) tasks;   /* those that we have met and not seen end */
    pid_t faulted;        /* the thread that the inspection's crash describes, or 0 */
    uint64_t faulted_rsp; /* and its stack pointer then */
    bool describes_exit;  /* that crash is an exit instead */
    bool has_forked;
    uint64_t deadline_us;
};

int inspector_open(const struct target *target, const struct preload *preload,
                   struct inspector **out, struct error *err)
{
    struct inspector *inspector = mem_alloc(1, sizeof(*inspector));

    inspector->launch =
        (struct launch){.target = *target, .preload = preload, .keeps_stderr = true};
    if (launch_open(&inspector->launch, err) ||
        shared_file_create(&inspector->report, "crash", sizeof(struct report), err)) {
        inspector_close(inspector);
        return -1;
    }
    *out = inspector;
    return 0;
}

void inspector_close(struct inspector *inspector)
{
    if (!inspector)
        return;
    shared_file_close(&inspector->report);
    launch_close(&inspector->launch);
    free(inspector);
}

static bool dumps_core(int signal)
{
    return is_crash_signal(signal) || signal == SIGTRAP || signal == SIGSYS;
}

/* A handler that raises the signal again, or aborts, only passes the first fault on. */
static bool passes_fault_on(const struct supervisor *supervisor, pid_t tid, uint64_t rsp)
{
    return tid == supervisor->faulted &&
           (rsp == supervisor->faulted_rsp || watch_is_handling(&supervisor->watch, tid, rsp));
}

static void note_signal(struct supervisor *supervisor, pid_t tid)
{
    uint64_t start_us = clock_now_us();
    struct user_regs_struct regs;
    siginfo_t info;

    if (ptrace(PTRACE_GETSIGINFO, tid, 0, &info) || !dumps_core(info.si_signo) ||
        ptrace(PTRACE_GETREGS, tid, 0, &regs))
        return;
    bool is_our_step = info.si_signo == SIGTRAP && info.si_code > 0 && info.si_code != SI_KERNEL;
    if (is_our_step || (info.si_code <= 0 && passes_fault_on(supervisor, tid, regs.rsp)))
        return;
    char *last_words = launch_last_words(supervisor->launch);
    diagnose_signal(tid, &info, last_words, &supervisor->inspection->crash);
    free(last_words);
    supervisor->describes_exit = false;
    /* Once only, or a program that faults for ever would never time out. */
    if (!supervisor->faulted)
        supervisor->deadline_us += clock_now_us() - start_us;
    supervisor->faulted = tid;
    supervisor->faulted_rsp = regs.rsp;
}

/* Describes the first exit that would make the run a crash. With `tid` 0, the thread is gone. */
static void note_exit(struct supervisor *supervisor, pid_t tid, int status)
{
    const struct launch *launch = supervisor->launch;
    char *last_words = launch_last_words(launch);
    const char *report =
        sanitizer_find_report(last_words, environment_detects_leaks(&launch->target));
    bool is_crash_code = WIFEXITED(status) && WEXITSTATUS(status) == launch->crash_exit_code;

    /* A sanitizer that was told to go on has long left the place when the program exits. */
    if (!supervisor->describes_exit && (is_crash_code || (report && (!tid || status)))) {
        diagnose_exit(tid, last_words, report, &supervisor->inspection->crash);
        supervisor->describes_exit = true;
        supervisor->faulted = 0;
    }
    free(last_words);
}

static void note_event(struct supervisor *supervisor, pid_t tid, int event)
{
    unsigned long status = 0;

    supervisor->has_forked |= event == PTRACE_EVENT_FORK || event == PTRACE_EVENT_VFORK;
    if (event == 0)
        note_signal(supervisor, tid);
    else if (event == PTRACE_EVENT_EXIT && tid != supervisor->faulted &&
             ptrace(PTRACE_PEEKUSER, tid, offsetof(struct user_regs_struct, orig_rax), 0) ==
                 SYS_exit_group &&
             ptrace(PTRACE_GETEVENTMSG, tid, 0, &status) == 0)
        note_exit(supervisor, tid, (int)status);
}

static void judge_exit(struct supervisor *supervisor, int status)
{
    struct inspection *inspection = supervisor->inspection;
    struct ending ending = {OUTCOME_EXITED, .status = WEXITSTATUS(status)};

    launch_judge(supervisor->launch, &ending);
    inspection->outcome = ending.outcome;
    if (ending.outcome == OUTCOME_CRASHED) {
        note_exit(supervisor, 0, status);
        return;
    }
    char *last_words = launch_last_words(supervisor->launch);
    const char *refusal = last_words_find_refusal(last_words, ending.status);
    if (refusal)
        snprintf(inspection->refusal, sizeof(inspection->refusal), "%.*s",
                 (int)strcspn(refusal, "\n"), refusal);
    free(last_words);
}

static void note_task(struct supervisor *supervisor, pid_t tid, bool lives)
{
    for (size_t i = 0; i < supervisor->tasks.count; i++)
        if (supervisor->tasks.items[i] == tid)
            supervisor->tasks.items[i] = supervisor->tasks.items[--supervisor->tasks.count];
    if (lives)
        array_push(&supervisor->tasks, tid);
}

/* Returns whether the run is over. */
static bool handle(struct supervisor *supervisor, pid_t tid, int status)
{
    struct inspection *inspection = supervisor->inspection;

    note_task(supervisor, tid, WIFSTOPPED(status));
    if (WIFSTOPPED(status))
        note_event(supervisor, tid, status >> 16);
    int signal = watch_handle(&supervisor->watch, tid, status);
    bool root_ended = tid == supervisor->root && !WIFSTOPPED(status);
    if (root_ended && WIFSIGNALED(status))
        signal = WTERMSIG(status);
    if (signal && !(supervisor->faulted && dumps_core(signal))) {
        inspection->crash = (struct crash){.kind = CRASH_SIGNAL};
        note_exit(supervisor, 0, status); /* LeakSanitizer's abort, which we do not watch */
        inspection->crash.signal = signal;
    }
    inspection->outcome = signal ? OUTCOME_CRASHED : OUTCOME_EXITED;
    if (root_ended && !signal)
        judge_exit(supervisor, status);
    inspection->crash.has_forked = supervisor->has_forked;
    return signal || root_ended;
}

static void follow(struct supervisor *supervisor)
{
    sigset_t child;

    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    for (uint64_t next_look_us = clock_now_us() + RESIDENT_INTERVAL_US;;) {
        int status = 0;
        pid_t tid = waitpid(-1, &status, WNOHANG | __WALL);
        if (tid < 0 || (tid > 0 && handle(supervisor, tid, status)))
            return;
        uint64_t now_us = clock_now_us();
        if (now_us >= next_look_us) {
            supervisor->inspection->out_of_memory =
                resident_exceeds(getpid(), target_resident_limit(&supervisor->launch->target));
            next_look_us = now_us + RESIDENT_INTERVAL_US;
        }
        if (now_us >= supervisor->deadline_us || supervisor->inspection->out_of_memory) {
            supervisor->inspection->outcome = OUTCOME_TIMED_OUT;
            return;
        }
        if (tid == 0)
            sigtimedwait(&child, NULL, &(struct timespec){.tv_nsec = RESIDENT_INTERVAL_US * 1000L});
    }
}

/* Every task stops for us at its birth, so none escapes. */
static void end_all(const struct supervisor *supervisor)
{
    int status = 0;

    if (!supervisor->launch->is_under_ptrace)
        kill(-supervisor->root, SIGKILL);
    for (size_t i = 0; i < supervisor->tasks.count; i++) {
        kill(supervisor->tasks.items[i], SIGKILL);
        ptrace(PTRACE_CONT, supervisor->tasks.items[i], 0, 0); /* one that stopped on its way out */
    }
    for (pid_t tid; (tid = waitpid(-1, &status, __WALL)) > 0;) {
        if (WIFSTOPPED(status)) {
            kill(tid, SIGKILL);
            ptrace(PTRACE_CONT, tid, 0, 0);
        }
    }
}

static _Noreturn void supervise(const struct launch *launch, struct report *report,
                                unsigned timeout_ms)
{
    struct supervisor supervisor = {launch, .inspection = &report->inspection};
    int gate[2];
    sigset_t all;
    char byte;

    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    signal(SIGCHLD, SIG_DFL);
    setsid();
    if (launch_enter(launch, NULL, 0)) {
        report->entry_errno = errno;
        _exit(1);
    }
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (pipe2(gate, O_CLOEXEC) || (supervisor.root = fork()) < 0) {
        report->launch_errno = errno;
        _exit(1);
    }
    if (supervisor.root == 0) {
        close(gate[1]);
        setpgid(0, 0);
        if (read(gate[0], &byte, 1) == 1)
            report->launch_errno = launch_exec(launch);
        _exit(127);
    }
    if (launch->is_under_ptrace) {
        watch_begin(&supervisor.watch, supervisor.root, NULL, true);
        report->is_unwatched = ptrace(PTRACE_INTERRUPT, supervisor.root, 0, 0) != 0;
    }
    note_task(&supervisor, supervisor.root, true);
    supervisor.deadline_us = clock_now_us() + timeout_ms * UINT64_C(1000);
    if (!report->is_unwatched && write(gate[1], "", 1) == 1)
        follow(&supervisor);
    end_all(&supervisor);
    report->is_whole = true;
    _exit(0);
}

/* The target dies with its supervisor. */
static int await_supervisor(pid_t supervisor, unsigned timeout_ms, struct error *err)
{
    uint64_t give_up_us = clock_now_us() + timeout_ms * UINT64_C(1000) + SUPERVISOR_PATIENCE_US;
    struct pollfd end = {pidfd_open(supervisor, 0), .events = POLLIN};
    int result = 0;

    while (waitpid(supervisor, NULL, WNOHANG) == 0) {
        result = deadline_check(err);
        if (result || clock_now_us() > give_up_us)
            kill(supervisor, SIGKILL);
        poll(&end, 1, RESIDENT_INTERVAL_US / 1000);
    }
    file_close(end.fd);
    return result;
}

static int run_once(struct inspector *inspector, struct bytes input, unsigned timeout_ms,
                    struct error *err)
{
    struct report *report = (struct report *)inspector->report.bytes;
    struct launch *launch = &inspector->launch;

    if ((launch_is_stale(launch, true) && launch_renew(launch, err)) ||
        launch_feed(launch, input, err))
        return -1;
    memset(report, 0, offsetof(struct report, inspection.crash));
    pid_t supervisor = fork();
    if (supervisor == 0)
        supervise(launch, report, timeout_ms);
    if (supervisor < 0)
        return launch_explain(launch, errno, err);
    if (await_supervisor(supervisor, timeout_ms, err))
        return -1;

    if (report->entry_errno)
        return launch_explain_entry(launch, report->entry_errno, err);
    if (report->launch_errno)
        return launch_explain(launch, report->launch_errno, err);
    if (report->is_unwatched) {
        error_set(err, "cannot attach to %s with ptrace", launch->path);
        return error_remedy(err, "`ptortoise doctor` says what forbids it");
    }
    /* A target that kills its parent has not shown a crash. */
    if (!report->is_whole)
        report->inspection.outcome = OUTCOME_EXITED;
    return 0;
}

int inspector_run(struct inspector *inspector, struct bytes input, unsigned timeout_ms,
                  struct inspection *out, struct error *err)
{
    const struct inspection *seen = &((struct report *)inspector->report.bytes)->inspection;

    inspector->launch.is_under_ptrace = true;
    if (run_once(inspector, input, timeout_ms, err))
        return -1;
    inspector->launch.is_under_ptrace = false;
    if (seen->outcome == OUTCOME_EXITED && environment_forbids_ptrace(&inspector->launch.target) &&
        run_once(inspector, input, timeout_ms, err))
        return -1;
    memcpy(out, seen,
           seen->outcome == OUTCOME_CRASHED ? sizeof(*out) : offsetof(struct inspection, crash));
    return 0;
}
