#include "triage/last_words.h"

#include <ctype.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

#include "base/hash.h"
#include "base/memory.h"

#define EXIT_CANNOT_EXECUTE 126
#define EXIT_NOT_FOUND 127
/* A report is written within so many frames of the abort. */
#define MAX_REPORTING_FRAMES 24

struct phrase {
    const char *words;
    enum crash_kind kind;
};

static bool classify(const struct phrase *phrases, size_t count, struct crash *crash)
{
    for (size_t i = 0; i < count; i++) {
        if (strstr(crash->message, phrases[i].words)) {
            crash->kind = phrases[i].kind;
            return true;
        }
    }
    return false;
}

static void take_line(const char *line, struct crash *crash)
{
    snprintf(crash->message, sizeof(crash->message), "%.*s", (int)strcspn(line, "\n"), line);
}

static const char *start_of_line(const char *text, const char *within)
{
    while (within > text && within[-1] != '\n')
        within--;
    return within;
}

/* A frame is "#N ... (MODULE+0xOFFSET)", with an offset one short of a return address. */
static bool read_frame(const char *line, struct crash *crash, struct site *out)
{
    char copy[PATH_MAX];

    snprintf(copy, sizeof(copy), "%.*s", (int)strcspn(line, "\n"), line);
    char *offset = strstr(copy, "+0x"),
         *module = offset ? memrchr(copy, '(', (size_t)(offset - copy)) : NULL;
    if (copy[strspn(copy, " ")] != '#' || !module)
        return false;
    *offset = '\0';
    *out = (struct site){.module = crash ? crash_module(crash, module + 1) : NO_MODULE,
                         .is_caller = true,
                         .vaddr = strtoull(offset + 1, NULL, 16) + 1};
    return true;
}

static void take_stack(const char *frames, struct crash *crash)
{
    struct sites *stack = &crash->stack;

    for (const char *line = frames;
         line && stack->count < MAX_FRAMES && read_frame(line, crash, &stack->of[stack->count]);) {
        stack->count++;
        line = strchr(line, '\n');
        line += line != NULL;
    }
    stack->of[0].is_run_time = crash->kind == CRASH_MEMORY_LEAK; /* its malloc */
}

/* Versions differ in whether the first frame is one short too. */
static bool mark_frames_inside(const char *line, struct sites *stack)
{
    struct site reported;

    if (!read_frame(line, NULL, &reported))
        return false;
    for (size_t i = 0; i < MIN(stack->count, MAX_REPORTING_FRAMES); i++) {
        if (reported.vaddr - stack->of[i].vaddr > 1)
            continue;
        while (i-- > 0)
            stack->of[i].is_run_time = true;
        return true;
    }
    return false;
}

/* An interceptor reports an address of its own that is on no stack, and then its caller. */
static void mark_reporting_frames(const char *frames, struct crash *crash)
{
    const char *second = strchr(frames, '\n');

    if (!mark_frames_inside(frames, &crash->stack) && second)
        mark_frames_inside(second + 1, &crash->stack);
}

void last_words_read_report(const char *report, struct crash *crash)
{
    static const struct phrase phrases[] = {
        {"heap-buffer-overflow", CRASH_HEAP_OVERFLOW},
        {"buffer-overflow", CRASH_BUFFER_OVERFLOW},
        {"buffer-underflow", CRASH_BUFFER_OVERFLOW},
        {"use-after-", CRASH_USE_AFTER_FREE},
        {"double-free", CRASH_DOUBLE_FREE},
        {"not malloc()-ed", CRASH_INVALID_FREE},
        {"-mismatch", CRASH_INVALID_FREE},
        {"uninitialized", CRASH_UNINITIALISED_VALUE},
        {"runtime error", CRASH_UNDEFINED_BEHAVIOUR},
        {"data race", CRASH_DATA_RACE},
        {"LeakSanitizer", CRASH_MEMORY_LEAK},
    };
    const char *frames = strstr(report, " #0 "), *access = strstr(report, " of size ");

    /* After "==PID==ERROR: ", and before addresses that change with every run. */
    take_line(report[0] == '=' ? strchr(report, ' ') + 1 : report, crash);
    const char *const tails[] = {" on address 0x", " on 0x", " (pid="};
    for (size_t i = 0; i < COUNT_OF(tails); i++)
        if (strstr(crash->message, tails[i]))
            *strstr(crash->message, tails[i]) = '\0';
    crash->is_sanitized = true;
    if (!classify(phrases, COUNT_OF(phrases), crash))
        crash->kind = CRASH_SANITIZER_REPORT;
    if (access && frames && access < frames) {
        crash->access = tolower((unsigned char)access[-1]) == 'e' ? ACCESS_WRITE : ACCESS_READ;
        crash->access_size = (unsigned)strtoul(access + strlen(" of size "), NULL, 10);
    }
    if (frames)
        (crash->stack.count ? mark_reporting_frames : take_stack)(frames, crash);
    if (crash->stack.count == 0 && crash->kind == CRASH_UNDEFINED_BEHAVIOUR)
        crash->source_key =
            hash_bytes(report, (size_t)(strstr(report, ": runtime error") - report));
}

/* All of Rust's panics end in the same code, but each names its line of the source. */
static bool read_panic(const char *text, struct crash *crash)
{
    const char *panic = strstr(text, " panicked at ");
    const char *extension = panic ? strstr(panic, ".rs:") : NULL;

    if (!extension)
        return false;
    const char *start = extension, *end = extension + strcspn(extension, " \n");
    while (start[-1] != ' ')
        start--;
    take_line(panic + 1, crash);
    crash->source_key = hash_bytes(start, (size_t)(end - start));
    return true;
}

void last_words_read_abort(const char *text, struct crash *crash)
{
    static const struct phrase phrases[] = {
        {"Assertion ", CRASH_ASSERTION},
        {"stack smashing", CRASH_STACK_SMASHING},
        {"buffer overflow", CRASH_BUFFER_OVERFLOW},
        {"double free detected", CRASH_DOUBLE_FREE},
        {"invalid pointer", CRASH_INVALID_FREE},
        {"double free or corruption", CRASH_HEAP_CORRUPTION},
        {"corrupted ", CRASH_HEAP_CORRUPTION},
        {"alloc(): ", CRASH_HEAP_CORRUPTION},
        {"free(): ", CRASH_HEAP_CORRUPTION},
        {"terminate called", CRASH_UNCAUGHT_EXCEPTION},
    };
    const char *terminate = strstr(text, "terminate called");

    if (read_panic(text, crash) || crash->signal != SIGABRT)
        return;
    /* The message is the C library's own, if it could be read there. */
    bool is_certain = crash->message[0];
    if (!is_certain && text[0])
        take_line(terminate ? terminate : start_of_line(text, text + strlen(text) - 1), crash);
    if (!classify(phrases, COUNT_OF(phrases), crash) && !is_certain)
        crash->message[0] = '\0';
}

const char *last_words_find_refusal(const char *text, int exit_code)
{
    static const char *const of_loaders[] = {
        "error while loading shared libraries",
        "symbol lookup error",
        "not found (required by",
        "Error loading shared library",
        "Error relocating",
        "runtime does not come first",
    };
    static const char *const of_shells[] = {": not found", "command not found",
                                            "No such file or directory", "Permission denied",
                                            "Exec format error"};
    const char *found = NULL;

    for (size_t i = 0; i < COUNT_OF(of_loaders) && !found; i++)
        found = strstr(text, of_loaders[i]);
    /* A program may say the same of a plugin, and go on. */
    if (exit_code != 1 && exit_code != EXIT_NOT_FOUND)
        found = NULL;
    for (size_t i = 0; i < COUNT_OF(of_shells) && !found; i++)
        if (exit_code == EXIT_NOT_FOUND || exit_code == EXIT_CANNOT_EXECUTE)
            found = strstr(text, of_shells[i]);
    return found ? start_of_line(text, found) : NULL;
}
