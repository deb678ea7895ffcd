#include "store/manifest.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/hash.h"
#include "base/text.h"
#include "base/version.h"

#define HASH_CHUNK (64 << 10)

static const char *const threshold_keys[METRIC_COUNT] = {"threshold_func", "threshold_loop",
                                                         "threshold_bb"};

static void set_text(char **field, const char *text)
{
    free(*field);
    *field = text ? mem_strdup(text) : NULL;
}

static const char *own_field(struct target *target, const struct fields *line, const char *key)
{
    const char *text = fields_text(line, key);

    return text ? target_own(target, mem_strdup(text)) : NULL;
}

static void read_line(struct manifest *manifest, const struct fields *line)
{
    const char *value = fields_text(line, "value"), *path = fields_text(line, "path");
    struct target *target = &manifest->target;

    if (strcmp(line->type, "target") == 0) {
        target->cwd = own_field(target, line, "cwd");
        target->input_path = own_field(target, line, "input_path");
        target->input_extension = own_field(target, line, "extension");
        target->call = own_field(target, line, "call");
        target->socket = own_field(target, line, "socket");
        target->sysroot = own_field(target, line, "sysroot");
        target->memory_limit_mb = fields_number(line, "memory_mb", 0);
        target->no_memory_limit = fields_number(line, "no_memory_limit", 0);
        target->unconfined = fields_number(line, "no_sandbox", 0);
        target->detections =
            (unsigned)fields_number(line, "detect", 0) & (DETECT_LEAKS | DETECT_UNSET);
        manifest->has_variables = fields_number(line, "has_variables", 0);
        manifest->program_hash = fields_number(line, "hash", 0);
    } else if (strcmp(line->type, "arg") == 0 && value) {
        target->argv = target_append(target, target->argv, value);
    } else if (strcmp(line->type, "variable") == 0 && value && fields_text(line, "name")) {
        target_set_variable(target, fields_text(line, "name"), value);
    } else if (strcmp(line->type, "writable") == 0 && path) {
        target->writable = target_append(target, target->writable, path);
    } else if (strcmp(line->type, "idle") == 0 && value) {
        idle_parse(&target->idle, value);
    } else if (strcmp(line->type, "module") == 0 && value) {
        array_push(&manifest->modules, mem_strdup(value));
    } else if (strcmp(line->type, "library") == 0 && path) {
        array_push(&manifest->libraries,
                   (struct code_file){mem_strdup(path), fields_number(line, "hash", 0)});
    } else if (strcmp(line->type, "seeds") == 0) {
        set_text(&manifest->seeds_path, path);
    } else if (strcmp(line->type, "accounting") == 0) {
        set_text(&manifest->metric, fields_text(line, "metric"));
        set_text(&manifest->focus, fields_text(line, "target"));
        set_text(&manifest->risky_path, fields_text(line, "risky"));
        for (int metric = 0; metric < METRIC_COUNT; metric++)
            manifest->thresholds.of[metric] =
                (uint16_t)fields_number(line, threshold_keys[metric], 0);
    }
}

int manifest_parse(struct bytes text, const char *path, struct manifest *out, struct error *err)
{
    struct fields line;
    uint64_t format = 0;

    *out = (struct manifest){0};
    if (fields_next(&text, &line) && strcmp(line.type, "ptortoise") == 0)
        format = fields_number(&line, "format", 0);
    if (format > FOLDER_FORMAT) {
        error_set(err, "%s has format %" PRIu64 ", and this ptortoise reads format %d", path,
                  format, FOLDER_FORMAT);
        return error_remedy(err, "use the newer ptortoise that wrote it, or start a new campaign "
                                 "with its queue as the seeds");
    }
    while (format > 0 && fields_next(&text, &line))
        read_line(out, &line);
    if (out->target.argv)
        return 0;
    manifest_free(out);
    error_set(err, "%s is damaged: it does not give a format and a program", path);
    return error_remedy(err, "start a new campaign with the queue beside it as the seeds");
}

static int read_file(const char *folder_path, const char *name, struct manifest *out,
                     struct error *err)
{
    char *path = mem_printf("%s/%s", folder_path, name);
    struct bytes text;

    *out = (struct manifest){0};
    bool failed =
        file_read(path, MAX_MANIFEST_SIZE, &text, err) || manifest_parse(text, path, out, err);
    free(text.data);
    free(path);
    return failed ? -1 : 0;
}

static void recover_afl_variables(struct manifest *manifest, const char *folder_path)
{
    char *path = mem_printf("%s/" SETUP_FILE, folder_path);
    struct bytes text;
    struct error absent;

    file_read(path, MAX_MANIFEST_SIZE, &text, &absent);
    for (char *rest = (char *)text.data, *line; (line = strsep(&rest, "\n"));) {
        const char *name = strsep(&line, "=");
        if (line && strncmp(name, "AFL_", 4) == 0)
            target_set_variable(&manifest->target, name, line);
    }
    free(text.data);
    free(path);
}

/* The folders of the libraries that were fuzzed, where those are not the system's. */
static void recover_library_path(struct manifest *manifest)
{
    char *list = mem_strdup(":");

    for (size_t i = 0; i < manifest->libraries.count; i++) {
        const char *path = manifest->libraries.items[i].path;
        char *folder = file_folder(path), *entry = mem_printf(":%s:", folder), *before = list;
        bool is_wanted = strstr(file_name(path), ".so") && !file_is_within(path, "/usr/lib") &&
                         !file_is_within(path, "/lib") && !strstr(list, entry);
        list = mem_printf("%s%s", before, is_wanted ? entry + 1 : "");
        free(before);
        free(entry);
        free(folder);
    }
    list[strlen(list) - 1] = '\0';
    if (list[0])
        target_set_variable(&manifest->target, "LD_LIBRARY_PATH", list + 1);
    free(list);
}

int manifest_read(const char *folder_path, struct manifest *out, struct error *err)
{
    if (read_file(folder_path, MANIFEST_FILE, out, err))
        return -1;
    if (!out->has_variables) {
        recover_afl_variables(out, folder_path);
        recover_library_path(out);
    }
    return 0;
}

int manifest_read_earlier(const char *folder_path, earlier_manifests *out, struct error *err)
{
    const size_t length = strlen(EARLIER_MANIFEST_PREFIX);
    strings paths = file_children(folder_path);
    int result = 0;

    for (size_t i = 0; i < paths.count; i++) {
        const char *name = file_name(paths.items[i]);
        struct manifest manifest;
        uint64_t id;
        if (result == 0 && strncmp(name, EARLIER_MANIFEST_PREFIX, length) == 0 &&
            text_to_u64(name + length, &id) && id <= INT32_MAX &&
            (result = read_file(folder_path, name, &manifest, err)) == 0)
            array_push(out, (struct earlier_manifest){(uint32_t)id, manifest});
    }
    strings_free(&paths);
    return result;
}

size_t manifest_find_earlier(const earlier_manifests *earlier, uint32_t crash_id)
{
    size_t index = 0;

    while (index < earlier->count && crash_id >= earlier->items[index].crashes_below)
        index++;
    return index;
}

void manifest_free_earlier(earlier_manifests *earlier)
{
    for (size_t i = 0; i < earlier->count; i++)
        manifest_free(&earlier->items[i].manifest);
    array_free(earlier);
}

static void put_line(fields_writer *out, const char *type, const char *key, const char *value)
{
    fields_begin(out, type);
    fields_put_text(out, key, value);
    fields_end(out);
}

static void put_target(fields_writer *out, const struct target *target, uint64_t program_hash)
{
    fields_begin(out, "target");
    fields_put_number(out, "hash", program_hash);
    fields_put_text(out, "cwd", target->cwd);
    fields_put_text(out, "input_path", target->input_path);
    fields_put_text(out, "extension", target->input_extension);
    fields_put_text(out, "call", target->call);
    fields_put_text(out, "socket", target->socket);
    fields_put_text(out, "sysroot", target->sysroot);
    fields_put_number(out, "memory_mb", target->memory_limit_mb);
    fields_put_number(out, "has_variables", 1);
    fields_put_text(out, "no_memory_limit", target->no_memory_limit ? "1" : NULL);
    if (target->detections)
        fields_put_number(out, "detect", target->detections);
    fields_put_text(out, "no_sandbox", target->unconfined ? "1" : NULL);
    fields_end(out);
    for (char *const *argument = target->argv; *argument; argument++)
        put_line(out, "arg", "value", *argument);
    for (size_t i = 0; i < TARGET_VARIABLE_COUNT; i++) {
        if (!target->variables[i])
            continue;
        fields_begin(out, "variable");
        fields_put_text(out, "name", target_variable_names[i]);
        fields_put_text(out, "value", target->variables[i]);
        fields_end(out);
    }
    for (const char *const *path = target->writable; path && *path; path++)
        put_line(out, "writable", "path", *path);
    for (unsigned i = 0; i < target->idle.count; i++) {
        char *text = idle_format(&target->idle.of[i]);
        put_line(out, "idle", "value", text);
        free(text);
    }
}

fields_writer manifest_format(const struct manifest *manifest)
{
    fields_writer out = {0};

    fields_begin(&out, "ptortoise");
    fields_put_number(&out, "format", FOLDER_FORMAT);
    fields_put_text(&out, "version", PTORTOISE_VERSION);
    fields_end(&out);

    put_target(&out, &manifest->target, manifest->program_hash);
    for (size_t i = 0; i < manifest->modules.count; i++)
        put_line(&out, "module", "value", manifest->modules.items[i]);
    for (size_t i = 0; i < manifest->libraries.count; i++) {
        fields_begin(&out, "library");
        fields_put_text(&out, "path", manifest->libraries.items[i].path);
        fields_put_number(&out, "hash", manifest->libraries.items[i].hash);
        fields_end(&out);
    }
    put_line(&out, "seeds", "path", manifest->seeds_path);

    fields_begin(&out, "accounting");
    fields_put_text(&out, "metric", manifest->metric);
    fields_put_text(&out, "target", manifest->focus);
    fields_put_text(&out, "risky", manifest->risky_path);
    for (int metric = 0; metric < METRIC_COUNT; metric++)
        fields_put_number(&out, threshold_keys[metric], manifest->thresholds.of[metric]);
    fields_end(&out);
    return out;
}

void manifest_free(struct manifest *manifest)
{
    for (size_t i = 0; i < manifest->libraries.count; i++)
        free(manifest->libraries.items[i].path);
    target_free(&manifest->target);
    strings_free(&manifest->modules);
    array_free(&manifest->libraries);
    free(manifest->seeds_path);
    free(manifest->risky_path);
    free(manifest->metric);
    free(manifest->focus);
    *manifest = (struct manifest){0};
}

uint64_t manifest_hash_file(const char *path)
{
    struct stat st;
    FILE *file = stat(path, &st) == 0 && S_ISREG(st.st_mode) ? fopen(path, "re") : NULL;
    char chunk[HASH_CHUNK];
    uint64_t hash = 0;

    if (!file)
        return 0;
    for (size_t got; (got = fread(chunk, 1, sizeof(chunk), file)) > 0;)
        hash = hash_mix(hash) ^ hash_bytes(chunk, got);
    fclose(file);
    return hash;
}

void manifest_set_target(struct manifest *manifest, const struct tracer_options *options,
                         const char *program_path)
{
    manifest->target = target_copy(&options->target);
    *(char **)manifest->target.argv = target_own(&manifest->target, mem_strdup(program_path));
    manifest->target.pins = NULL;
    target_settle(&manifest->target);
    for (size_t i = 0; i < options->n_modules; i++)
        array_push(&manifest->modules, mem_strdup(options->modules[i]));
    manifest->program_hash = manifest_hash_file(program_path);
}

struct tracer_options manifest_tracer_options(const struct manifest *manifest)
{
    return (struct tracer_options){
        .target = manifest->target,
        .modules = (const char *const *)manifest->modules.items,
        .n_modules = manifest->modules.count,
    };
}

bool manifest_add_library(struct manifest *manifest, const char *path)
{
    for (size_t i = 0; i < manifest->libraries.count; i++)
        if (strcmp(manifest->libraries.items[i].path, path) == 0)
            return false;
    uint64_t hash = path[0] == '/' ? manifest_hash_file(path) : 0;
    if (!hash || hash == manifest->program_hash)
        return false;
    array_push(&manifest->libraries, (struct code_file){mem_strdup(path), hash});
    return true;
}

bool manifest_has_same_modules(const struct manifest *a, const struct manifest *b)
{
    bool same = a->modules.count == b->modules.count;

    for (size_t i = 0; same && i < a->modules.count; i++)
        same = strcmp(a->modules.items[i], b->modules.items[i]) == 0;
    return same;
}

const char *manifest_changed_library(const struct manifest *manifest)
{
    for (size_t i = 0; i < manifest->libraries.count; i++) {
        const struct code_file *library = &manifest->libraries.items[i];
        uint64_t hash = manifest_hash_file(library->path);
        /* A library that is gone may have been a temporary file, so it proves nothing. */
        if (hash && hash != library->hash)
            return library->path;
    }
    return NULL;
}

const char *manifest_change(const struct manifest *old, const struct manifest *now)
{
    const char *difference = target_difference(&old->target, &now->target, true);

    if (old->program_hash != now->program_hash)
        return "the program";
    if (difference)
        return difference;
    if (!manifest_has_same_modules(old, now))
        return "the choice of modules";
    return manifest_changed_library(old);
}
