#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/array.h"
#include "base/file.h"
#include "base/text.h"
#include "cli/commands.h"
#include "decoder/decoder.h"

#define MAX_TRACE_SIZE ((size_t)2 << 30)

static const char help[] =
    "usage: ptortoise decode --elf FILE[@BIAS]... [OPTIONS] TRACE\n"
    "\n"
    "Decodes a file of raw Intel PT packets. Prints one line for each edge, 0xSRC 0xDST COUNT,\n"
    "with run-time addresses, and a summary on standard error.\n"
    "\n"
    "  --elf FILE[@BIAS]     code that ran; BIAS is added to its addresses (repeatable)\n"
    "  --range LO-HI         an address filter that the recording was made with; HI is past\n"
    "                        its last byte (up to 4)\n"
    "  --cpu FAMILY/MODEL[/STEPPING]\n"
    "                        the Intel CPU that recorded it, for its errata, such as 6/94\n"
    "  --engine fast|libipt  the cache in front of libipt (default), or libipt alone\n"
    "  --repeat N            decode N times, for timing; the counts are those of one\n"
    "\n"
    "Numbers are decimal, or hexadecimal after 0x. A damaged trace still prints the edges that\n"
    "it has and exits with 0; a trace without any is an error.\n"
    "\n"
    "example:\n"
    "  ptortoise decode --elf /usr/bin/readelf@0x555555554000 trace.pt\n";

struct elf_option {
    char *path;
    uint64_t bias;
};

struct options {
    ARRAY(struct elf_option) elves; /* the index is the module's id */
    struct address_range ranges[DECODER_MAX_FILTERS];
    struct decoder_config config;
    enum engine engine;
    uint64_t repeat;
    const char *trace_path;
};

struct line {
    uint64_t src, dst, count;
};

/* Reads numbers between separators. Returns how many there are, or 0 if `text` is anything else. */
static size_t split_numbers(const char *text, const char *separator, uint64_t *values, size_t most)
{
    char *copy = mem_strdup(text), *rest = copy;
    size_t count = 0;
    bool valid = true;

    while (valid && rest)
        valid = count < most && text_to_u64(strsep(&rest, separator), &values[count++]);
    free(copy);
    return valid ? count : 0;
}

static void add_elf(struct options *options, const char *text)
{
    struct elf_option elf = {mem_strdup(text), 0};
    char *at = strrchr(elf.path, '@');

    /* An '@' that no number follows is part of the name. */
    if (at && text_to_u64(at + 1, &elf.bias))
        *at = '\0';
    array_push(&options->elves, elf);
}

static void add_range(struct options *options, const char *text)
{
    uint64_t bounds[2];

    if (split_numbers(text, "-", bounds, 2) != 2 || bounds[0] >= bounds[1])
        cli_misuse(&decode_command,
                   "--range takes LO-HI with LO below HI, such as 0x400000-0x427000, not '%s'",
                   text);
    if (options->config.n_filters == DECODER_MAX_FILTERS)
        cli_misuse(&decode_command, "--range can be given %d times: no CPU has more filters",
                   DECODER_MAX_FILTERS);
    options->ranges[options->config.n_filters++] = (struct address_range){bounds[0], bounds[1]};
}

static void set_cpu(struct decoder_config *config, const char *text)
{
    uint64_t cpu[3] = {0};

    if (split_numbers(text, "/", cpu, 3) < 2 || cpu[0] > UINT16_MAX || cpu[1] > UINT8_MAX ||
        cpu[2] > UINT8_MAX)
        cli_misuse(
            &decode_command,
            "--cpu takes FAMILY/MODEL[/STEPPING] as in /proc/cpuinfo, such as 6/94, not '%s'",
            text);
    config->cpu_family = (uint16_t)cpu[0];
    config->cpu_model = (uint8_t)cpu[1];
    config->cpu_stepping = (uint8_t)cpu[2];
}

static void parse_options(int argc, char **argv, struct options *options)
{
    enum {
        ELF = 256,
        RANGE,
        CPU,
        ENGINE,
        REPEAT
    };
    static const struct option known[] = {
        {"elf", required_argument, NULL, ELF},       {"range", required_argument, NULL, RANGE},
        {"cpu", required_argument, NULL, CPU},       {"engine", required_argument, NULL, ENGINE},
        {"repeat", required_argument, NULL, REPEAT}, {0},
    };
    const struct command *command = &decode_command;

    for (int option; (option = cli_next_option(command, argc, argv, "", known)) != -1;) {
        if (option == ELF)
            add_elf(options, optarg);
        else if (option == RANGE)
            add_range(options, optarg);
        else if (option == CPU)
            set_cpu(&options->config, optarg);
        else if (option == ENGINE)
            options->engine = (enum engine)cli_choice(command, "--engine", optarg, "fast|libipt");
        else
            options->repeat = cli_number(command, "--repeat", optarg, 1, UINT32_MAX);
    }
    if (argc - optind != 1)
        cli_misuse(command, "decode takes one trace file");
    if (options->elves.count == 0)
        cli_misuse(command, "packets say little without the code that ran: name it with --elf");
    options->trace_path = argv[optind];
}

static int place_modules(const struct options *options, struct edge_table *table,
                         struct decoder *decoder, struct error *err)
{
    for (size_t i = 0; i < options->elves.count; i++) {
        const struct elf_option *elf = &options->elves.items[i];
        struct image *image = NULL;

        if (image_open(elf->path, &image, err))
            return errno == ENOENT && strchr(elf->path, '@')
                       ? error_remedy(err, "a BIAS is one number, such as @0x555555554000")
                       : -1;
        if (decoder_place(decoder, edge_table_add_module(table, image), elf->bias, true, err))
            return error_remedy(err, "give each file once, with the address at which it was "
                                     "loaded: --elf FILE@BIAS");
    }
    return 0;
}

static int read_trace(const char *path, struct bytes *trace, struct error *err)
{
    if (file_read(path, MAX_TRACE_SIZE, trace, err))
        return errno == EFBIG ? error_remedy(err, "split it: each part decodes from its first PSB")
                              : -1;
    if (trace->size >= 8 && memcmp(trace->data, "PERFILE2", 8) == 0) {
        error_set(err, "%s is a perf.data file, with perf's records among the packets", path);
        return error_remedy(err, "libipt's script/perf-read-aux.bash extracts the raw packets");
    }
    return 0;
}

static int compare_lines(const void *left, const void *right)
{
    const struct line *a = left, *b = right;

    if (a->src != b->src)
        return a->src < b->src ? -1 : 1;
    return (a->dst > b->dst) - (a->dst < b->dst);
}

/* Returns how many edges it printed, and adds up their counts. */
static size_t print_edges(const struct options *options, const struct edge_table *table,
                          const struct hits *hits, uint64_t *transfers)
{
    struct line *lines = mem_alloc(hits->n_touched, sizeof(*lines));
    const struct elf_option *elves = options->elves.items;
    size_t count = 0;

    for (size_t i = 0; i < hits->n_touched; i++) {
        const struct edge *edge = edge_table_get(table, hits->touched[i]);
        if (edge->src_module != MODULE_UNTRACED)
            lines[count++] = (struct line){edge->src_vaddr + elves[edge->src_module].bias,
                                           edge->dst_vaddr + elves[edge->dst_module].bias,
                                           hits->count[hits->touched[i]]};
    }
    qsort(lines, count, sizeof(*lines), compare_lines);
    for (size_t i = 0; i < count; i++) {
        printf("0x%" PRIx64 " 0x%" PRIx64 " %" PRIu64 "\n", lines[i].src, lines[i].dst,
               lines[i].count);
        *transfers += lines[i].count;
    }
    free(lines);
    return count;
}

static int explain_no_edges(const char *path, size_t size, const struct verdict *verdict,
                            struct error *err)
{
    if (verdict->skipped == size) {
        error_set(err, "%s %s", path,
                  size ? "has no PSB packet, where decoding could start" : "is empty");
        return error_remedy(err, "give a file of raw Intel PT packets, such as `ptortoise trace "
                                 "--save-trace DIR` writes");
    }
    if (verdict->unplaced > 0) {
        error_set(err, "%s has no edges in the given code: it runs at 0x%" PRIx64, path,
                  verdict->first_unplaced_ip);
        return error_remedy(err, "name the file that was loaded there with --elf FILE@BIAS;\n"
                                 "for a PIE or a library, BIAS is its first address in "
                                 "/proc/PID/maps");
    }
    if (verdict->errors > 0) {
        error_set(err, "%s has no edges: at offset %" PRIu64 ", %s", path,
                  verdict->first_error_offset, verdict->first_error);
        return error_remedy(err, "check that each --elf is the very file that ran, and its BIAS");
    }
    error_set(err, "%s has no edges: no branch was traced", path);
    return error_remedy(err, "record with branch tracing on, and with an address filter that "
                             "covers code that runs");
}

static void print_damage(const struct verdict *verdict)
{
    if (verdict->skipped > 0)
        cli_note("decoding began at the first PSB, at offset %" PRIu64, verdict->skipped);
    if (verdict->quality == TRACE_TRUNCATED)
        cli_warn("the trace ends inside a packet");
    if (verdict->overflows > 0)
        cli_warn("the CPU dropped packets, so some edges may be missing");
    if (verdict->errors > 0)
        cli_warn("after each error, edges are missing up to the next PSB; the first is at offset "
                 "%" PRIu64 ": %s",
                 verdict->first_error_offset, verdict->first_error);
    if (verdict->unplaced > 0)
        cli_note("no --elf covers 0x%" PRIx64 ": add the file that was loaded there (the loader, a "
                 "library, the vDSO) as --elf FILE@BIAS",
                 verdict->first_unplaced_ip);
    if (verdict->errors > verdict->unplaced)
        cli_note("check that each --elf is the very file that ran, and its BIAS; --range and --cpu "
                 "let the decoder allow for the CPU's errata");
}

static int decode(const struct options *options, const struct edge_table *table,
                  struct decoder *decoder, const struct bytes *trace, struct error *err)
{
    struct verdict verdict = {0};
    struct hits hits = {0};
    uint64_t transfers = 0;

    for (uint64_t i = 0; i < options->repeat; i++) {
        hits_clear(&hits);
        verdict = decoder_run(decoder, options->engine, trace->data, trace->size, &hits);
    }
    size_t n_edges = print_edges(options, table, &hits, &transfers);
    hits_free(&hits);
    if (n_edges == 0)
        return explain_no_edges(options->trace_path, trace->size, &verdict, err);

    const char *engine = options->engine == ENGINE_LIBIPT ? "libipt"
                         : decoder_fallbacks(decoder) > 0 ? "fast and libipt"
                                                          : "fast";
    fflush(stdout); /* so that the summary comes last where both streams meet */
    fprintf(stderr,
            "verdict: %s, bytes: %zu, edges: %zu, transfers: %" PRIu64 ", overflows: %" PRIu32
            ", errors: %" PRIu32 ", engine: %s\n",
            trace_quality_name(verdict.quality), trace->size, n_edges, transfers, verdict.overflows,
            verdict.errors, engine);
    print_damage(&verdict);
    return 0;
}

static int run(int argc, char **argv)
{
    struct options options = {.engine = ENGINE_FAST, .repeat = 1};
    struct risky_list *risky = NULL;
    struct bytes trace = {0};
    struct error err;

    options.config.filters = options.ranges;
    parse_options(argc, argv, &options);
    bool failed = risky_list_load(NULL, &risky, &err) != 0;
    struct edge_table *table = edge_table_create(risky);
    struct decoder *decoder = decoder_create(table, &options.config);

    failed = failed || place_modules(&options, table, decoder, &err) ||
             read_trace(options.trace_path, &trace, &err) ||
             decode(&options, table, decoder, &trace, &err);

    free(trace.data);
    decoder_free(decoder);
    edge_table_free(table);
    risky_list_free(risky);
    for (size_t i = 0; i < options.elves.count; i++)
        free(options.elves.items[i].path);
    array_free(&options.elves);
    return failed ? cli_fail(&err) : 0;
}

const struct command decode_command = {
    .name = "decode",
    .summary = "turn a file of Intel PT packets into edge counts",
    .help = help,
    .run = run,
};
