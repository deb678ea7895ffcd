#include "target/sandbox/mirror.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"

#define MAX_COPIED_SIZE (1 << 20)
#define MAX_COPIED_TOTAL (32 << 20)
/* Without inotify, of which each user has few, all is made anew after so many runs. */
#define BLIND_RUNS 256
#define EVENTS (IN_CREATE | IN_DELETE | IN_MODIFY | IN_MOVE | IN_ATTRIB)

struct mirror {
    char *real, *copy, *temp, *shared;
    int events, copy_watch;
    size_t copied_bytes;
    unsigned n_blind_runs;
};

static void copy_file(const char *from_path, const char *to_path, mode_t mode)
{
    int from = open(from_path, O_RDONLY | O_CLOEXEC);
    int to = from < 0 ? -1 : open(to_path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode & 0777);

    if (to >= 0)
        file_copy(from, to);
    file_close(from);
    file_close(to);
}

/* Makes one entry of `to` stand for that of `from`. A link would let a write through. */
static void reflect(struct mirror *mirror, const char *from, const char *to, const char *name)
{
    char *real = file_absolute(name, from), *copy = file_absolute(name, to);
    bool is_shared = mirror->shared && strcmp(real, mirror->shared) == 0;
    struct stat st;
    bool exists = lstat(real, &st) == 0;

    if (exists && !is_shared && strcmp(from, mirror->real) == 0 && S_ISREG(st.st_mode) &&
        st.st_size <= MAX_COPIED_SIZE && mirror->copied_bytes < MAX_COPIED_TOTAL) {
        mirror->copied_bytes += (size_t)st.st_size;
        copy_file(real, copy, st.st_mode);
    } else if (exists || is_shared) {
        /* This fails for the way down to the working folder, which is there already. */
        (void)!symlink(real, copy);
    }
    free(real);
    free(copy);
}

static void reflect_all(struct mirror *mirror, const char *from, const char *to)
{
    DIR *folder = opendir(from);

    for (struct dirent *entry; folder && (entry = readdir(folder));)
        reflect(mirror, from, to, entry->d_name);
    if (folder)
        closedir(folder);
}

static void fill(struct mirror *mirror)
{
    mirror->copied_bytes = 0;
    reflect_all(mirror, mirror->real, mirror->copy);
    if (mirror->shared && file_is_within(mirror->shared, mirror->real) &&
        file_name(mirror->shared) == mirror->shared + strlen(mirror->real) + 1)
        reflect(mirror, mirror->real, mirror->copy, file_name(mirror->shared));
}

static void reflect_ancestors(struct mirror *mirror, const char *base)
{
    for (char *folder = mem_strdup(mirror->real);;) {
        char *above = strcmp(folder, "/") == 0 ? NULL : file_folder(folder);
        free(folder);
        if (!above)
            return;
        char *copy = mem_printf("%s%s", base, above);
        reflect_all(mirror, above, copy);
        free(copy);
        folder = above;
    }
}

int mirror_open(const char *base, const char *folder, const char *shared, struct mirror **out,
                struct error *err)
{
    struct mirror *mirror = mem_alloc(1, sizeof(*mirror));

    *mirror = (struct mirror){.real = mem_strdup(folder),
                              .copy = mem_printf("%s%s", base, folder),
                              .temp = mem_printf("%s" MIRROR_TEMP, base),
                              .shared = shared ? mem_strdup(shared) : NULL,
                              .events = inotify_init1(IN_NONBLOCK | IN_CLOEXEC)};
    if (file_make_dirs(mirror->copy, err) || file_make_dirs(mirror->temp, err)) {
        mirror_close(mirror);
        return -1;
    }
    reflect_ancestors(mirror, base);
    fill(mirror);
    mirror->copy_watch = inotify_add_watch(mirror->events, mirror->copy, EVENTS);
    inotify_add_watch(mirror->events, mirror->temp, EVENTS);
    *out = mirror;
    return 0;
}

void mirror_close(struct mirror *mirror)
{
    if (!mirror)
        return;
    file_close(mirror->events);
    free(mirror->real);
    free(mirror->copy);
    free(mirror->temp);
    free(mirror->shared);
    free(mirror);
}

void mirror_keep(struct mirror *mirror)
{
    char events[4096];

    while (read(mirror->events, events, sizeof(events)) > 0)
        continue;
}

static void undo(struct mirror *mirror, const struct inotify_event *event)
{
    bool is_in_copy = event->wd == mirror->copy_watch;
    char *path = file_absolute(event->name, is_in_copy ? mirror->copy : mirror->temp);

    file_remove_tree(path);
    mirror->copied_bytes = 0;
    if (is_in_copy)
        reflect(mirror, mirror->real, mirror->copy, event->name);
    free(path);
}

void mirror_clean(struct mirror *mirror)
{
    _Alignas(struct inotify_event) char events[1 << 16];
    ssize_t size = read(mirror->events, events, sizeof(events));
    bool lost_track = mirror->copy_watch < 0 ? ++mirror->n_blind_runs % BLIND_RUNS == 0
                                             : size > (ssize_t)(sizeof(events) - 2 * NAME_MAX);

    if (lost_track) {
        file_empty_folder(mirror->copy);
        file_empty_folder(mirror->temp);
        fill(mirror);
    }
    for (ssize_t at = 0; !lost_track && at < size;) {
        const struct inotify_event *event = (const struct inotify_event *)(events + at);
        if (event->len)
            undo(mirror, event);
        at += (ssize_t)(sizeof(*event) + event->len);
    }
    if (size > 0) /* those that we have just caused */
        mirror_keep(mirror);
}
