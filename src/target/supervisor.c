#include "target/supervisor.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/deadline.h"
#include "base/proc.h"
#include "target/resident.h"
#include "target/supervisor_loop.h"

/* Longer than a scheduler tick, so that arming it never has to reprogram the hardware timer. */
#define SERVE_INTERVAL_US 10000
#define CHECK_PATIENCE_US 2000000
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
    tasks_free(&supervisor->tasks);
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

static struct task_scope scope_of(const struct supervisor *supervisor, const struct wait *wait)
{
    const struct channel *channel = &supervisor->channel;
    bool is_sole = wait->is_snapshot && unseal(channel->run->abandoned) < 0;

    return (struct task_scope){channel->supervisor, wait->is_forked ? supervisor->news->root : 0,
                               is_sole ? channel->control->run_pid : 0,
                               supervisor->doorbell.has_other_core};
}

/* For a run that does not end by itself. A server's time counts from its client's arrival. */
static enum client_news attend(struct supervisor *supervisor, struct wait *wait, struct error *err)
{
    struct launch *launch = &supervisor->launch;
    struct task_scope scope = scope_of(supervisor, wait);

    if (wait->came_to_rest)
        return tasks_are_asleep(&supervisor->tasks, scope) ? CLIENT_IS_DONE : CLIENT_WAITS;

    if (launch->target.socket) {
        bool is_starting = client_awaits_server(launch->client);
        enum client_news news =
            client_attend(launch->client, &supervisor->tasks, scope, wait->limit_us, err);
        wait->start_us = is_starting ? clock_now_us() : wait->start_us;
        return news;
    }
    /* A program may turn an input down without reading it, as by its size. */
    return tasks_are_asleep(&supervisor->tasks, scope) &&
                   idle_has_all(&launch->target.idle, &supervisor->tasks) &&
                   (input_was_read(&launch->input) ||
                    clock_now_us() - wait->start_us >= wait->limit_us / 2)
               ? CLIENT_IS_DONE
               : CLIENT_WAITS;
}

static bool has_ended(const struct supervisor *supervisor, const struct wait *wait)
{
    return (wait->is_done && wait->is_done(supervisor)) || supervisor->news->root_ended ||
           supervisor->channel.control->failure;
}

/* Looks at what seldom happens. WAIT_LATE stands for nothing. */
static enum wait_result look_around(struct supervisor *supervisor, struct error *err)
{
    if (deadline_check(err))
        return WAIT_FAILED;
    if (!is_alive(supervisor))
        return WAIT_DONE;
    return resident_exceeds(supervisor->channel.supervisor,
                            target_resident_limit(&supervisor->launch.target))
               ? WAIT_OUT_OF_MEMORY
               : WAIT_LATE;
}

static void pass_on_wish_for_watch(struct supervisor *supervisor)
{
    pid_t pid = atomic_exchange(&supervisor->channel.run->wants_watch, 0);

    if (!pid)
        return;
    supervisor->page->tid = pid;
    give_order(supervisor, SUPERVISOR_WATCH);
}

static enum wait_result await_end(struct supervisor *supervisor, struct wait *wait, bool attends,
                                  struct error *err)
{
    struct agent_run *run = supervisor->channel.run;
    uint64_t news_us = clock_now_us(), next_look_us = news_us + RESIDENT_INTERVAL_US;

    for (bool has_paused = false;; has_paused = true) {
        uint32_t rung = run->doorbell;
        uint64_t limit_us = wait->limit_us;
        if (has_ended(supervisor, wait))
            return WAIT_DONE;
        if (wait->serve && wait->serve(wait, err))
            return WAIT_FAILED;
        pass_on_wish_for_watch(supervisor);
        bool expects_request = wait->limit_us > limit_us;
        enum client_news news = attends && has_paused && !expects_request
                                    ? attend(supervisor, wait, err)
                                    : CLIENT_WAITS;
        wait->came_to_rest |= news == CLIENT_IS_DONE;
        if (news == CLIENT_IS_DONE || news == CLIENT_FAILED)
            return news == CLIENT_IS_DONE ? WAIT_DONE : WAIT_FAILED;
        uint64_t now_us = clock_now_us(), spent_us = now_us - wait->start_us;
        if (now_us >= next_look_us) {
            enum wait_result result = look_around(supervisor, err);
            if (result != WAIT_LATE)
                return result;
            next_look_us = now_us + RESIDENT_INTERVAL_US;
        }
        bool is_starting = attends && client_awaits_server(supervisor->launch.client);
        if (spent_us >= wait->limit_us && (!is_starting || !wait->limit_us))
            return WAIT_LATE;
        news_us = news == CLIENT_STEPPED || expects_request ? now_us : news_us;
        if (attends)
            doorbell_pause(&supervisor->doorbell, run, rung, now_us - news_us);
        else
            doorbell_wait(&supervisor->doorbell, run, rung, expects_request,
                          MIN(wait->limit_us - spent_us, SERVE_INTERVAL_US));
    }
}

/* A run that never exits would skip the checks that the heap guard makes at an exit. */
static enum wait_result have_heaps_checked(struct supervisor *supervisor, const struct wait *run,
                                           struct error *err)
{
    const struct tasks *tasks = &supervisor->tasks;
    pid_t sole = scope_of(supervisor, run).sole;
    struct wait wait = *run;

    if (sole)
        sigqueue(sole, CHECK_SIGNAL, (union sigval){CHECK_AND_EXIT});
    /* Under ptrace, even a signal that nothing catches makes epoll_wait return. */
    for (size_t i = 1; !sole && i < tasks->processes.count; i++)
        if (proc_catches(tasks->processes.items[i].pid, CHECK_SIGNAL))
            sigqueue(tasks->processes.items[i].pid, CHECK_SIGNAL, (union sigval){CHECK_AND_SLEEP});
    wait.start_us = clock_now_us();
    wait.limit_us = CHECK_PATIENCE_US;
    return await_end(supervisor, &wait, true, err) == WAIT_FAILED ? WAIT_FAILED : WAIT_DONE;
}

enum wait_result supervisor_wait(struct supervisor *supervisor, struct wait *wait,
                                 struct error *err)
{
    struct launch *launch = &supervisor->launch;
    bool has_client = wait->is_run && launch->target.socket;

    if (has_client)
        client_begin(launch->client);
    enum wait_result result =
        await_end(supervisor, wait, has_client || (wait->is_run && launch->target.idle.count), err);
    if (wait->came_to_rest)
        result = have_heaps_checked(supervisor, wait, err);
    return result == WAIT_DONE && call_check(&launch->call, launch->path, err) ? WAIT_FAILED
                                                                               : result;
}

int supervisor_check_served(const struct supervisor *supervisor, int status, struct error *err)
{
    const struct client *client = supervisor->launch.client;

    return client_awaits_server(client) && WIFEXITED(status)
               ? client_explain_exit(client, WEXITSTATUS(status), err)
               : 0;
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

    for (uint32_t rung = *doorbell;
         news->root && !news->run_ended && !news->root_ended && is_alive(supervisor);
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
    wait->is_run = true;
    enum wait_result result = supervisor_wait(supervisor, wait, err);
    supervisor_end_run(supervisor, true);
    client_end(supervisor->launch.client);
    if (supervisor->news->was_closed) {
        error_set(err, "%s has crashed, but its memory is closed to debuggers",
                  supervisor->launch.path);
        error_remedy(err, "if it gives up root, run it as a plain user, or on a kernel with "
                          "Landlock;\nas a plain user, leave out --no-sandbox");
        return WAIT_FAILED;
    }
    if (!supervisor->news->launch_errno)
        return result == WAIT_DONE &&
                       supervisor_check_served(supervisor, supervisor->news->root_status, err)
                   ? WAIT_FAILED
                   : result;
    launch_explain(&supervisor->launch, supervisor->news->launch_errno, err);
    return WAIT_FAILED;
}
