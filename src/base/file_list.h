/* The files of a folder, in an order that does not depend on the file system or the locale. */
#ifndef BASE_FILE_LIST_H
#define BASE_FILE_LIST_H

#include "base/array.h"
#include "base/error.h"
#include "base/strings.h"

struct file_list {
    strings paths;     /* each starts with the folder's path */
    size_t n_unusable; /* broken links, pipes, devices and unreadable subfolders */
};

/*
 * Lists the regular files in and below `path`, or `path` itself if it is a file. Links are
 * followed, each folder is visited once, and names that start with a dot are left out. So is the
 * folder `except`, unless that is NULL.
 */
int file_list_read(const char *path, const char *except, struct file_list *out, struct error *err);

#endif
