#include "triage/export.h"

#include <poll.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "triage/sources.h"

#define POLL_MS 20

/* Each bug has a process, which shares this with its parent. */
struct job {
    pid_t pid; /* 0 before it starts, and once it has ended */
    _Atomic uint64_t n_runs;
    bool is_done;
    struct error err;
};

struct export_run {
    const struct triage *triage;
    const struct triage_options *triage_options;
    const struct export_options *options;
    struct job *jobs;
    size_t n_jobs, n_started, n_ended;
    bool failed;
    struct error *err;
};

int export_prepare(const char *path, struct error *err)
{
    if (file_make_dirs(path, err) == 0 && access(path, W_OK | X_OK) == 0)
        return 0;
    error_errno(err, "cannot write to the folder %s", path);
    return error_remedy(err, "give --export a folder that can be made or written");
}

/* Outside the sandbox, or through --writable, runs would meet in the file of -f. */
static bool shares_input_file(const struct triage *triage)
{
    for (size_t i = 0; i < triage->sources->of.count; i++) {
        const struct target *target = &triage->sources->of.items[i].options.target;
        if (target->input_path && (target->unconfined || (target->writable && *target->writable)))
            return true;
    }
    return false;
}

static size_t most_at_once(const struct export_run *run)
{
    cpu_set_t cores;

    if (shares_input_file(run->triage))
        return 1;
    if (run->options->n_jobs)
        return run->options->n_jobs;
    return sched_getaffinity(0, sizeof(cores), &cores) ? 1 : (size_t)CPU_COUNT(&cores);
}

/* Nothing in the folder's name comes from the target, and it is the same in the next build. */
static _Noreturn void do_job(const struct export_run *run, size_t index, pid_t parent)
{
    const struct bug *bug = triage_bug_at(run->triage, index);
    struct job *job = &run->jobs[index];
    char *folder = mem_printf("%s/%s-%s", run->options->path, bug->kind,
                              hash_text(bug->fingerprints.chief).text);

    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() == parent)
        job->is_done = ticket_write(bug, run->triage_options, run->options->shorten_crash, folder,
                                    &job->n_runs, &job->err) == 0;
    _exit(0);
}

static void fail(struct export_run *run, const struct error *err)
{
    if (run->failed)
        return;
    run->failed = true;
    *run->err = *err;
    for (size_t i = 0; i < run->n_started; i++)
        if (run->jobs[i].pid)
            kill(run->jobs[i].pid, SIGTERM);
}

/* A blow-up takes gigabytes, so only one is worked on at a time. */
static bool must_wait(const struct export_run *run)
{
    for (size_t i = 0; i < run->n_started; i++)
        if (run->jobs[i].pid && triage_bug_at(run->triage, i)->allocated)
            return triage_bug_at(run->triage, run->n_started)->allocated;
    return false;
}

static void start_job(struct export_run *run)
{
    struct job *job = &run->jobs[run->n_started];
    pid_t parent = getpid();

    error_set(&job->err, "a process that was minimising an input has died");
    fflush(NULL);
    pid_t pid = fork();
    if (pid == 0)
        do_job(run, run->n_started, parent);
    if (pid > 0) {
        job->pid = pid;
        run->n_started++;
        return;
    }
    error_errno(&job->err, "cannot start a process");
    error_remedy(&job->err, "lower -j, or raise `ulimit -u`");
    fail(run, &job->err);
}

static void tend_jobs(struct export_run *run)
{
    const volatile sig_atomic_t *stop = run->triage_options->stop;
    uint64_t n_runs = 0;

    if (stop && *stop)
        fail(run, &(struct error){"interrupted", "the folders that were written are whole"});
    for (struct job *job = run->jobs; job < run->jobs + run->n_started; job++) {
        n_runs += job->n_runs;
        if (!job->pid || waitpid(job->pid, NULL, WNOHANG) == 0)
            continue;
        job->pid = 0;
        run->n_ended++;
        if (!job->is_done)
            fail(run, &job->err);
    }
    if (run->options->progress)
        run->options->progress(run->options->context, run->n_ended, run->n_jobs, n_runs);
}

int export_bugs(const struct triage *triage, const struct triage_options *triage_options,
                const struct export_options *options, struct error *err)
{
    struct export_run run = {triage, triage_options, options,
                             .n_jobs = triage->bugs.count + triage->hangs.count, .err = err};
    size_t size = (run.n_jobs + 1) * sizeof(struct job), most = most_at_once(&run);

    run.jobs = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (run.jobs == MAP_FAILED)
        return error_errno(err, "cannot map memory for the export");
    while (run.n_ended < (run.failed ? run.n_started : run.n_jobs)) {
        while (!run.failed && run.n_started < run.n_jobs && run.n_started - run.n_ended < most &&
               !must_wait(&run))
            start_job(&run);
        poll(NULL, 0, POLL_MS);
        tend_jobs(&run);
    }
    munmap(run.jobs, size);
    return run.failed ? -1 : 0;
}
