#include "trace/probe/probe.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/deadline.h"
#include "target/resident.h"
#include "trace/keeper.h"
#include "trace/probe/follow.h"

#define KILL_AGAIN_MS 20
#define MAX_RENEWALS 4

struct probe {
    struct channel channel;
    struct launch launch;
    struct keeper *keeper;
};

/* One run. It has a thread, which can wait for any tracee and yet take no child of the caller's. */
struct job {
    struct probe *probe;
    const struct probe_plan *plan;
    struct probe_log *log;
    struct error *err;
    _Atomic int root_fd;
    int result;
};

int probe_open(const struct target *target, struct probe **out, struct error *err)
{
    struct probe *probe = mem_alloc(1, sizeof(*probe));

    probe->launch = (struct launch){.target = *target, .is_under_ptrace = true};
    if (launch_open(&probe->launch, err) || channel_open(&probe->channel, err)) {
        probe_close(probe);
        return -1;
    }
    *out = probe;
    return 0;
}

void probe_close(struct probe *probe)
{
    if (!probe)
        return;
    keeper_stop(probe->keeper);
    channel_close(&probe->channel);
    launch_close(&probe->launch);
    free(probe);
}

static void *work(void *argument)
{
    struct job *job = argument;
    pid_t root = 0;

    job->result = keeper_launch(job->probe->keeper, &root, job->err);
    if (job->result == 0) {
        job->root_fd = (int)syscall(SYS_pidfd_open, root, 0);
        job->result = follow_run(root, &job->probe->launch.input, job->plan, job->log, job->err);
    }
    return NULL;
}

static bool joins_within(pthread_t thread, unsigned ms)
{
    struct timespec deadline;

    clock_gettime(CLOCK_REALTIME, &deadline);
    long long ns = deadline.tv_nsec + ms * 1000000LL;
    deadline.tv_sec += ns / 1000000000;
    deadline.tv_nsec = ns % 1000000000;
    return pthread_timedjoin_np(thread, NULL, &deadline) == 0;
}

static bool joins_within_limits(pthread_t thread, const struct job *job)
{
    const unsigned step_ms = RESIDENT_INTERVAL_US / 1000;

    for (unsigned waited_ms = 0; waited_ms < job->plan->timeout_ms; waited_ms += step_ms) {
        if (joins_within(thread, MIN(step_ms, job->plan->timeout_ms - waited_ms)))
            return true;
        if (deadline_is_overdue() || keeper_is_out_of_memory(job->probe->keeper))
            break;
    }
    return false;
}

static bool joins_in_time(pthread_t thread, const struct job *job)
{
    for (int renewals = 0;; renewals++) {
        uint32_t hits = job->log->hits;
        if (joins_within_limits(thread, job))
            return true;
        if (hits == job->log->hits || renewals == MAX_RENEWALS)
            return false;
    }
}

static int run_job(struct job *job)
{
    sigset_t all, before;
    pthread_t thread;

    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int failure = pthread_create(&thread, NULL, work, job);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (failure) {
        errno = failure;
        error_errno(job->err, "cannot start a thread");
        return error_remedy(job->err, "raise `ulimit -u`, or end some other processes");
    }
    for (bool joined = joins_in_time(thread, job); !joined;
         joined = joins_within(thread, KILL_AGAIN_MS)) {
        job->log->timed_out = true;
        /* Not through the keeper if that can be helped, since the target may have killed it. */
        if (job->root_fd < 0 || syscall(SYS_pidfd_send_signal, job->root_fd, SIGKILL, NULL, 0))
            keeper_kill(job->probe->keeper, true);
    }
    if (job->root_fd >= 0)
        close(job->root_fd);
    return job->log->timed_out ? 0 : job->result;
}

int probe_run(struct probe *probe, const struct probe_plan *plan, struct bytes input,
              struct probe_log *log, struct error *err)
{
    struct job job = {probe, plan, log, err, .root_fd = -1};

    log->readings.count = 0;
    log->timed_out = false;
    bool is_stale = launch_is_stale(&probe->launch, true);
    if (probe->keeper && (is_stale || !keeper_is_alive(probe->keeper))) {
        keeper_stop(probe->keeper);
        probe->keeper = NULL;
    }
    if ((is_stale && launch_renew(&probe->launch, err)) ||
        (!probe->keeper &&
         keeper_start(&probe->launch, &probe->channel, (int[2]){0}, &probe->keeper, err)))
        return -1;
    return launch_feed(&probe->launch, input, err) ? -1 : run_job(&job);
}
