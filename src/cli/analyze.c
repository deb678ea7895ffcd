/* ptortoise analyze: what coverage accounting sees in a program or a library. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "cfg/parsers.h"
#include "cfg/x86/disassembly.h"
#include "cli/commands.h"

#define DEFAULT_TOP 10
#define MAX_SUGGESTIONS 5
/* Graphviz refuses a string of more than 16,384 bytes. */
#define MAX_LISTED_INSTRUCTIONS 60

static const char help[] =
    "usage: ptortoise analyze [--json] [--dot FUNCTION] [--risky FILE] [--top N] ELF\n\n"
    "Finds the functions, blocks, edges and loops of a program or a shared library, and weighs\n"
    "each edge as the fuzzer does. It prints a summary with the heaviest functions, and\n"
    "those that look like parsers, which `fuzz --call` can call.\n\n"
    "  --json          print all functions and edges as JSON instead\n"
    "  --dot FUNCTION  print one function for Graphviz instead; give its name or an address in it\n"
    "  --risky FILE    the functions that func counts, one name or address a line, in place of\n"
    "                  the built-in list\n"
    "  --top N         how many functions the summary lists (default 10)\n\n"
    "example:\n"
    "  ptortoise analyze /usr/bin/readelf\n"
    "  ptortoise analyze --dot main ./parser | dot -Tsvg > main.svg\n";

static const char *const metric_names[METRIC_COUNT] = {"func", "loop", "bb"};
static const char *const edge_kinds[] = {
    [EDGE_FALL] = "fall", [EDGE_NOT_TAKEN] = "not-taken", [EDGE_TAKEN] = "taken",
    [EDGE_JUMP] = "jump", [EDGE_TABLE] = "table",         [EDGE_UNWIND] = "unwind",
    [EDGE_CALL] = "call",
};

struct options {
    const char *path, *risky_path, *function;
    bool json;
    uint64_t top;
};

struct analysis {
    const char *path;
    struct cfg *cfg;
    struct outline *outline;
    struct survey survey;
};

static struct options parse_options(int argc, char **argv)
{
    static const struct option known[] = {
        {"json", no_argument, NULL, 'j'},
        {"dot", required_argument, NULL, 'd'},
        {"risky", required_argument, NULL, 'r'},
        {"top", required_argument, NULL, 't'},
        {0},
    };
    const struct command *self = &analyze_command;
    struct options options = {.top = DEFAULT_TOP};

    for (int option; (option = cli_next_option(self, argc, argv, "", known)) != -1;) {
        if (option == 'j')
            options.json = true;
        else if (option == 'd')
            options.function = optarg;
        else if (option == 'r')
            options.risky_path = optarg;
        else
            options.top = cli_number(self, "--top", optarg, 0, UINT32_MAX);
    }
    if (argc - optind != 1)
        cli_misuse(self, "name one program or shared library");
    if (options.json && options.function)
        cli_misuse(self, "choose either --json or --dot");
    options.path = argv[optind];
    return options;
}

/* Prints a text that the caller has just allocated. */
static void put_and_free(char *text)
{
    fputs(text, stdout);
    free(text);
}

struct ranked {
    double share;
    uint32_t function;
};

static int heaviest_first(const void *left, const void *right)
{
    const struct ranked *a = left;
    const struct ranked *b = right;

    if (a->share != b->share)
        return a->share < b->share ? 1 : -1;
    return compare_u64(a->function, b->function);
}

/* Plain sums would rank by bb alone, so each metric counts by its share of the module's total. */
static void print_heaviest(const struct analysis *analysis, uint64_t top)
{
    const struct survey *survey = &analysis->survey;
    size_t count = analysis->outline->function_count;
    struct ranked *ranks = mem_alloc(count, sizeof(*ranks));

    for (uint32_t i = 0; i < count; i++) {
        ranks[i].function = i;
        for (int m = 0; m < METRIC_COUNT; m++)
            ranks[i].share += (double)survey->functions[i].of[m] / MAX(survey->all.of[m], 1);
    }
    qsort(ranks, count, sizeof(*ranks), heaviest_first);
    for (size_t i = 0; i < MIN(count, top) && ranks[i].share > 0; i++) {
        const struct outline_function *function = &analysis->outline->functions[ranks[i].function];
        const struct totals *totals = &survey->functions[ranks[i].function];
        if (i == 0)
            printf("\nHeaviest functions\n%7s %6s %7s %7s  %-10s  %s\n", "func", "loop", "bb",
                   "blocks", "address", "name");
        printf("%7u %6u %7u %7u  0x%-8" PRIx64 "  ", totals->of[METRIC_FUNC],
               totals->of[METRIC_LOOP], totals->of[METRIC_BB], totals->blocks, function->start);
        put_and_free(text_printable(function->name));
        putchar('\n');
    }
    free(ranks);
}

static void print_parsers(const struct analysis *analysis, uint64_t top)
{
    size_t most = MIN(top, analysis->outline->function_count);
    struct parser_guess *guesses = mem_alloc(most + 1, sizeof(*guesses));
    size_t count = parsers_guess(analysis->outline, &analysis->survey, guesses, most);

    if (count)
        printf("\nLikely parsers, for --call, with the share of all weight that each reaches\n"
               "%7s  %-10s  %s\n",
               "share", "address", "name");
    for (size_t i = 0; i < count; i++) {
        const struct outline_function *function =
            &analysis->outline->functions[guesses[i].function];
        printf("%6.1f%%  0x%-8" PRIx64 "  ", 100 * guesses[i].share, function->start);
        put_and_free(text_printable(function->name));
        putchar('\n');
    }
    free(guesses);
}

static void print_share(const char *name, uint64_t edges, const struct survey *survey,
                        const char *meaning)
{
    printf("  %-4s %9" PRIu64 " %5.1f%%  %s\n", name, edges,
           100.0 * (double)edges / (double)MAX(survey->traced_edges, 1), meaning);
}

static void print_summary(const struct analysis *analysis, uint64_t top)
{
    static const char *const meanings[METRIC_COUNT] = {"lead to a call of a risky function",
                                                       "close a loop", "lead to a memory access"};
    const struct survey *survey = &analysis->survey;

    put_and_free(text_printable(analysis->path));
    printf("\n  %zu functions, %u blocks, %" PRIu64 " edges, %u instructions\n",
           analysis->outline->function_count, survey->all.blocks, survey->traced_edges,
           survey->all.instructions);
    printf("  %u risky calls, %u back edges, %u memory accesses, %zu jump tables\n",
           survey->all.of[METRIC_FUNC], survey->all.of[METRIC_LOOP], survey->all.of[METRIC_BB],
           analysis->cfg->tables.count);
    puts("\nSensitive edges");
    for (int m = 0; m < METRIC_COUNT; m++)
        print_share(metric_names[m], survey->sensitive[m], survey, meanings[m]);
    print_share("all", survey->sensitive_to_any, survey, "do any of these");
    print_parsers(analysis, top);
    print_heaviest(analysis, top);
}

static json_t *address_json(uint64_t vaddr)
{
    return json_sprintf("0x%" PRIx64, vaddr);
}

static void print_json(const struct analysis *analysis)
{
    const struct cfg *cfg = analysis->cfg;
    json_t *functions = json_array(), *edges = json_array();

    for (size_t i = 0; i < analysis->outline->function_count; i++) {
        const struct outline_function *function = &analysis->outline->functions[i];
        const struct totals *totals = &analysis->survey.functions[i];
        json_array_append_new(functions,
                              json_pack("{so so so si si si si}", "name", text_json(function->name),
                                        "start", address_json(function->start), "end",
                                        address_json(function->end), "blocks", totals->blocks,
                                        "func", totals->of[METRIC_FUNC], "loop",
                                        totals->of[METRIC_LOOP], "bb", totals->of[METRIC_BB]));
    }
    for (size_t i = 0; i < cfg->edges.count; i++) {
        const struct cfg_edge *edge = &cfg->edges.items[i];
        const uint16_t *weight = analysis->survey.edge_weights[i].of;
        if (cfg_edge_is_traced(edge))
            json_array_append_new(edges,
                                  json_pack("{so so si si si ss}", "src", address_json(edge->src),
                                            "dst", address_json(edge->dst), "func",
                                            weight[METRIC_FUNC], "loop", weight[METRIC_LOOP], "bb",
                                            weight[METRIC_BB], "kind", edge_kinds[edge->kind]));
    }
    cli_print_json(json_pack("{so sb so so}", "file", text_json(analysis->path), "complete",
                             !cfg->gave_up, "functions", functions, "edges", edges));
}

/* Inside a label's quotes. Graphviz reads backslashes and HTML entities there. */
static void put_dot_text(const char *text)
{
    char *printable = text_printable(text);

    for (const char *at = printable; *at; at++) {
        if (*at == '"' || *at == '\\')
            putchar('\\');
        putchar(*at);
        if (*at == '&')
            fputs("amp;", stdout);
    }
    free(printable);
}

static void put_dot_function(const struct analysis *analysis, uint64_t vaddr)
{
    uint32_t function = outline_function_at(analysis->outline, vaddr);

    if (function == CFG_NONE)
        printf("0x%" PRIx64, vaddr);
    else
        put_dot_text(analysis->outline->functions[function].name);
}

static void print_dot_block(const struct analysis *analysis, uint32_t index)
{
    const struct cfg_block *block = &analysis->cfg->blocks.items[index];
    const struct totals *totals = &analysis->survey.blocks[index];
    char text[INSN_TEXT_SIZE];
    struct insn insn;
    uint64_t at = block->start;

    printf("  \"0x%" PRIx64 "\" [fillcolor=%s, label=\"", block->start,
           totals->of[METRIC_FUNC] ? "mistyrose"
           : totals->of[METRIC_BB] ? "lightyellow"
                                   : "white");
    for (int lines = 0; at < block->end && insn_read(&analysis->cfg->reader, at, &insn); lines++) {
        if (lines < MAX_LISTED_INSTRUCTIONS || at + insn.length == block->end) {
            disassemble_at(analysis->cfg->reader.image, at, text);
            printf("%" PRIx64 "  %s", at, text);
            if (insn.kind == INSN_CALL) {
                fputs("  ; ", stdout);
                put_dot_function(analysis, insn.target);
            }
            fputs("\\l\" +\n    \"", stdout);
        } else if (lines == MAX_LISTED_INSTRUCTIONS) {
            fputs("...\\l", stdout);
        }
        at += insn.length;
    }
    puts("\"];");
}

static void print_dot_edge(const struct analysis *analysis, uint32_t from,
                           const struct cfg_edge *edge)
{
    const struct cfg *cfg = analysis->cfg;
    const uint16_t *weight = analysis->survey.edge_weights[edge - cfg->edges.items].of;

    if (edge->block == CFG_NONE ||
        cfg_block_function(cfg, edge->block) != cfg_block_function(cfg, from)) {
        printf("  \"0x%" PRIx64 "\" [shape=ellipse, label=\"", edge->dst);
        put_dot_function(analysis, edge->dst);
        puts("\"];");
    }
    printf("  \"0x%" PRIx64 "\" -> \"0x%" PRIx64 "\" [label=\"", cfg->blocks.items[from].start,
           edge->dst);
    for (int m = 0; m < METRIC_COUNT; m++)
        if (weight[m])
            printf(" %s %u", metric_names[m], weight[m]);
    printf("\"%s%s];\n", edge->back ? ", color=blue, penwidth=2" : "",
           cfg_edge_is_traced(edge) ? "" : ", style=dashed");
}

static int refuse_function(const struct analysis *analysis, const char *wanted, struct error *err)
{
    const struct outline *outline = analysis->outline;
    int found = 0;

    error_set(err, "%s has no function '%s'", analysis->path, wanted);
    error_remedy(err, "give a name or an address (0x...) from `ptortoise analyze --json`;\n"
                      "a stripped program has few names");
    for (size_t i = 0; i < outline->function_count && found < MAX_SUGGESTIONS; i++)
        if (strstr(outline->functions[i].name, wanted))
            error_remedy(err, "%s%s %.150s", err->remedy,
                         found++ ? "," : "\nsimilar names:", outline->functions[i].name);
    return -1;
}

static int print_dot(const struct analysis *analysis, const char *wanted, struct error *err)
{
    uint32_t index = outline_function_named(analysis->outline, wanted);
    uint64_t vaddr = 0;

    if (index == CFG_NONE && text_to_u64(wanted, &vaddr))
        index = outline_function_at(analysis->outline, vaddr);
    if (index == CFG_NONE)
        return refuse_function(analysis, wanted, err);

    const struct outline_function *function = &analysis->outline->functions[index];
    fputs("digraph cfg {\n  labelloc=t; label=\"", stdout);
    put_dot_text(function->name);
    puts("\";\n  node [shape=box, style=filled, fontname=monospace];");
    for (uint32_t i = 0; i < function->block_count; i++) {
        size_t count = 0;
        const struct cfg_edge *edges = cfg_successors(analysis->cfg, function->blocks[i], &count);
        print_dot_block(analysis, function->blocks[i]);
        for (size_t e = 0; e < count; e++)
            if (edges[e].kind != EDGE_CALL)
                print_dot_edge(analysis, function->blocks[i], &edges[e]);
    }
    puts("}");
    return 0;
}

static int analyse(const struct options *options, struct cfg *cfg, struct error *err)
{
    struct analysis analysis = {options->path, cfg, .outline = outline_build(cfg)};
    int result = 0;

    if (cfg_lacks_names(cfg))
        cli_warn("this file names no function, so func counts only inlined copies; list the "
                 "addresses of memcpy, malloc and the like with --risky FILE");
    if (cfg->gave_up)
        cli_warn("the analysis stopped at its limit, so some code is missing; a campaign weighs "
                 "that code when it runs");
    survey_take(&analysis.survey, cfg, analysis.outline);
    if (options->function)
        result = print_dot(&analysis, options->function, err);
    else if (options->json)
        print_json(&analysis);
    else
        print_summary(&analysis, options->top);
    survey_free(&analysis.survey);
    outline_free(analysis.outline);
    return result;
}

static int run(int argc, char **argv)
{
    struct options options = parse_options(argc, argv);
    struct risky_list *risky = NULL;
    struct image *image = NULL;
    struct error err;
    bool failed =
        risky_list_load(options.risky_path, &risky, &err) || image_open(options.path, &image, &err);

    if (!failed) {
        struct cfg *cfg = cfg_build(image, risky);
        failed = analyse(&options, cfg, &err) != 0;
        cfg_free(cfg);
    }
    image_close(image);
    risky_list_free(risky);
    return failed ? cli_fail(&err) : 0;
}

const struct command analyze_command = {
    .name = "analyze",
    .summary = "show a program's functions, loops and edge weights",
    .help = help,
    .run = run,
};
