#include "guard/library.h"

#include <inttypes.h>
#include <stdbool.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/file.h"
#include "base/hash.h"
#include "base/memory.h"
#include "guard/abi.h"

static bool is_current(const char *path)
{
    struct bytes old = {0};
    struct error absent;
    bool same = file_read(path, guard_library_size, &old, &absent) == 0 &&
                old.size == guard_library_size &&
                memcmp(old.data, guard_library_image, old.size) == 0;

    free(old.data);
    return same;
}

int guard_library_write(const char *folder, char **path, struct error *err)
{
    char *whole = realpath(folder, NULL);
    struct statvfs mount;

    if (!whole)
        return error_errno(err, "cannot use %s", folder);
    char *file = mem_printf("%s/" GUARD_LIBRARY_NAME, whole);
    int result = 0;
    if (strpbrk(file, " :$"))
        result = error_set(err, "LD_PRELOAD cannot name a file in %s", whole);
    else if (statvfs(whole, &mount) == 0 && mount.f_flag & ST_NOEXEC)
        result = error_set(err, "%s is mounted noexec", whole);
    else if (!is_current(file))
        result = file_write_atomic(file, NULL, guard_library_image, guard_library_size, err);
    free(whole);
    if (result)
        free(file);
    else
        *path = file;
    return result;
}

/* Others can write to /tmp, so the folder must be ours alone. */
static int install_below(const char *above, char **path, struct error *err)
{
    char *folder = mem_printf("%s/ptortoise-guard-%u-%08" PRIx32, above, (unsigned)geteuid(),
                              (uint32_t)hash_bytes(guard_library_image, guard_library_size));
    struct stat st;
    int result = file_make_dirs(above, err);

    mkdir(folder, 0755);
    if (result == 0 && (lstat(folder, &st) || !S_ISDIR(st.st_mode) || st.st_uid != geteuid() ||
                        st.st_mode & (S_IWGRP | S_IWOTH)))
        result = error_set(err, "cannot make %s a folder of our own", folder);
    if (result == 0)
        result = guard_library_write(folder, path, err);
    free(folder);
    return result;
}

int guard_library_install(char **path, struct error *err)
{
    char *cache = file_cache_folder();
    const char *const places[] = {cache, getenv("TMPDIR"), "/tmp", "/dev/shm"};
    int result = -1;

    for (size_t i = 0; i < COUNT_OF(places) && result; i++)
        if (places[i] && places[i][0] == '/')
            result = install_below(places[i], path, err);
    free(cache);
    if (result == 0)
        return 0;
    error_set(err, "there is no place for the heap guard's library: %s", err->cause);
    return error_remedy(err, "set TMPDIR to a folder from which programs may run, or use "
                             "--heap-guard off");
}
