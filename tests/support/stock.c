#include "tests/support/stock.h"

#include <string.h>

#include "tests/support/test.h"

const struct stock_command *stock_commands(size_t *count)
{
    static struct stock_command commands[MAX_STOCK_COMMANDS];
    static size_t n_commands;

    if (n_commands == 0) {
        const char *folder = scratch_path("stock");
        struct shell_result made =
            shell("mkdir %s && tests/stock/make-inputs.sh %s", folder, folder);
        if (made.code != 0)
            test_fail("cannot make the inputs (`make test` installs the programs): %s", made.err);
        char *lines = (char *)read_text("tests/stock/commands.txt");
        for (char *line;
             n_commands < MAX_STOCK_COMMANDS && (line = strsep(&lines, "\n")) && *line;) {
            struct stock_command *command = &commands[n_commands++];
            command->folder = folder;
            command->input = strsep(&line, " ");
            for (size_t i = 0; line && i < MAX_STOCK_WORDS; i++)
                command->argv[i] = strsep(&line, " ");
        }
    }
    *count = n_commands;
    return commands;
}

const char *stock_quoted(const struct stock_command *command, const char *input_word)
{
    const char *text = "";

    for (char *const *word = command->argv; *word; word++)
        text = format("%s '%s'", text, strcmp(*word, "@@") == 0 ? input_word : *word);
    return text;
}
