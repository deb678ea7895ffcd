#include "compare/subject.h"

#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <wordexp.h>

#include "base/file.h"
#include "base/hash.h"
#include "store/manifest.h"
#include "target/program.h"

#define VARIABLE_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"
#define GIVEN_VARIABLES " SEEDS OUT CPU RUN_OPTIONS "

void words_add(strings *words, const char *word)
{
    array_push(words, mem_strdup(word));
    array_reserve(words, words->count + 1);
}

/* Only $NAME and ${NAME} in capitals, so that defaults and a script's own variables pass. */
static int check_variables(const struct section *section, const char *text, const char *given,
                           struct error *err)
{
    setenv("PLAN_DIR", section->folder, 1);
    for (const char *at = text; (at = strchr(at, '$')); at++) {
        bool is_braced = at[1] == '{';
        const char *start = at + 1 + is_braced;
        int length = (int)strspn(start, VARIABLE_CHARACTERS);
        char name[128], listed[132], assigned[132];
        if (*start < 'A' || *start > 'Z' || (is_braced && start[length] != '}'))
            continue;
        snprintf(name, sizeof(name), "%.*s", length, start);
        snprintf(listed, sizeof(listed), " %s ", name);
        snprintf(assigned, sizeof(assigned), "%s=", name);
        if (getenv(name) || strstr(given, listed) || strstr(text, assigned))
            continue;
        error_set(err, "%s: %s needs the variable %s, which is not set", section->where,
                  section->name, name);
        return error_remedy(err, "export %s=..., or leave %s out with --only", name, section->name);
    }
    return 0;
}

static int expand(const struct section *section, enum plan_key key, strings *words,
                  struct error *err)
{
    const char *text = section->values[key] ? section->values[key] : "";
    wordexp_t expansion;

    if (check_variables(section, text, "", err))
        return -1;
    if (wordexp(text, &expansion, WRDE_NOCMD) != 0) {
        error_set(err, "%s: cannot split into words: %s", section->where, text);
        return error_remedy(err, "close each quote, and quote any of |&;<>(){}`; no shell runs "
                                 "this, and without @@ the input is standard input");
    }
    for (size_t i = 0; i < expansion.we_wordc; i++)
        words_add(words, expansion.we_wordv[i]);
    wordfree(&expansion);
    return 0;
}

static char *from_plan(const struct section *section, const char *path)
{
    return path[0] == '/' ? mem_strdup(path) : mem_printf("%s/%s", section->folder, path);
}

static int blame(const struct section *program, struct error *err)
{
    error_set(err, "%s: %s", program->where, err->cause);
    return error_remedy(err,
                        "install what is missing, or leave %s out with --only;\na relative "
                        "path starts at the plan's folder, and `make suite` installs the suite",
                        program->name);
}

static int find_program(struct subject *subject, struct error *err)
{
    const struct section *section = subject->section;
    char *found = NULL;

    if (expand(section, KEY_COMMAND, &subject->argv, err))
        return -1;
    if (subject->argv.count == 0)
        return error_set(err, "%s: the command is empty", section->where);
    char **name = &subject->argv.items[0];
    char *wanted = strchr(*name, '/') ? from_plan(section, *name) : mem_strdup(*name);
    int failed = program_find(wanted, &found, err);
    free(wanted);
    if (failed)
        return blame(section, err);
    free(*name);
    *name = found;
    subject->program_hash = manifest_hash_file(found);
    return 0;
}

/* There is one path, so blanks in it need no quotes. */
static int expand_path(const struct section *section, enum plan_key key, char **path,
                       struct error *err)
{
    strings words = {0};

    if (expand(section, key, &words, err))
        return -1;
    *path = from_plan(section, words.count ? words.items[0] : "");
    for (size_t i = 1; i < words.count; i++) {
        char *longer = mem_printf("%s %s", *path, words.items[i]);
        free(*path);
        *path = longer;
    }
    strings_free(&words);
    return 0;
}

static int find_canaries(struct subject *subject, struct error *err)
{
    char *wanted = NULL;

    if (!subject->section->values[KEY_CANARIES])
        return 0;
    if (expand_path(subject->section, KEY_CANARIES, &wanted, err))
        return -1;
    int failed = program_find(wanted, &subject->canaries_path, err);
    free(wanted);
    return failed ? blame(subject->section, err) : 0;
}

static int find_seeds(struct subject *subject, struct error *err)
{
    const struct section *section = subject->section;

    if (expand_path(section, KEY_SEEDS, &subject->seeds_path, err))
        return -1;
    if (file_list_read(subject->seeds_path, NULL, &subject->seeds, err))
        return blame(section, err);
    if (subject->seeds.paths.count == 0)
        return error_set(err, "%s: %s holds no seeds", section->where, subject->seeds_path);
    for (size_t i = 0; i < subject->seeds.paths.count; i++) {
        struct bytes seed;
        if (file_read(subject->seeds.paths.items[i], MAX_INPUT_SIZE, &seed, err))
            return error_remedy(err, "take it out of the seeds of %s", section->name);
        subject->seeds_hash += hash_bytes(seed.data, seed.size);
        free(seed.data);
    }
    return 0;
}

int subject_find(const struct section *program, struct subject *out, struct error *err)
{
    *out = (struct subject){.section = program};
    return find_program(out, err) || find_canaries(out, err) || find_seeds(out, err) ? -1 : 0;
}

void subject_free(struct subject *subject)
{
    strings_free(&subject->argv);
    strings_free(&subject->seeds.paths);
    free(subject->seeds_path);
    free(subject->canaries_path);
}

int subject_check_fuzzer(const struct section *configuration, struct error *err)
{
    const char *command = configuration->values[KEY_COMMAND];
    strings words = {0};

    if (command)
        return check_variables(configuration, command, GIVEN_VARIABLES, err);
    int result = expand(configuration, KEY_OPTIONS, &words, err);
    strings_free(&words);
    return result;
}

static void set_variables(const struct subject *subject, const char *out_path)
{
    const char *extension = subject->section->values[KEY_EXTENSION];
    char cpu[16], timeout[32] = "";

    snprintf(cpu, sizeof(cpu), "%d", sched_getcpu());
    if (subject->section->timeout_ms)
        snprintf(timeout, sizeof(timeout), "-t %u", subject->section->timeout_ms);
    char *options = extension ? mem_printf("%s -e %s", timeout, extension + (*extension == '.'))
                              : mem_strdup(timeout);
    setenv("RUN_OPTIONS", options, 1);
    setenv("SEEDS", subject->seeds_path, 1);
    setenv("OUT", out_path, 1);
    setenv("CPU", cpu, 1);
    setenv("AFL_NO_AFFINITY", "1", 1); /* it is pinned already */
    setenv("AFL_NO_UI", "1", 1);
    free(options);
}

static int add_our_fuzzer(const struct section *configuration, strings *command, struct error *err)
{
    char *self = realpath("/proc/self/exe", NULL);

    if (!self) {
        error_set(err, "ptortoise has been replaced or removed since this comparison started");
        return error_remedy(err, "run the same command again to go on with the new one");
    }
    words_add(command, "exec \"$0\" fuzz -i \"$SEEDS\" -o \"$OUT\" $RUN_OPTIONS \"$@\"");
    words_add(command, self);
    free(self);
    if (expand(configuration, KEY_OPTIONS, command, err))
        return -1;
    words_add(command, "--");
    return 0;
}

int subject_command(const struct subject *subject, const struct section *configuration,
                    const char *out_path, strings *command, struct error *err)
{
    set_variables(subject, out_path);
    setenv("PLAN_DIR", configuration->folder, 1);
    words_add(command, "/bin/sh");
    words_add(command, "-c");
    if (configuration->values[KEY_COMMAND]) {
        words_add(command, configuration->values[KEY_COMMAND]);
        words_add(command, configuration->name);
    } else if (add_our_fuzzer(configuration, command, err)) {
        return -1;
    }
    for (size_t i = 0; i < subject->argv.count; i++)
        words_add(command, subject->argv.items[i]);
    return 0;
}
