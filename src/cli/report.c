#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "cli/commands.h"
#include "cli/meter.h"
#include "report/drcov.h"
#include "report/page.h"
#include "report/queue_replay.h"

#define DEFAULT_PAGE "report.html"

static const char help[] =
    "usage: ptortoise report [-o FILE] [OPTIONS] OUT\n"
    "\n"
    "Writes one HTML file, which needs no network, about a running or finished campaign: its\n"
    "progress, its bugs and their ancestors, coverage by function, and the sensitive code that is\n"
    "one untaken branch away. For that it runs the campaign's program on the saved inputs.\n"
    "\n"
    "  -o FILE                 the page (default: OUT/" DEFAULT_PAGE "); - is standard output\n"
    "  --drcov FILE            also write the reached blocks, for Ghidra, IDA or Binary Ninja\n"
    "  --no-run                run nothing, and show only what the folder holds\n"
    "  --tracer auto|pt|soft   the tracer for those runs (default: auto)\n"
    "\n"
    "example:\n"
    "  ptortoise report -o readelf.html --drcov readelf.drcov out\n";

struct options {
    const char *out_path, *page_path, *drcov_path;
    enum tracer_kind tracer;
    bool runs_nothing;
};

static void parse_options(int argc, char **argv, struct options *options)
{
    enum {
        DRCOV = 256,
        NO_RUN,
        TRACER,
    };
    static const struct option known[] = {
        {"drcov", required_argument, NULL, DRCOV},
        {"no-run", no_argument, NULL, NO_RUN},
        {"tracer", required_argument, NULL, TRACER},
        {0},
    };
    const struct command *command = &report_command;

    for (int option; (option = cli_next_option(command, argc, argv, "o:", known)) != -1;) {
        if (option == 'o')
            options->page_path = optarg;
        else if (option == DRCOV)
            options->drcov_path = optarg;
        else if (option == NO_RUN)
            options->runs_nothing = true;
        else
            options->tracer = cli_choice(command, "--tracer", optarg, "auto|pt|soft");
    }
    if (optind != argc - 1)
        cli_misuse(command, "name one output folder, as it was given to `ptortoise fuzz -o`");
    if (options->drcov_path && options->runs_nothing)
        cli_misuse(command, "--drcov needs the runs that --no-run leaves out");
    if (options->drcov_path && options->page_path &&
        strcmp(options->drcov_path, options->page_path) == 0)
        cli_misuse(command, "-o and --drcov cannot name the same file");
    options->out_path = argv[optind];
}

/* Composed in memory, so that a browser that reloads never sees half of it. */
struct document {
    FILE *out;
    char *text;
    size_t size;
};

static FILE *document_begin(struct document *document)
{
    document->out = mem_stream(&document->text, &document->size);
    return document->out;
}

/* A device, a pipe or a link must not be replaced by a file. */
static int write_in_place(const char *path, const struct document *document, struct error *err)
{
    FILE *file = fopen(path, "we");
    bool written = file && fwrite(document->text, 1, document->size, file) == document->size;

    if ((file && fclose(file)) || !written)
        return error_errno(err, "cannot write %s", path);
    return 0;
}

static int document_save(struct document *document, const char *path, const char *option)
{
    struct error err;
    struct stat st;
    int failed = 0;

    fclose(document->out);
    if (strcmp(path, "-") == 0)
        fwrite(document->text, 1, document->size, stdout);
    else if (lstat(path, &st) == 0 && !S_ISREG(st.st_mode))
        failed = write_in_place(path, document, &err);
    else
        failed = file_write_atomic(path, NULL, document->text, document->size, &err);
    free(document->text);
    if (failed) {
        error_remedy(&err, "name a file that can be written with %s", option);
        return cli_fail(&err);
    }
    if (strcmp(path, "-") != 0)
        cli_note("wrote %s", path);
    return 0;
}

static int save_drcov(const char *path, const struct block_coverage *blocks)
{
    struct document document;
    struct error err;

    if (blocks->modules.count == 0) {
        error_set(&err, "%s is not written: no input of the queue gave any coverage", path);
        error_remedy(&err, "run this where the campaign's program is installed");
        return cli_fail(&err);
    }
    drcov_write(document_begin(&document), blocks);
    return document_save(&document, path, "--drcov");
}

static int save(const struct options *options, const struct history *history,
                const struct first_finds *first_finds, const struct block_coverage *blocks)
{
    char *default_path = mem_printf("%s/" DEFAULT_PAGE, options->out_path);
    struct document page;

    for (size_t i = 0; i < history->notices.count; i++)
        cli_warn("%s", history->notices.items[i]);
    page_write(document_begin(&page), history, first_finds, blocks);
    int code = document_save(&page, options->page_path ? options->page_path : default_path, "-o");
    if (options->drcov_path)
        code |= save_drcov(options->drcov_path, blocks);
    free(default_path);
    return code;
}

static void show_queue_progress(void *meter, size_t done, size_t total)
{
    meter_show(meter, "running queue entry %zu of %zu", done, total);
}

static void show_crash_progress(void *meter, size_t done, size_t total)
{
    meter_show(meter, "running crash file %zu of %zu", done, total);
}

static int report(const struct options *options, struct history *history)
{
    struct meter meter = {0};
    struct triage_options runs = {
        .run.kind = options->tracer, .context = &meter, .stop = meter_catch_interrupt()};
    struct first_finds first_finds = {0};
    struct block_coverage blocks = {0};
    struct error err;

    if (!options->runs_nothing) {
        runs.progress = show_queue_progress;
        queue_replay(history, &runs, &blocks);
        runs.progress = show_crash_progress;
        first_finds_find(history, options->out_path, &runs, &first_finds);
        meter_clear(&meter);
    }
    error_set(&err, "interrupted, so nothing was written");
    error_remedy(&err, "--no-run gives a shorter report at once");
    int code = *runs.stop ? cli_fail(&err) : save(options, history, &first_finds, &blocks);
    first_finds_free(&first_finds);
    block_coverage_free(&blocks);
    return code;
}

static int run(int argc, char **argv)
{
    struct options options = {0};
    struct history history;
    struct error err;

    parse_options(argc, argv, &options);
    int code = history_read(options.out_path, &history, &err) ? cli_fail(&err)
                                                              : report(&options, &history);
    history_free(&history);
    return code;
}

const struct command report_command = {
    .name = "report",
    .summary = "write a page about a campaign: progress, bugs, coverage and what to try next",
    .help = help,
    .run = run,
};
