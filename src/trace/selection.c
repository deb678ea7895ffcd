#include "trace/selection.h"

#include <string.h>

#include "base/file.h"
#include "base/memory.h"
#include "target/call/call.h"

/* The loader, the run-time libraries of C, C++ and the sanitizers, and ours, by their names up to
 * ".so" or a version.
 */
static const char *const run_time_libraries[] = {
    "ld",
    "ld-linux-x86-64",
    "ld-musl-x86_64",
    "libc",
    "libc.musl-x86_64",
    "libm",
    "libmvec",
    "libdl",
    "librt",
    "libpthread",
    "libutil",
    "libresolv",
    "libanl",
    "libgcc_s",
    "libstdc++",
    "libc++",
    "libc++abi",
    "libnss_files",
    "libnss_dns",
    "libnss_compat",
    "libasan",
    "libubsan",
    "libtsan",
    "liblsan",
    "libclang_rt.asan-x86_64",
    "libclang_rt.ubsan_standalone-x86_64",
    "libptortoise-guard",
};

/* Whether `file` is `stem`.so, with or without a version before or after that ending. */
static bool is_library(const char *file, const char *stem, size_t stem_length)
{
    if (strncmp(file, stem, stem_length) != 0)
        return false;
    const char *rest = file + stem_length;
    const char *ending = strstr(rest, ".so");
    if (!ending || (ending[3] != '\0' && ending[3] != '.'))
        return false;
    return ending == rest ||
           (rest[0] == '-' && rest + 1 + strspn(rest + 1, "0123456789.") > ending);
}

static bool resolves_to(const char *name, const char *path)
{
    char *resolved = realpath(name, NULL);
    bool same = resolved && strcmp(resolved, path) == 0;

    free(resolved);
    return same;
}

bool selection_name_matches(const char *name, const char *path)
{
    if (strchr(name, '/'))
        return resolves_to(name, path);
    /* Programs and libraries are often known by a link beside the file. */
    char *beside = mem_printf("%.*s%s", (int)(file_name(path) - path), path, name);
    bool linked = resolves_to(beside, path);
    free(beside);
    if (linked)
        return true;

    const char *file = file_name(path);
    size_t length = strlen(name);
    bool versioned = strstr(name, ".so") && strncmp(file, name, length) == 0 && file[length] == '.';
    return strcmp(file, name) == 0 || versioned || is_library(file, name, length);
}

bool selection_includes(const struct selection *selection, const char *path)
{
    for (size_t i = 0; i < selection->n_names; i++)
        if (selection_name_matches(selection->names[i], path))
            return true;
    if (selection->n_names)
        return false;

    if (strstr(path, "memfd:" CALL_DRIVER_NAME))
        return false;
    for (size_t i = 0; i < COUNT_OF(run_time_libraries); i++)
        if (is_library(file_name(path), run_time_libraries[i], strlen(run_time_libraries[i])))
            return false;
    return true;
}
