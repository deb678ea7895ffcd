#include "trace/process.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "target/environment.h"
#include "target/inject.h"

#define START_TIMEOUT_MS 60000
#define GATE_TIMEOUT_MS 10000
#define RESTORE_TIMEOUT_MS 100
/* A start-up's thread that neither waits nor ends keeps all others from their turn. */
#define HELPER_TIMEOUT_MS 5000

/* The time that the target spends waiting for the backend does not count. */
static int serve(struct wait *wait, struct error *err)
{
    struct backend *backend = wait->context;
    uint64_t before_us = clock_now_us();
    int result = backend->ops->serve(backend, err);

    wait->start_us += clock_now_us() - before_us;
    wait->limit_us += backend->grace_us;
    backend->grace_us = 0;
    return result;
}

static struct wait wait_for(const struct process *process,
                            bool (*is_done)(const struct supervisor *), unsigned timeout_ms)
{
    return (struct wait){clock_now_us(), timeout_ms * UINT64_C(1000), is_done,
                         process->backend->ops->serve ? serve : NULL, .context = process->backend};
}

/* The agent may be ahead of the supervisor that let it go, which an exec would need again. */
static bool is_ready(const struct supervisor *supervisor)
{
    return supervisor->channel.control->ready && !supervisor->news->is_observing;
}

static bool run_has_ended(const struct supervisor *supervisor)
{
    return supervisor->news->run_ended || unseal(supervisor->channel.run->parked) >= 0;
}

static bool is_at_gate(const struct supervisor *supervisor)
{
    return supervisor->channel.run->at_gate || run_has_ended(supervisor);
}

static void clear_run_page(const struct channel *channel)
{
    size_t kept = sizeof(channel->run->doorbell);

    memset((char *)channel->run + kept, 0, sizeof(*channel->run) - kept);
    channel->fault->signal = 0;
}

/* Whether it was our own part of the start that went wrong, and if so, why. */
static bool explain_failed_boot(const struct supervisor *supervisor,
                                const struct injection *injection, struct error *err)
{
    if ((errno = supervisor->channel.control->failure)) {
        error_errno(err, "ptortoise's agent cannot map its memory in %s", supervisor->launch.path);
        error_remedy(err, "raise -m or `ulimit -v`");
    } else if ((errno = injection->failure)) {
        error_errno(err, "cannot map ptortoise's agent into the target");
        error_remedy(
            err,
            "the target must be able to open a file in /proc/%d/fd and to map it executable;\n"
            "look for a security policy that forbids this, or too low an -m",
            (int)supervisor->channel.supervisor);
    } else if (injection->stage == INJECT_AWAITS_EXEC) {
        launch_explain(&supervisor->launch, supervisor->news->launch_errno, err);
    } else if (!supervisor->news->root_ended) {
        error_set(err, "the process that starts the target was killed");
    } else {
        return false;
    }
    return true;
}

static enum process_result explain_early_end(const struct process *process, struct error *err)
{
    const char *path = process->supervisor->launch.path;
    int status = process->supervisor->news->root_status;

    if (process->start_at) {
        error_set(err, "%s ended without reaching %s", path, process->start_at);
        error_remedy(err,
                     "give --start-at a place that every run passes before it reads the input");
        return PROCESS_LOST;
    }
    if (WIFSIGNALED(status))
        error_set(err, "%s died before its own code began: %s", path, strsignal(WTERMSIG(status)));
    else
        error_set(err, "%s exited with code %d before its own code began", path,
                  WEXITSTATUS(status));
    error_remedy(err, "%s",
                 process->supervisor->launch.target.memory_limit_mb
                     ? "raise the memory limit given with -m, or run it by hand to see why"
                     : "run it by hand to see why; `ldd` shows a missing library, which "
                       "LD_LIBRARY_PATH can supply");
    return PROCESS_LOST;
}

static enum process_result await_boot(struct process *process, const struct injection *injection,
                                      struct error *err)
{
    struct wait wait = wait_for(process, is_ready, START_TIMEOUT_MS);

    switch (supervisor_wait(process->supervisor, &wait, err)) {
    case WAIT_DONE:
        if (is_ready(process->supervisor))
            return PROCESS_OK;
        return explain_failed_boot(process->supervisor, injection, err)
                   ? PROCESS_FAILED
                   : explain_early_end(process, err);
    case WAIT_LATE:
        error_set(err, "the target did not reach its entry point within %d s",
                  START_TIMEOUT_MS / 1000);
        error_remedy(err, "a library's constructor seems to hang; check that it starts by hand");
        break;
    case WAIT_OUT_OF_MEMORY:
        target_explain_memory("the target's start-up", err);
        break;
    case WAIT_FAILED:
        break;
    }
    return PROCESS_FAILED;
}

enum process_result process_start(struct process *process, struct error *err)
{
    struct supervisor *supervisor = process->supervisor;
    struct backend *backend = process->backend;

    process->root = 0;
    process->parked = false;
    /* Old processes would write to the pages that are cleared below. */
    if (!supervisor->news->root_ended)
        supervisor_stop(supervisor);
    struct injection *injection = inject_prepare(supervisor, err);
    if (!injection)
        return PROCESS_FAILED;
    injection->boot.flags =
        (process->forks ? AGENT_FORKS : 0) | (backend->ops->attach ? AGENT_GATED : 0);
    if (!process->mode.is_under_ptrace && !environment_forbids_ptrace(&supervisor->launch.target))
        injection->boot.flags |= AGENT_WATCHED;
    if (process->supervisor->launch.target.socket || process->supervisor->launch.target.call)
        injection->boot.flags |= AGENT_SETS_UP;
    if (process->takes_threads)
        injection->boot.flags |= AGENT_TAKES_THREADS;
    injection->boot.start_from_entry = process->start_from_entry;
    launch_rewind(&process->supervisor->launch);
    memset(process->supervisor->channel.control, 0, sizeof(*process->supervisor->channel.control));
    clear_run_page(&process->supervisor->channel);
    if (backend->ops->adopt)
        backend->ops->adopt(backend, &injection->boot);
    if (supervisor_launch(supervisor, &inject_observer, process->mode, err))
        return PROCESS_FAILED;
    enum process_result result = await_boot(process, injection, err);
    if (result != PROCESS_OK)
        return result;
    process->root = supervisor->news->root;
    result = process_settle(process, err);
    process->root = result == PROCESS_OK ? process->root : 0;
    return result;
}

static void give_order(struct process *process, enum agent_order order)
{
    struct agent_control *control = process->supervisor->channel.control;

    control->order = order;
    control->orders++;
    shared_word_wake(&control->orders);
}

enum process_result process_advance(struct process *process, const struct file_id input[2],
                                    unsigned timeout_ms, struct execution *startup,
                                    int64_t *stopped_at, struct error *err)
{
    struct backend *backend = process->backend;
    const struct backend_ops *ops = backend->ops;
    struct agent_control *control = process->supervisor->channel.control;
    pid_t root = process->root;

    process->root = 0;
    if (ops->reset)
        ops->reset(backend);
    if (startup && ops->attach && ops->attach(backend, root, err))
        return PROCESS_FAILED;
    memcpy(control->input, input, sizeof(control->input));
    control->ready = 0;
    unsigned first_ms = MIN(timeout_ms, HELPER_TIMEOUT_MS);
    struct wait wait = wait_for(process, is_ready, first_ms);
    give_order(process, ORDER_ADVANCE);
    enum wait_result waited = supervisor_wait(process->supervisor, &wait, err);
    wait.limit_us += (timeout_ms - first_ms) * UINT64_C(1000);
    if (waited == WAIT_LATE && !control->n_helpers)
        waited = supervisor_wait(process->supervisor, &wait, err);
    if (waited == WAIT_FAILED)
        return PROCESS_FAILED;
    if (!is_ready(process->supervisor))
        return PROCESS_LOST;

    *stopped_at = control->stopped_at;
    if (startup && ops->collect && ops->collect(backend, startup, err))
        return PROCESS_FAILED;
    process->root = root;
    return PROCESS_OK;
}

enum process_result process_settle(struct process *process, struct error *err)
{
    struct backend *backend = process->backend;

    return backend->ops->loaded && backend->ops->loaded(backend, process->root, err)
               ? PROCESS_FAILED
               : PROCESS_OK;
}

static enum wait_result open_gate(struct process *process, struct error *err)
{
    struct backend *backend = process->backend;
    struct agent_run *run = process->supervisor->channel.run;
    pid_t pid = process->forks ? process->supervisor->channel.control->run_pid : process->root;

    if (backend->ops->attach && backend->ops->attach(backend, pid, err))
        return WAIT_FAILED;
    run->gate_open = seal(0);
    shared_word_wake(&run->gate_open);
    return WAIT_DONE;
}

static void read_status(int status, bool killed_by_us, struct ending *ending)
{
    if (!WIFSIGNALED(status)) {
        ending->outcome = OUTCOME_EXITED;
        ending->status = WEXITSTATUS(status);
    } else if (killed_by_us && WTERMSIG(status) == SIGKILL) {
        ending->outcome = OUTCOME_TIMED_OUT;
        ending->status = 0;
    } else {
        ending->outcome = OUTCOME_CRASHED;
        ending->status = WTERMSIG(status);
    }
}

/* Starts the clock of `wait` when the target starts. */
static enum wait_result begin_run(struct process *process, bool snapshot, struct wait *wait,
                                  struct error *err)
{
    struct backend *backend = process->backend;
    struct wait gate = wait_for(process, is_at_gate, GATE_TIMEOUT_MS);

    if (process->forks) /* otherwise threads may be using it already */
        clear_run_page(&process->supervisor->channel);
    if (backend->ops->reset)
        backend->ops->reset(backend);
    wait->start_us = gate.start_us;
    if (process->parked)
        return open_gate(process, err);

    process->supervisor->news->run_ended = false;
    process->supervisor->channel.control->run_pid = 0;
    give_order(process, snapshot ? ORDER_SNAPSHOT : ORDER_RUN);
    if (!backend->ops->attach)
        return WAIT_DONE;
    enum wait_result result = supervisor_wait(process->supervisor, &gate, err);
    wait->start_us = clock_now_us();
    return result == WAIT_DONE && process->supervisor->channel.run->at_gate
               ? open_gate(process, err)
               : result;
}

/* Has a snapshot's process that has come to rest restore itself, as it would at its exit. */
static void restore_from_rest(struct process *process)
{
    const struct channel *channel = &process->supervisor->channel;
    struct wait wait = wait_for(process, run_has_ended, RESTORE_TIMEOUT_MS);
    struct error ignored;

    if (run_has_ended(process->supervisor) || unseal(channel->run->abandoned) >= 0 ||
        channel->control->run_pid <= 0)
        return;
    channel->run->is_at_rest = seal(0);
    kill(channel->control->run_pid,
         process->backend->ops->adopt ? REST_SIGNAL_SOFT : REST_SIGNAL_NATIVE);
    if (supervisor_wait(process->supervisor, &wait, &ignored) == WAIT_LATE)
        channel->run->abandoned = seal(ABANDON_DEAF);
}

/* Gives the wait status with which the run has ended, unless its fork server was lost. */
static bool end_run(struct process *process, const struct wait *wait, bool is_done, int *status)
{
    const struct supervisor_news *news = process->supervisor->news;
    const struct agent_run *run = process->supervisor->channel.run;

    if (wait->is_snapshot && wait->came_to_rest)
        restore_from_rest(process);
    int exit_code = wait->is_snapshot && is_done ? unseal(run->parked) : -1;
    process->parked = exit_code >= 0;
    if (!process->parked)
        supervisor_end_run(process->supervisor, !process->forks);
    client_end(process->supervisor->launch.client);
    process->abandoned = unseal(run->abandoned);
    process->unfinished = wait->is_snapshot && unseal(run->unfinished) >= 0;
    *status = process->parked  ? W_EXITCODE(exit_code, 0)
              : process->forks ? news->run_status
                               : news->root_status;
    if (wait->came_to_rest && WIFSIGNALED(*status) && WTERMSIG(*status) == SIGKILL)
        *status = 0;
    return process->parked || (process->forks ? news->run_ended : news->root_ended);
}

static enum process_result explain_loss(const struct process *process, struct error *err)
{
    errno = process->supervisor->channel.control->failure;
    if (errno) {
        error_errno(err, "the fork server cannot fork");
        error_remedy(err, "raise `ulimit -u` or -m, or free some memory");
    } else if ((errno = unseal(process->supervisor->channel.run->no_thread)) > 0) {
        error_errno(err, "a run of %s cannot get the threads that its start-up made",
                    process->supervisor->launch.path);
        error_remedy(err, "raise `ulimit -u`, or free some memory");
    } else {
        error_set(err, "the process that starts each run of %s was killed",
                  process->supervisor->launch.path);
        error_remedy(err, "if the target kills other processes, try --exec spawn; `dmesg` shows "
                          "whether memory ran out");
    }
    return PROCESS_LOST;
}

/* An earlier run may have spoilt what it shared with the fork server, such as a listening socket.
 */
static enum process_result lose_root(struct process *process)
{
    process_stop(process);
    return PROCESS_LOST;
}

void process_discard_restored(struct process *process)
{
    if (process->parked)
        supervisor_end_run(process->supervisor, !process->forks);
    process->parked = false;
}

enum process_result process_run(struct process *process, bool snapshot, unsigned timeout_ms,
                                struct execution *out, struct error *err)
{
    const struct supervisor_news *news = process->supervisor->news;
    const struct agent_run *run = process->supervisor->channel.run;
    struct wait wait = wait_for(process, run_has_ended, timeout_ms);
    struct ending *ending = &out->ending;

    if (!snapshot || news->run_ended)
        process_discard_restored(process);
    out->restored = process->parked;
    uint64_t begun_us = clock_now_us();
    enum wait_result waited = begin_run(process, snapshot, &wait, err);
    wait.is_run = true;
    wait.is_forked = process->forks;
    wait.is_snapshot = snapshot;
    if (waited == WAIT_DONE)
        waited = supervisor_wait(process->supervisor, &wait, err);
    ending->time_us = clock_now_us() - wait.start_us;
    int status = 0;
    bool has_status = end_run(process, &wait, waited == WAIT_DONE, &status);
    process->cost_us = clock_now_us() - begun_us;
    out->loaded_code = unseal(run->loaded_code) >= 0;

    if (!has_status || news->root_ended)
        process->root = 0;
    if (waited == WAIT_FAILED)
        return process->forks && client_has_lost_server(process->supervisor->launch.client)
                   ? lose_root(process)
                   : PROCESS_FAILED;
    if (!has_status || unseal(run->no_thread) > 0)
        return explain_loss(process, err);
    if (!process->unfinished && unseal(run->crash) <= 0 &&
        supervisor_check_served(process->supervisor, status, err))
        return lose_root(process);
    read_status(status, waited != WAIT_DONE, ending);
    if (ending->outcome != OUTCOME_CRASHED && unseal(run->crash) > 0) {
        ending->outcome = OUTCOME_CRASHED;
        ending->status = unseal(run->crash);
    }
    if (ending->outcome == OUTCOME_CRASHED &&
        unseal(process->supervisor->channel.fault->signal) > 0)
        ending->fault = process->supervisor->channel.fault;
    ending->out_of_memory = ending->outcome == OUTCOME_TIMED_OUT && waited == WAIT_OUT_OF_MEMORY;
    ending->left_child = ending->outcome == OUTCOME_EXITED && !process->parked &&
                         news->left_child && !wait.came_to_rest &&
                         !process->supervisor->launch.target.socket;
    launch_judge(&process->supervisor->launch, ending);
    return PROCESS_OK;
}

void process_stop(struct process *process)
{
    supervisor_stop(process->supervisor);
    process->root = 0;
}
