#include "triage/script.h"

#include <stdio.h>
#include <string.h>

#include "base/file.h"
#include "base/text.h"

/*
 * The command is composed with these for paths, which then become the script's variables. The blank
 * puts any word that holds one into single quotes.
 */
#define STAND_IN "/variable of the script: "

static void put_with_variables(FILE *out, const char *command)
{
    for (const char *mark; (mark = strstr(command, STAND_IN));) {
        const char *name = mark + strlen(STAND_IN);
        size_t length = strspn(name, "abcdefghijklmnopqrstuvwxyz");
        bool opens_word = mark > command + 1 && mark[-1] == '\'' && mark[-2] == ' ';
        bool closes_word = name[length] == '\'';
        fprintf(out, "%.*s%s\"$%.*s\"%s", (int)(mark - command - opens_word), command,
                opens_word ? "" : "'", (int)length, name, closes_word ? "" : "'");
        command = name + length + closes_word;
    }
    fprintf(out, "%s\n", command);
}

static void put_word(FILE *out, const char *before, const char *word, const char *after)
{
    char *text = text_shell_word(word);

    fprintf(out, "%s%s%s", before, text, after);
    free(text);
}

static void put_preamble(FILE *out, const struct reproduction *reproduction)
{
    const struct target *target = reproduction->target;
    char *folder = realpath(target->cwd ? target->cwd : ".", NULL);

    fputs("#!/bin/sh\n"
          "# usage: reproduce.sh [PROGRAM]\n"
          "# Runs the program, or another build of it, on the input beside this script.\n"
          "here=$(CDPATH='' cd -- \"$(dirname -- \"$0\")\" && pwd) || exit\n",
          out);
    put_word(out, "input=$here/", reproduction->input_path, "\n");
    if (reproduction->program)
        fputs("program=$here/" GUARDED_COPY_NAME "\n", out);
    else
        put_word(out, "program=", target->argv[0], "\n");
    fputs("[ $# -eq 0 ] || program=$1\n"
          "case ${1:-/} in /*) ;; */*) program=$PWD/$1 ;; esac\n"
          "work=$(mktemp -d) || exit\n"
          "trap 'rm -rf \"$work\"' EXIT\n"
          "trap exit INT TERM\n",
          out);
    if (reproduction->library)
        fputs("# LD_PRELOAD cannot name a path with a blank in it.\n"
              "guard=$work/" GUARD_LIBRARY_NAME "\n"
              "cp \"$here\"/" GUARD_LIBRARY_NAME " \"$guard\" || exit\n",
              out);
    put_word(out, "cd ", folder ? folder : ".", " 2>/dev/null || cd \"$work\" || exit\n");
    free(folder);
}

/* Some targets need `ptortoise replay`, which lies elsewhere on another machine. */
static const char *put_ptortoise(FILE *out, char **command)
{
    char *self = realpath("/proc/self/exe", NULL),
         *word = text_shell_word(self ? self : "ptortoise");
    char *call = mem_printf(" %s replay ", word);
    const char *at = strstr(*command, call);

    if (at) {
        char *changed = mem_printf("%.*s \"$ptortoise\" replay %s", (int)(at - *command), *command,
                                   at + strlen(call));
        fprintf(out, "ptortoise=%s\n[ -x \"$ptortoise\" ] || ptortoise=ptortoise\n", word);
        free(*command);
        *command = changed;
    }
    free(call);
    free(word);
    free(self);
    return *command;
}

char *script_compose(const struct reproduction *reproduction)
{
    struct reproduction portable = *reproduction;
    struct target target = *reproduction->target;
    size_t n_words = 0, size;
    char *text = NULL;

    while (target.argv[n_words])
        n_words++;
    char **argv = mem_copy(target.argv, (n_words + 1) * sizeof(*argv));
    argv[0] = STAND_IN "program";
    target.argv = argv;
    target.cwd = STAND_IN "folder"; /* there is none such, so the command stays where it is */
    portable.target = &target;
    portable.program = NULL;
    portable.input_path = STAND_IN "input";
    portable.library = reproduction->library ? STAND_IN "guard" : NULL;

    char *command = reproduce_command(&portable);
    FILE *out = mem_stream(&text, &size);
    put_preamble(out, reproduction);
    put_with_variables(out, put_ptortoise(out, &command));
    fclose(out);
    free(command);
    free(argv);
    return text;
}
