/*
 * One instance's output folder, OUT/NAME, held under a lock. Files appear whole or not at all, and
 * logs only grow by lines, so the folder can be resumed after SIGKILL at any moment.
 */
#ifndef STORE_FOLDER_H
#define STORE_FOLDER_H

#include <stdbool.h>

#include "base/array.h"
#include "base/file.h"

/* The folders of saved inputs. Each counts its ids from 0. */
enum saved_kind {
    SAVED_QUEUE,
    SAVED_CRASHES,
    SAVED_HANGS,
};
#define SAVED_KIND_COUNT 3
#define ID_NONE UINT32_MAX
/* With a post-process hook, this has each file of the queue as the target is given it. */
#define PROCESSED_FOLDER "processed"

const char *saved_kind_name(enum saved_kind kind);

struct saved_file {
    uint32_t id;
    char *name; /* starts with "id:" */
};

/* ID_NONE for a name of another form. */
uint32_t saved_file_id(const char *name);

struct saved_files {
    ARRAY(struct saved_file) files; /* sorted by id */
    size_t n_strangers;             /* visible names of another form */
};

/* A missing folder has none. */
int saved_files_read(const char *path, struct saved_files *out, struct error *err);
void saved_files_free(struct saved_files *saved);

struct folder;

/* Creates the folder if need be, and locks it. Nothing in it is changed yet. */
int folder_open(const char *path, struct folder **out, struct error *err);
void folder_close(struct folder *folder);
/* Makes the subfolders, and sets disk space aside for the last writes before the disk is full. */
int folder_prepare(struct folder *folder, struct error *err);

/* The path of `name`, which is relative to the folder. The caller frees it. */
char *folder_path(const struct folder *folder, const char *name);
bool folder_has(const struct folder *folder, const char *name);
int folder_list(const struct folder *folder, enum saved_kind kind, struct saved_files *out,
                struct error *err);
/* As file_read, but a missing file is an empty one. */
int folder_read(const struct folder *folder, const char *name, size_t max_size, struct bytes *out,
                struct error *err);

int folder_write(struct folder *folder, const char *name, const void *data, size_t size,
                 struct error *err);
/* Waits until a file that was written is on the disk, where it outlasts a power failure. */
void folder_flush(const struct folder *folder, const char *name);
/* Adds whole lines to a log, first dropping the part of one that a kill may have left. */
int folder_append(struct folder *folder, const char *name, const char *lines, size_t size,
                  struct error *err);
void folder_remove(struct folder *folder, const char *name);

/* Fails once the disk has been full, even if the space set aside saved that write. */
int folder_check_space(const struct folder *folder, struct error *err);

#endif
