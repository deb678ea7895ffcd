#include "target/sysroot.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"
#include "cfg/elf/image.h"
#include "cfg/elf/lookup.h"

/* A tree's own are empty, or hold the leftovers of another machine. */
static const char *const always_lent[] = {"/proc", "/dev", "/sys"};

char *sysroot_resolve(const char *root, const char *path)
{
    struct open_how how = {O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT};
    int top = open(root, O_PATH | O_DIRECTORY | O_CLOEXEC), fd;
    char link[32];

    /* Any rename on the machine makes Linux doubt a path with "..". */
    while ((fd = (int)syscall(SYS_openat2, top, path, &how, sizeof(how))) < 0 && errno == EAGAIN)
        continue;
    snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
    char *found = fd >= 0 ? realpath(link, NULL) : NULL;
    file_close(fd);
    file_close(top);
    return found;
}

char *sysroot_place(const char *root, const char *path)
{
    bool is_ours = path[0] != '/' || file_is_within(path, root);
    char *folder = is_ours ? NULL : file_folder(path),
         *real = folder ? sysroot_resolve(root, folder) : NULL;
    char *place = real ? file_absolute(file_name(path), real) : mem_strdup(path);

    free(real);
    free(folder);
    return place;
}

char *sysroot_inside(const char *root, const char *path)
{
    if (!file_is_within(path, root))
        return mem_printf(SYSROOT_HOST "%s", path);
    return mem_strdup(path[strlen(root)] ? path + strlen(root) : "/");
}

char *sysroot_outside(const char *root, const char *path)
{
    const char *host = strstr(path, SYSROOT_HOST "/");
    bool is_inner =
        !host && root && path[0] == '/' && !file_is_within(path, root) && file_exists(root, path);

    return is_inner ? mem_printf("%s%s", root, path)
                    : mem_strdup(host ? host + strlen(SYSROOT_HOST) : path);
}

/* The name of a link stays, since a program such as BusyBox goes by it. */
static char *place_program(const char *root, const char *path)
{
    char *file = sysroot_resolve(root, path), *place = file ? sysroot_place(root, path) : NULL;

    free(file);
    return place;
}

char *sysroot_find_program(const char *root, const char *name)
{
    static const char *const folders[] = {"/usr/local/sbin", "/usr/local/bin", "/usr/sbin",
                                          "/usr/bin",        "/sbin",          "/bin"};
    char *found = NULL;

    for (size_t i = 0; !strchr(name, '/') && i < COUNT_OF(folders) && !found; i++) {
        char *path = file_absolute(name, folders[i]);
        found = place_program(root, path);
        free(path);
    }
    if (!strchr(name, '/'))
        return found;
    char *path = file_absolute(name, NULL), *folder = file_folder(path),
         *real = realpath(folder, NULL);
    char *ours = file_absolute(file_name(path), real ? real : folder);
    if (file_is_within(ours, root))
        found = place_program(root, ours + strlen(root));
    else if (name[0] == '/')
        found = place_program(root, name);
    free(ours);
    free(real);
    free(folder);
    free(path);
    return found;
}

int sysroot_check_loader(const char *root, const char *path, struct error *err)
{
    char loader[PATH_MAX] = "";
    struct image *image;
    GElf_Phdr segment;

    if (image_open(path, &image, err)) /* a script, whose interpreter the kernel looks for */
        return 0;
    if (lookup_segment(image_elf(image), PT_INTERP, &segment))
        (void)!pread(image_descriptor(image), loader, MIN(segment.p_filesz, sizeof(loader) - 1),
                     (off_t)segment.p_offset);
    image_close(image);
    char *found = loader[0] ? sysroot_resolve(root, loader) : NULL;
    bool is_missing = loader[0] && !found;
    free(found);
    if (!is_missing)
        return 0;
    error_set(err, "%s needs the loader %.200s, which the tree %s does not have", path, loader,
              root);
    return error_remedy(
        err, "give --sysroot or QEMU_LD_PREFIX the top of the other system's tree, which holds "
             "lib or lib64");
}

/* Adds each path that exists among the words of `text`, such as --config=/a or /a:/b. */
static void add_named(strings *list, const char *text)
{
    for (const char *at = text; at && (at = strchr(at, '/'));) {
        size_t length = strcspn(at, ":,");
        char *path = mem_printf("%.*s", (int)length, at);
        if ((at == text || strchr("=:, ", at[-1])) && access(path, F_OK) == 0 &&
            !strstr(path, "/.."))
            strings_add_once(list, path);
        else
            free(path);
        at += length;
    }
}

strings sysroot_list_named(const struct target *target)
{
    strings list = {0};

    for (char *const *argument = target->argv + 1; *argument; argument++)
        add_named(&list, *argument);
    for (size_t i = 0; i < TARGET_VARIABLE_COUNT; i++)
        add_named(&list, target_variable(target, target_variable_names[i]));
    for (const char *const *path = target->writable; path && *path; path++)
        strings_add_once(&list, mem_strdup(*path));
    return list;
}

/* Whether `path` is missing below `top`, with nothing but folders on the way to it. */
static bool has_room(const char *top, const char *path)
{
    for (size_t end = 0; path[end];) {
        end += 1 + strcspn(path + end + 1, "/");
        char *part = mem_printf("%s%.*s", top, (int)end, path);
        struct stat st;
        int missing = lstat(part, &st);
        free(part);
        if (missing || !S_ISDIR(st.st_mode))
            return missing;
    }
    return false;
}

static int lend(const char *layer, const char *path, struct error *err)
{
    char *link = mem_printf("%s%s", layer, path), *host = mem_printf(SYSROOT_HOST "%s", path);

    while (link[strlen(link) - 1] == '/')
        link[strlen(link) - 1] = '\0';
    char *folder = file_folder(link);
    int result = file_make_dirs(folder, err) ||
                 (symlink(host, link) && error_errno(err, "cannot lend %s to the tree", path));
    free(folder);
    free(host);
    free(link);
    return result ? -1 : 0;
}

static int shortest_first(const void *left, const void *right)
{
    return (int)strlen(*(char *const *)left) - (int)strlen(*(char *const *)right);
}

int sysroot_lay_out(const char *root, const char *layer, const strings *lent, struct error *err)
{
    char *host = mem_printf("%s" SYSROOT_HOST, layer);
    char **sorted = mem_copy(lent->items, lent->count * sizeof(*sorted));
    int result = file_make_dirs(host, err);

    qsort(sorted, lent->count, sizeof(*sorted), shortest_first);
    for (size_t i = 0; i < COUNT_OF(always_lent) && result == 0; i++)
        result = lend(layer, always_lent[i], err);
    for (size_t i = 0; i < lent->count && result == 0; i++)
        if (has_room(root, sorted[i]) && has_room(layer, sorted[i]))
            result = lend(layer, sorted[i], err);
    free(sorted);
    free(host);
    return result;
}

int sysroot_enter(const char *root)
{
    char *cwd = getcwd(NULL, 0), *inside = cwd ? sysroot_inside(root, cwd) : NULL;
    int result = !inside || chroot(root) || chdir(inside) ? -1 : 0;

    if (result == 0)
        setenv("PWD", inside, 1);
    free(inside);
    free(cwd);
    return result;
}
