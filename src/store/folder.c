#include "store/folder.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "target/target.h"

/* Room for the largest input, its journal line and the final statistics. */
#define RESERVE_SIZE (MAX_INPUT_SIZE + (64 << 10))
#define RESERVE ".reserve"
/* A campaign that was just killed may hold its lock for a moment longer. */
#define LOCK_ATTEMPTS 100
#define LOCK_PAUSE_US 10000

struct folder {
    char *path, *scratch_path;
    int fd, lock_fd;
    bool prepared;
    int full_errno; /* 0 until the disk has been full */
};

const char *saved_kind_name(enum saved_kind kind)
{
    static const char *const names[] = {"queue", "crashes", "hangs"};

    return names[kind];
}

uint32_t saved_file_id(const char *name)
{
    if (strncmp(name, "id:", 3) != 0 || !isdigit((unsigned char)name[3]))
        return ID_NONE;
    unsigned long id = strtoul(name + 3, NULL, 10);
    return id <= INT32_MAX ? (uint32_t)id : ID_NONE;
}

static int by_id(const void *left, const void *right)
{
    const struct saved_file *a = left, *b = right;

    return a->id != b->id ? (a->id > b->id) - (a->id < b->id) : strcmp(a->name, b->name);
}

int saved_files_read(const char *path, struct saved_files *out, struct error *err)
{
    DIR *dir = opendir(path);

    *out = (struct saved_files){0};
    if (!dir)
        return errno == ENOENT ? 0 : error_errno(err, "cannot read %s", path);
    for (struct dirent *entry; (entry = readdir(dir));) {
        uint32_t id = saved_file_id(entry->d_name);
        if (id == ID_NONE)
            out->n_strangers += entry->d_name[0] != '.';
        else
            array_push(&out->files, (struct saved_file){id, mem_strdup(entry->d_name)});
    }
    closedir(dir);
    if (out->files.count)
        qsort(out->files.items, out->files.count, sizeof(struct saved_file), by_id);
    return 0;
}

void saved_files_free(struct saved_files *saved)
{
    for (size_t i = 0; i < saved->files.count; i++)
        free(saved->files.items[i].name);
    array_free(&saved->files);
}

/* A file system that has no locks is no reason to refuse. */
static bool is_locked_by_another(int fd)
{
    for (int i = 0; i < LOCK_ATTEMPTS; i++) {
        if (flock(fd, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK)
            return false;
        usleep(LOCK_PAUSE_US);
    }
    return true;
}

/* AFL++ locks the folder itself. Over NFS, only a lock on a file reaches other machines. */
static int lock(struct folder *folder, struct error *err)
{
    folder->fd = open(folder->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder->fd >= 0)
        folder->lock_fd = openat(folder->fd, ".lock", O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    if (folder->lock_fd < 0) {
        error_errno(err, "cannot write in %s", folder->path);
        return error_remedy(err, "give -o a folder that you can write to");
    }
    if (!is_locked_by_another(folder->fd) && !is_locked_by_another(folder->lock_fd))
        return 0;
    error_set(err, "%s is in use by a running campaign", folder->path);
    return error_remedy(err, "stop that one first, or join it under another name with -S NAME");
}

int folder_open(const char *path, struct folder **out, struct error *err)
{
    if (file_make_dirs(path, err))
        return error_remedy(err, "give -o a folder that you can write to");
    struct folder *folder = mem_alloc(1, sizeof(*folder));
    *folder = (struct folder){.path = mem_strdup(path), .fd = -1, .lock_fd = -1};
    folder->scratch_path = folder_path(folder, ".writing");
    if (lock(folder, err)) {
        folder_close(folder);
        return -1;
    }
    *out = folder;
    return 0;
}

void folder_close(struct folder *folder)
{
    if (!folder)
        return;
    if (folder->prepared)
        folder_remove(folder, RESERVE);
    if (folder->lock_fd >= 0)
        close(folder->lock_fd);
    if (folder->fd >= 0)
        close(folder->fd);
    free(folder->scratch_path);
    free(folder->path);
    free(folder);
}

static void set_space_aside(struct folder *folder)
{
    struct statvfs disk;

    folder_remove(folder, RESERVE);
    if (fstatvfs(folder->fd, &disk) || disk.f_bavail * disk.f_frsize < 2 * (uint64_t)RESERVE_SIZE)
        return;
    int fd = openat(folder->fd, RESERVE, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
    if (fd < 0)
        return;
    if (fallocate(fd, 0, 0, RESERVE_SIZE))
        folder_remove(folder, RESERVE);
    close(fd);
}

int folder_prepare(struct folder *folder, struct error *err)
{
    for (int kind = 0; kind <= SAVED_KIND_COUNT; kind++) {
        char *path =
            folder_path(folder, kind < SAVED_KIND_COUNT ? saved_kind_name(kind) : ".synced");
        int failed = file_make_dirs(path, err);
        free(path);
        if (failed)
            return -1;
    }
    set_space_aside(folder);
    folder->prepared = true;
    return 0;
}

char *folder_path(const struct folder *folder, const char *name)
{
    return mem_printf("%s/%s", folder->path, name);
}

bool folder_has(const struct folder *folder, const char *name)
{
    return faccessat(folder->fd, name, F_OK, 0) == 0;
}

int folder_list(const struct folder *folder, enum saved_kind kind, struct saved_files *out,
                struct error *err)
{
    char *path = folder_path(folder, saved_kind_name(kind));
    int result = saved_files_read(path, out, err);

    free(path);
    return result;
}

int folder_read(const struct folder *folder, const char *name, size_t max_size, struct bytes *out,
                struct error *err)
{
    char *path = folder_path(folder, name);
    int result = file_read(path, max_size, out, err) && errno != ENOENT ? -1 : 0;

    free(path);
    return result;
}

void folder_remove(struct folder *folder, const char *name)
{
    unlinkat(folder->fd, name, 0);
}

/* After a failed write: if the disk is full, gives up the reserve. Says whether to try again. */
static bool make_room(struct folder *folder)
{
    if ((errno != ENOSPC && errno != EDQUOT) || folder->full_errno)
        return false;
    folder->full_errno = errno;
    folder_remove(folder, RESERVE);
    return true;
}

static int explain_failed_write(struct error *err)
{
    return error_remedy(err, "all that was saved is whole; %s, then resume with -i -",
                        errno == ENOSPC || errno == EDQUOT ? "free some space on that disk"
                        : errno == EFBIG                   ? "raise `ulimit -f`"
                                                           : "repair the folder");
}

int folder_check_space(const struct folder *folder, struct error *err)
{
    if (!folder->full_errno)
        return 0;
    errno = folder->full_errno;
    error_errno(err, "the disk of %s is full", folder->path);
    return explain_failed_write(err);
}

/* The user may move a subfolder away at any time, to look at what is in it. */
static void remake_parent(const struct folder *folder, const char *name)
{
    char *parent = mem_printf("%.*s", (int)(file_name(name) - name), name);

    if (parent[0])
        mkdirat(folder->fd, parent, 0777);
    free(parent);
}

int folder_write(struct folder *folder, const char *name, const void *data, size_t size,
                 struct error *err)
{
    char *path = folder_path(folder, name);
    int failed;

    remake_parent(folder, name);
    while ((failed = file_write_atomic(path, folder->scratch_path, data, size, err)) &&
           make_room(folder))
        ;
    free(path);
    return failed ? explain_failed_write(err) : 0;
}

void folder_flush(const struct folder *folder, const char *name)
{
    char *parent = mem_printf("%.*s.", (int)(file_name(name) - name), name);
    const char *const names[] = {name, parent};

    for (size_t i = 0; i < COUNT_OF(names); i++) {
        int fd = openat(folder->fd, names[i], O_RDONLY | O_CLOEXEC);
        fsync(fd);
        file_close(fd);
    }
    free(parent);
}

static int append_to(int fd, const char *lines, size_t size)
{
    off_t end = lseek(fd, 0, SEEK_END), whole = end;

    for (char last = 0; whole > 0; whole--) {
        if (pread(fd, &last, 1, whole - 1) != 1)
            return -1;
        if (last == '\n')
            break;
    }
    if (end < 0 || (whole < end && ftruncate(fd, whole)))
        return -1;
    return file_write_all(fd, lines, size);
}

int folder_append(struct folder *folder, const char *name, const char *lines, size_t size,
                  struct error *err)
{
    int failed;

    remake_parent(folder, name);
    do {
        int fd = openat(folder->fd, name, O_RDWR | O_APPEND | O_CREAT | O_CLOEXEC, 0666);
        failed = fd < 0 ? -1 : append_to(fd, lines, size);
        if (fd >= 0)
            failed |= close(fd);
    } while (failed && make_room(folder));
    if (!failed)
        return 0;
    error_errno(err, "cannot write %s/%s", folder->path, name);
    return explain_failed_write(err);
}
