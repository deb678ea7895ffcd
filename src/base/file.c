#include "base/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"

static int read_to_end(int fd, size_t max_size, struct bytes *out)
{
    struct stat st;

    if (fstat(fd, &st))
        return -1;
    size_t capacity = (size_t)st.st_size + 4096;
    while ((size_t)st.st_size <= max_size && out->size <= max_size) {
        if (!out->data || out->size == capacity) {
            capacity += out->size;
            out->data = mem_resize(out->data, capacity + 1, 1);
        }
        ssize_t got = read(fd, out->data + out->size, capacity - out->size);
        if (got == 0) {
            out->data[out->size] = '\0';
            return 0;
        }
        if (got > 0)
            out->size += (size_t)got;
        else if (errno != EINTR)
            return -1;
    }
    errno = EFBIG;
    return -1;
}

int file_read(const char *path, size_t max_size, struct bytes *out, struct error *err)
{
    *out = (struct bytes){0};
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return error_errno(err, "cannot open %s", path);

    int result = read_to_end(fd, max_size, out);
    int cause = errno;
    close(fd);
    if (result == 0)
        return 0;
    free(out->data);
    *out = (struct bytes){0};
    errno = cause;
    if (cause == EFBIG)
        return error_set(err, "%s is larger than the limit of %zu bytes", path, max_size);
    return error_errno(err, "cannot read %s", path);
}

int file_read_start(const char *path, size_t size, struct bytes *out, struct error *err)
{
    FILE *file = fopen(path, "re");

    *out = (struct bytes){0};
    if (!file)
        return error_errno(err, "cannot open %s", path);
    out->data = mem_alloc(size + 1, 1);
    out->size = fread(out->data, 1, size, file);
    fclose(file);
    return 0;
}

int file_write_all(int fd, const void *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t put = write(fd, (const char *)data + done, size - done);
        if (put >= 0)
            done += (size_t)put;
        else if (errno != EINTR)
            return -1;
    }
    return 0;
}

static int write_and_rename(const char *path, const char *scratch, const void *data, size_t size)
{
    int fd = open(scratch, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    if (fd < 0)
        return -1;
    int failed = file_write_all(fd, data, size);
    failed |= close(fd);
    if (!failed && rename(scratch, path) == 0)
        return 0;

    int cause = errno;
    unlink(scratch);
    errno = cause;
    return -1;
}

int file_write_atomic(const char *path, const char *scratch_path, const void *data, size_t size,
                      struct error *err)
{
    char *beside = NULL;

    if (!scratch_path) {
        int folder_length = (int)(file_name(path) - path);
        scratch_path = beside = mem_printf("%.*s.writing-%d", folder_length, path, (int)getpid());
    }
    int result = write_and_rename(path, scratch_path, data, size);
    if (result) {
        result = error_errno(err, "cannot write %s", path);
        if (errno == ENOSPC || errno == EDQUOT)
            result = error_remedy(err, "free some space on that disk, or write to another one");
    }
    free(beside);
    return result;
}

bool file_exists(const char *folder, const char *name)
{
    char *path = mem_printf("%s/%s", folder, name);
    bool found = access(path, F_OK) == 0;

    free(path);
    return found;
}

bool file_starts_with(const char *path, const char *magic)
{
    struct bytes start;
    struct error unreadable;
    bool result = file_read_start(path, strlen(magic), &start, &unreadable) == 0 &&
                  strcmp((char *)start.data, magic) == 0;

    free(start.data);
    return result;
}

strings file_children(const char *folder)
{
    struct dirent **names = NULL;
    int count = scandir(folder, &names, NULL, versionsort);
    strings paths = {0};

    for (int i = 0; i < count; i++) {
        if (names[i]->d_name[0] != '.')
            array_push(&paths, mem_printf("%s/%s", folder, names[i]->d_name));
        free(names[i]);
    }
    free(names);
    return paths;
}

char *file_cache_folder(void)
{
    const char *chosen = getenv("PTORTOISE_CACHE");
    const char *caches = getenv("XDG_CACHE_HOME");
    const char *home = getenv("HOME");

    if (chosen && *chosen)
        return strcmp(chosen, "off") == 0 || strcmp(chosen, "0") == 0 ? NULL : mem_strdup(chosen);
    /* The XDG specification has relative paths ignored. */
    if (caches && *caches == '/')
        return mem_printf("%s/ptortoise", caches);
    return home && *home == '/' ? mem_printf("%s/.cache/ptortoise", home) : NULL;
}

int file_make_dirs(const char *path, struct error *err)
{
    char *prefix = mem_strdup(path);
    struct stat st;

    /* Only the last step's failure counts: a parent may exist without being writable. */
    for (char *slash = strchr(prefix, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(prefix, 0777);
        *slash = '/';
    }
    free(prefix);
    if (mkdir(path, 0777) == 0 || (errno == EEXIST && stat(path, &st) == 0 && S_ISDIR(st.st_mode)))
        return 0;
    return error_errno(err, "cannot create the folder %s", path);
}

static int remove_entry(const char *path, const struct stat *st, int type, struct FTW *where)
{
    (void)st, (void)type, (void)where;
    return remove(path);
}

static int open_up(const char *path, const struct stat *st, int type, struct FTW *where)
{
    (void)where;
    if ((type != FTW_D && type != FTW_DNR) || (st->st_mode & S_IRWXU) == S_IRWXU)
        return 0;
    return chmod(path, S_IRWXU) == 0; /* 1 starts the walk again, which can now go in */
}

int file_remove_tree(const char *path)
{
    const int flags = FTW_PHYS | FTW_MOUNT;

    if (nftw(path, remove_entry, 16, flags | FTW_DEPTH) == 0 || errno == ENOENT)
        return 0;
    while (nftw(path, open_up, 16, flags) == 1)
        continue;
    return nftw(path, remove_entry, 16, flags | FTW_DEPTH) ? -1 : 0;
}

void file_empty_folder(const char *path)
{
    DIR *folder = opendir(path);

    for (struct dirent *entry; folder && (entry = readdir(folder));) {
        char *child = mem_printf("%s/%s", path, entry->d_name);
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            file_remove_tree(child);
        free(child);
    }
    if (folder)
        closedir(folder);
}

void file_close(int fd)
{
    int cause = errno;

    if (fd >= 0)
        close(fd);
    errno = cause;
}

int file_copy(int from, int to)
{
    off_t at = 0;
    ssize_t sent;

    while ((sent = sendfile(to, from, &at, 1 << 30)) > 0)
        continue;
    return (int)sent;
}

char *file_absolute(const char *path, const char *folder)
{
    if (path[0] == '/')
        return mem_strdup(path);
    char *here = folder ? NULL : get_current_dir_name();
    const char *base = folder ? folder : here ? here : ".";
    char *result = mem_printf("%s/%s", strcmp(base, "/") == 0 ? "" : base,
                              path + (strncmp(path, "./", 2) == 0 ? 2 : 0));
    free(here);
    return result;
}

char *file_folder(const char *path)
{
    return mem_printf("%.*s", (int)MAX(file_name(path) - path - 1, 1), path);
}

bool file_is_within(const char *path, const char *folder)
{
    size_t length = strcmp(folder, "/") == 0 ? 0 : strlen(folder);

    return strncmp(path, folder, length) == 0 && (path[length] == '/' || !path[length]);
}

const char *file_name(const char *path)
{
    const char *slash = strrchr(path, '/');

    return slash ? slash + 1 : path;
}
