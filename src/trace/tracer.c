/* Chooses a backend and a way to execute, and keeps a process ready for the next input. */
#include "trace/tracer.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/memory.h"
#include "base/proc.h"
#include "target/inject.h"
#include "trace/abandon.h"
#include "trace/pause.h"
#include "trace/process.h"
#include "trace/pt/pt.h"
#include "trace/race.h"
#include "trace/soft/soft.h"
#include "trace/start_at.h"
#include "trace/startup.h"

/* Start-up is paid once, so in a campaign it may take longer than a run. */
#define STARTUP_TIMEOUT_MS 30000
/* The pt tracer may need a few tries to fit its buffer and its filters to the start-up. */
#define STARTUP_TRIES 4

struct tracer {
    struct tracer_options options;
    struct tracer_choice choice;
    struct selection selection;
    struct supervisor supervisor;
    struct backend untraced;
    struct process process;
    bool advances;    /* the start point moves up to the input */
    bool has_started; /* the root waits at the start point */
    struct startup startup;
    struct abandon_tally abandoned;
    struct pause pause;
    struct race race;
    ARRAY(struct packet_stream) kept_streams;
    uint64_t restored_us; /* what the last run cost, if its process was a restored one */
};

const char *tracer_kind_name(enum tracer_kind kind)
{
    static const char *const names[] = {"auto", "pt", "soft", "none"};

    return names[kind];
}

const char *exec_mode_name(enum exec_mode mode)
{
    static const char *const names[] = {"auto", "snapshot", "fork", "spawn"};

    return names[mode];
}

static int choose_backend(struct tracer *tracer, struct error *err)
{
    static const struct backend_ops no_steps;
    struct backend **backend = &tracer->process.backend;
    enum tracer_kind wanted = tracer->options.kind;

    tracer->choice.kind = wanted;
    if (wanted == TRACER_NONE) {
        tracer->untraced.ops = &no_steps;
        *backend = tracer->options.observing ? tracer->options.observing : &tracer->untraced;
        return 0;
    }
    if (wanted != TRACER_SOFT) {
        tracer->choice.kind = TRACER_PT;
        if (pt_backend_create(&tracer->selection, &tracer->supervisor.launch, backend, err) == 0)
            return 0;
        if (wanted == TRACER_PT)
            return error_remedy(err, "%s%s--tracer soft works on any x86-64 machine", err->remedy,
                                err->remedy[0] ? "\n" : "");
        snprintf(tracer->choice.why_soft, sizeof(tracer->choice.why_soft), "%.500s", err->cause);
    }
    tracer->choice.kind = TRACER_SOFT;
    return soft_backend_create(&tracer->selection, &tracer->supervisor, backend, err);
}

/* A fork copies one thread, so the threads and children that a library has started would be lost.
 */
static bool has_company(pid_t pid)
{
    pid_list children = proc_children(pid);
    char path[64];
    struct stat st;

    snprintf(path, sizeof(path), "/proc/%d/task", (int)pid);
    free(children.items);
    return children.count || (stat(path, &st) == 0 && st.st_nlink > 3);
}

/*
 * Binding all symbols at once saves each run the work, but makes the loader refuse a library with a
 * symbol that nothing defines or calls. Says whether the next process will be without it.
 */
static bool stop_binding_now(struct tracer *tracer)
{
    if (!tracer->process.mode.bind_now)
        return false;
    tracer->process.mode.bind_now = false;
    process_stop(&tracer->process);
    return true;
}

static enum process_result start_root(struct tracer *tracer, struct error *err)
{
    struct process *process = &tracer->process;

    tracer->has_started = false;
    enum process_result result = process_start(process, err);
    if (result == PROCESS_LOST && stop_binding_now(tracer))
        result = process_start(process, err);
    if (result != PROCESS_OK || !process->forks || !has_company(process->root))
        return result;
    if (tracer->options.exec_mode != EXEC_AUTO) {
        error_set(err,
                  "%s cannot be forked: it has threads or children before its runs would begin",
                  tracer->supervisor.launch.path);
        error_remedy(err, "use --exec spawn");
        return PROCESS_FAILED;
    }
    snprintf(tracer->choice.why_spawn, sizeof(tracer->choice.why_spawn),
             "the target has threads or children before its runs would begin, and a fork would "
             "lose them");
    tracer->choice.exec_mode = EXEC_SPAWN;
    process->forks = tracer->advances = false;
    return process_start(process, err);
}

static enum process_result advance(struct tracer *tracer, unsigned timeout_ms,
                                   bool *worth_repeating, struct error *err)
{
    bool for_campaign = tracer->options.for_campaign;
    struct execution startup = {0};
    struct file_id input[2];
    int64_t stopped_at = -1;

    input_identify(&tracer->supervisor.launch.input, input);
    enum process_result result = process_advance(
        &tracer->process, input, for_campaign ? MAX(timeout_ms, STARTUP_TIMEOUT_MS) : timeout_ms,
        for_campaign ? NULL : &startup, &stopped_at, err);
    *worth_repeating = startup.truncated && startup.worth_repeating;
    tracer->choice.ignores_input = stopped_at == SYS_exit_group;
    if (unseal(tracer->supervisor.channel.run->loaded_code) >= 0 && stop_binding_now(tracer)) {
        *worth_repeating = true;
        return PROCESS_LOST;
    }
    if ((result == PROCESS_LOST || tracer->choice.ignores_input) &&
        tracer->supervisor.channel.control->had_helpers) {
        tracer->process.takes_threads = false;
        *worth_repeating = true;
    }
    if (result != PROCESS_OK)
        return result;
    if (startup.truncated || tracer->choice.ignores_input)
        return PROCESS_LOST;
    startup_copy(&tracer->startup, startup.streams, startup.n_streams);
    return process_settle(&tracer->process, err);
}

/* What goes wrong on the way there will go wrong in each run too, and is reported from those. */
static enum process_result reach_start_point(struct tracer *tracer, unsigned timeout_ms,
                                             struct error *err)
{
    enum process_result result = tracer->process.root ? PROCESS_OK : start_root(tracer, err);

    for (int tries = 1; result == PROCESS_OK && tracer->advances && !tracer->has_started; tries++) {
        bool worth_repeating = false;
        result = advance(tracer, timeout_ms, &worth_repeating, err);
        if (result != PROCESS_LOST)
            break;
        tracer->advances = worth_repeating && tries < STARTUP_TRIES;
        startup_clear(&tracer->startup);
        result = start_root(tracer, err);
    }
    if (result == PROCESS_OK && !tracer->has_started)
        sandbox_keep(tracer->supervisor.launch.sandbox);
    tracer->has_started = result == PROCESS_OK;
    return result;
}

static void choose_mode(struct tracer *tracer)
{
    const struct tracer_options *options = &tracer->options;
    enum exec_mode mode = options->exec_mode;

    if (mode == EXEC_AUTO)
        mode = options->single_run ? EXEC_FORK : EXEC_SNAPSHOT;
    tracer->choice.exec_mode = mode;
    tracer->process.forks = mode != EXEC_SPAWN;
    tracer->advances =
        mode != EXEC_SPAWN && !options->single_run && !options->start_at && !options->inherit_stdin;
    /* A server's threads wait for its clients, so each run needs them. */
    tracer->process.takes_threads = options->for_campaign && !options->target.socket;
}

static int set_up(struct tracer *tracer, struct error *err)
{
    const struct tracer_options *options = &tracer->options;

    tracer->supervisor.launch = (struct launch){
        .target = options->target,
        .preload = options->preload,
        .inherits_stdin = options->inherit_stdin,
        .show_output = options->show_output,
    };
    tracer->supervisor.state_size =
        options->observing ? OBSERVER_STATE_SIZE : sizeof(struct injection);
    /* Without a tracer, we would not notice a library that is loaded late. */
    tracer->process.mode =
        (struct launch_mode){.bind_now = options->for_campaign && options->kind != TRACER_NONE,
                             .preloads = options->preload,
                             .is_under_ptrace = options->observing};
    if (supervisor_open(&tracer->supervisor, err) || choose_backend(tracer, err))
        return -1;
    tracer->choice.program_path = tracer->supervisor.launch.path;
    snprintf(tracer->choice.sandbox_gaps, sizeof(tracer->choice.sandbox_gaps), "%s",
             sandbox_gaps(tracer->supervisor.launch.sandbox));
    tracer->supervisor.launch.reserved_bytes =
        AGENT_END - AGENT_BASE + tracer->process.backend->reserved_bytes;
    tracer->process.supervisor = &tracer->supervisor;
    tracer->process.start_at = options->start_at;
    choose_mode(tracer);
    /* The way to a chosen place may depend on there being an input, so that waits for one. */
    if (options->start_at)
        return start_at_resolve(tracer->supervisor.launch.path, options->start_at,
                                &tracer->process.start_from_entry, err);
    return start_root(tracer, err) == PROCESS_OK ? 0 : -1;
}

int tracer_open(const struct tracer_options *options, struct tracer **out, struct error *err)
{
    struct tracer *tracer = mem_alloc(1, sizeof(*tracer));

    tracer->options = *options;
    tracer->selection = (struct selection){options->modules, options->n_modules};
    if (set_up(tracer, err)) {
        tracer_close(tracer);
        return -1;
    }
    *out = tracer;
    return 0;
}

void tracer_close(struct tracer *tracer)
{
    if (!tracer)
        return;
    struct backend *backend = tracer->process.backend;
    supervisor_stop(&tracer->supervisor);
    if (backend && backend->ops->destroy)
        backend->ops->destroy(backend);
    startup_clear(&tracer->startup);
    array_free(&tracer->kept_streams);
    supervisor_close(&tracer->supervisor);
    free(tracer);
}

const struct tracer_choice *tracer_choice(const struct tracer *tracer)
{
    return &tracer->choice;
}

const struct launch *tracer_launch(const struct tracer *tracer)
{
    return &tracer->supervisor.launch;
}

struct supervisor *tracer_supervisor(struct tracer *tracer)
{
    return &tracer->supervisor;
}

void tracer_step_down(struct tracer *tracer, const char *why)
{
    if (tracer->choice.exec_mode != EXEC_SNAPSHOT)
        return;
    tracer->choice.exec_mode = EXEC_FORK;
    tracer->abandoned = (struct abandon_tally){0};
    tracer->race = (struct race){0};
    pause_begin(&tracer->pause);
    snprintf(tracer->choice.why_fork, sizeof(tracer->choice.why_fork), "%s", why);
}

struct job {
    struct bytes input;
    unsigned timeout_ms;
    bool snapshot;
};

static enum process_result run_once(struct tracer *tracer, const struct job *job,
                                    struct execution *out, struct error *err)
{
    const struct preload *preload = tracer->options.preload;

    *out = (struct execution){.startup = &tracer->startup};
    if (preload && preload->wants_restart && *preload->wants_restart) {
        *preload->wants_restart = false;
        process_stop(&tracer->process);
    }
    if (supervisor_feed(&tracer->supervisor, job->input, !tracer->process.root, err))
        return PROCESS_FAILED;
    if (!tracer->supervisor.channel.supervisor)
        tracer->process.root = 0;
    enum process_result result = reach_start_point(tracer, job->timeout_ms, err);
    if (result != PROCESS_OK)
        return result;
    if (preload)
        ++*preload->run;
    result = process_run(&tracer->process, job->snapshot && tracer->process.forks, job->timeout_ms,
                         out, err);
    if (preload)
        ++*preload->run;
    return result;
}

/* The edges of a server's background threads would only be noise, unless the run has crashed. */
static void drop_background(struct tracer *tracer, struct execution *run)
{
    const struct client *client = tracer->supervisor.launch.client;

    if (!client || !run->stream_tids || run->ending.outcome == OUTCOME_CRASHED)
        return;
    tracer->kept_streams.count = 0;
    for (size_t i = 0; i < run->n_streams; i++)
        if (!client_saw_in_background(client, run->stream_tids[i]))
            array_push(&tracer->kept_streams, run->streams[i]);
    run->streams = tracer->kept_streams.items;
    run->n_streams = tracer->kept_streams.count;
    run->stream_tids = NULL;
}

static int run_and_collect(struct tracer *tracer, const struct job *job, struct execution *out,
                           struct error *err)
{
    struct backend *backend = tracer->process.backend;
    enum process_result result = run_once(tracer, job, out, err);

    /* A library that is overwritten under a process crashes it. */
    if (result == PROCESS_LOST || (result == PROCESS_OK && out->ending.outcome == OUTCOME_CRASHED &&
                                   launch_is_stale(&tracer->supervisor.launch, true)))
        result = run_once(tracer, job, out, err);
    if (result != PROCESS_OK || (backend->ops->collect && backend->ops->collect(backend, out, err)))
        return -1;
    drop_background(tracer, out);
    if (out->needs_restart)
        tracer->process.root = 0;
    return 0;
}

static int run_job(struct tracer *tracer, const struct job *job, struct execution *out,
                   struct error *err)
{
    if (run_and_collect(tracer, job, out, err))
        return -1;
    return out->loaded_code && stop_binding_now(tracer) ? run_and_collect(tracer, job, out, err)
                                                        : 0;
}

int tracer_run_fresh(struct tracer *tracer, struct bytes input, unsigned timeout_ms,
                     struct execution *out, struct error *err)
{
    uint64_t restored_us = tracer->restored_us;

    tracer->restored_us = 0;
    if (run_job(tracer, &(struct job){input, timeout_ms, false}, out, err))
        return -1;
    if (restored_us && tracer->options.exec_mode == EXEC_AUTO &&
        race_count(&tracer->race, restored_us, tracer->process.cost_us)) {
        /* Other work on the machine can decide a race, so it never ends snapshots for good. */
        tracer->pause.length = MAX(tracer->pause.length, PAUSE_LEAST_RUNS / 2);
        tracer_step_down(tracer, "forks of this target have proved faster than snapshots");
    }
    return 0;
}

int tracer_run(struct tracer *tracer, struct bytes input, unsigned timeout_ms,
               struct execution *out, struct error *err)
{
    if (tracer->choice.exec_mode == EXEC_FORK && pause_count(&tracer->pause))
        tracer->choice.exec_mode = EXEC_SNAPSHOT;
    bool snapshot = tracer->choice.exec_mode == EXEC_SNAPSHOT;
    char why[sizeof(tracer->choice.why_fork)];

    if (run_job(tracer, &(struct job){input, timeout_ms, snapshot}, out, err))
        return -1;
    tracer->restored_us = out->restored ? tracer->process.cost_us : 0;
    if (!snapshot)
        return 0;
    tracer->pause.n_snapshot_runs++;
    if (abandon_count(&tracer->abandoned, tracer->process.abandoned)) {
        abandon_describe(tracer->process.abandoned, why, sizeof(why));
        tracer_step_down(tracer, why);
    }
    /* A run may wait for one of the start-up's threads without any system call. */
    bool may_have_spun = out->ending.outcome == OUTCOME_TIMED_OUT &&
                         tracer->process.abandoned < 0 &&
                         tracer->supervisor.channel.control->n_helpers;
    if (!tracer->process.unfinished && !may_have_spun)
        return 0;
    tracer->restored_us = 0;
    if (run_job(tracer, &(struct job){input, timeout_ms, false}, out, err))
        return -1;
    if (may_have_spun && out->ending.outcome != OUTCOME_TIMED_OUT &&
        out->ending.time_us / 1000 < timeout_ms / 2) {
        abandon_describe(ABANDON_HELPERS, why, sizeof(why));
        tracer_step_down(tracer, why);
    }
    return 0;
}

int tracer_run_anew(struct tracer *tracer, struct bytes input, unsigned timeout_ms,
                    struct execution *out, struct error *err)
{
    process_discard_restored(&tracer->process);
    return tracer_run(tracer, input, timeout_ms, out, err);
}
