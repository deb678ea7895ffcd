/* Whole files and folders. */
#ifndef BASE_FILE_H
#define BASE_FILE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"
#include "base/strings.h"

struct bytes {
    uint8_t *data;
    size_t size;
};

/*
 * Reads a file, a pipe or an entry of /proc to its end. A NUL follows the data, and the caller
 * frees it. More than `max_size` bytes is an error, with errno EFBIG.
 */
int file_read(const char *path, size_t max_size, struct bytes *out, struct error *err);

/* The same for no more than the first `size` bytes of a regular file. */
int file_read_start(const char *path, size_t size, struct bytes *out, struct error *err);

/*
 * Writes `scratch_path` and renames it to `path`, so that nobody ever sees a part of the file.
 * Both must be on one file system. With NULL, a hidden name beside `path` is used.
 */
int file_write_atomic(const char *path, const char *scratch_path, const void *data, size_t size,
                      struct error *err);

/* Writes through interruptions and short writes. Returns 0, or -1 with errno. */
int file_write_all(int fd, const void *data, size_t size);

/* Whether `folder` has something by that name, which may hold slashes. */
bool file_exists(const char *folder, const char *name);
bool file_starts_with(const char *path, const char *magic);
/* The paths of what is in a folder, without dot files, and with numbers in order. The caller frees
 * them. */
strings file_children(const char *folder);
/* The folder for what can be made again, which the caller frees; or NULL if there is none. */
char *file_cache_folder(void);

/* As `mkdir -p`. */
int file_make_dirs(const char *path, struct error *err);

/* As `rm -rf`, staying on one file system and following no link. Returns 0, or -1 with errno. */
int file_remove_tree(const char *path);

/* The same for all that is in a folder. */
void file_empty_folder(const char *path);

/* Does nothing for -1, and keeps errno. */
void file_close(int fd);

/* Copies a whole regular file to where `to` stands. Returns 0, or -1 with errno. */
int file_copy(int from, int to);

/* `path` as seen from `folder`, or with NULL from ours. Links stay. The caller frees it. */
char *file_absolute(const char *path, const char *folder);
/* The folder that holds the absolute `path`. The caller frees it. */
char *file_folder(const char *path);
/* Whether `path` is `folder` or lies below it, by their text. */
bool file_is_within(const char *path, const char *folder);

/* The part of `path` after its last slash. */
const char *file_name(const char *path);

#endif
