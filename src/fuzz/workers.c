#include "fuzz/workers.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/hash.h"
#include "store/manifest.h"
#include "triage/crash.h"

#define SECOND_US UINT64_C(1000000)
#define POLL_MS 50
#define REPORT_US (SECOND_US / 4)
/* A worker that keeps dying before it fuzzes will not get better. */
#define MAX_FAILED_STARTS 5

/* What a worker tells its parent. One pipe serves all, since writes this short are never split. */
struct news {
    unsigned worker;
    enum {
        NEWS_MESSAGE,
        NEWS_CHOICE,
        NEWS_PROGRESS,
        NEWS_CRASH,
        NEWS_BUG,
        NEWS_END,
        NEWS_FAILURE,
    } kind;
    int detail; /* the severity, whether it is fuzzing, or the campaign_end */
    union {
        char text[3000];
        struct tracer_choice choice;
        struct stats stats;
        struct crash_keys keys;
        struct error error;
    };
};
_Static_assert(sizeof(struct news) <= PIPE_BUF, "news must reach the pipe in one piece");

struct worker {
    pid_t pid; /* 0 while it does not run */
    char *name;
    struct stats stats;
    bool fuzzing, has_fuzzed, finished;
    uint64_t first_exec; /* its count when it first began to fuzz */
    unsigned n_starts, n_failed_starts;
};

struct worker_pool {
    const struct campaign_options *options;
    struct pool_options shape;
    const struct listener *listener;
    struct worker *workers;
    int pipe[2];
    uint64_t start_us;
    struct map said; /* hashes of the messages passed on: most come from every worker */
    bool first_started, stopping, failed;
    enum campaign_end end;
    struct error *err;
};

/* The worker's side */

struct line_out {
    int fd;
    unsigned worker;
};

static void send_news(const struct line_out *line, struct news news)
{
    news.worker = line->worker;
    file_write_all(line->fd, &news, sizeof(news));
}

static void send_text(const struct line_out *line, struct news news, const char *text)
{
    snprintf(news.text, sizeof(news.text), "%s", text);
    send_news(line, news);
}

static void send_message(void *context, enum severity severity, const char *text)
{
    send_text(context, (struct news){.kind = NEWS_MESSAGE, .detail = (int)severity}, text);
}

static void send_crash(void *context, const char *path)
{
    send_text(context, (struct news){.kind = NEWS_CRASH}, path);
}

static void send_bug(void *context, const struct crash_keys *keys)
{
    send_news(context, (struct news){.kind = NEWS_BUG, .keys = *keys});
}

static void send_choice(void *context, const struct tracer_choice *choice)
{
    struct news news = {.kind = NEWS_CHOICE, .choice = *choice};

    news.choice.program_path = NULL; /* it means nothing in another process */
    send_news(context, news);
}

static void send_progress(void *context, const struct stats *stats, bool fuzzing)
{
    send_news(context, (struct news){.kind = NEWS_PROGRESS, .detail = fuzzing, .stats = *stats});
}

/* The pool's limits, less what this worker has used before a restart. */
static void share_limits(const struct worker_pool *pool, unsigned index,
                         struct campaign_options *options)
{
    const struct worker *worker = &pool->workers[index];
    uint64_t n = pool->shape.n_workers;

    if (options->max_execs) {
        uint64_t share = (options->max_execs + n - 1 - index) / n;
        uint64_t used = worker->has_fuzzed ? worker->stats.execs_done - worker->first_exec : 0;
        options->max_execs = share > used ? share - used : 1;
    }
    if (options->max_seconds) {
        uint64_t used = (clock_now_us() - pool->start_us) / SECOND_US;
        options->max_seconds = options->max_seconds > used ? options->max_seconds - used : 1;
    }
}

static struct campaign_options options_of(const struct worker_pool *pool, unsigned index)
{
    static const enum accounting spread[] = {ACCOUNTING_FUNC, ACCOUNTING_LOOP, ACCOUNTING_BB,
                                             ACCOUNTING_ALL};
    struct campaign_options options = *pool->options;

    options.name = pool->workers[index].name;
    options.seed += index;
    options.may_resume |= pool->workers[index].n_starts > 0;
    if (options.cpu >= 0)
        options.cpu += (int)index;
    if (pool->shape.spreads_metrics)
        options.accounting = spread[index % COUNT_OF(spread)];
    if (index > 0) {
        options.is_main = false;
        options.n_foreign_paths = 0;
    }
    share_limits(pool, index, &options);
    return options;
}

static _Noreturn void be_worker(const struct worker_pool *pool, unsigned index, pid_t parent)
{
    struct line_out line = {pool->pipe[1], index};
    struct listener listener = {send_message, send_choice, send_progress,
                                send_crash,   send_bug,    &line};
    struct campaign_options options = options_of(pool, index);
    char *own = mem_printf("%s/%s/" MANIFEST_FILE, options.out_path, options.name);
    char *first_queue = mem_printf("%s/%s/queue", options.out_path, pool->workers[0].name);
    struct news news = {.kind = NEWS_END};
    enum campaign_end end;

    close(pool->pipe[0]);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent)
        _exit(1);
    /* A resume with more workers than before: the new ones start from the first one's queue. */
    if (!options.seeds_path && index > 0 && access(own, F_OK) != 0)
        options.seeds_path = first_queue;
    if (campaign_run(&options, &listener, &end, &news.error))
        news.kind = NEWS_FAILURE;
    news.detail = (int)end;
    send_news(&line, news);
    _exit(0);
}

/* The parent's side */

static void stop_all(struct worker_pool *pool, enum campaign_end end)
{
    if (pool->stopping)
        return;
    pool->stopping = true;
    pool->end = end;
    for (unsigned i = 0; i < pool->shape.n_workers; i++)
        if (pool->workers[i].pid)
            kill(pool->workers[i].pid, SIGTERM);
}

static void fail(struct worker_pool *pool, const struct error *err)
{
    if (!pool->failed)
        *pool->err = *err;
    pool->failed = true;
    stop_all(pool, END_NOT_YET);
}

static void start(struct worker_pool *pool, unsigned index)
{
    struct worker *worker = &pool->workers[index];
    pid_t parent = getpid();
    struct error err;

    fflush(NULL);
    pid_t pid = fork();
    if (pid == 0)
        be_worker(pool, index, parent);
    if (pid < 0) {
        error_errno(&err, "cannot start the worker %s", worker->name);
        error_remedy(&err, "lower -j, or raise `ulimit -u`");
        fail(pool, &err);
        return;
    }
    worker->pid = pid;
    worker->fuzzing = false;
    worker->n_starts++;
}

static void pass_message(struct worker_pool *pool, const struct news *news)
{
    uint64_t hash = hash_bytes(news->text, strlen(news->text));

    if (map_get(&pool->said, hash) != MAP_NONE)
        return;
    map_put(&pool->said, hash, 0);
    pool->listener->message(pool->listener->context, (enum severity)news->detail, news->text);
}

static void take_progress(struct worker *worker, const struct news *news)
{
    worker->fuzzing = news->detail;
    if (worker->fuzzing && !worker->has_fuzzed)
        worker->first_exec = news->stats.execs_done;
    /* While a restarted worker fills its queue, its old figures are the truer ones. */
    if (worker->fuzzing || !worker->has_fuzzed)
        worker->stats = news->stats;
    worker->has_fuzzed |= worker->fuzzing;
}

static void take_news(struct worker_pool *pool, const struct news *news)
{
    struct worker *worker = &pool->workers[news->worker];

    switch (news->kind) {
    case NEWS_MESSAGE:
        pass_message(pool, news);
        break;
    case NEWS_CHOICE:
        if (news->worker == 0)
            pool->listener->chosen(pool->listener->context, &news->choice);
        pool->first_started = true;
        break;
    case NEWS_PROGRESS:
        take_progress(worker, news);
        break;
    case NEWS_CRASH:
        pool->listener->crash(pool->listener->context, news->text);
        break;
    case NEWS_BUG:
        pool->listener->bug(pool->listener->context, &news->keys);
        break;
    case NEWS_END:
        worker->finished = news->detail != END_INTERRUPTED;
        if (news->detail == END_CRASH)
            stop_all(pool, END_CRASH);
        else if (worker->finished && !pool->stopping)
            pool->end = (enum campaign_end)news->detail;
        break;
    case NEWS_FAILURE:
        fail(pool, &news->error);
        break;
    }
}

static void read_news(struct worker_pool *pool)
{
    struct news news;

    while (read(pool->pipe[0], &news, sizeof(news)) == sizeof(news))
        take_news(pool, &news);
}

static void reap(struct worker_pool *pool, struct worker *worker)
{
    struct error err;
    int status;

    if (!worker->pid || waitpid(worker->pid, &status, WNOHANG) != worker->pid)
        return;
    worker->pid = 0;
    read_news(pool);
    if (*pool->options->stop)
        stop_all(pool, END_INTERRUPTED);
    if (worker->finished || pool->stopping)
        return;
    const char *how = WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "it was stopped";
    worker->n_failed_starts = worker->fuzzing ? 0 : worker->n_failed_starts + 1;
    worker->stats.execs_ps_now = 0;
    if (worker->n_failed_starts < MAX_FAILED_STARTS) {
        listener_say(pool->listener, SEVERITY_WARNING, "the worker %s died (%s) and is restarted",
                     worker->name, how);
        return;
    }
    error_set(&err, "the worker %s keeps dying as it starts (%s)", worker->name, how);
    error_remedy(&err, "check the machine's memory with dmesg, or run without -j to see why");
    fail(pool, &err);
}

/* Returns whether any worker runs. The first goes ahead, so that a mistake is reported once. */
static bool tend(struct worker_pool *pool)
{
    bool any = false;

    if (*pool->options->stop)
        stop_all(pool, END_INTERRUPTED);
    for (unsigned i = 0; i < pool->shape.n_workers; i++) {
        struct worker *worker = &pool->workers[i];
        reap(pool, worker);
        if (!worker->pid && !worker->finished && !pool->stopping && (i == 0 || pool->first_started))
            start(pool, i);
        any |= worker->pid != 0;
    }
    return any;
}

static void report(const struct worker_pool *pool)
{
    struct stats total = pool->workers[0].stats;

    if (!total.last_update)
        return;
    for (unsigned i = 1; i < pool->shape.n_workers; i++)
        if (pool->workers[i].has_fuzzed)
            stats_merge(&total, &pool->workers[i].stats);
    if (pool->shape.spreads_metrics)
        stats_set_text(total.metric, "func, loop, bb");
    pool->listener->progress(pool->listener->context, &total, pool->workers[0].has_fuzzed);
}

int workers_run(const struct campaign_options *options, struct pool_options pool_options,
                const struct listener *listener, enum campaign_end *end, struct error *err)
{
    struct worker_pool pool = {options, pool_options, listener, .start_us = clock_now_us(),
                               .err = err};
    unsigned n = pool_options.n_workers;

    if (pipe2(pool.pipe, O_CLOEXEC) || fcntl(pool.pipe[0], F_SETFL, O_NONBLOCK))
        return error_errno(err, "cannot create a pipe for the workers");
    signal(SIGCHLD, SIG_DFL);
    pool.workers = mem_alloc(n, sizeof(*pool.workers));
    for (unsigned i = 0; i < n; i++)
        pool.workers[i].name =
            i ? mem_printf("%s-%u", options->name, i + 1) : mem_strdup(options->name);

    for (uint64_t next_report_us = 0; tend(&pool);) {
        poll(&(struct pollfd){pool.pipe[0], .events = POLLIN}, 1, POLL_MS);
        read_news(&pool);
        if (clock_now_us() >= next_report_us) {
            report(&pool);
            next_report_us = clock_now_us() + REPORT_US;
        }
    }
    report(&pool);

    for (unsigned i = 0; i < n; i++)
        free(pool.workers[i].name);
    free(pool.workers);
    map_free(&pool.said);
    close(pool.pipe[0]);
    close(pool.pipe[1]);
    *end = pool.end;
    return pool.failed ? -1 : 0;
}
