#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "cli/commands.h"
#include "cli/guarded_run.h"
#include "cli/meter.h"
#include "fuzz/mend/lone_mender.h"
#include "triage/describe.h"
#include "triage/minimise.h"

#define DEFAULT_TIMEOUT_MS 1000
#define MAX_MINIMISED_SIZE ((size_t)256 << 20)
#define STABILITY_RUNS 4

static const char help[] =
    "usage: ptortoise tmin -i FILE -o FILE [OPTIONS] -- PROGRAM [ARGS]\n"
    "\n"
    "Makes an input shorter, and turns the bytes that do not matter into '0'. An input that\n"
    "crashes, if only under the heap guard, keeps its bug; one that times out (after 1 s, unless\n"
    "-t says otherwise) still does; any other keeps its edges. Ctrl-C saves the best so far.\n"
    "Checksums and lengths in the input are found first, and kept right.\n"
    "\n"
    "  -i FILE                 the input\n"
    "  -o FILE                 where the result goes\n"
    "\n" RUN_OPTIONS_HELP "\n"
    "example:\n"
    "  ptortoise tmin -i out/default/crashes/id:000000* -o small -- readelf -a @@\n";

struct job {
    struct run_options run;
    const char *input_path, *output_path;
    struct bytes input; /* the best so far */
    struct meter meter;
    uint64_t n_runs;

    struct analyzer *analyzer;
    struct finding finding;

    struct guard *guard;
    struct runner *runner;
    struct ending ending;
    struct hits edges, unstable;
    struct lone_mender mender;
};

static void parse_options(int argc, char **argv, struct job *job)
{
    static const struct option known[] = {RUN_LONG_OPTIONS, {0}};
    const struct command *command = &tmin_command;

    job->run.heap_guard = GUARD_QUEUE;
    job->run.timeout_ms = DEFAULT_TIMEOUT_MS;
    for (int option;
         (option = cli_next_option(command, argc, argv, "+i:o:" RUN_SHORT_OPTIONS, known)) != -1;)
        if (!run_options_take(command, &job->run, option, optarg))
            *(option == 'i' ? &job->input_path : &job->output_path) = optarg;
    run_options_finish(command, &job->run, argc, argv);
    if (!job->input_path || !job->output_path)
        cli_misuse(command, "name the input with -i, and a file for the result with -o");
}

static void count_run(struct job *job)
{
    meter_show(&job->meter, "%zu bytes after %" PRIu64 " runs", job->input.size, job->n_runs++);
}

static int keeps_bug(void *context, struct bytes candidate, bool *holds, struct error *err)
{
    struct job *job = context;

    count_run(job);
    return analyzer_repeat(job->analyzer, candidate, &job->finding, holds, err);
}

static bool lacks_none(const struct job *job, const struct hits *hits, const struct hits *wanted)
{
    for (size_t i = 0; i < wanted->n_touched; i++)
        if (!hits_on(hits, wanted->touched[i]) && !hits_on(&job->unstable, wanted->touched[i]))
            return false;
    return true;
}

static bool is_like_first(const struct job *job, const struct run *run)
{
    if (run->ending.outcome != job->ending.outcome || run->ending.status != job->ending.status)
        return false;
    return run->ending.outcome == OUTCOME_TIMED_OUT ||
           (run_has_usable_trace(run) && lacks_none(job, run->hits, &job->edges) &&
            lacks_none(job, &job->edges, run->hits));
}

static int keeps_edges(void *context, struct bytes candidate, bool *holds, struct error *err)
{
    struct job *job = context;
    unsigned timeout_ms = job->run.timeout_ms;
    struct run run;

    count_run(job);
    if (runner_run(job->runner, candidate, timeout_ms, &run, err) ||
        (is_like_first(job, &run) && run.ending.outcome == OUTCOME_EXITED &&
         runner_rerun_fresh(job->runner, candidate, timeout_ms, &run, err)))
        return -1;
    *holds = is_like_first(job, &run);
    return 0;
}

static void mark_missing(struct job *job, const struct hits *hits, const struct hits *wanted)
{
    hits_reserve(&job->unstable, edge_table_count(runner_edges(job->runner)));
    for (size_t i = 0; i < wanted->n_touched; i++)
        if (!hits_on(hits, wanted->touched[i]))
            hits_add(&job->unstable, wanted->touched[i], 1);
}

static int learn_edges(struct job *job, struct error *err)
{
    struct run run;

    if (job->run.heap_guard == GUARD_ALWAYS)
        job->guard = guarded_run_open(&job->run);
    if (runner_open(&job->run.tracer, NULL, &job->runner, err))
        return -1;
    for (int i = 0; i < STABILITY_RUNS && job->ending.outcome == OUTCOME_EXITED; i++) {
        if (runner_run(job->runner, job->input, job->run.timeout_ms, &run, err))
            return -1;
        if (i == 0) {
            job->ending = run.ending;
            hits_copy(&job->edges, run.hits);
        }
        mark_missing(job, run.hits, &job->edges);
        mark_missing(job, &job->edges, run.hits);
    }
    run_options_report(runner_choice(job->runner));
    if (job->ending.outcome == OUTCOME_TIMED_OUT) {
        fprintf(stderr, "keeping a run of more than %u ms\n", job->run.timeout_ms);
        return 0;
    }
    if (job->edges.n_touched == 0)
        return runner_explain_no_edges(job->runner, err);
    fprintf(stderr, "keeping %zu edges\n", job->edges.n_touched);
    if (job->unstable.n_touched)
        cli_note("edges that vary from run to run, and do not count: %zu", job->unstable.n_touched);
    return 0;
}

static int choose_test(struct job *job, struct minimiser *minimiser, struct error *err)
{
    job->analyzer = analyzer_create(&job->run.tracer, job->run.heap_guard, NULL);
    analyzer_set_timeout(job->analyzer, job->run.timeout_ms);
    if (analyzer_examine(job->analyzer, job->input, &job->finding, err))
        return -1;
    if (job->finding.seen.refusal[0])
        return analyzer_explain_refusal(&job->finding, err);
    if (analyzer_why_unguarded(job->analyzer) && job->run.heap_guard != GUARD_ALWAYS)
        cli_note("%s", analyzer_why_unguarded(job->analyzer));
    if (job->finding.seen.outcome != OUTCOME_CRASHED) {
        minimiser->test = keeps_edges;
        return learn_edges(job, err);
    }
    char *line = describe_in_one_line(&job->finding), *safe = text_printable(line);
    fprintf(stderr, "keeping the %s\n", safe);
    free(safe);
    free(line);
    minimiser->test = keeps_bug;
    return 0;
}

static void mend(void *context, struct bytes candidate, struct input_layout *layout)
{
    struct job *job = context;

    lone_mender_mend(&job->mender, candidate, layout);
}

/* A crash can be shortened without a tracer, only less well. */
static void learn_fields(struct job *job, struct minimiser *minimiser)
{
    struct input_layout *layout = &minimiser->layout;
    struct error err;

    if (job->input.size == 0 || job->input.size > MAX_INPUT_SIZE)
        return;
    if (!job->runner && runner_open(&job->run.tracer, NULL, &job->runner, &err)) {
        cli_note("checksums and lengths are not kept right: %s", err.cause);
        return;
    }
    job->mender = (struct lone_mender){job->runner, analyzer_prober(job->analyzer),
                                       job->run.timeout_ms, .stop = minimiser->stop};
    lone_mender_study(&job->mender, job->input, layout);
    size_t n_sizes = layout_count(layout, LAYOUT_LENGTH) + layout_count(layout, LAYOUT_OFFSET);
    if (layout->fields.count)
        fprintf(stderr, "mending checksums: %zu, lengths and offsets: %zu\n",
                layout->fields.count - n_sizes, n_sizes);
}

/* Before the work, so that none is lost; and without emptying it, since it may be the input. */
static int open_output(const struct job *job, struct error *err)
{
    int fd = open(job->output_path, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);

    if (fd >= 0)
        return fd;
    error_errno(err, "cannot write %s", job->output_path);
    return error_remedy(err, "name a file that can be written with -o");
}

static int shrink(struct job *job, struct error *err)
{
    struct minimiser minimiser = {.mend = mend, .context = job};
    size_t first_size = job->input.size;
    struct stat st;

    int fd = choose_test(job, &minimiser, err) ? -1 : open_output(job, err);
    if (fd < 0)
        return -1;
    minimiser.stop = meter_catch_interrupt();
    learn_fields(job, &minimiser);
    int result = minimise(&minimiser, &job->input, err);
    layout_free(&minimiser.layout);
    meter_clear(&job->meter);
    if (file_write_all(fd, job->input.data, job->input.size) ||
        (fstat(fd, &st) == 0 && S_ISREG(st.st_mode) && ftruncate(fd, (off_t)job->input.size)))
        result = error_errno(err, "cannot write %s", job->output_path);
    else
        fprintf(stderr, "%zu bytes became %zu, in %" PRIu64 " runs%s\n", first_size,
                job->input.size, job->n_runs + job->mender.n_runs,
                *minimiser.stop || result ? "; stopped early" : "");
    close(fd);
    return result;
}

static int run_tmin(int argc, char **argv)
{
    struct job *job = mem_alloc(1, sizeof(*job));
    struct error err;

    parse_options(argc, argv, job);
    bool failed = file_read(job->input_path, MAX_MINIMISED_SIZE, &job->input, &err);
    if (!failed)
        run_options_learn_idle_beside(&job->run, &job->input);
    failed = failed || shrink(job, &err);
    lone_mender_free(&job->mender);
    runner_close(job->runner);
    guard_close(job->guard);
    analyzer_close(job->analyzer);
    hits_free(&job->edges);
    hits_free(&job->unstable);
    free(job->input.data);
    run_options_free(&job->run);
    free(job);
    return failed ? cli_fail(&err) : 0;
}

const struct command tmin_command = {
    .name = "tmin",
    .summary = "shorten an input, keeping its bug or its edges",
    .help = help,
    .run = run_tmin,
};
