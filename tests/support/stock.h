/* The stock Debian programs of tests/stock/commands.txt, each with an input. */
#ifndef TESTS_SUPPORT_STOCK_H
#define TESTS_SUPPORT_STOCK_H

#include <stddef.h>

#define MAX_STOCK_COMMANDS 64
#define MAX_STOCK_WORDS 12

struct stock_command {
    const char *folder;              /* where it runs, and where the input lies */
    const char *input;               /* a file name */
    char *argv[MAX_STOCK_WORDS + 1]; /* with @@, or the input is standard input */
};

/* Makes the inputs in a scratch folder on the first call. */
const struct stock_command *stock_commands(size_t *count);

/* The command for sh, with `input_word` for @@. */
const char *stock_quoted(const struct stock_command *command, const char *input_word);

#endif
