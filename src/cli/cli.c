#include "cli/cli.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"
#include "cli/suggest.h"

static void print_line(const char *prefix, const char *text)
{
    char *safe = text_printable(text);

    fprintf(stderr, "%s%s\n", prefix, safe);
    free(safe);
}

__attribute__((format(printf, 2, 0))) static void print_formatted(const char *prefix,
                                                                  const char *format, va_list args)
{
    char text[2048];

    vsnprintf(text, sizeof(text), format, args);
    print_line(prefix, text);
}

int cli_fail(const struct error *err)
{
    char *remedy = mem_strdup(err->remedy);
    char *rest = NULL;

    print_line("error: ", err->cause);
    for (char *line = strtok_r(remedy, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest))
        print_line("  ", line);
    free(remedy);
    return 1;
}

void cli_note(const char *format, ...)
{
    va_list args;

    va_start(args, format);
    print_formatted("note: ", format, args);
    va_end(args);
}

void cli_warn(const char *format, ...)
{
    va_list args;

    va_start(args, format);
    print_formatted("warning: ", format, args);
    va_end(args);
}

void cli_print_json(json_t *document)
{
    json_dumpf(document, stdout, JSON_INDENT(1));
    putchar('\n');
    json_decref(document);
}

void cli_misuse(const struct command *command, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    print_formatted("error: ", format, args);
    va_end(args);
    fprintf(stderr, "  `ptortoise %s --help` lists the options, with an example\n", command->name);
    exit(1);
}

/* The options that a command takes. */
struct known_options {
    const struct command *command;
    const char *letters;
    const struct option *words;
};

static bool takes_letter(const struct known_options *known, int letter)
{
    return isalnum((unsigned char)letter) && strchr(known->letters, letter);
}

static const struct option *find_word(const struct known_options *known, const char *text)
{
    size_t length = strcspn(text, "=");

    for (const struct option *word = known->words; word && word->name; word++)
        if (strlen(word->name) == length && strncmp(word->name, text, length) == 0)
            return word;
    return NULL;
}

static _Noreturn void refuse_word(const struct known_options *known, const char *argument)
{
    const struct command *command = known->command;
    char typed[128];
    struct nearest nearest = {.typed = typed};

    snprintf(typed, sizeof(typed), "%.*s", (int)strcspn(argument + 2, "="), argument + 2);
    int letter = (unsigned char)(strlen(typed) == 1 ? typed[0] : suggest_letter_for(typed));
    if (takes_letter(known, letter))
        cli_misuse(command, "%s has no option --%s; did you mean -%c?", command->name, typed,
                   letter);
    suggest_offer(&nearest, "help");
    for (const struct option *word = known->words; word && word->name; word++)
        suggest_offer(&nearest, word->name);
    if (nearest.word)
        cli_misuse(command, "%s has no option --%s; did you mean --%s?", command->name, typed,
                   nearest.word);
    cli_misuse(command, "%s has no option --%s", command->name, typed);
}

static _Noreturn void refuse_letter(const struct known_options *known, int letter)
{
    const struct command *command = known->command;
    const char *advice = suggest_instead_of_afl(letter, strcmp(command->name, "fuzz") == 0);
    int other_case = letter ^ ('a' ^ 'A');

    if (advice && known->letters[0] == '+')
        cli_misuse(command, "-%c is an option of AFL++ that has no meaning here: %s; leave it out",
                   letter, advice);
    if (takes_letter(known, other_case))
        cli_misuse(command, "%s has no option -%c; did you mean -%c?", command->name, letter,
                   other_case);
    cli_misuse(command, "%s has no option -%c", command->name, letter);
}

/* getopt would take `-exec fork` as `-e xec`, and then fuzz a program called fork. */
static void refuse_single_dash(const struct known_options *known, const char *argument)
{
    const struct option *word = argument[0] == '-' ? find_word(known, argument + 1) : NULL;

    if (word)
        cli_misuse(known->command, "%s has no option -%s; did you mean --%s?", known->command->name,
                   word->name, word->name);
}

int cli_next_option(const struct command *command, int argc, char **argv, const char *short_options,
                    const struct option *long_options)
{
    const struct known_options known = {command, short_options, long_options};
    bool in_order = short_options[0] == '+';
    int next = MAX(optind, 1);
    char spec[128];

    while (!in_order && next < argc && argv[next][0] != '-')
        next++;
    const char *argument = next < argc ? argv[next] : "";
    refuse_single_dash(&known, argument);

    /* The colon makes getopt silent and tells a missing value from an unknown option. */
    snprintf(spec, sizeof(spec), "%s:%s", in_order ? "+" : "", short_options + in_order);
    int option = getopt_long(argc, argv, spec, long_options, NULL);
    if (option == ':')
        cli_misuse(command, "%s needs a value", argv[optind - 1]);
    if (option != '?')
        return option;

    if (optopt == 'h' || (optopt == 0 && strcmp(argv[optind - 1], "--help") == 0)) {
        fputs(command->help, stdout);
        exit(0);
    }
    if (optopt == 0)
        refuse_word(&known, argv[optind - 1]);
    if (strncmp(argument, "--", 2) == 0)
        cli_misuse(command, "%s: this option takes no value", argument);
    refuse_letter(&known, optopt);
}

uint64_t cli_number(const struct command *command, const char *option, const char *text,
                    uint64_t least, uint64_t most)
{
    uint64_t value = 0;

    if (!text_to_u64(text, &value) || value < least || value > most)
        cli_misuse(command, "%s takes a whole number from %" PRIu64 " to %" PRIu64 ", not '%s'",
                   option, least, most, text);
    return value;
}

unsigned cli_choice(const struct command *command, const char *option, const char *text,
                    const char *choices)
{
    const char *at = choices;

    for (unsigned index = 0; *at; index++) {
        size_t length = strcspn(at, "|");
        if (length == strlen(text) && memcmp(at, text, length) == 0)
            return index;
        at += length + (at[length] == '|');
    }
    cli_misuse(command, "%s takes %s, not '%s'", option, choices, text);
}
