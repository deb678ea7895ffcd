#include "triage/triage.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "cli/commands.h"
#include "cli/gate.h"
#include "cli/mending.h"
#include "cli/meter.h"
#include "cli/run_options.h"
#include "triage/export.h"
#include "triage/json.h"
#include "triage/sarif.h"
#include "triage/text.h"

#define MAX_JOBS 1024

static const char help[] =
    "usage: ptortoise triage [OPTIONS] OUT\n"
    "       ptortoise triage [OPTIONS] FOLDER|FILE -- PROGRAM [ARGS]\n"
    "\n"
    "Runs every crash and hang file again, and groups them into bugs and hangs. OUT is the output\n"
    "folder of a campaign, which may be running. For other files, such as another fuzzer's, or to\n"
    "try another build, give the program.\n"
    "\n"
    "  --json                  write JSON, which also has every input and more frames\n"
    "  --sarif                 write SARIF 2.1.0\n"
    "  --baseline FILE         compare with an earlier --json: what is new, and what is fixed\n"
    "  --fail-on-bug           exit with 2 if there is a bug; with a baseline, a new one\n"
    "  --fail-on-hang          the same for hangs and memory blow-ups\n"
    "  --no-hangs              leave hangs and memory blow-ups out, which saves waiting for them\n"
    "  --export DIR            write a folder for each bug: a minimised input, a report, a script\n"
    "  -j N                    export N bugs at a time (default: one on each core)\n"
    "  --depth N               tell bugs apart by N of the program's own frames (default: 1)\n"
    "\n" RUN_OPTIONS_HELP "\n"
    "example:\n"
    "  ptortoise triage --json out > 1.0.json\n"
    "  ptortoise triage --baseline 1.0.json --fail-on-bug out -- ./build-1.1 @@\n";

enum {
    OPTION_JSON = OPTION_FIRST_OF_COMMAND,
    OPTION_SARIF,
    OPTION_BASELINE,
    OPTION_FAIL_ON_BUG,
    OPTION_FAIL_ON_HANG,
    OPTION_NO_HANGS,
    OPTION_EXPORT,
    OPTION_DEPTH,
};

struct options {
    struct run_options run;
    struct triage_options triage;
    struct export_options export;
    const char *path, *baseline_path;
    bool json, sarif, fails_on_bug, fails_on_hang;
};

static const struct command *const command = &triage_command;

static void take_option(struct options *options, int option, const char *value)
{
    if (option == OPTION_JSON)
        options->json = true;
    else if (option == OPTION_SARIF)
        options->sarif = true;
    else if (option == OPTION_BASELINE)
        options->baseline_path = value;
    else if (option == OPTION_FAIL_ON_BUG)
        options->fails_on_bug = true;
    else if (option == OPTION_FAIL_ON_HANG)
        options->fails_on_hang = true;
    else if (option == OPTION_NO_HANGS)
        options->triage.no_hangs = true;
    else if (option == OPTION_EXPORT)
        options->export.path = value;
    else if (option == 'j')
        options->export.n_jobs = (unsigned)cli_number(command, "-j", value, 1, MAX_JOBS);
    else if (option == OPTION_DEPTH)
        options->triage.depth =
            (unsigned)cli_number(command, "--depth", value, 1, MAX_TRIAGE_DEPTH);
    else
        run_options_take(command, &options->run, option, value);
}

static void parse_options(int argc, char **argv, struct options *options)
{
    static const struct option known[] = {
        {"json", no_argument, NULL, OPTION_JSON},
        {"sarif", no_argument, NULL, OPTION_SARIF},
        {"baseline", required_argument, NULL, OPTION_BASELINE},
        {"fail-on-bug", no_argument, NULL, OPTION_FAIL_ON_BUG},
        {"fail-on-hang", no_argument, NULL, OPTION_FAIL_ON_HANG},
        {"no-hangs", no_argument, NULL, OPTION_NO_HANGS},
        {"export", required_argument, NULL, OPTION_EXPORT},
        {"depth", required_argument, NULL, OPTION_DEPTH},
        RUN_LONG_OPTIONS,
        {0},
    };
    const struct tracer_options *tracer = &options->run.tracer;

    options->run.heap_guard = GUARD_QUEUE;
    for (;;) {
        int option = cli_next_option(command, argc, argv, "+j:" RUN_SHORT_OPTIONS, known);
        if (option != -1)
            take_option(options, option, optarg);
        else if (optind == argc || strcmp(argv[optind - 1], "--") == 0)
            break;
        else if (options->path)
            cli_misuse(command, "give one folder, and put -- before a program");
        else
            options->path = argv[optind++];
    }
    if (!options->path)
        cli_misuse(command, "no folder: give the one that fuzz had as -o");
    if (options->json && options->sarif)
        cli_misuse(command, "--json and --sarif both go to standard output: give one of them");
    if (options->fails_on_hang && options->triage.no_hangs)
        cli_misuse(command, "--fail-on-hang would never fail with --no-hangs");
    options->run.program_is_optional = true;
    run_options_finish(command, &options->run, argc, argv);
    if (!tracer->target.argv && tracer->n_modules)
        cli_misuse(command,
                   "--module is the campaign's, unless the command ends with -- PROGRAM [ARGS]");
    run_options_learn_idle_beside(&options->run, NULL);
    options->triage.run = *tracer;
    options->triage.timeout_ms = options->run.timeout_ms;
    options->triage.no_guard = options->run.heap_guard == GUARD_OFF;
}

static void show_progress(void *meter, size_t done, size_t total)
{
    meter_show(meter, "running file %zu of %zu", done, total);
}

static int triage_and_print(struct options *options, struct triage *triage, struct error *err)
{
    struct meter meter = {0};

    options->triage.progress = show_progress;
    options->triage.context = &meter;
    options->triage.stop = meter_catch_interrupt();
    int failed = triage_folder(options->path, &options->triage, triage, err);
    options->triage.progress = NULL;
    options->triage.context = NULL;
    meter_clear(&meter);
    for (size_t i = 0; i < triage->notes.count; i++)
        cli_note("%s", triage->notes.items[i]);
    for (size_t i = 0; i < triage->warnings.count; i++)
        cli_warn("%s", triage->warnings.items[i]);
    if (failed)
        return -1;
    if (options->json || options->sarif)
        cli_print_json((options->json ? triage_json : triage_sarif)(triage));
    else
        triage_write_text(stdout, triage);
    return 0;
}

static void show_export(void *meter, size_t done, size_t total, uint64_t n_runs)
{
    meter_show(meter, "minimising: %zu of %zu folders written, after %" PRIu64 " runs", done, total,
               n_runs);
}

static int export_all(const struct options *options, const struct triage *triage, struct error *err)
{
    struct export_options export = options->export;
    struct meter meter = {0};

    export.shorten_crash = mending_minimise;
    export.progress = show_export;
    export.context = &meter;
    int failed = export_bugs(triage, &options->triage, &export, err);
    meter_clear(&meter);
    if (!failed)
        cli_note("folders written in %s: %zu", export.path,
                 triage->bugs.count + triage->hangs.count);
    return failed;
}

static int run_triage(int argc, char **argv)
{
    struct options options = {0};
    struct baseline baseline = {0};
    struct triage triage = {0};
    struct error err;

    parse_options(argc, argv, &options);
    options.triage.baseline = options.baseline_path ? &baseline : NULL;
    bool failed =
        (options.baseline_path && baseline_read(options.baseline_path, &baseline, &err)) ||
        (options.export.path && export_prepare(options.export.path, &err)) ||
        triage_and_print(&options, &triage, &err) ||
        (options.export.path && export_all(&options, &triage, &err));
    bool has_found = (options.fails_on_bug && triage_count_new(&triage.bugs)) ||
                     (options.fails_on_hang && triage_count_new(&triage.hangs));
    triage_free(&triage);
    baseline_free(&baseline);
    run_options_free(&options.run);
    return failed ? cli_fail(&err) : has_found ? EXIT_BUG_FOUND : 0;
}

const struct command triage_command = {
    .name = "triage",
    .summary = "group a campaign's crashes into bugs, each with a stack",
    .help = help,
    .run = run_triage,
};
