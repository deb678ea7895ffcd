#include "trace/process.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/deadline.h"
#include "base/memory.h"
#include "target/environment.h"
#include "target/resident.h"
#include "trace/inject.h"

#define START_TIMEOUT_MS 60000
/* Longer than a scheduler tick, so that arming it never has to reprogram the hardware timer. */
#define SERVE_INTERVAL_US 10000
#define KILL_PATIENCE_US 10000000

/* A time limit that does not count what the target spends waiting for us. */
struct stopwatch {
    uint64_t start_us, limit_us;
};

static uint64_t elapsed_us(const struct stopwatch *watch)
{
    return clock_now_us() - watch->start_us;
}

static int serve(struct process *process, struct stopwatch *watch, struct error *err)
{
    struct backend *backend = process->backend;

    if (!backend->ops->serve)
        return 0;
    uint64_t before_us = clock_now_us();
    int result = backend->ops->serve(backend, err);
    watch->start_us += clock_now_us() - before_us;
    watch->limit_us += backend->grace_us;
    backend->grace_us = 0;
    return result;
}

enum wait_result {
    WAIT_DONE,
    WAIT_LATE,
    WAIT_FAILED
};

/* Serves the target until `done` holds, the root ends or the agent reports a failure. */
static enum wait_result wait_until(struct process *process, bool (*done)(const struct process *),
                                   struct stopwatch *watch, struct error *err)
{
    const struct channel *channel = process->channel;

    process->out_of_memory = false;
    for (uint64_t next_look_us = RESIDENT_INTERVAL_US;;) {
        uint32_t rung = channel->run->doorbell;
        if (done(process) || keeper_news(process->keeper)->root_ended || channel->control->failure)
            return WAIT_DONE;
        uint64_t limit_us = watch->limit_us;
        if (serve(process, watch, err))
            return WAIT_FAILED;
        bool translated = watch->limit_us > limit_us;
        uint64_t spent_us = elapsed_us(watch);
        if (spent_us >= next_look_us) {
            if (deadline_check(err))
                return WAIT_FAILED;
            process->out_of_memory = keeper_is_out_of_memory(process->keeper);
            next_look_us = spent_us + RESIDENT_INTERVAL_US;
        }
        if (spent_us >= watch->limit_us || process->out_of_memory)
            return WAIT_LATE;
        doorbell_wait(&process->doorbell, channel->run, rung, translated,
                      MIN(watch->limit_us - spent_us, SERVE_INTERVAL_US));
    }
}

static bool is_ready(const struct process *process)
{
    return process->channel->control->ready;
}

static bool run_has_ended(const struct process *process)
{
    return keeper_news(process->keeper)->run_ended || unseal(process->channel->run->parked) >= 0;
}

static bool is_at_gate(const struct process *process)
{
    return process->channel->run->at_gate || run_has_ended(process);
}

static bool never(const struct process *process)
{
    (void)process;
    return false;
}

static void clear_run_page(const struct channel *channel)
{
    size_t kept = sizeof(channel->run->doorbell);

    memset((char *)channel->run + kept, 0, sizeof(*channel->run) - kept);
    channel->fault->signal = 0;
}

static enum process_result explain_early_end(struct process *process, struct error *err)
{
    const char *path = process->launch->path;
    struct stopwatch watch = {clock_now_us(), KILL_PATIENCE_US};

    errno = process->channel->control->failure;
    if (errno) {
        error_errno(err, "ptortoise's agent cannot map its memory in %s", path);
        error_remedy(err, "raise -m or `ulimit -v`");
        return PROCESS_FAILED;
    }
    wait_until(process, never, &watch, err);
    int status = keeper_news(process->keeper)->root_status;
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
                 process->launch->target.memory_limit_mb
                     ? "raise the memory limit given with -m, or run it by hand to see why"
                     : "run it by hand to see why; `ldd` shows a missing library, which "
                       "LD_LIBRARY_PATH can supply");
    return PROCESS_LOST;
}

static enum process_result boot_root(struct process *process, pid_t pid, struct error *err)
{
    struct backend *backend = process->backend;
    bool may_watch = !environment_forbids_ptrace(&process->launch->target);
    struct agent_boot boot = {
        .flags = (process->forks ? AGENT_FORKS : 0) | (backend->ops->attach ? AGENT_GATED : 0) |
                 (may_watch ? AGENT_WATCHED : 0),
        .start_from_entry = process->start_from_entry,
    };

    memset(process->channel->control, 0, sizeof(*process->channel->control));
    clear_run_page(process->channel);
    if (backend->ops->adopt)
        backend->ops->adopt(backend, &boot);
    switch (inject_agent(pid, process->channel, &boot, START_TIMEOUT_MS, err)) {
    case INJECT_FAILED:
        return PROCESS_FAILED;
    case INJECT_DIED:
        return explain_early_end(process, err);
    case INJECT_DONE:
        break;
    }

    struct stopwatch watch = {clock_now_us(), START_TIMEOUT_MS * 1000ULL};
    switch (wait_until(process, is_ready, &watch, err)) {
    case WAIT_LATE:
        if (process->out_of_memory)
            target_explain_memory("the target's start-up", err);
        else
            inject_explain_late(START_TIMEOUT_MS, err);
        return PROCESS_FAILED;
    case WAIT_FAILED:
        return PROCESS_FAILED;
    case WAIT_DONE:
        break;
    }
    return is_ready(process) ? PROCESS_OK : explain_early_end(process, err);
}

enum process_result process_start(struct process *process, struct error *err)
{
    struct backend *backend = process->backend;
    pid_t pid = 0;

    process->root = 0;
    process->parked = false;
    process->doorbell = doorbell_create();
    if (process->keeper && !keeper_is_alive(process->keeper))
        process_stop(process);
    if (!process->keeper &&
        keeper_start(process->launch, process->channel, backend->files, &process->keeper, err))
        return PROCESS_FAILED;
    launch_rewind(process->launch);
    if (keeper_launch(process->keeper, &pid, err))
        return PROCESS_FAILED;
    enum process_result result = boot_root(process, pid, err);
    if (result != PROCESS_OK)
        return result;
    if (backend->ops->loaded && backend->ops->loaded(backend, pid, err))
        return PROCESS_FAILED;
    process->root = pid;
    return PROCESS_OK;
}

static void give_order(struct process *process, enum agent_order order)
{
    struct agent_control *control = process->channel->control;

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
    struct agent_control *control = process->channel->control;
    pid_t root = process->root;

    process->root = 0;
    if (ops->reset)
        ops->reset(backend);
    if (startup && ops->attach && ops->attach(backend, root, err))
        return PROCESS_FAILED;
    memcpy(control->input, input, sizeof(control->input));
    control->ready = 0;
    struct stopwatch watch = {clock_now_us(), timeout_ms * 1000ULL};
    give_order(process, ORDER_ADVANCE);
    if (wait_until(process, is_ready, &watch, err) == WAIT_FAILED)
        return PROCESS_FAILED;
    if (!is_ready(process))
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
    struct agent_run *run = process->channel->run;
    pid_t pid = process->forks ? process->channel->control->run_pid : process->root;

    if (backend->ops->attach && backend->ops->attach(backend, pid, err))
        return WAIT_FAILED;
    run->gate_open = seal(0);
    shared_word_wake(&run->gate_open);
    return WAIT_DONE;
}

/* Asks again and again, because the fork server may not have forked yet. */
static void end_run(struct process *process)
{
    const struct keeper_news *news = keeper_news(process->keeper);
    _Atomic uint32_t *doorbell = &process->channel->run->doorbell;
    uint64_t start_us = clock_now_us();

    for (uint32_t rung = *doorbell; !news->run_ended && !news->root_ended; rung = *doorbell) {
        if (!keeper_is_alive(process->keeper))
            return;
        keeper_kill(process->keeper, !process->forks || process->channel->control->failure ||
                                         clock_now_us() - start_us > KILL_PATIENCE_US);
        shared_word_wait(doorbell, rung, SERVE_INTERVAL_US);
    }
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

/* Starts the watch when the target starts. */
static enum wait_result begin_run(struct process *process, bool snapshot, struct stopwatch *watch,
                                  struct error *err)
{
    struct backend *backend = process->backend;
    struct stopwatch patience = {clock_now_us(), KILL_PATIENCE_US};

    if (process->forks) /* otherwise threads may be using it already */
        clear_run_page(process->channel);
    if (backend->ops->reset)
        backend->ops->reset(backend);
    watch->start_us = patience.start_us;
    if (process->parked)
        return open_gate(process, err);

    keeper_news(process->keeper)->run_ended = false;
    process->channel->control->run_pid = 0;
    give_order(process, snapshot ? ORDER_SNAPSHOT : ORDER_RUN);
    if (!backend->ops->attach)
        return WAIT_DONE;
    enum wait_result result = wait_until(process, is_at_gate, &patience, err);
    watch->start_us = clock_now_us();
    return result == WAIT_DONE && process->channel->run->at_gate ? open_gate(process, err) : result;
}

static enum process_result explain_loss(const struct process *process, struct error *err)
{
    errno = process->channel->control->failure;
    if (errno) {
        error_errno(err, "the fork server cannot fork");
        error_remedy(err, "raise `ulimit -u` or -m, or free some memory");
    } else {
        error_set(err, "the process that starts each run of %s was killed", process->launch->path);
        error_remedy(err, "if the target kills other processes, try --exec spawn; `dmesg` shows "
                          "whether memory ran out");
    }
    return PROCESS_LOST;
}

enum process_result process_run(struct process *process, bool snapshot, unsigned timeout_ms,
                                struct execution *out, struct error *err)
{
    const struct keeper_news *news = keeper_news(process->keeper);
    const struct agent_run *run = process->channel->run;
    struct stopwatch watch = {.limit_us = timeout_ms * 1000ULL};
    struct ending *ending = &out->ending;

    if (process->parked && (!snapshot || news->run_ended)) {
        end_run(process);
        process->parked = false;
    }
    out->restored = process->parked;
    enum wait_result waited = begin_run(process, snapshot, &watch, err);
    if (waited == WAIT_DONE)
        waited = wait_until(process, run_has_ended, &watch, err);
    ending->time_us = elapsed_us(&watch);
    int exit_code = snapshot && waited == WAIT_DONE ? unseal(run->parked) : -1;
    process->parked = exit_code >= 0;
    if (!process->parked)
        end_run(process);
    process->abandoned = unseal(run->abandoned);
    out->loaded_code = unseal(run->loaded_code) >= 0;

    bool has_status = process->parked || (process->forks ? news->run_ended : news->root_ended);
    if (!has_status || news->root_ended)
        process->root = 0;
    if (waited == WAIT_FAILED)
        return PROCESS_FAILED;
    if (!has_status)
        return explain_loss(process, err);
    read_status(exit_code >= 0   ? W_EXITCODE(exit_code, 0)
                : process->forks ? news->run_status
                                 : news->root_status,
                waited == WAIT_LATE, ending);
    if (ending->outcome != OUTCOME_CRASHED && unseal(run->crash) > 0) {
        ending->outcome = OUTCOME_CRASHED;
        ending->status = unseal(run->crash);
    }
    if (ending->outcome == OUTCOME_CRASHED && unseal(process->channel->fault->signal) > 0)
        ending->fault = process->channel->fault;
    ending->out_of_memory = ending->outcome == OUTCOME_TIMED_OUT && process->out_of_memory;
    ending->left_child = ending->outcome == OUTCOME_EXITED && !process->parked && news->left_child;
    launch_judge(process->launch, ending);
    return PROCESS_OK;
}

void process_stop(struct process *process)
{
    keeper_stop(process->keeper);
    process->keeper = NULL;
    process->root = 0;
}
