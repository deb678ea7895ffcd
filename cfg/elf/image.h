/* The bytes of one program or library, by the addresses that objdump shows ("vaddr"). */
#ifndef CFG_ELF_IMAGE_H
#define CFG_ELF_IMAGE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

struct image;

/* Far above the largest programs, and low enough to bound what a corrupt file can cost. */
#define IMAGE_MAX_CODE_SIZE (256U << 20)
#define IMAGE_MAX_TABLE_SIZE (256U << 20)

/* The part of a loadable segment that the file holds. */
struct image_segment {
    uint64_t vaddr, size, file_offset;
    /* Our own copy, which outlives any change to the file. NULL for data: use image_read. */
    const uint8_t *bytes;
    bool executable, writable;
};

/* Opens a 64-bit x86 ELF file. It needs loadable segments, but no sections or symbols. */
int image_open(const char *path, struct image **out, struct error *err);
/* The same for the content of `file`, under the name `path`. */
int image_open_as(const char *file, const char *path, struct image **out, struct error *err);
/* Bare code at vaddr 0 and file offset 0, such as the vDSO. The bytes are copied. */
struct image *image_from_code(const char *name, const uint8_t *code, size_t size);
void image_close(struct image *image);

const char *image_path(const struct image *image);
/* Sorted by address, and not overlapping. */
const struct image_segment *image_segments(const struct image *image, size_t *count);
/* NULL if no segment holds `vaddr`. */
const struct image_segment *image_segment_at(const struct image *image, uint64_t vaddr);
/* How many bytes of code follow `vaddr` in its segment; 0 outside the executable ones. */
size_t image_code(const struct image *image, uint64_t vaddr, const uint8_t **bytes);
/* Copies up to `size` bytes of any one segment, and returns how many there were. */
size_t image_read(const struct image *image, uint64_t vaddr, void *buffer, size_t size);

/* The open file, which stays the image's; -1 for bare code. */
int image_descriptor(const struct image *image);
/* Whether the file has been written to since it was opened. */
bool image_has_changed(const struct image *image);

/* libelf's handle, for the headers and tables; NULL for bare code. */
struct Elf *image_elf(const struct image *image);

#endif
