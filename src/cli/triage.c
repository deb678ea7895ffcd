#include "triage/triage.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "cli/commands.h"
#include "cli/meter.h"
#include "cli/run_options.h"
#include "triage/json.h"

#define MAX_DEPTH 64
#define SHOWN_FRAMES 12
#define SHOWN_BRANCHES 8
#define SHOWN_UNREPRODUCED 10

static const char help[] =
    "usage: ptortoise triage [--json] OUT\n"
    "       ptortoise triage [--json] [OPTIONS] FOLDER|FILE -- PROGRAM [ARGS]\n"
    "\n"
    "Runs every crash file again and groups them into bugs. OUT is the output folder of a\n"
    "campaign, which may be running. For other files, such as another fuzzer's, give the program.\n"
    "\n"
    "  --json                  write JSON, which also has every input and more frames\n"
    "  --depth N               tell bugs apart by N of the program's own frames (default: 1)\n"
    "\n" RUN_OPTIONS_HELP "\n"
    "example:\n"
    "  ptortoise triage out\n";

struct options {
    struct run_options run;
    struct triage_options triage;
    const char *path;
    bool json;
};

static void parse_options(int argc, char **argv, struct options *options)
{
    enum {
        JSON = OPTION_FIRST_OF_COMMAND,
        DEPTH
    };
    static const struct option known[] = {
        {"json", no_argument, NULL, JSON},
        {"depth", required_argument, NULL, DEPTH},
        RUN_LONG_OPTIONS,
        {0},
    };
    const struct command *command = &triage_command;
    const struct tracer_options *tracer = &options->run.tracer;

    options->run.heap_guard = GUARD_QUEUE;
    for (;;) {
        int option = cli_next_option(command, argc, argv, "+" RUN_SHORT_OPTIONS, known);
        if (option == JSON)
            options->json = true;
        else if (option == DEPTH)
            options->triage.depth = (unsigned)cli_number(command, "--depth", optarg, 1, MAX_DEPTH);
        else if (option != -1)
            run_options_take(command, &options->run, option, optarg);
        else if (optind == argc || strcmp(argv[optind - 1], "--") == 0)
            break;
        else if (options->path)
            cli_misuse(command, "give one folder, and put -- before a program");
        else
            options->path = argv[optind++];
    }
    if (!options->path)
        cli_misuse(command, "no folder: give the one that fuzz had as -o");
    options->run.program_is_optional = true;
    run_options_finish(command, &options->run, argc, argv);
    if (!tracer->target.argv && tracer->n_modules)
        cli_misuse(command,
                   "--module is the campaign's, unless the command ends with -- PROGRAM [ARGS]");
    options->triage.run = *tracer;
    options->triage.timeout_ms = options->run.timeout_ms;
    options->triage.no_guard = options->run.heap_guard == GUARD_OFF;
}

static void put_safely(const char *before, const char *text, const char *after)
{
    char *safe = text_printable(text);

    printf("%s%s%s", before, safe, after);
    free(safe);
}

static const char *plural(size_t count)
{
    return count == 1 ? "" : "s";
}

static void print_stack(const char *title, const struct bug_stack *stack)
{
    for (size_t i = 0; i < MIN(stack->frames.count, SHOWN_FRAMES); i++) {
        printf("  %-12s #%-2zu ", i ? "" : title, i);
        put_safely("", stack->frames.items[i].text, "\n");
    }
    if (stack->frames.count > SHOWN_FRAMES)
        printf("  %-12s ...\n", "");
}

static void print_branches(const struct bug *bug)
{
    size_t first = bug->branches.count - MIN(bug->branches.count, SHOWN_BRANCHES);

    for (size_t i = first; i < bug->branches.count; i++) {
        const struct bug_branch *branch = &bug->branches.items[i];
        printf("  %-12s %-6s ", i > first ? "" : "branches", branch->kind);
        put_safely("", branch->from.text, "");
        put_safely(" -> ", branch->to.text, "\n");
    }
}

static void print_bug(const struct bug *bug, size_t number)
{
    const struct bug_input *smallest = &bug->inputs.items[0];

    printf("bug %zu: %s", number, bug->kind);
    put_safely(" at ", bug->place.text, "\n");
    put_safely("  fault        ", bug->summary, "\n");
    if (bug->instruction)
        printf("  instruction  %s\n", bug->instruction);
    if (bug->has_address)
        printf("  address      0x%" PRIx64 "\n", bug->address);
    printf("  id           %s\n", bug->id);
    printf("  inputs       %zu, with %zu stack%s\n", bug->inputs.count, bug->n_stacks,
           plural(bug->n_stacks));
    put_safely("  smallest     ", smallest->path, "");
    printf(" (%" PRIu64 " byte%s)\n", smallest->size, plural(smallest->size));
    printf("  reproduces   %u of %u times%s\n", bug->n_reproduced, bug->n_tries,
           bug->needs_guard ? ", under the heap guard only" : "");
    print_stack("stack", &bug->stack);
    print_stack("freed", &bug->freed_at);
    print_stack("allocated", &bug->allocated_at);
    print_branches(bug);
    put_safely("  run          ", bug->command, "\n");
    put_safely("  debug        ", bug->gdb_command, "\n\n");
}

static void print_paths(const char *title, const strings *paths)
{
    for (size_t i = 0; i < MIN(paths->count, SHOWN_UNREPRODUCED); i++)
        put_safely(title, paths->items[i], "\n");
}

static void print_text(const struct triage *triage)
{
    const struct {
        const strings *paths;
        const char *title, *summary;
    } others[] = {
        {&triage->unreproduced, "did not crash: ", "did not crash again"},
        {&triage->timed_out, "timed out: ", "timed out (-t gives more time)"},
        {&triage->out_of_memory, "out of memory: ", "ran out of memory (-m gives more)"},
    };
    const char *joint = ", of which";

    for (size_t i = 0; i < triage->bugs.count; i++)
        print_bug(&triage->bugs.items[i], i + 1);
    for (size_t i = 0; i < COUNT_OF(others); i++)
        print_paths(others[i].title, others[i].paths);
    printf("%zu bug%s in %zu crash file%s", triage->bugs.count, plural(triage->bugs.count),
           triage->n_files, plural(triage->n_files));
    for (size_t i = 0; i < COUNT_OF(others); i++) {
        if (others[i].paths->count) {
            printf("%s %zu %s", joint, others[i].paths->count, others[i].summary);
            joint = " and";
        }
    }
    putchar('\n');
}

static void show_progress(void *meter, size_t done, size_t total)
{
    meter_show(meter, "running crash file %zu of %zu", done, total);
}

static int run_triage(int argc, char **argv)
{
    struct options options = {0};
    struct meter meter = {0};
    struct triage triage;
    struct error err;

    parse_options(argc, argv, &options);
    options.triage.progress = show_progress;
    options.triage.context = &meter;
    options.triage.stop = meter_catch_interrupt();
    int failed = triage_folder(options.path, &options.triage, &triage, &err);
    meter_clear(&meter);
    for (size_t i = 0; i < triage.notes.count; i++)
        cli_note("%s", triage.notes.items[i]);
    for (size_t i = 0; i < triage.warnings.count; i++)
        cli_warn("%s", triage.warnings.items[i]);
    if (!failed && options.json)
        cli_print_json(triage_json(&triage));
    else if (!failed)
        print_text(&triage);
    triage_free(&triage);
    run_options_free(&options.run);
    return failed ? cli_fail(&err) : 0;
}

const struct command triage_command = {
    .name = "triage",
    .summary = "group a campaign's crashes into bugs, each with a stack",
    .help = help,
    .run = run_triage,
};
