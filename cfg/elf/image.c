/*
 * The file is read and never mapped: a mapping turns into SIGBUS when somebody rebuilds the target
 * during a campaign. Only code is kept in memory, so a library that is all data costs nothing.
 */
#include "cfg/elf/image.h"

#include <errno.h>
#include <fcntl.h>
#include <libelf.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/array.h"
#include "cfg/elf/identify.h"

#define DAMAGED "the file is damaged or incomplete; copy or install it again"

struct image {
    char *path;
    int fd;
    struct stat opened;
    Elf *elf;
    ARRAY(struct image_segment) segments;
};

static size_t read_at(int fd, uint64_t offset, void *buffer, size_t size)
{
    size_t done = 0;

    while (done < size) {
        ssize_t got = pread(fd, (char *)buffer + done, size - done, (off_t)(offset + done));
        if (got > 0)
            done += (size_t)got;
        else if (got == 0 || errno != EINTR)
            break;
    }
    return done;
}

static int open_file(struct image *image, const char *file, uint64_t *size, struct error *err)
{
    const char *path = image->path;
    struct stat st;

    /* Without O_NONBLOCK, opening a FIFO would wait for a writer. */
    image->fd = open(file, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (image->fd < 0 || fstat(image->fd, &st)) {
        error_errno(err, "cannot open %s", path);
        return error_remedy(err, errno == EACCES ? "its code must be read: get read permission"
                                                 : "check the path of the program or library");
    }
    if (!S_ISREG(st.st_mode)) {
        error_set(err, "%s is %s", path, S_ISDIR(st.st_mode) ? "a folder" : "not a regular file");
        return error_remedy(err, "name the file of a program or a shared library");
    }
    image->opened = st;
    *size = (uint64_t)st.st_size;
    return 0;
}

static int by_vaddr(const void *left, const void *right)
{
    const struct image_segment *a = left;
    const struct image_segment *b = right;

    return (a->vaddr > b->vaddr) - (a->vaddr < b->vaddr);
}

static int list_segments(struct image *image, uint64_t file_size, struct error *err)
{
    const Elf64_Phdr *headers = image->elf ? elf64_getphdr(image->elf) : NULL;
    size_t count = 0;

    if (!headers || elf_getphdrnum(image->elf, &count))
        return error_set(err, "%s: cannot read the program headers", image->path);
    for (size_t i = 0; i < count; i++) {
        const Elf64_Phdr *h = &headers[i];
        if (h->p_type != PT_LOAD || h->p_filesz == 0)
            continue;
        if (h->p_offset > file_size || h->p_filesz > file_size - h->p_offset)
            return error_set(err, "%s: segment %zu runs past the end of the file", image->path, i);
        if (h->p_filesz > UINT64_MAX - h->p_vaddr)
            return error_set(err, "%s: segment %zu runs past the last address", image->path, i);
        array_push(&image->segments, (struct image_segment){.vaddr = h->p_vaddr,
                                                            .size = h->p_filesz,
                                                            .file_offset = h->p_offset,
                                                            .executable = h->p_flags & PF_X,
                                                            .writable = h->p_flags & PF_W});
    }
    if (image->segments.count == 0)
        return error_set(err, "%s has no loadable segment", image->path);

    struct image_segment *segments = image->segments.items;
    qsort(segments, image->segments.count, sizeof(*segments), by_vaddr);
    for (size_t i = 1; i < image->segments.count; i++)
        if (segments[i].vaddr - segments[i - 1].vaddr < segments[i - 1].size)
            return error_set(err, "%s has segments that overlap", image->path);
    return 0;
}

static int copy_code(struct image *image, struct error *err)
{
    uint64_t total = 0;

    for (size_t i = 0; i < image->segments.count; i++)
        total += image->segments.items[i].executable ? image->segments.items[i].size : 0;
    if (total > IMAGE_MAX_CODE_SIZE) {
        error_set(err, "%s has more code than the limit of %u MiB", image->path,
                  IMAGE_MAX_CODE_SIZE >> 20);
        return error_remedy(err, "choose a smaller program or library that holds the parser");
    }
    for (size_t i = 0; i < image->segments.count; i++) {
        struct image_segment *segment = &image->segments.items[i];
        if (!segment->executable)
            continue;
        uint8_t *bytes = mem_resize(NULL, segment->size, 1);
        segment->bytes = bytes;
        if (read_at(image->fd, segment->file_offset, bytes, segment->size) != segment->size) {
            error_set(err, "cannot read the code of %s", image->path);
            return error_remedy(err, "if the file is being written, wait until it is complete");
        }
    }
    return 0;
}

static int load(struct image *image, const char *file, struct error *err)
{
    uint8_t start[sizeof(Elf64_Ehdr)];
    uint64_t file_size = 0;

    if (open_file(image, file, &file_size, err) ||
        identify_file(image->path, start, read_at(image->fd, 0, start, sizeof(start)), err))
        return -1;
    elf_version(EV_CURRENT);
    image->elf = elf_begin(image->fd, ELF_C_READ, NULL);
    if (list_segments(image, file_size, err))
        return error_remedy(err, DAMAGED);
    return copy_code(image, err);
}

int image_open(const char *path, struct image **out, struct error *err)
{
    return image_open_as(path, path, out, err);
}

int image_open_as(const char *file, const char *path, struct image **out, struct error *err)
{
    struct image *image = mem_alloc(1, sizeof(*image));

    *out = NULL;
    image->path = mem_strdup(path);
    if (load(image, file, err)) {
        image_close(image);
        return -1;
    }
    *out = image;
    return 0;
}

struct image *image_from_code(const char *name, const uint8_t *code, size_t size)
{
    struct image *image = mem_alloc(1, sizeof(*image));

    image->path = mem_strdup(name);
    image->fd = -1;
    array_push(&image->segments, (struct image_segment){
                                     .size = size,
                                     .bytes = mem_copy(code, size),
                                     .executable = true,
                                 });
    return image;
}

void image_close(struct image *image)
{
    if (!image)
        return;
    for (size_t i = 0; i < image->segments.count; i++)
        free((void *)image->segments.items[i].bytes);
    array_free(&image->segments);
    elf_end(image->elf);
    if (image->fd >= 0)
        close(image->fd);
    free(image->path);
    free(image);
}

const char *image_path(const struct image *image)
{
    return image->path;
}

int image_descriptor(const struct image *image)
{
    return image->fd;
}

bool image_has_changed(const struct image *image)
{
    const struct stat *then = &image->opened;
    struct stat now;

    if (image->fd < 0)
        return false;
    return fstat(image->fd, &now) || now.st_size != then->st_size ||
           now.st_mtim.tv_sec != then->st_mtim.tv_sec ||
           now.st_mtim.tv_nsec != then->st_mtim.tv_nsec;
}

struct Elf *image_elf(const struct image *image)
{
    return image->elf;
}

const struct image_segment *image_segments(const struct image *image, size_t *count)
{
    *count = image->segments.count;
    return image->segments.items;
}

const struct image_segment *image_segment_at(const struct image *image, uint64_t vaddr)
{
    size_t low = 0;
    size_t high = image->segments.count;

    while (low < high) {
        size_t middle = (low + high) / 2;
        const struct image_segment *segment = &image->segments.items[middle];
        if (vaddr < segment->vaddr)
            high = middle;
        else if (vaddr - segment->vaddr >= segment->size)
            low = middle + 1;
        else
            return segment;
    }
    return NULL;
}

size_t image_code(const struct image *image, uint64_t vaddr, const uint8_t **bytes)
{
    const struct image_segment *segment = image_segment_at(image, vaddr);

    *bytes = NULL;
    if (!segment || !segment->executable)
        return 0;
    *bytes = segment->bytes + (vaddr - segment->vaddr);
    return segment->size - (vaddr - segment->vaddr);
}

size_t image_read(const struct image *image, uint64_t vaddr, void *buffer, size_t size)
{
    const struct image_segment *segment = image_segment_at(image, vaddr);

    if (!segment)
        return 0;
    uint64_t offset = vaddr - segment->vaddr;
    size = MIN(size, segment->size - offset);
    if (!segment->bytes)
        return read_at(image->fd, segment->file_offset + offset, buffer, size);
    memcpy(buffer, segment->bytes + offset, size);
    return size;
}
