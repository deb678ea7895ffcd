#include "triage/commands.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/personality.h>

#include "base/file.h"
#include "base/text.h"
#include "guard/setting.h"
#include "target/environment.h"
#include "target/program.h"

/* gdb stops whenever any process exits. This goes on until one gets a signal, or none is left. */
static const char follow_children[] =
    "'set detach-on-fork off' 'set schedule-multiple on' 'set print inferior-events off' run "
    "'while $_thread == 0' 'inferior 1' continue end";

static void put_word(FILE *out, const char *before, const char *word, const char *after)
{
    char *text = text_shell_word(word);

    fprintf(out, "%s%s%s", before, text, after);
    free(text);
}

/* The copy's path as the shell is to read it. $t is a new folder. */
static char *copy_path(const struct target *target)
{
    if (target->input_path)
        return text_shell_word(target->input_path);
    bool has_extension = target->input_extension && target_names_input(target);
    char *name = mem_printf("/input%s%s", has_extension ? "." : "",
                            has_extension ? target->input_extension : "");
    char *word = text_shell_word(name), *path = mem_printf("\"$t\"%s", word);
    free(word);
    free(name);
    return path;
}

static void put_preparation(FILE *out, const struct reproduction *reproduction, const char *copy)
{
    const struct target *target = reproduction->target;
    char *input = file_absolute(reproduction->input_path, NULL),
         *folder = realpath(target->cwd ? target->cwd : ".", NULL);

    put_word(out, "cd ", folder ? folder : ".", " && t=$(mktemp -d) && ");
    if (target->input_path)
        fprintf(
            out,
            "f=%s && { [ ! -e \"$f\" ] || mv -- \"$f\" \"$t\"/saved; } && trap 'rm -f -- \"$f\"; "
            "[ ! -e \"$t\"/saved ] || mv -- \"$t\"/saved \"$f\" && rm -rf \"$t\"' EXIT",
            copy);
    else
        fputs("trap 'rm -rf \"$t\"' EXIT", out);
    put_word(out, " && trap exit INT && cp -- ", input, " ");
    fprintf(out, "%s && ", copy);
    free(folder);
    free(input);
}

static void put_arguments(FILE *out, const struct target *target, const char *copy)
{
    for (char *const *argument = target->argv + 1; *argument; argument++) {
        const char *rest = *argument;
        fputc(' ', out);
        for (const char *mark; (mark = strstr(rest, "@@")); rest = mark + 2) {
            char *before = mem_printf("%.*s", (int)(mark - rest), rest);
            if (before[0])
                put_word(out, "", before, "");
            fputs(copy, out);
            free(before);
        }
        if (rest[0] || rest == *argument)
            put_word(out, "", rest, "");
    }
    if (!target->input_path && !target_names_input(target))
        fprintf(out, " <%s", copy);
}

/* Text that is written with stdio, and then the caller's to free. */
struct draft {
    FILE *out;
    char *text;
    size_t size;
};

static FILE *begin(struct draft *draft)
{
    draft->out = mem_stream(&draft->text, &draft->size);
    return draft->out;
}

static char *finish(struct draft *draft)
{
    fclose(draft->out);
    return draft->text;
}

/* "env NAME=VALUE... ", or nothing. With `for_replay`, ptortoise itself gets no preload. */
static char *compose_environment(const struct reproduction *reproduction, bool for_replay)
{
    strings settings =
        environment_for(reproduction->target,
                        (struct environment_options){.preload = reproduction->library,
                                                     .omit_run_times = !reproduction->is_sanitized,
                                                     .for_people = true});
    struct draft draft;

    if (reproduction->library) {
        char *setting = guard_setting_text(&reproduction->setting);
        array_push(&settings, mem_printf(GUARD_VARIABLE "=%s", setting));
        free(setting);
    }
    begin(&draft);
    fputs(settings.count ? "env " : "", draft.out);
    for (size_t i = 0; i < settings.count; i++) {
        bool is_renamed =
            for_replay && strstr(settings.items[i], "LD_PRELOAD=") == settings.items[i];
        put_word(draft.out, is_renamed ? "AFL" : "",
                 settings.items[i] + (is_renamed ? strlen("LD") : 0), " ");
    }
    strings_free(&settings);
    return finish(&draft);
}

/* The flag is this process's own, and counts only at exec. */
static bool can_fix_addresses(void)
{
    unsigned long before = (unsigned long)personality(0xffffffff);

    return personality(before | ADDR_NO_RANDOMIZE) >= 0 && personality(before) >= 0;
}

static void put_run(FILE *out, const struct reproduction *reproduction, const char *variables,
                    const char *copy)
{
    const struct target *target = reproduction->target;

    if (target->memory_limit_mb && !reproduction->library)
        fprintf(out, "ulimit -v %" PRIu64 " && ", target->memory_limit_mb << 10);
    /* Where a wild pointer lands depends on where things lie. */
    fputs(can_fix_addresses() ? "setarch -R " : "", out);
    fprintf(out, "%s%s", variables,
            reproduction->is_silent ? "valgrind -q --error-exitcode=1 --track-origins=yes " : "");
    put_word(out, "", reproduction->program ? reproduction->program : target->argv[0], "");
    put_arguments(out, target, copy);
}

/* gdb hands its arguments to a shell, which finds $t in its environment. It cannot load a script.
 */
static void put_debug(FILE *out, const struct reproduction *reproduction, const char *variables,
                      const char *copy)
{
    const struct target *target = reproduction->target;
    char *program = NULL;
    struct error absent;
    struct draft draft;

    if (program_find(reproduction->program ? reproduction->program : target->argv[0], &program,
                     &absent))
        program = mem_strdup(target->argv[0]);
    char **words = program_command(program);
    fputs("set args", begin(&draft));
    for (size_t i = 1; words[i]; i++)
        put_word(draft.out, " ", words[i], "");
    put_arguments(draft.out, target, copy);
    char *arguments = finish(&draft), *wrapper = mem_printf("set exec-wrapper %s", variables);

    fputs("export t && ", out);
    if (reproduction->has_forked)
        fprintf(out, "printf '%%s\\n' %s >\"$t\"/gdb && ", follow_children);
    fputs("gdb -q", out);
    if (variables[0])
        put_word(out, " -ex ", wrapper, "");
    put_word(out, " -ex ", arguments, reproduction->has_forked ? " -x \"$t\"/gdb " : " -ex run ");
    put_word(out, "", words[0], "");
    for (size_t i = 0; words[i]; i++)
        free(words[i]);
    free(words);
    free(wrapper);
    free(arguments);
    free(program);
}

static void put_option(FILE *out, const char *option, const char *value)
{
    if (value)
        put_word(out, option, value, "");
}

static void put_replay_options(FILE *out, const struct target *target)
{
    put_option(out, " --call ", target->call);
    put_option(out, " --socket ", target->socket);
    put_option(out, " --sysroot ", target->sysroot);
    put_option(out, " -f ", target->input_path);
    put_option(out, " -e ", target->input_extension);
    for (const char *const *path = target->writable; path && *path; path++)
        put_option(out, " --writable ", *path);
    fputs(target->unconfined ? " --no-sandbox" : "", out);
    fputs(target->no_memory_limit ? " -m none" : "", out);
}

/* For a target that only ptortoise can start, or give its input. */
static char *compose_replay(const struct reproduction *reproduction, bool in_gdb)
{
    const struct target *target = reproduction->target;
    const char *exit_code = target_variable(target, "AFL_CRASH_EXITCODE");
    char *variables = compose_environment(reproduction, true);
    char *input = file_absolute(reproduction->input_path, NULL),
         *self = realpath("/proc/self/exe", NULL),
         *folder = realpath(target->cwd ? target->cwd : ".", NULL);
    struct draft draft;

    put_word(begin(&draft), "(cd ", folder ? folder : ".", " && ");
    if (exit_code)
        put_word(draft.out, "AFL_CRASH_EXITCODE=", exit_code, " ");
    put_word(draft.out, variables, self ? self : "ptortoise", " replay");
    if (in_gdb)
        fputs(reproduction->has_forked ? " --gdb child" : " --gdb parent", draft.out);
    put_option(draft.out, " -i ", input);
    put_replay_options(draft.out, target);
    if (target->memory_limit_mb && !reproduction->library)
        fprintf(draft.out, " -m %" PRIu64, target->memory_limit_mb);
    for (char *const *word = target->argv; *word; word++)
        put_option(draft.out, word == target->argv ? " -- " : " ",
                   word == target->argv && reproduction->program ? reproduction->program : *word);
    fputc(')', draft.out);
    free(folder);
    free(self);
    free(input);
    free(variables);
    return finish(&draft);
}

static char *compose(const struct reproduction *reproduction, bool in_gdb)
{
    if (!target_is_plain_command(reproduction->target))
        return compose_replay(reproduction, in_gdb);
    char *variables = compose_environment(reproduction, false),
         *copy = copy_path(reproduction->target);
    struct draft draft;

    fputc('(', begin(&draft));
    put_preparation(draft.out, reproduction, copy);
    (in_gdb ? put_debug : put_run)(draft.out, reproduction, variables, copy);
    fputc(')', draft.out);
    free(copy);
    free(variables);
    return finish(&draft);
}

char *reproduce_command(const struct reproduction *reproduction)
{
    return compose(reproduction, false);
}

char *reproduce_in_gdb(const struct reproduction *reproduction)
{
    return compose(reproduction, true);
}
