#include "target/supervisor.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/deadline.h"
#include "target/resident.h"
#include "target/supervisor_loop.h"

/* Longer than a scheduler tick, so that arming it never has to reprogram the hardware timer. */
#define SERVE_INTERVAL_US 10000
#define KILL_PATIENCE_US 10000000

int supervisor_open(struct supervisor *supervisor, struct error *err)
{
    if (supervisor->page)
        return 0;
    if (launch_open(&supervisor->launch, err) || channel_open(&supervisor->channel, err)) {
        supervisor_close(supervisor);
        return -1;
    }
    void *page = mmap(NULL, sizeof(*supervisor->page) + supervisor->state_size,
                      PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (page == MAP_FAILED) {
        error_errno(err, "cannot map shared memory");
        supervisor_close(supervisor);
        return -1;
    }
    supervisor->page = page;
    supervisor->news = &supervisor->page->news;
    return 0;
}

void supervisor_close(struct supervisor *supervisor)
{
    supervisor_stop(supervisor);
    if (supervisor->page)
        munmap(supervisor->page, sizeof(*supervisor->page) + supervisor->state_size);
    supervisor->page = NULL;
    channel_close(&supervisor->channel);
    launch_close(&supervisor->launch);
}

static void give_order(struct supervisor *supervisor, enum supervisor_order order)
{
    supervisor->page->orders |= order;
    if (supervisor->channel.supervisor) {
        kill(supervisor->channel.supervisor, WAKE_SIGNAL);
        kill(supervisor->channel.supervisor, SIGCONT); /* in case the target stopped its parent */
    }
}

static bool is_alive(struct supervisor *supervisor)
{
    pid_t *pid = &supervisor->channel.supervisor;

    if (*pid && waitpid(*pid, NULL, WNOHANG) != 0)
        *pid = 0;
    return *pid != 0;
}

void supervisor_stop(struct supervisor *supervisor)
{
    pid_t *pid = &supervisor->channel.supervisor;

    if (!*pid)
        return;
    give_order(supervisor, SUPERVISOR_QUIT);
    while (waitpid(*pid, NULL, 0) < 0 && errno == EINTR)
        continue;
    *pid = 0;
}

int supervisor_feed(struct supervisor *supervisor, struct bytes input, bool is_for_new_process,
                    struct error *err)
{
    if (supervisor_open(supervisor, err))
        return -1;
    if (launch_is_stale(&supervisor->launch, is_for_new_process)) {
        supervisor_stop(supervisor);
        if (launch_renew(&supervisor->launch, err))
            return -1;
    }
    return launch_feed(&supervisor->launch, input, err);
}

void *supervisor_prepare(struct supervisor *supervisor, struct error *err)
{
    pid_t host = getpid();
    sigset_t all, before;

    if (supervisor->news->is_observing)
        supervisor_stop(supervisor);
    if (is_alive(supervisor))
        return supervisor->page->state;
    *supervisor->page = (struct supervisor_page){0};
    /* Blocked from its birth, or our first order could kill it. */
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &before);
    pid_t pid = fork();
    if (pid == 0)
        supervisor_loop(supervisor, host);
    sigprocmask(SIG_SETMASK, &before, NULL);
    if (pid < 0) {
        error_write_cause(err, 1, "cannot start a process");
        error_write_remedy(err, "raise `ulimit -u`, or end some other processes");
        return NULL;
    }
    supervisor->channel.supervisor = pid;
    supervisor->doorbell = doorbell_create();
    return supervisor->page->state;
}

static int begin_observing(struct supervisor *supervisor, enum supervisor_order order,
                           const struct observer *observer, struct error *err)
{
    struct supervisor_page *page = supervisor->page;

    page->observer = observer;
    page->answered = 0;
    give_order(supervisor, order);
    while (!page->answered) {
        if (!is_alive(supervisor))
            return page->entry_errno
                       ? launch_explain_entry(&supervisor->launch, page->entry_errno, err)
                       : error_set(err, "the process that starts the target was killed");
        shared_word_wait(&page->answered, 0, SERVE_INTERVAL_US);
    }
    errno = page->ptrace_errno;
    if (!errno)
        return page->news.root ? 0
                               : launch_explain(&supervisor->launch, page->news.launch_errno, err);
    error_errno(err, "cannot attach to the target with ptrace");
    return error_remedy(err, "ptortoise needs ptrace for a moment, to start its own child:\n"
                             "do not run it under `strace -f` or a debugger that follows forks;\n"
                             "kernel.yama.ptrace_scope must be 0 or 1;\n"
                             "a container may need --cap-add SYS_PTRACE");
}

int supervisor_launch(struct supervisor *supervisor, const struct observer *observer,
                      struct launch_mode mode, struct error *err)
{
    supervisor->page->mode = mode;
    return begin_observing(supervisor, SUPERVISOR_LAUNCH, observer, err);
}

int supervisor_attach(struct supervisor *supervisor, const struct observer *observer, pid_t tid,
                      struct error *err)
{
    supervisor->page->tid = tid;
    return begin_observing(supervisor, SUPERVISOR_ATTACH, observer, err);
}

enum wait_result supervisor_wait(struct supervisor *supervisor, struct wait *wait,
                                 struct error *err)
{
    const struct channel *channel = &supervisor->channel;

    for (uint64_t next_look_us = clock_now_us() + RESIDENT_INTERVAL_US;;) {
        uint32_t rung = channel->run->doorbell;
        if ((wait->is_done && wait->is_done(supervisor)) || supervisor->news->root_ended ||
            channel->control->failure)
            return WAIT_DONE;
        uint64_t limit_us = wait->limit_us;
        if (wait->serve && wait->serve(wait, err))
            return WAIT_FAILED;
        uint64_t now_us = clock_now_us(), spent_us = now_us - wait->start_us;
        if (now_us >= next_look_us) {
            if (deadline_check(err))
                return WAIT_FAILED;
            if (!is_alive(supervisor))
                return WAIT_DONE;
            if (resident_exceeds(channel->supervisor,
                                 target_resident_limit(&supervisor->launch.target)))
                return WAIT_OUT_OF_MEMORY;
            next_look_us = now_us + RESIDENT_INTERVAL_US;
        }
        if (spent_us >= wait->limit_us)
            return WAIT_LATE;
        doorbell_wait(&supervisor->doorbell, channel->run, rung, wait->limit_us > limit_us,
                      MIN(wait->limit_us - spent_us, SERVE_INTERVAL_US));
    }
}

void supervisor_kill(struct supervisor *supervisor, bool root)
{
    supervisor->page->doomed = supervisor->channel.control->orders;
    give_order(supervisor, root ? SUPERVISOR_KILL_ROOT : SUPERVISOR_KILL_RUN);
}

/* Asks again and again, because the fork server may not have forked yet. */
void supervisor_end_run(struct supervisor *supervisor, bool root)
{
    const struct supervisor_news *news = supervisor->news;
    _Atomic uint32_t *doorbell = &supervisor->channel.run->doorbell;
    uint64_t start_us = clock_now_us();

    for (uint32_t rung = *doorbell; !news->run_ended && !news->root_ended && is_alive(supervisor);
         rung = *doorbell) {
        bool is_overdue = clock_now_us() - start_us > KILL_PATIENCE_US;
        supervisor_kill(supervisor, root || supervisor->channel.control->failure || is_overdue);
        shared_word_wait(doorbell, rung, SERVE_INTERVAL_US);
        /* An observer may be stuck in the wreck of a huge program. Its tracees die with it. */
        if (news->is_observing && (is_overdue || deadline_is_overdue()))
            kill(supervisor->channel.supervisor, SIGKILL);
    }
}

enum wait_result supervisor_observe(struct supervisor *supervisor, const struct observer *observer,
                                    struct launch_mode mode, struct wait *wait, struct error *err)
{
    if (supervisor_launch(supervisor, observer, mode, err))
        return WAIT_FAILED;
    wait->start_us = clock_now_us();
    enum wait_result result = supervisor_wait(supervisor, wait, err);
    supervisor_end_run(supervisor, true);
    if (!supervisor->news->launch_errno)
        return result;
    launch_explain(&supervisor->launch, supervisor->news->launch_errno, err);
    return WAIT_FAILED;
}
