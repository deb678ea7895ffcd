#include "target/pins.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/file.h"

/* A program that keeps loading new files must not use up our descriptors. */
#define MAX_PINS 512
#define MAX_COPIED_SIZE (256 << 20)

void pins_free(struct pins *pins)
{
    for (size_t i = 0; i < pins->list.count; i++) {
        if (pins->list.items[i].fd >= 0)
            close(pins->list.items[i].fd);
        free(pins->list.items[i].path);
        free(pins->list.items[i].leads_to);
    }
    array_free(&pins->list);
}

const struct pin *pins_find(const struct pins *pins, const char *path)
{
    for (size_t i = 0; pins && i < pins->list.count; i++)
        if (strcmp(pins->list.items[i].path, path) == 0)
            return &pins->list.items[i];
    return NULL;
}

static bool is_same(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino && a->st_size == b->st_size &&
           a->st_mtim.tv_sec == b->st_mtim.tv_sec && a->st_mtim.tv_nsec == b->st_mtim.tv_nsec;
}

/* Package managers put a new file in an old one's place, but `cp` writes into the old one. */
static bool may_be_overwritten(const char *path)
{
    return !file_is_within(path, "/usr") || file_is_within(path, "/usr/local");
}

static void add_file(struct pins *pins, const char *path)
{
    struct pin pin = {.fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)};

    if (pin.fd < 0)
        return;
    fstat(pin.fd, &pin.then);
    if (may_be_overwritten(path) && pin.then.st_size <= MAX_COPIED_SIZE) {
        int copy = memfd_create("ptortoise-pin", MFD_CLOEXEC);
        pin.is_copy = copy >= 0 && file_copy(pin.fd, copy) == 0;
        close(pin.is_copy ? pin.fd : copy);
        pin.fd = pin.is_copy ? copy : pin.fd;
    }
    pin.path = mem_strdup(path);
    array_push(&pins->list, pin);
}

static void add_link(struct pins *pins, const char *path, const char *file)
{
    struct pin pin = {.fd = -1, .leads_to = realpath(path, NULL)};

    if (pin.leads_to && strcmp(pin.leads_to, file) == 0 && !pins_find(pins, path) &&
        stat(path, &pin.then) == 0) {
        pin.path = mem_strdup(path);
        array_push(&pins->list, pin);
    } else {
        free(pin.leads_to);
    }
}

void pins_add(struct pins *pins, const char *path)
{
    if (!pins || pins->list.count >= MAX_PINS || pins_find(pins, path))
        return;
    char *file = realpath(path, NULL);
    if (!file)
        return;
    if (!pins_find(pins, file))
        add_file(pins, file);
    add_link(pins, path, file);
    /* libz.so.1.2.13 is found as libz.so.1. */
    char *name = mem_strdup(file);
    for (char *dot; (dot = strrchr(name, '.')) && strstr(file_name(name), ".so.");) {
        *dot = '\0';
        add_link(pins, name, file);
    }
    free(name);
    free(file);
}

size_t pins_check(struct pins *pins)
{
    for (size_t i = 0; pins && i < pins->list.count; i++) {
        struct pin *pin = &pins->list.items[i];
        struct stat now;
        if (!pin->is_replaced && (stat(pin->path, &now) || !is_same(&now, &pin->then))) {
            pin->is_replaced = true;
            pins->n_replaced++;
        }
    }
    return pins ? pins->n_replaced : 0;
}

static bool put_file(const struct pin *pin, const char *path)
{
    struct stat now;

    if (!pin->is_copy && (fstat(pin->fd, &now) || !is_same(&now, &pin->then)))
        return false;
    int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, pin->then.st_mode & 0777);
    bool done = fd >= 0 && file_copy(pin->fd, fd) == 0;
    if (fd >= 0)
        close(fd);
    return done;
}

static bool put(const struct pin *pin, const char *root)
{
    char *folder = file_folder(pin->path), *real = realpath(folder, NULL);
    char *below = mem_printf("%s%s", root, real ? real : folder);
    char *path = mem_printf("%s/%s", below, file_name(pin->path));
    struct error ignored;
    /* A path through a linked folder may name the pinned file itself. */
    bool is_file_itself = pin->leads_to && strcmp(path + strlen(root), pin->leads_to) == 0;
    bool done = is_file_itself ||
                (file_make_dirs(below, &ignored) == 0 &&
                 (pin->leads_to ? symlink(pin->leads_to, path) == 0 : put_file(pin, path)));

    free(path);
    free(below);
    free(real);
    free(folder);
    return done;
}

int pins_lay_out(const struct pins *pins, const char *root, struct error *err)
{
    for (size_t i = 0; pins && i < pins->list.count; i++)
        if (pins->list.items[i].is_replaced && !put(&pins->list.items[i], root))
            return pins_explain_loss(pins, err);
    return 0;
}

int pins_explain_loss(const struct pins *pins, struct error *err)
{
    const struct pin *pin = pins->list.items;

    while (!pin->is_replaced)
        pin++;
    error_set(err,
              "%s was replaced during the campaign, and the old one cannot be kept in its place",
              pin->path);
    return error_remedy(err,
                        "all that was saved is whole; resume with -i - to go on with the new one");
}
