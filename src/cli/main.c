#include <stdio.h>
#include <string.h>

#include "base/version.h"
#include "cli/commands.h"
#include "cli/suggest.h"

static const struct command *const commands[] = {
    &fuzz_command,   &triage_command,  &replay_command,  &tmin_command,
    &cmin_command,   &report_command,  &compare_command, &trace_command,
    &decode_command, &analyze_command, &doctor_command,  NULL,
};

static void print_usage(FILE *out)
{
    fputs("ptortoise fuzzes Linux x86-64 programs that nobody recompiled.\n\n"
          "usage: ptortoise COMMAND [OPTIONS]\n\n",
          out);
    for (size_t i = 0; commands[i]; i++)
        fprintf(out, "  %-9s %s\n", commands[i]->name, commands[i]->summary);
    fputs("\n`ptortoise COMMAND --help` lists a command's options, with an example.\n", out);
}

static int refuse_command(const char *name)
{
    struct nearest nearest = {.typed = name};
    struct error err;

    suggest_offer(&nearest, "--help");
    suggest_offer(&nearest, "--version");
    for (size_t i = 0; commands[i]; i++)
        suggest_offer(&nearest, commands[i]->name);
    const char *meant = suggest_command_for(name) ? suggest_command_for(name) : nearest.word;
    if (meant)
        error_set(&err, "'%s' is not a command; did you mean %s?", name, meant);
    else if (name[0] == '-')
        error_set(&err, "'%s' is not a command; options follow one, as in `ptortoise fuzz %s`",
                  name, name);
    else
        error_set(&err, "'%s' is not a command", name);
    error_remedy(&err, "`ptortoise --help` lists the commands");
    return cli_fail(&err);
}

static int dispatch(int argc, char **argv)
{
    bool wants_help = strcmp(argv[0], "--help") == 0 || strcmp(argv[0], "-h") == 0 ||
                      strcmp(argv[0], "help") == 0;

    if (wants_help && argc == 1) {
        print_usage(stdout);
        return 0;
    }
    if (strcmp(argv[0], "--version") == 0) {
        puts("ptortoise " PTORTOISE_VERSION);
        return 0;
    }
    for (size_t i = 0; commands[i]; i++) {
        if (strcmp(argv[wants_help], commands[i]->name) != 0)
            continue;
        if (!wants_help)
            return commands[i]->run(argc, argv);
        fputs(commands[i]->help, stdout);
        return 0;
    }
    return refuse_command(argv[wants_help]);
}

int main(int argc, char **argv)
{
    struct error err;

    if (argc < 2) {
        print_usage(stderr);
        return 1;
    }
    int code = dispatch(argc - 1, argv + 1);
    if (fflush(stdout) || ferror(stdout)) {
        error_errno(&err, "cannot write to standard output");
        return cli_fail(&err);
    }
    return code;
}
