#include "triage/sources.h"

#include <string.h>
#include <unistd.h>

#include "store/folder.h"
#include "store/instances.h"
#include "triage/analyzer.h"

#define DEFAULT_TIMEOUT_MS 5000

struct search {
    const struct tracer_options *given;
    struct crash_sources *sources;
    struct triage *triage;
    char *stand_in; /* an instance of ours, which speaks for those of other fuzzers beside it */
};

static void drop_notes(struct file_list *files)
{
    size_t kept = 0;

    for (size_t i = 0; i < files->paths.count; i++) {
        if (strcmp(file_name(files->paths.items[i]), "README.txt") == 0)
            free(files->paths.items[i]);
        else
            files->paths.items[kept++] = files->paths.items[i];
    }
    files->paths.count = kept;
}

static bool has_same_arguments(const struct target *a, const struct target *b)
{
    return !target_difference(&(struct target){.argv = a->argv}, &(struct target){.argv = b->argv},
                              true);
}

/* Another build of the program is given its input as the campaign's was, unless the user says how.
 */
static void inherit_delivery(struct target *target, const struct target *stored)
{
    if (!target->input_extension && stored->input_extension)
        target->input_extension = target_own(target, mem_strdup(stored->input_extension));
    if (!target->input_path && stored->input_path && has_same_arguments(target, stored))
        target->input_path = target_own(target, mem_strdup(stored->input_path));
    target->detections |= stored->detections;
    if (!target->memory_limit_mb && !target->no_memory_limit) {
        target->memory_limit_mb = stored->memory_limit_mb;
        target->no_memory_limit = stored->no_memory_limit;
    }
}

static void inherit(struct search *search, struct crash_source *source,
                    const struct manifest *manifest, const char *instance)
{
    struct target *target = &source->options.target;
    const char *program = manifest->target.argv[0];
    strings notes = {0};

    target_inherit(target, &manifest->target, &notes);
    if (search->given->target.argv) {
        inherit_delivery(target, &manifest->target);
        array_push(&notes, mem_printf("running %s as given; the campaign ran %s", target->argv[0],
                                      program));
    } else {
        source->options.modules = (const char *const *)manifest->modules.items;
        source->options.n_modules = manifest->modules.count;
        uint64_t hash = manifest_hash_file(program);
        const char *changed =
            hash && hash != manifest->program_hash ? program : manifest_changed_library(manifest);
        if (changed)
            strings_add_once(
                &search->triage->warnings,
                mem_printf("%s has changed since the campaign in %s ran it", changed, instance));
    }
    if (target->cwd && !file_exists(target->cwd, ".")) {
        strings_add_once(&search->triage->warnings,
                         mem_printf("%s, where the campaign ran, is gone", target->cwd));
        target->cwd = NULL;
    }
    for (size_t i = 0; i < notes.count; i++)
        strings_add_once(&search->triage->notes, notes.items[i]);
    array_free(&notes);
    source->timeout_ms = (unsigned)MIN(instance_stats(instance).exec_timeout, INT32_MAX / 16);
}

static struct crash_source *push_source(struct search *search)
{
    struct crash_source source = {.options = *search->given};

    source.options.target = target_copy(&search->given->target);
    array_push(&search->sources->of, source);
    return &search->sources->of.items[search->sources->of.count - 1];
}

/* Moves the crashes that were found before a resume changed the target to sources of their own. */
static int split_by_target(struct search *search, const char *instance, struct error *err)
{
    struct crash_sources *sources = search->sources;
    size_t latest = sources->of.count - 1;
    earlier_manifests earlier = {0};
    int result = manifest_read_earlier(instance, &earlier, err);

    for (size_t i = 0; i < earlier.count; i++) {
        struct crash_source *source = push_source(search);
        __typeof__(source->files.paths) *paths = &sources->of.items[latest].files.paths;
        size_t kept = 0;
        for (size_t k = 0; k < paths->count; k++)
            if (manifest_find_earlier(&earlier, saved_file_id(file_name(paths->items[k]))) == i)
                array_push(&source->files.paths, paths->items[k]);
            else
                paths->items[kept++] = paths->items[k];
        paths->count = kept;
        if (source->files.paths.count)
            inherit(search, source, &earlier.items[i].manifest, instance);
        array_push(&sources->manifests, earlier.items[i].manifest);
    }
    array_free(&earlier);
    return result;
}

static int add_source(struct search *search, const char *files, const char *instance,
                      struct error *err)
{
    struct crash_source *source = push_source(search);
    bool is_ours = instance && instance_is_ours(instance), has_program = search->given->target.argv;
    struct manifest manifest;

    if (access(files, F_OK) == 0 && file_list_read(files, NULL, &source->files, err))
        return -1;
    drop_notes(&source->files);
    if (!is_ours && has_program)
        return 0;
    if (!is_ours && !search->stand_in) {
        error_set(err, "no ptortoise campaign says how to run the inputs in %s", files);
        return error_remedy(err, "give the folder that fuzz had as -o, or end the command with "
                                 "-- PROGRAM [ARGS]");
    }
    if (manifest_read(is_ours ? instance : search->stand_in, &manifest, err))
        return has_program ? 0 : -1;
    array_push(&search->sources->manifests, manifest);
    inherit(search, source, &manifest, is_ours ? instance : search->stand_in);
    return is_ours ? split_by_target(search, instance, err) : 0;
}

static int add_instances(struct search *search, const char *path, struct error *err)
{
    strings instances = instances_at(path);
    int result = 0;

    if (instances.count && instance_is_ours(instances.items[0]))
        search->stand_in = mem_strdup(instances.items[0]);
    for (size_t i = 0; i < instances.count && result == 0; i++) {
        char *crashes = mem_printf("%s/crashes", instances.items[i]);
        char *hangs = mem_printf("%s/hangs", instances.items[i]);
        size_t latest = search->sources->of.count;
        if (instance_is_ours(instances.items[i]) || file_exists(crashes, "."))
            result = add_source(search, crashes, instances.items[i], err);
        if (result == 0 && latest < search->sources->of.count && file_exists(hangs, "."))
            result = file_list_read(hangs, NULL, &search->sources->of.items[latest].hangs, err);
        free(hangs);
        free(crashes);
    }
    strings_free(&instances);
    return result;
}

/* A crash file lies two levels below its instance. */
static int add_loose_files(struct search *search, const char *path, struct error *err)
{
    char *above = realpath(path, NULL);

    for (int level = 0; level < 2 && above && !instance_is_ours(above); level++)
        if (strrchr(above, '/'))
            *strrchr(above, '/') = '\0';
    int result = add_source(search, path, above, err);
    free(above);
    return result;
}

int sources_find(const char *path, const struct tracer_options *given, struct crash_sources *out,
                 struct triage *triage, struct error *err)
{
    struct search search = {given, out, triage, NULL};

    if (access(path, R_OK)) {
        error_errno(err, "cannot read %s", path);
        return error_remedy(err, "give the folder that fuzz had as -o");
    }
    char *tidy = mem_strdup(path);
    for (size_t length = strlen(tidy); length > 1 && tidy[length - 1] == '/'; length--)
        tidy[length - 1] = '\0';
    int result = add_instances(&search, tidy, err);
    if (result == 0 && out->of.count == 0)
        result = add_loose_files(&search, tidy, err);
    free(search.stand_in);
    free(tidy);
    return result;
}

void sources_free(struct crash_sources *sources)
{
    for (size_t i = 0; i < sources->of.count; i++) {
        strings_free(&sources->of.items[i].files.paths);
        strings_free(&sources->of.items[i].hangs.paths);
        target_free(&sources->of.items[i].options.target);
    }
    for (size_t i = 0; i < sources->manifests.count; i++)
        manifest_free(&sources->manifests.items[i]);
    array_free(&sources->manifests);
    array_free(&sources->of);
}

bool sources_differs_from_earlier(const struct crash_sources *sources, size_t index)
{
    const struct target *target = &sources->of.items[index].options.target;

    for (size_t i = 0; i < index && target->argv; i++) {
        const struct target *other = &sources->of.items[i].options.target;
        if (other->argv && !target_difference(target, other, false))
            return false;
    }
    return target->argv;
}

unsigned sources_timeout(const struct crash_source *source, const struct triage_options *options)
{
    return options->timeout_ms ? options->timeout_ms
                               : MAX(DEFAULT_TIMEOUT_MS, 2 * source->timeout_ms);
}

struct analyzer *sources_analyzer(const struct crash_source *source,
                                  const struct triage_options *options)
{
    struct analyzer *analyzer =
        analyzer_create(&source->options, options->no_guard ? GUARD_OFF : GUARD_QUEUE, NULL);

    analyzer_set_timeout(analyzer, sources_timeout(source, options));
    return analyzer;
}
