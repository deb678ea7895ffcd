#include <stdio.h>
#include <unistd.h>

#include "base/file_list.h"
#include "cli/commands.h"
#include "cli/guarded_run.h"
#include "cli/meter.h"
#include "fuzz/schedule/schedule.h"
#include "run/runner.h"
#include "triage/distil.h"

#define DEFAULT_TIMEOUT_MS 1000
#define MAX_CORPUS_FILE_SIZE ((size_t)256 << 20)
#define MAX_NAMED_REJECTS 10
/* Leaves room in a name for a number, and for the scratch name of an atomic write. */
#define MAX_KEPT_NAME 220

static const char help[] =
    "usage: ptortoise cmin -i DIR -o DIR [OPTIONS] -- PROGRAM [ARGS]\n"
    "\n"
    "Copies few of the inputs, such that they still take every edge, and every sensitive edge as\n"
    "often as any input did. Inputs that crash or time out (after 1 s, unless -t says otherwise)\n"
    "are left out.\n"
    "\n"
    "  -i DIR                  the inputs, with those in its subfolders\n"
    "  -o DIR                  a new or empty folder for the chosen ones\n"
    "  --metric all|func|loop|bb|none\n"
    "                          which edges are sensitive, as for fuzz (default: all)\n"
    "  --risky FILE            the functions that the func metric counts, one on each line\n"
    "\n" RUN_OPTIONS_HELP "\n"
    "example:\n"
    "  ptortoise cmin -i out/default/queue -o seeds -- readelf -a @@\n";

struct job {
    struct run_options run;
    const char *input_path, *output_path, *risky_path;
    enum accounting accounting;

    struct file_list files;
    struct risky_list *risky;
    struct guard *guard;
    struct runner *runner;
    struct distillery distillery;
    ARRAY(const char *) usable; /* the paths of the distillery's inputs */
    size_t n_rejected;
    struct meter meter;
};

static void parse_options(int argc, char **argv, struct job *job)
{
    enum {
        METRIC = OPTION_FIRST_OF_COMMAND,
        RISKY
    };
    static const struct option known[] = {
        {"metric", required_argument, NULL, METRIC},
        {"risky", required_argument, NULL, RISKY},
        RUN_LONG_OPTIONS,
        {0},
    };
    const struct command *command = &cmin_command;

    job->run.timeout_ms = DEFAULT_TIMEOUT_MS;
    for (int option;
         (option = cli_next_option(command, argc, argv, "+i:o:" RUN_SHORT_OPTIONS, known)) != -1;) {
        if (run_options_take(command, &job->run, option, optarg))
            continue;
        if (option == METRIC)
            job->accounting = cli_choice(command, "--metric", optarg, ACCOUNTING_CHOICES);
        else if (option == RISKY)
            job->risky_path = optarg;
        else
            *(option == 'i' ? &job->input_path : &job->output_path) = optarg;
    }
    run_options_finish(command, &job->run, argc, argv);
    if (!job->input_path || !job->output_path)
        cli_misuse(command, "name the folder of inputs with -i, and a new one with -o");
}

static int prepare_folders(struct job *job, struct error *err)
{
    struct file_list old = {0};

    if (file_list_read(job->input_path, NULL, &job->files, err))
        return -1;
    if (job->files.paths.count == 0) {
        error_set(err, "there are no files in %s", job->input_path);
        return error_remedy(err, "give -i a folder of inputs, such as OUT/default/queue");
    }
    if (file_make_dirs(job->output_path, err) || file_list_read(job->output_path, NULL, &old, err))
        return -1;
    size_t n_old = old.paths.count;
    strings_free(&old.paths);
    if (n_old == 0)
        return 0;
    error_set(err, "%s is not empty", job->output_path);
    return error_remedy(err, "give -o a new folder, so that nothing is overwritten");
}

static void reject(struct job *job, const char *path, const char *why)
{
    if (job->n_rejected++ >= MAX_NAMED_REJECTS)
        return;
    meter_clear(&job->meter);
    cli_warn("%s is left out: %s", path, why);
}

static int take_input(struct job *job, const char *path, struct bytes input, struct error *err)
{
    struct guard_verdict verdict;
    struct run run;

    if (guarded_run_examine(job->guard, &job->run, input, &verdict, err))
        return -1;
    if (verdict.outcome == OUTCOME_CRASHED) {
        reject(job, path, "it crashes the program under the heap guard");
        return 0;
    }
    if (runner_run(job->runner, input, job->run.timeout_ms, &run, err))
        return -1;
    if (run.ending.outcome != OUTCOME_EXITED) {
        reject(job, path,
               run.ending.outcome == OUTCOME_CRASHED ? "it crashes the program"
               : run.ending.out_of_memory            ? "it takes too much memory"
                                                     : "it times out");
    } else if (!run_has_usable_trace(&run)) {
        reject(job, path, "its trace is damaged");
    } else {
        distillery_add(&job->distillery, input.size, run.hits);
        array_push(&job->usable, path);
    }
    return 0;
}

static int run_inputs(struct job *job, struct error *err)
{
    const volatile sig_atomic_t *stop = meter_catch_interrupt();
    int result = 0;

    for (size_t i = 0; i < job->files.paths.count && result == 0; i++) {
        const char *path = job->files.paths.items[i];
        struct bytes input = {0};
        meter_show(&job->meter, "running input %zu of %zu", i + 1, job->files.paths.count);
        if (*stop)
            result = error_set(err, "interrupted");
        else if (file_read(path, MAX_CORPUS_FILE_SIZE, &input, err))
            reject(job, path, err->cause);
        else
            result = take_input(job, path, input, err);
        free(input.data);
    }
    meter_clear(&job->meter);
    if (result)
        return -1;
    run_options_report(runner_choice(job->runner));
    if (job->usable.count == 0) {
        error_set(err, "no input in %s can be used", job->input_path);
        return error_remedy(err, "check the program and its arguments, or raise -t");
    }
    return job->distillery.edges.count ? 0 : runner_explain_no_edges(job->runner, err);
}

static bool is_sensitive(void *context, edge_id edge)
{
    const struct job *job = context;

    return accounting_sensitivity(job->accounting,
                                  edge_table_get(runner_edges(job->runner), edge)->weights);
}

/* Files from different subfolders may have one name. */
static int copy_out(const struct job *job, const char *path, struct error *err)
{
    char *copy = mem_printf("%s/%.*s", job->output_path, MAX_KEPT_NAME, file_name(path));
    struct bytes input = {0};

    for (unsigned number = 2; access(copy, F_OK) == 0; number++) {
        free(copy);
        copy = mem_printf("%s/%u-%.*s", job->output_path, number, MAX_KEPT_NAME, file_name(path));
    }
    bool failed = file_read(path, MAX_CORPUS_FILE_SIZE, &input, err) ||
                  file_write_atomic(copy, NULL, input.data, input.size, err);
    free(input.data);
    free(copy);
    return failed ? -1 : 0;
}

static int copy_chosen(struct job *job, struct error *err)
{
    bool *chosen = distillery_choose(&job->distillery, is_sensitive, job);
    size_t count = 0;
    int result = 0;

    for (size_t i = 0; i < job->usable.count && result == 0; i++) {
        count += chosen[i];
        result = chosen[i] ? copy_out(job, job->usable.items[i], err) : 0;
    }
    free(chosen);
    if (job->n_rejected > MAX_NAMED_REJECTS)
        cli_warn("%zu inputs are left out in all", job->n_rejected);
    if (result == 0)
        fprintf(stderr, "kept %zu of %zu inputs, with all %zu edges and %zu records\n", count,
                job->files.paths.count, job->distillery.n_edges, job->distillery.n_records);
    return result;
}

static int run_cmin(int argc, char **argv)
{
    struct job job = {0};
    struct error err;

    parse_options(argc, argv, &job);
    bool failed = prepare_folders(&job, &err) || risky_list_load(job.risky_path, &job.risky, &err);
    if (!failed)
        run_options_learn_idle(&job.run, job.input_path, NULL);
    job.guard = failed ? NULL : guarded_run_open(&job.run);
    failed = failed || runner_open(&job.run.tracer, job.risky, &job.runner, &err) ||
             run_inputs(&job, &err) || copy_chosen(&job, &err);
    runner_close(job.runner);
    guard_close(job.guard);
    risky_list_free(job.risky);
    distillery_free(&job.distillery);
    array_free(&job.usable);
    strings_free(&job.files.paths);
    run_options_free(&job.run);
    return failed ? cli_fail(&err) : 0;
}

const struct command cmin_command = {
    .name = "cmin",
    .summary = "choose few inputs that keep a corpus's edges and records",
    .help = help,
    .run = run_cmin,
};
