#include "target/target.h"

#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"

const char *const target_variable_names[TARGET_VARIABLE_COUNT] = {TARGET_VARIABLES};

void target_free(struct target *target)
{
    strings_free(&target->owned);
    *target = (struct target){0};
}

void *target_own(struct target *target, void *block)
{
    array_push(&target->owned, block);
    return block;
}

static const char *own_text(struct target *target, const char *text)
{
    return text ? target_own(target, mem_strdup(text)) : NULL;
}

static size_t count_of(const void *list)
{
    const char *const *items = list;
    size_t count = 0;

    while (items && items[count])
        count++;
    return count;
}

static void *own_list(struct target *target, const void *list)
{
    const char *const *items = list;
    const char **copy =
        list ? target_own(target, mem_alloc(count_of(list) + 1, sizeof(char *))) : NULL;

    for (size_t i = 0; items && items[i]; i++)
        copy[i] = own_text(target, items[i]);
    return copy;
}

void *target_append(struct target *target, const void *list, const char *text)
{
    size_t count = count_of(list);
    const char **longer = (const char **)list;

    /* The room is always the next power of two, so a long list costs linear time. */
    if ((count & (count - 1)) == 0) {
        longer = target_own(target, mem_alloc(2 * count + 2, sizeof(char *)));
        for (size_t i = 0; i < count; i++)
            longer[i] = ((const char *const *)list)[i];
    }
    longer[count] = own_text(target, text);
    return longer;
}

struct target target_copy(const struct target *from)
{
    struct target to = *from;

    memset(&to.owned, 0, sizeof(to.owned));
    to.argv = own_list(&to, from->argv);
    to.writable = own_list(&to, from->writable);
    to.cwd = own_text(&to, from->cwd);
    to.input_path = own_text(&to, from->input_path);
    to.input_extension = own_text(&to, from->input_extension);
    to.call = own_text(&to, from->call);
    to.socket = own_text(&to, from->socket);
    to.sysroot = own_text(&to, from->sysroot);
    for (size_t i = 0; i < TARGET_VARIABLE_COUNT; i++)
        to.variables[i] = own_text(&to, from->variables[i]);
    return to;
}

const char *target_variable(const struct target *target, const char *name)
{
    for (size_t i = 0; i < TARGET_VARIABLE_COUNT; i++)
        if (target->variables[i] && strcmp(target_variable_names[i], name) == 0)
            return target->variables[i];
    return getenv(name);
}

void target_set_variable(struct target *target, const char *name, const char *value)
{
    for (size_t i = 0; i < TARGET_VARIABLE_COUNT; i++)
        if (strcmp(target_variable_names[i], name) == 0)
            target->variables[i] = own_text(target, value);
}

/* A list of the loader's, such that it means the same in any folder. */
static char *with_absolute_paths(const char *value, bool lists_folders)
{
    char *result = mem_strdup("");

    for (const char *at = value; *at;) {
        int length = (int)strcspn(at, lists_folders ? ":;" : ": ");
        char *entry = mem_printf("%.*s", length, at), *before = result;
        bool is_path = length && entry[0] != '$' && (lists_folders || strchr(entry, '/'));
        char *path = is_path ? file_absolute(entry, NULL) : mem_strdup(entry);
        /* A preload list cannot name a path with a blank. */
        result = mem_printf("%s%s%.1s", before,
                            strpbrk(path, lists_folders ? ":;" : ": ") ? entry : path, at + length);
        at += length + (at[length] != '\0');
        free(before);
        free(path);
        free(entry);
    }
    return result;
}

static void take_environment(struct target *target)
{
    for (size_t i = 0; i < TARGET_VARIABLE_COUNT; i++) {
        const char *name = target_variable_names[i], *value = getenv(name);
        bool lists_folders = strcmp(name, "LD_LIBRARY_PATH") == 0;
        if (target->variables[i] || !value)
            continue;
        target->variables[i] = lists_folders || strstr(name, "PRELOAD") || strstr(name, "AUDIT")
                                   ? target_own(target, with_absolute_paths(value, lists_folders))
                                   : own_text(target, value);
    }
}

void target_settle(struct target *target)
{
    take_environment(target);
    if (!target->cwd)
        target->cwd = target_own(target, get_current_dir_name());
}

static bool same_text(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

static bool same_list(const void *left, const void *right)
{
    const char *const *a = left, *const *b = right;
    size_t count = count_of(a);
    bool same = count == count_of(b);

    for (size_t i = 0; same && i < count; i++)
        same = same_text(a[i], b[i]);
    return same;
}

static void inherit_variables(struct target *target, const struct target *stored, strings *notes)
{
    take_environment(target);
    for (size_t i = 0; i < TARGET_VARIABLE_COUNT; i++) {
        const char *name = target_variable_names[i];
        const char *now = target->variables[i], *then = stored->variables[i];
        if (same_text(now, then))
            continue;
        if (now && then)
            array_push(notes,
                       mem_printf("using %s as it is set now; the campaign had %s", name, then));
        else if (now)
            array_push(notes, mem_printf("using %s as it is set now; the campaign had none", name));
        else
            array_push(notes, mem_printf("using the campaign's %s=%s", name, then));
        target->variables[i] = now ? now : own_text(target, then);
    }
}

static void inherit_option(struct target *target, const char **value, const char *stored,
                           const char *option, strings *notes)
{
    if (*value || !stored)
        return;
    *value = own_text(target, stored);
    if (target->argv)
        array_push(notes, mem_printf("using the campaign's %s %s", option, stored));
}

/* With the same arguments, another build of the program takes its input in the same way. */
static void inherit_way_in(struct target *target, const struct target *stored, strings *notes)
{
    if (target->argv && !same_list(target->argv + 1, stored->argv + 1))
        return;
    if (!target->argv ||
        (stored->sysroot && same_text(file_name(target->argv[0]), file_name(stored->argv[0]))))
        inherit_option(target, &target->sysroot, stored->sysroot, "--sysroot", notes);
    if (!target->idle.count)
        target->idle = stored->idle;
    if (!target->call && !target->socket) {
        inherit_option(target, &target->call, stored->call, "--call", notes);
        inherit_option(target, &target->socket, stored->socket, "--socket", notes);
    }
}

void target_inherit(struct target *target, const struct target *stored, strings *notes)
{
    inherit_variables(target, stored, notes);
    inherit_way_in(target, stored, notes);
    if (!target->detections)
        target->detections = stored->detections;
    if (target->argv)
        return;
    target->argv = own_list(target, stored->argv);
    target->cwd = own_text(target, stored->cwd);
    if (!target->input_path)
        target->input_path = own_text(target, stored->input_path);
    if (!target->input_extension)
        target->input_extension = own_text(target, stored->input_extension);
    if (!target->memory_limit_mb && !target->no_memory_limit) {
        target->memory_limit_mb = stored->memory_limit_mb;
        target->no_memory_limit = stored->no_memory_limit;
    }
    if (stored->unconfined && !target->unconfined)
        array_push(notes, mem_strdup("using the campaign's --no-sandbox"));
    target->unconfined |= stored->unconfined;
    if (target->writable)
        return;
    target->writable = own_list(target, stored->writable);
    for (size_t i = 0; i < count_of(stored->writable); i++)
        array_push(notes, mem_printf("using the campaign's --writable %s", stored->writable[i]));
}

const char *target_difference(const struct target *a, const struct target *b, bool only_arguments)
{
    if (!same_list(a->argv + 1, b->argv + 1))
        return "the program's command line";
    if (!same_text(a->input_path, b->input_path) ||
        !same_text(a->input_extension, b->input_extension))
        return "the input's name (-e or -f)";
    if (!same_text(a->call, b->call))
        return "--call";
    if (!same_text(a->socket, b->socket))
        return "--socket";
    if (!same_text(a->sysroot, b->sysroot))
        return "--sysroot";
    if (only_arguments)
        return NULL;
    for (size_t i = 0; i < TARGET_VARIABLE_COUNT; i++)
        if (!same_text(a->variables[i], b->variables[i]))
            return target_variable_names[i];
    if (a->memory_limit_mb != b->memory_limit_mb || a->no_memory_limit != b->no_memory_limit)
        return "the memory limit";
    if (a->detections != b->detections)
        return "--detect";
    if (a->unconfined != b->unconfined || !same_list(a->writable, b->writable))
        return "the sandbox";
    if (!same_text(a->argv[0], b->argv[0]))
        return "the program's path";
    return same_text(a->cwd, b->cwd) ? NULL : "the working folder";
}

int target_crash_exit_code(const struct target *target)
{
    const char *text = target_variable(target, "AFL_CRASH_EXITCODE");
    bool negative = text && text[0] == '-';
    uint64_t code;

    if (!text || !text_to_u64(text + negative, &code) || code > UINT8_MAX)
        return -1;
    /* AFL++ takes it as a signed byte, so -1 is 255. */
    return (uint8_t)(negative ? -code : code);
}

uint64_t target_resident_limit(const struct target *target)
{
    return target->memory_limit_mb || target->no_memory_limit ? 0
                                                              : (uint64_t)DEFAULT_RESIDENT_MB << 20;
}

int target_explain_memory(const char *what, struct error *err)
{
    error_set(err, "%s takes more than %d MiB of memory", what, DEFAULT_RESIDENT_MB);
    return error_remedy(err, "if the program needs that much, give -m a higher limit, or -m none");
}

bool target_is_plain_command(const struct target *target)
{
    return !target->call && !target->socket && !target->sysroot;
}

bool target_names_input(const struct target *target)
{
    for (size_t i = 1; target->argv[i]; i++)
        if (strstr(target->argv[i], "@@"))
            return true;
    return false;
}

char *target_substitute(const char *argument, const char *path)
{
    char *result = mem_strdup("");

    for (const char *at; path && (at = strstr(argument, "@@")); argument = at + 2) {
        char *longer = mem_printf("%s%.*s%s", result, (int)(at - argument), argument, path);
        free(result);
        result = longer;
    }
    char *whole = mem_printf("%s%s", result, argument);
    free(result);
    return whole;
}
