#include "compare/plan.h"

#include <math.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "base/file.h"
#include "base/map.h"
#include "base/text.h"
#include "compare/plan_text.h"

#define DEFAULT_TRIALS 5
#define MAX_DEPTH 8
#define MAX_NAME_LENGTH 40
#define MAX_DURATION_MS (366 * 86400e3)
#define MAX_TIMEOUT_MS 3600000
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_+-."

enum plan_place {
    AT_TOP = 1,
    IN_PROGRAM = 2,
    IN_CONFIGURATION = 4,
};

static const struct {
    const char *name;
    unsigned places;
} keys[KEY_COUNT] = {
    [KEY_COMMAND] = {"command", IN_PROGRAM | IN_CONFIGURATION},
    [KEY_SEEDS] = {"seeds", IN_PROGRAM},
    [KEY_EXTENSION] = {"extension", IN_PROGRAM},
    [KEY_TIMEOUT] = {"timeout", IN_PROGRAM},
    [KEY_JUDGE] = {"judge", IN_PROGRAM},
    [KEY_CANARIES] = {"canaries", IN_PROGRAM},
    [KEY_OPTIONS] = {"options", IN_CONFIGURATION},
    [KEY_TRIALS] = {"trials", AT_TOP},
    [KEY_BUDGET] = {"budget", AT_TOP},
    [KEY_BASELINE] = {"baseline", AT_TOP},
    [KEY_INCLUDE] = {"include", AT_TOP},
};

struct reader {
    struct plan *plan;
    const char *path;
    char *folder;
    struct plan_text text;
    enum plan_place place;
    struct section *section;
};

bool plan_duration(const char *text, uint64_t bare_ms, uint64_t *ms)
{
    static const struct {
        const char *spellings;
        double ms;
    } units[] = {
        {" ms millisecond milliseconds ", 1},
        {" s sec secs second seconds ", 1e3},
        {" m min mins minute minutes ", 60e3},
        {" h hr hrs hour hours ", 3600e3},
        {" d day days ", 86400e3},
    };
    char *end, unit[32];
    double number = strtod(text, &end), scale = *end ? 0 : (double)bare_ms;

    snprintf(unit, sizeof(unit), " %s ", end + strspn(end, " "));
    for (size_t i = 0; i < COUNT_OF(units); i++)
        if (strcasestr(units[i].spellings, unit))
            scale = units[i].ms;
    if (!(number * scale >= 1 && number * scale <= MAX_DURATION_MS))
        return false;
    *ms = (uint64_t)round(number * scale);
    return true;
}

size_t plan_find(const section_list *sections, const char *name)
{
    for (size_t i = 0; i < sections->count; i++)
        if (strcmp(sections->items[i].name, name) == 0)
            return i;
    return PLAN_NONE;
}

static char *unquote(char *text)
{
    size_t length = strlen(text);

    if (length < 2 || !strchr("\"'", text[0]) || text[length - 1] != text[0])
        return text;
    text[length - 1] = '\0';
    return text + 1;
}

static int take_heading(struct reader *reader, char *line, struct error *err)
{
    char *close = strchr(line, ']'), *name = NULL;
    const char *kind = "";

    if (close && !close[1]) {
        *close = '\0';
        name = plan_text_trim(line + 1);
        kind = strsep(&name, " :");
    }
    bool is_program = strcasecmp(kind, "program") == 0;
    bool is_configuration =
        strcasecmp(kind, "configuration") == 0 || strcasecmp(kind, "config") == 0;
    if (!name || (!is_program && !is_configuration))
        return error_set(err, "a heading is [program NAME] or [configuration NAME]");
    section_list *list = is_program ? &reader->plan->programs : &reader->plan->configurations;
    name = unquote(plan_text_trim(name));
    if (!name[0] || strchr(".-+", name[0]) || name[strspn(name, NAME_CHARACTERS)] ||
        strlen(name) > MAX_NAME_LENGTH) {
        error_set(err, "'%s' cannot be a name, since names go into those of files", name);
        return error_remedy(err, "use up to %d letters and digits, with any of _+-. between them",
                            MAX_NAME_LENGTH);
    }
    size_t twin = plan_find(list, name);
    if (twin != PLAN_NONE)
        return error_set(err, "the name %s is taken, at %s", name, list->items[twin].where);
    array_push(list, (struct section){.name = mem_strdup(name),
                                      .where = mem_printf("%s:%u", reader->path, reader->text.line),
                                      .folder = mem_strdup(reader->folder)});
    reader->section = &list->items[list->count - 1];
    reader->place = is_program ? IN_PROGRAM : IN_CONFIGURATION;
    return 0;
}

static int refuse_key(const struct reader *reader, const char *name, struct error *err)
{
    error_set(err, "'%s' is not a setting %s", name,
              reader->place == AT_TOP       ? "of the whole plan"
              : reader->place == IN_PROGRAM ? "of a program"
                                            : "of a configuration");
    return error_remedy(err,
                        "above the first heading: trials, budget, baseline, include\n"
                        "in [program NAME]: command, seeds, extension, timeout, judge, canaries\n"
                        "in [configuration NAME]: options, command");
}

static int take_number(struct reader *reader, enum plan_key key, const char *value,
                       struct error *err)
{
    uint64_t number = 0;

    if (key == KEY_BUDGET && !plan_duration(value, 1000, &reader->plan->budget_ms))
        return error_set(err, "the budget is a time such as 90s, 2m or 1.5h, not '%s'", value);
    if (key == KEY_TRIALS) {
        if (!text_to_u64(value, &number) || number < 1 || number > PLAN_MAX_TRIALS)
            return error_set(err, "trials is a number from 1 to %d, not '%s'", PLAN_MAX_TRIALS,
                             value);
        reader->plan->n_trials = (unsigned)number;
    }
    if (key == KEY_TIMEOUT) {
        if (!plan_duration(value, 1, &number) || number > MAX_TIMEOUT_MS)
            return error_set(err, "the timeout is a time such as 500ms or 2s, not '%s'", value);
        reader->section->timeout_ms = (unsigned)number;
    }
    return 0;
}

/* Sets `included` if the line names another file. */
static int take_setting(struct reader *reader, char *line, const char **included, struct error *err)
{
    char *value = line;
    const char *name = plan_text_trim(strsep(&value, "=:"));
    enum plan_key key = 0;

    if (!value)
        return error_set(err, "'%s' is neither KEY = VALUE, a [heading] nor a # comment", name);
    while (key < KEY_COUNT && strcasecmp(name, keys[key].name) != 0)
        key++;
    if (key == KEY_COUNT || !(keys[key].places & reader->place))
        return refuse_key(reader, name, err);
    value = plan_text_trim(value);
    if (key != KEY_COMMAND && key != KEY_OPTIONS && key != KEY_SEEDS && key != KEY_CANARIES)
        value = unquote(value);
    if (!value[0] && key != KEY_OPTIONS)
        return error_set(err, "%s has no value", keys[key].name);
    if (key == KEY_EXTENSION && value[strspn(value, NAME_CHARACTERS)])
        return error_set(err, "the extension is one such as png, not '%s'", value);
    if (reader->section->values[key])
        return error_set(err, "%s is given twice", keys[key].name);
    if (key == KEY_INCLUDE)
        *included = value;
    else
        reader->section->values[key] = mem_strdup(value);
    return take_number(reader, key, value, err);
}

/* NOLINTNEXTLINE(misc-no-recursion): MAX_DEPTH bounds it */
static int read_file(struct plan *plan, const char *path, unsigned depth, struct error *err)
{
    struct reader reader = {plan, path, .place = AT_TOP, .section = &plan->top};
    int folder_length = (int)(file_name(path) - path), result = 0;

    if (depth > MAX_DEPTH)
        return error_set(err, "the plans include each other in a circle");
    if (plan_text_read(path, &reader.text, err))
        return -1;
    char *folder = mem_printf("%.*s.", folder_length, path);
    reader.folder = realpath(folder, NULL);
    if (!reader.folder)
        result = error_errno(err, "cannot find the folder of %s", path);
    for (char *line; result == 0 && (line = plan_text_next(&reader.text));) {
        const char *included = NULL;
        result = plan_text_check(line, err) ? -1
                 : line[0] == '['           ? take_heading(&reader, line, err)
                                            : take_setting(&reader, line, &included, err);
        if (included) {
            char *other =
                mem_printf("%.*s%s", *included == '/' ? 0 : folder_length, path, included);
            result = read_file(plan, other, depth + 1, err);
            free(other);
        }
        if (result) {
            char remedy[sizeof(err->remedy)];
            memcpy(remedy, err->remedy, sizeof(remedy));
            error_set(err, "%s:%u: %s", path, reader.text.line, err->cause);
            error_remedy(err, "%s", remedy);
        }
    }
    free(folder);
    free(reader.folder);
    free(reader.text.all);
    return result;
}

static int check_sections(struct plan *plan, struct error *err)
{
    for (size_t i = 0; i < plan->programs.count; i++) {
        struct section *program = &plan->programs.items[i];
        const char *judge = program->values[KEY_JUDGE];
        if (!program->values[KEY_COMMAND] || !program->values[KEY_SEEDS])
            return error_set(err, "%s: the program %s needs a line `%s = ...`", program->where,
                             program->name, program->values[KEY_COMMAND] ? "seeds" : "command");
        program->judge = judge ? plan_find(&plan->programs, judge) : i;
        if (program->judge == PLAN_NONE)
            return error_set(err, "%s: the judge, %s, is not a program of the plan", program->where,
                             judge);
    }
    for (size_t i = 0; i < plan->configurations.count; i++) {
        const struct section *one = &plan->configurations.items[i];
        if (one->values[KEY_COMMAND] && one->values[KEY_OPTIONS]) {
            error_set(err, "%s: %s has both options and a command", one->where, one->name);
            return error_remedy(err, "options are for ptortoise, and a command for another fuzzer");
        }
    }
    return 0;
}

int plan_read(const char *path, struct plan *out, struct error *err)
{
    *out = (struct plan){.n_trials = DEFAULT_TRIALS};
    if (read_file(out, path, 0, err) || check_sections(out, err))
        return -1;
    const char *missing = !out->programs.count         ? "[program NAME]"
                          : !out->configurations.count ? "[configuration NAME]"
                          : !out->budget_ms            ? "budget, the CPU time of a trial"
                                                       : NULL;
    if (missing) {
        error_set(err, "%s has no %s", path, missing);
        return error_remedy(err, "`ptortoise compare --help` shows a plan");
    }
    const char *baseline = out->top.values[KEY_BASELINE];
    out->baseline = baseline ? plan_find(&out->configurations, baseline) : 0;
    if (out->baseline == PLAN_NONE)
        return error_set(err, "%s: the baseline, %s, is not a configuration", path, baseline);
    return 0;
}

static uint64_t hash_section(uint64_t hash, const struct section *section)
{
    static const enum plan_key telling[] = {KEY_COMMAND, KEY_EXTENSION, KEY_JUDGE, KEY_OPTIONS};

    for (size_t i = 0; i < COUNT_OF(telling); i++) {
        hash = hash_mix(hash + 1);
        for (const char *at = section->values[telling[i]]; at && *at; at++)
            if (*at != ' ' || at[1] != ' ')
                hash = hash_mix(hash ^ (uint8_t)*at);
    }
    return hash_mix(hash + section->timeout_ms) + (section->values[KEY_CANARIES] != NULL);
}

uint64_t plan_fingerprint(const struct plan *plan, size_t program, size_t configuration)
{
    const struct section *fuzzed = &plan->programs.items[program];
    uint64_t hash = hash_section(plan->budget_ms, &plan->programs.items[fuzzed->judge]);

    return hash_section(hash_section(hash, fuzzed), &plan->configurations.items[configuration]);
}

static void free_section(struct section *section)
{
    for (int key = 0; key < KEY_COUNT; key++)
        free(section->values[key]);
    free(section->name);
    free(section->where);
    free(section->folder);
}

void plan_free(struct plan *plan)
{
    free_section(&plan->top);
    for (size_t i = 0; i < plan->programs.count; i++)
        free_section(&plan->programs.items[i]);
    for (size_t i = 0; i < plan->configurations.count; i++)
        free_section(&plan->configurations.items[i]);
    array_free(&plan->programs);
    array_free(&plan->configurations);
}
