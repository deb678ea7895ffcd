#include "target/sandbox/scratch.h"

#include <dirent.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/statfs.h>
#include <unistd.h>

#include "base/file.h"

/* Each level holds a descriptor. */
#define MAX_DEPTH 128

void scratch_mark(struct scratch *scratch, const struct view *view)
{
    struct statfs now = {0};

    fstatfs(view->scratch, &now);
    scratch->free_files = now.f_ffree;
    scratch->free_blocks = now.f_bfree;
}

bool scratch_has_changed(const struct scratch *scratch, const struct view *view)
{
    struct scratch now;

    scratch_mark(&now, view);
    return now.free_files != scratch->free_files || now.free_blocks != scratch->free_blocks;
}

struct walk {
    struct scratch *scratch;
    bool keeps; /* all that it meets; otherwise it removes what is not kept */
    bool failed, removed;
};

/* The rest of `spared` below the entry `name`; NULL if it lies elsewhere. */
static const char *below(const char *spared, const char *name)
{
    size_t length = strlen(name);

    if (!spared || spared[0] != '/' || !file_is_within(spared + 1, name))
        return NULL;
    return spared + 1 + length;
}

static bool cut_back(int folder, const char *name, off_t size)
{
    int fd = openat(folder, name, O_WRONLY | O_NOFOLLOW | O_CLOEXEC);
    bool done = fd >= 0 && ftruncate(fd, size) == 0;

    file_close(fd);
    return done;
}

/* NOLINTNEXTLINE(misc-no-recursion): MAX_DEPTH bounds it */
static void walk_folder(struct walk *walk, int parent, const char *name, const char *spared,
                        int depth)
{
    int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    DIR *folder = fd >= 0 && depth < MAX_DEPTH ? fdopendir(fd) : NULL;

    if (!folder) {
        walk->failed = true;
        file_close(fd);
        return;
    }
    for (struct dirent *entry; (entry = readdir(folder));) {
        const char *child = entry->d_name, *rest = below(spared, child);
        struct stat st;
        if (strcmp(child, ".") == 0 || strcmp(child, "..") == 0 || (rest && !*rest) ||
            fstatat(fd, child, &st, AT_SYMLINK_NOFOLLOW))
            continue;
        if (walk->keeps)
            map_put(&walk->scratch->kept, st.st_ino, (uint32_t)MIN(st.st_size, INT32_MAX));
        uint32_t kept_size = map_get(&walk->scratch->kept, st.st_ino);
        if (S_ISDIR(st.st_mode)) {
            if ((st.st_mode & S_IRWXU) != S_IRWXU)
                fchmodat(fd, child, st.st_mode | S_IRWXU, 0);
            walk_folder(walk, fd, child, rest, depth + 1);
        }
        if (kept_size == MAP_NONE && !rest) {
            walk->failed |= unlinkat(fd, child, S_ISDIR(st.st_mode) ? AT_REMOVEDIR : 0) != 0;
            walk->removed = true;
        } else if (S_ISREG(st.st_mode) && st.st_size > kept_size) { /* a log */
            walk->failed |= !cut_back(fd, child, kept_size);
        }
    }
    closedir(folder);
}

void scratch_keep(struct scratch *scratch, const struct view *view)
{
    struct walk walk = {scratch, .keeps = true};

    for (size_t i = 0; i < view->overlays.count; i++)
        walk_folder(&walk, view->overlays.items[i].upper, ".", NULL, 0);
    scratch_mark(scratch, view);
}

void scratch_forget(struct scratch *scratch)
{
    map_free(&scratch->kept);
    scratch->free_files = 0;
}

/*
 * Removing a file through the overlay would hide the user's file of that name from later runs. So
 * it is removed from the upper layer, and the overlay is reconfigured, which drops what it has
 * cached.
 */
bool scratch_clean(struct scratch *scratch, const struct view *view, const char *spared)
{
    struct walk walk = {.scratch = scratch};

    for (size_t i = 0; i < view->overlays.count; i++) {
        const struct overlay *overlay = &view->overlays.items[i];
        bool holds_spared = spared && file_is_within(spared, overlay->folder);
        walk.removed = false;
        walk_folder(&walk, overlay->upper, ".",
                    holds_spared ? spared + strlen(overlay->folder) : NULL, 0);
        if (walk.removed)
            walk.failed |= fsconfig(overlay->context, FSCONFIG_CMD_RECONFIGURE, NULL, NULL, 0) != 0;
    }
    scratch_mark(scratch, view);
    return !walk.failed;
}
