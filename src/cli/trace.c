#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/affinity.h"
#include "base/clock.h"
#include "base/file.h"
#include "cli/commands.h"
#include "cli/guarded_run.h"
#include "run/edge_lines.h"
#include "run/runner.h"

#define DEFAULT_TIMEOUT_MS 10000
#define MAX_TRACED_INPUT_SIZE ((size_t)256 << 20)
#define EXIT_CRASHED 2
#define EXIT_TIMED_OUT 3
#define TRY_AGAIN (-1)

static const char help[] =
    "usage: ptortoise trace [-i INPUT] [-o FILE] [OPTIONS] -- PROGRAM [ARGS]\n"
    "\n"
    "Runs the program once and writes its edges as MODULE+0xSRC MODULE+0xDST COUNT, with the\n"
    "addresses that objdump shows. Exits with 0 if the program ended by itself, 2 if it crashed,\n"
    "3 if it timed out (after 10 s, unless -t says otherwise) and 1 on an error of ours.\n"
    "\n"
    "  -i INPUT                the input; without it, the program reads our standard input\n"
    "  -o FILE                 write the edges there, and show the program's own output\n"
    "  --repeat N              do all the work N times, as a campaign would, and say how fast\n"
    "  --save-trace DIR        keep the raw packets, with a script that decodes them\n"
    "\n" RUN_OPTIONS_HELP "\n"
    "example:\n"
    "  ptortoise trace -i /bin/true -o edges.txt -- readelf -h @@\n";

struct options {
    struct run_options run;
    const char *input_path, *output_path, *trace_folder;
    uint64_t repeat;
};

static void parse_options(int argc, char **argv, struct options *options)
{
    enum {
        REPEAT = OPTION_FIRST_OF_COMMAND,
        SAVE_TRACE
    };
    static const struct option known[] = {
        {"repeat", required_argument, NULL, REPEAT},
        {"save-trace", required_argument, NULL, SAVE_TRACE},
        RUN_LONG_OPTIONS,
        {0},
    };
    const struct command *command = &trace_command;
    struct tracer_options *tracer = &options->run.tracer;

    for (int option;
         (option = cli_next_option(command, argc, argv, "+i:o:" RUN_SHORT_OPTIONS, known)) != -1;) {
        if (run_options_take(command, &options->run, option, optarg))
            continue;
        if (option == 'i')
            options->input_path = optarg;
        else if (option == 'o')
            options->output_path = strcmp(optarg, "-") == 0 ? NULL : optarg;
        else if (option == REPEAT)
            options->repeat = cli_number(command, "--repeat", optarg, 1, UINT32_MAX);
        else
            options->trace_folder = optarg;
    }
    run_options_finish(command, &options->run, argc, argv);
    if (!options->input_path && (target_names_input(&tracer->target) || tracer->target.input_path))
        cli_misuse(command, "@@ and -f stand for an input: name one with -i");
    /* The guard runs an input more than once, and functions and servers get it from us. */
    if (!options->input_path &&
        (options->run.heap_guard != GUARD_OFF || tracer->target.call || tracer->target.socket))
        options->input_path = isatty(STDIN_FILENO) ? "/dev/null" : "/dev/stdin";
    tracer->inherit_stdin = !options->input_path;
    tracer->single_run = options->repeat == 1;
    tracer->show_output = options->output_path && options->repeat == 1;
    if (!options->run.timeout_ms)
        options->run.timeout_ms = DEFAULT_TIMEOUT_MS;
}

/* Written in place, since it may be a pipe or a device. */
static int write_edges(const char *path, const char *text, struct error *err)
{
    int fd = path ? open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666) : STDOUT_FILENO;
    int result = 0;

    if (fd < 0 || file_write_all(fd, text, strlen(text))) {
        error_errno(err, "cannot write the edges to %s", path ? path : "standard output");
        result = error_remedy(err, "name a file that can be written with -o");
    }
    if (path && fd >= 0)
        close(fd);
    return result;
}

static int summarise(const struct runner *runner, const struct run *run, size_t n_edges)
{
    const struct tracer_choice *choice = runner_choice(runner);
    const struct ending *ending = &run->ending;

    if (run->quality != TRACE_COMPLETE)
        cli_warn("the trace is %s, so edges are missing: %s", trace_quality_name(run->quality),
                 runner_why_damaged(runner));
    fprintf(stderr, "%zu edges from %zu bytes of trace (%s, %s); the target ", n_edges,
            run->trace_size, tracer_kind_name(choice->kind), exec_mode_name(choice->exec_mode));
    switch (ending->outcome) {
    case OUTCOME_CRASHED:
        fprintf(stderr, "crashed: %s\n",
                ending->status ? strsignal(ending->status)
                               : "by its exit code or a sanitizer's report");
        return EXIT_CRASHED;
    case OUTCOME_TIMED_OUT:
        if (ending->out_of_memory)
            fprintf(stderr, "was stopped at %d MiB of memory; -m sets another limit\n",
                    DEFAULT_RESIDENT_MB);
        else
            fputs("timed out\n", stderr);
        return EXIT_TIMED_OUT;
    case OUTCOME_EXITED:
        break;
    }
    fprintf(stderr, "exited with %d\n", ending->status);
    return 0;
}

static int report(const struct options *options, struct runner *runner, struct run *run)
{
    struct error err;
    size_t n_edges = 0;

    if (options->trace_folder && runner_save_trace(runner, options->trace_folder, &err))
        return cli_fail(&err);
    char *text = edge_lines(runner_edges(runner), run->hits, &n_edges);
    int failed = write_edges(options->output_path, text, &err);
    free(text);
    if (failed)
        return cli_fail(&err);
    if (n_edges == 0 && run->ending.outcome == OUTCOME_EXITED) {
        runner_explain_no_edges(runner, &err);
        return cli_fail(&err);
    }
    if (runner_check_modules(runner, &err))
        cli_warn("%s; %s", err.cause, err.remedy);
    return summarise(runner, run, n_edges);
}

/* Only a run that times out raises the question whether the program ever exits. */
static bool learns_idle_wait(struct options *options, const struct run *run, struct bytes input)
{
    return run->ending.outcome == OUTCOME_TIMED_OUT && !run->ending.out_of_memory &&
           options->input_path && !options->run.tracer.target.idle.count &&
           run_options_learn_idle_beside(&options->run, &input);
}

static int trace(struct options *options, struct runner *runner, struct bytes input)
{
    uint64_t start_us = 0;
    struct error err;
    struct run run;

    for (uint64_t done = 0; done < options->repeat; done++) {
        if (runner_run(runner, input, options->run.timeout_ms, &run, &err))
            return cli_fail(&err);
        if (done == 0 && learns_idle_wait(options, &run, input))
            return TRY_AGAIN;
        if (done == 0)
            start_us = clock_now_us();
    }
    run_options_report(runner_choice(runner));
    if (options->repeat > 1)
        fprintf(stderr, "%.0f runs a second after the first\n",
                (double)(options->repeat - 1) * 1e6 / (double)(clock_now_us() - start_us));
    return options->repeat ? report(options, runner, &run) : 0;
}

static int open_and_trace(struct options *options, struct bytes input)
{
    const struct tracer_options target = options->run.tracer;
    struct guard *guard = guarded_run_open(&options->run);
    struct guard_verdict verdict = {0};
    struct runner *runner = NULL;
    struct error err;
    int code = guarded_run_examine(guard, &options->run, input, &verdict, &err) ||
                       runner_open(&options->run.tracer, NULL, &runner, &err)
                   ? cli_fail(&err)
                   : trace(options, runner, input);

    runner_close(runner);
    if (code != 1 && verdict.outcome == OUTCOME_CRASHED) {
        guarded_run_explain(&target, input, options->run.timeout_ms);
        code = EXIT_CRASHED;
    }
    guard_close(guard);
    options->run.tracer.preload = target.preload;
    return code;
}

static int run_trace(int argc, char **argv)
{
    struct options options = {.repeat = 1};
    struct bytes input = {0};
    struct error err;

    parse_options(argc, argv, &options);
    if (options.input_path && file_read(options.input_path, MAX_TRACED_INPUT_SIZE, &input, &err))
        return cli_fail(&err);
    if (options.repeat > 1 && !getenv("AFL_NO_AFFINITY"))
        affinity_pin_free();
    int code = open_and_trace(&options, input);
    if (code == TRY_AGAIN)
        code = open_and_trace(&options, input);
    run_options_free(&options.run);
    free(input.data);
    return code;
}

const struct command trace_command = {
    .name = "trace",
    .summary = "run a program once and print its edges",
    .help = help,
    .run = run_trace,
};
