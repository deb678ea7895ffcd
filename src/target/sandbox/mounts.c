/*
 * New mounts are first made detached, while every path still leads to the real thing. Then all that
 * is there becomes read-only, and they are attached over it, parents first.
 */
#include "target/sandbox/mounts.h"

#include <fcntl.h>
#include <mntent.h>
#include <stdio.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/file.h"
#include "target/sysroot.h"

#define SCRATCH_FILES "65536"
/* Where the scratch space lies while the overlays are made. Every system has this folder. */
#define STAGE "/dev"

const char *const harmless_devices[] = {"/dev/null",    "/dev/zero", "/dev/full", "/dev/random",
                                        "/dev/urandom", "/dev/tty",  NULL};

struct detached {
    char *path;
    int fd;
    bool is_overlay;
};

typedef ARRAY(struct detached) detached_list;

static void add(detached_list *list, const char *path, int fd, bool is_overlay)
{
    if (fd >= 0)
        array_push(list, (struct detached){mem_strdup(path), fd, is_overlay});
}

static int clone_tree(const char *path, unsigned flags)
{
    return open_tree(AT_FDCWD, path, OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | flags);
}

static int attach(int fd, const char *path)
{
    return move_mount(fd, "", AT_FDCWD, path, MOVE_MOUNT_F_EMPTY_PATH);
}

static int set_option(int context, const char *key, const char *value)
{
    return fsconfig(context, FSCONFIG_SET_STRING, key, value, 0);
}

static int create(int context, unsigned attributes)
{
    if (fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0))
        return -1;
    return fsmount(context, FSMOUNT_CLOEXEC, MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV | attributes);
}

static int make_tmpfs(void)
{
    int context = fsopen("tmpfs", FSOPEN_CLOEXEC);
    char size[24];

    snprintf(size, sizeof(size), "%llu", SCRATCH_BYTES);
    bool failed = set_option(context, "size", size) || set_option(context, "mode", "0700") ||
                  set_option(context, "nr_inodes", SCRATCH_FILES);
    int fd = failed ? -1 : create(context, 0);
    file_close(context);
    return fd;
}

/* Gives a new folder of the scratch space as a path for a mount option. */
static int make_layer(int scratch, const char *name, size_t number, char path[32])
{
    snprintf(path, 32, "%s%zu", name, number);
    mkdirat(scratch, path, 0700);
    int fd = openat(scratch, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    snprintf(path, 32, "/proc/self/fd/%d", fd);
    return fd;
}

/* Layers are named by descriptors, since the options have no room for odd characters. */
static int make_overlay(struct view *view, const char *folder, int lower, size_t number)
{
    char upper_path[32], work_path[32], lower_paths[64];
    char *pinned_name = mem_printf("pins%s", folder);
    int pinned = openat(view->scratch, pinned_name, O_PATH | O_DIRECTORY | O_CLOEXEC);
    int upper = make_layer(view->scratch, "upper", number, upper_path);
    int work = make_layer(view->scratch, "work", number, work_path);
    int context = fsopen("overlay", FSOPEN_CLOEXEC);
    struct statvfs mount = {0};
    struct stat st = {0};

    fstatvfs(lower, &mount);
    fstat(lower, &st);
    fchmod(upper, (st.st_mode & 07777) | S_IRWXU);
    int length = pinned < 0 ? 0 : snprintf(lower_paths, 32, "/proc/self/fd/%d:", pinned);
    snprintf(lower_paths + length, 32, "/proc/self/fd/%d", lower);
    bool failed =
        set_option(context, "lowerdir", lower_paths) ||
        set_option(context, "upperdir", upper_path) || set_option(context, "workdir", work_path) ||
        (view->namespaces[0] >= 0 && fsconfig(context, FSCONFIG_SET_FLAG, "userxattr", NULL, 0));
    int fd = failed ? -1 : create(context, mount.f_flag & ST_NOEXEC ? MOUNT_ATTR_NOEXEC : 0);
    if (fd >= 0) {
        array_push(&view->overlays, (struct overlay){mem_strdup(folder), upper, context});
    } else {
        file_close(upper);
        file_close(context);
    }
    file_close(work);
    file_close(pinned);
    free(pinned_name);
    return fd;
}

/* The wanted folders, each with a descriptor of the real one. */
static detached_list open_lowers(char *const *folders)
{
    detached_list lowers = {0};

    /* Nothing can be mounted over the root, but what lies below it can have overlays. */
    for (; *folders; folders++)
        if (strcmp(*folders, "/") != 0)
            add(&lowers, *folders, open(*folders, O_PATH | O_DIRECTORY | O_CLOEXEC), true);
    return lowers;
}

static int by_length(const void *left, const void *right)
{
    const struct detached *a = left, *b = right;
    int difference = (int)strlen(a->path) - (int)strlen(b->path);

    return difference ? difference : a->is_overlay - b->is_overlay;
}

static void sort(detached_list *list)
{
    if (list->count)
        qsort(list->items, list->count, sizeof(*list->items), by_length);
}

static void release(detached_list *list)
{
    for (size_t i = 0; i < list->count; i++) {
        close(list->items[i].fd);
        free(list->items[i].path);
    }
    array_free(list);
}

/* A folder inside another gets its own: a plain user's overlay cannot copy a stranger's folder up.
 */
static int make_overlays(const struct view_plan *plan, struct view *view, detached_list *made,
                         struct error *err)
{
    detached_list lowers = open_lowers(plan->overlaid);
    char pins_root[48];

    snprintf(pins_root, sizeof(pins_root), "/proc/self/fd/%d/pins", view->scratch);
    int result = pins_lay_out(plan->pins, pins_root, err);
    if (result == 0 && plan->sysroot) {
        char *layer = mem_printf("%s%s", pins_root, plan->sysroot);
        result = sysroot_lay_out(plan->sysroot, layer, &plan->lent, err);
        free(layer);
    }
    bool is_staged = result == 0 && attach(view->scratch, STAGE) == 0;
    for (size_t i = 0; is_staged && i < lowers.count; i++) {
        const struct detached *lower = &lowers.items[i];
        if (!view_overlays(view, lower->path))
            add(made, lower->path, make_overlay(view, lower->path, lower->fd, i), true);
    }
    if (is_staged && umount2(STAGE, MNT_DETACH))
        result = error_errno(err, "cannot unmount " STAGE);
    release(&lowers);
    return result;
}

/* An overlay hides what is mounted below its folder. */
static void clone_hidden_mounts(const struct view *view, detached_list *made)
{
    FILE *table = setmntent("/proc/self/mounts", "re");

    for (struct mntent *mount; table && (mount = getmntent(table));) {
        bool is_hidden = false;
        for (size_t i = 0; i < view->overlays.count; i++)
            is_hidden |= file_is_within(mount->mnt_dir, view->overlays.items[i].folder) &&
                         strcmp(mount->mnt_dir, view->overlays.items[i].folder) != 0;
        if (is_hidden)
            add(made, mount->mnt_dir, clone_tree(mount->mnt_dir, AT_RECURSIVE), false);
    }
    if (table)
        endmntent(table);
}

static int attach_all(const detached_list *list, struct error *err)
{
    for (size_t i = 0; i < list->count; i++)
        if (attach(list->items[i].fd, list->items[i].path))
            return error_errno(err, "cannot mount over %s", list->items[i].path);
    return 0;
}

static int attach_host(const char *sysroot, struct error *err)
{
    char *path = mem_printf("%s" SYSROOT_HOST, sysroot);
    int host = clone_tree("/", AT_RECURSIVE);
    int result = attach(host, path) ? error_errno(err, "cannot lay an overlay on %s", sysroot) : 0;

    file_close(host);
    free(path);
    return result;
}

int mounts_arrange(const struct view_plan *plan, struct view *view, struct error *err)
{
    struct mount_attr closed = {.attr_set = MOUNT_ATTR_RDONLY | MOUNT_ATTR_NODEV};
    detached_list overlays = {0}, openings = {0};
    int result = -1;

    /* First of all, or what follows would reach the machine's own mounts. */
    if (mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) || (view->scratch = make_tmpfs()) < 0)
        return error_errno(err, "cannot mount in a new namespace");
    for (const char *const *path = plan->writable; path && *path; path++)
        add(&openings, *path, clone_tree(*path, AT_RECURSIVE), false);
    for (const char *const *path = harmless_devices; *path; path++) {
        int device = clone_tree(*path, 0);
        /* Such a mount still lets a device be written to, but keeps its owner and mode. */
        mount_setattr(device, "", AT_EMPTY_PATH,
                      &(struct mount_attr){.attr_set = MOUNT_ATTR_RDONLY},
                      sizeof(struct mount_attr));
        add(&openings, *path, device, false);
    }
    add(&openings, plan->own_folder, make_tmpfs(), false);
    sort(&openings);
    if (mount_setattr(AT_FDCWD, "/", AT_RECURSIVE, &closed, sizeof(closed))) {
        error_errno(err, "cannot make the file systems read-only");
    } else if (make_overlays(plan, view, &overlays, err) == 0) {
        clone_hidden_mounts(view, &overlays);
        sort(&overlays);
        result = attach_all(&overlays, err) || attach_all(&openings, err) ||
                         (plan->sysroot && attach_host(plan->sysroot, err))
                     ? -1
                     : 0;
    }
    release(&overlays);
    release(&openings);
    return result;
}
