#include "triage/ticket.h"

#include <string.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/version.h"
#include "triage/describe.h"
#include "triage/script.h"
#include "triage/sources.h"
#include "triage/stall.h"
#include "triage/text.h"

/* After this long, the best input so far stands. Each try at a hang has to be waited for. */
#define MINIMISING_US UINT64_C(180000000)
#define MINIMISING_STALL_US UINT64_C(20000000)
/* A shorter input may loop. It gets this much time, and some times what the crash took. */
#define LEAST_TIMEOUT_MS 250
#define TIMEOUT_FACTOR 5
#define MAX_PROGRAM_SIZE ((size_t)4 << 30)

struct ticket {
    const struct bug *bug;
    const struct triage_options *options;
    ticket_minimiser *shorten_crash;
    const char *folder;
    _Atomic uint64_t *n_runs;
    struct analyzer *analyzer;
    struct graphs graphs;
    struct stalls stalls;
    uint64_t end_us;
    volatile sig_atomic_t is_over;
    struct bytes input;     /* the best so far */
    struct finding finding; /* what it shows, once the minimising is done */
};

static bool is_same_stall(const struct ticket *ticket)
{
    return ticket->finding.seen.outcome == OUTCOME_TIMED_OUT &&
           crash_is_same_bug(&ticket->finding.seen.crash,
                             &ticket->bug->example.finding->seen.crash);
}

static int keeps_bug(void *context, struct bytes candidate, bool *holds, struct error *err)
{
    struct ticket *ticket = context;
    const struct finding *known = ticket->bug->example.finding;

    if (ticket->options->stop && *ticket->options->stop)
        return error_set(err, "interrupted");
    ++*ticket->n_runs;
    ticket->is_over = clock_now_us() > ticket->end_us;
    if (!crash_is_stall(&known->seen.crash))
        return analyzer_repeat(ticket->analyzer, candidate, known, holds, err);
    if (stall_glance(&ticket->stalls, candidate, &ticket->finding, err))
        return -1;
    *holds = is_same_stall(ticket);
    return 0;
}

static bool is_as_bad(const struct ticket *ticket, const struct finding *finding)
{
    const struct bug_example *example = &ticket->bug->example;
    const struct crash *crash = &finding->seen.crash, *known = &example->finding->seen.crash;

    return finding->seen.outcome == OUTCOME_CRASHED && crash_is_same_bug(crash, known) &&
           severity_rate(crash, ticket->input).severity >=
               severity_rate(known, example->input).severity;
}

/* The report must give the offsets and sizes of the input that is sent. */
static int examine_result(struct ticket *ticket, bool *holds, struct error *err)
{
    const struct finding *known = ticket->bug->example.finding;
    struct finding *finding = &ticket->finding;

    if (crash_is_stall(&known->seen.crash)) {
        int result = stall_examine(&ticket->stalls, ticket->input, finding, &(bool){false}, err);
        *holds = is_same_stall(ticket);
        return result;
    }
    if (analyzer_examine(ticket->analyzer, ticket->input, finding, err))
        return -1;
    size_t count = 0;
    const struct finding *more = analyzer_more_findings(ticket->analyzer, &count);
    *holds = is_as_bad(ticket, finding);
    for (size_t i = 0; i < count && !*holds; i++) {
        *holds = is_as_bad(ticket, &more[i]);
        *finding = more[i];
    }
    return 0;
}

static int minimise_crash(struct ticket *ticket, const struct minimiser *minimiser,
                          struct error *err)
{
    uint64_t start_us = clock_now_us();

    if (keeps_bug(ticket, ticket->input, &(bool){false}, err))
        return -1;
    uint64_t wanted_ms = LEAST_TIMEOUT_MS + TIMEOUT_FACTOR * (clock_now_us() - start_us) / 1000;
    unsigned timeout_ms = (unsigned)MIN(wanted_ms, ticket->stalls.timeout_ms);
    analyzer_set_timeout(ticket->analyzer, timeout_ms);
    return ticket->shorten_crash(minimiser, &ticket->input, &ticket->bug->example.source->options,
                                 ticket->analyzer, timeout_ms, err);
}

static int shorten(struct ticket *ticket, struct error *err)
{
    const struct bug_example *example = &ticket->bug->example;
    const struct minimiser minimiser = {
        .test = keeps_bug, .context = ticket, .stop = &ticket->is_over};
    bool is_stall = crash_is_stall(&example->finding->seen.crash), holds = false;

    ticket->end_us = clock_now_us() + (is_stall ? MINIMISING_STALL_US : MINIMISING_US);
    if (is_stall ? minimise(&minimiser, &ticket->input, err)
                 : minimise_crash(ticket, &minimiser, err))
        return -1;
    analyzer_set_timeout(ticket->analyzer, ticket->stalls.timeout_ms);
    if (examine_result(ticket, &holds, err))
        return -1;
    if (!holds) {
        memcpy(ticket->input.data, example->input.data, example->input.size);
        ticket->input.size = example->input.size;
        ticket->finding = *example->finding;
    }
    return 0;
}

static int put_file(const struct ticket *ticket, const char *name, const void *data, size_t size,
                    struct error *err)
{
    char *path = mem_printf("%s/%s", ticket->folder, name);
    int result = file_write_atomic(path, NULL, data, size, err);

    free(path);
    return result;
}

static void put_command_line(FILE *out, const struct target *target)
{
    char *line = mem_strdup("");

    for (char *const *argument = target->argv; *argument; argument++) {
        char *word = text_shell_word(*argument);
        char *longer = mem_printf("%s%s%s", line, line[0] ? " " : "", word);
        free(word);
        free(line);
        line = longer;
    }
    triage_write_row(out, "program", line);
    free(line);
}

static void put_advice(FILE *out, const struct ticket *ticket, const char *input_name)
{
    enum crash_kind kind = ticket->finding.seen.crash.kind;

    fprintf(out,
            "\nA frame is MODULE+ADDRESS, with the address that `objdump -d` shows.\n"
            "`sh reproduce.sh [PROGRAM]` runs the program on `%s` (%zu bytes). `original` is the\n"
            "input as it was found, which shows whether a fix is whole.\n",
            input_name, ticket->input.size);
    if (finding_is_unset(&ticket->finding))
        fputs("The program does not crash, so the script needs valgrind to show the bug.\n", out);
    else if (ticket->finding.is_guarded)
        fputs("The script uses " GUARD_LIBRARY_NAME ", an allocator that checks the use of the\n"
              "heap. A build with -fsanitize=address, or valgrind, should show the same without "
              "it.\n",
              out);
    if (kind == CRASH_HANG)
        fputs("The run may never end; Ctrl-C stops it.\n", out);
    if (kind == CRASH_MEMORY_BLOW_UP)
        fputs("The run may take all memory; `ulimit -v` sets a limit.\n", out);
    fputs("Found with ptortoise " PTORTOISE_VERSION ".\n", out);
}

static int put_report(struct ticket *ticket, const char *input_name, struct error *err)
{
    struct symbols symbols = {0};
    struct bug seen = {0};
    char *text = NULL;
    size_t size;
    FILE *out = mem_stream(&text, &size);

    describe_finding(&symbols, &ticket->finding, &seen);
    struct bug whole = seen;
    whole.fingerprints = ticket->bug->fingerprints;
    whole.places = ticket->bug->places;
    whole.rating = severity_rate(&ticket->finding.seen.crash, ticket->input);
    if (ticket->bug->rating.severity > whole.rating.severity)
        whole.rating = ticket->bug->rating;
    triage_write_report(out, &whole);
    put_command_line(out, &ticket->bug->example.source->options.target);
    put_advice(out, ticket, input_name);
    fclose(out);
    int result = put_file(ticket, "report.txt", text, size, err);
    free(text);
    describe_free_bug(&seen);
    symbols_free(&symbols);
    return result;
}

static int put_executable(const struct ticket *ticket, const char *name, struct bytes content,
                          struct error *err)
{
    char *path = mem_printf("%s/%s", ticket->folder, name);
    int result = put_file(ticket, name, content.data, content.size, err);

    chmod(path, 0755); /* some file systems have no modes */
    free(path);
    return result;
}

/* Does nothing without a `path`. */
static int put_copy(const struct ticket *ticket, const char *name, const char *path,
                    struct error *err)
{
    struct bytes content = {0};
    bool failed = path && (file_read(path, MAX_PROGRAM_SIZE, &content, err) ||
                           put_executable(ticket, name, content, err));

    free(content.data);
    return failed ? -1 : 0;
}

static int put_script(struct ticket *ticket, const char *input_name, struct error *err)
{
    struct reproduction reproduction =
        analyzer_reproduction(ticket->analyzer, &ticket->finding, input_name);
    char *text = script_compose(&reproduction);
    bool failed = put_executable(ticket, "reproduce.sh",
                                 (struct bytes){(uint8_t *)text, strlen(text)}, err) ||
                  put_copy(ticket, GUARD_LIBRARY_NAME, reproduction.library, err) ||
                  put_copy(ticket, GUARDED_COPY_NAME, reproduction.program, err);

    free(text);
    return failed ? -1 : 0;
}

/* Whoever opens the file by hand needs its extension, unless that is an odd one. */
static char *name_input(const struct target *target)
{
    const char *extension = target->input_extension;
    bool is_plain =
        extension && !extension[strspn(extension, "abcdefghijklmnopqrstuvwxyz0123456789."
                                                  "ABCDEFGHIJKLMNOPQRSTUVWXYZ")];

    return is_plain ? mem_printf("input.%s", extension) : mem_strdup("input");
}

int ticket_write(const struct bug *bug, const struct triage_options *options,
                 ticket_minimiser *shorten_crash, const char *folder, _Atomic uint64_t *n_runs,
                 struct error *err)
{
    const struct bug_example *example = &bug->example;
    struct ticket *ticket = mem_alloc(1, sizeof(*ticket));
    char *name = name_input(&example->source->options.target);

    ticket->bug = bug;
    ticket->options = options;
    ticket->shorten_crash = shorten_crash;
    ticket->folder = folder;
    ticket->n_runs = n_runs;
    ticket->analyzer = sources_analyzer(example->source, options);
    ticket->stalls = (struct stalls){ticket->analyzer, &ticket->graphs,
                                     sources_timeout(example->source, options), .depth = 1};
    ticket->input =
        (struct bytes){mem_copy(example->input.data, example->input.size), example->input.size};
    bool failed = shorten(ticket, err) || file_make_dirs(folder, err) ||
                  put_file(ticket, name, ticket->input.data, ticket->input.size, err) ||
                  put_file(ticket, "original", example->input.data, example->input.size, err) ||
                  put_script(ticket, name, err) || put_report(ticket, name, err);
    analyzer_close(ticket->analyzer);
    stalls_free(&ticket->stalls);
    graphs_free(&ticket->graphs);
    free(ticket->input.data);
    free(ticket);
    free(name);
    return failed ? -1 : 0;
}
