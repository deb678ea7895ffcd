/* What the commands share: their table, and how they read options and report. */
#ifndef CLI_CLI_H
#define CLI_CLI_H

#include <getopt.h>
#include <jansson.h>
#include <stdint.h>

#include "base/error.h"

struct command {
    const char *name;
    const char *summary; /* one line */
    const char *help;    /* usage, options and an example */
    /* argv[0] is the command's name. Returns the exit code. */
    int (*run)(int argc, char **argv);
};

/* Prints the cause and the remedy on standard error. Returns 1, the exit code for our errors. */
int cli_fail(const struct error *err);
/* One line on standard error, after "note: " or "warning: ". */
void cli_note(const char *format, ...) __attribute__((format(printf, 1, 2)));
void cli_warn(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Prints a document on standard output, and releases it. */
void cli_print_json(json_t *document);

/* Says what is wrong with the command line, points to --help and exits with 1. */
_Noreturn void cli_misuse(const struct command *command, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/*
 * getopt_long that answers -h and --help and refuses bad options itself. Start `short_options`
 * with '+' to stop at the first argument that is no option, as a target's command line needs.
 */
int cli_next_option(const struct command *command, int argc, char **argv, const char *short_options,
                    const struct option *long_options);

/* An option's value as a number in [least, most]; anything else is a misuse. */
uint64_t cli_number(const struct command *command, const char *option, const char *text,
                    uint64_t least, uint64_t most);
/* The position of `text` in `choices`, such as "auto|pt|soft"; anything else is a misuse. */
unsigned cli_choice(const struct command *command, const char *option, const char *text,
                    const char *choices);

#endif
