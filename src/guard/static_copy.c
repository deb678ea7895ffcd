#include "guard/static_copy.h"

#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/hash.h"
#include "base/memory.h"
#include "cfg/elf/image.h"
#include "cfg/elf/lookup.h"
#include "guard/abi.h"
#include "guard/library.h"

#define JUMP 0xe9
#define JUMP_SIZE 5
#define PAGE_UP(value) (((value) + GUARD_PAGE - 1) & ~(uint64_t)(GUARD_PAGE - 1))
#define MAX_PROGRAM_SIZE ((size_t)1 << 30)

/* A program has to have the first two. Of names for one place, the last counts. */
static const struct {
    const char *theirs, *ours;
} entries[] = {
    {"malloc", "malloc"},
    {"free", "free"},
    {"calloc", "calloc"},
    {"realloc", "realloc"},
    {"memalign", "memalign"},
    {"aligned_alloc", "aligned_alloc"},
    {"posix_memalign", "posix_memalign"},
    {"valloc", "valloc"},
    {"pvalloc", "pvalloc"},
    {"malloc_usable_size", "malloc_usable_size"},
    /* By these musl calls its allocator itself. */
    {"__libc_malloc_impl", "malloc"},
    {"__libc_malloc", "malloc"},
    {"__libc_calloc", "calloc"},
    {"__libc_realloc", "realloc"},
    {"__libc_free", "free"},
    {"_Exit", "_exit"},
    {"_exit", "_exit"},
};
#define NEEDED_ENTRIES 2

/* These have more ways in, which would not know the guard's blocks. */
static const char *const rivals[] = {"mallocx",     "tc_malloc",   "mi_malloc",
                                     "__asan_init", "__msan_init", "__tsan_init"};

struct copy {
    const struct image *program;
    Elf *library;
    struct bytes file;
    uint64_t base; /* the library's vaddr in it */
};

/* A loader has no interpreter either. It is a library, and not marked as a program. */
static bool is_static(Elf *elf)
{
    GElf_Phdr segment;
    GElf_Ehdr header;

    if (lookup_segment(elf, PT_INTERP, &segment) || !gelf_getehdr(elf, &header))
        return false;
    Elf_Data *data =
        lookup_segment(elf, PT_DYNAMIC, &segment)
            ? elf_getdata_rawchunk(elf, (int64_t)segment.p_offset, segment.p_filesz, ELF_T_DYN)
            : NULL;
    GElf_Dyn entry;
    for (int i = 0; data && gelf_getdyn(data, i, &entry); i++)
        if (entry.d_tag == DT_FLAGS_1 && entry.d_un.d_val & DF_1_PIE)
            return true;
    return header.e_type == ET_EXEC;
}

static bool has_usual_allocator(Elf *elf)
{
    for (size_t i = 0; i < COUNT_OF(rivals); i++)
        if (lookup_symbol(elf, rivals[i]))
            return false;
    return true;
}

/* Appends the library as it would lie in memory, and returns the header of that segment. */
static Elf64_Phdr append_library(struct copy *copy)
{
    uint64_t offset = PAGE_UP(copy->file.size), size = 0;
    GElf_Phdr segment;

    for (int i = 0; gelf_getphdr(copy->library, i, &segment); i++)
        size = MAX(size, PAGE_UP(segment.p_vaddr + segment.p_memsz));
    uint8_t *bytes = mem_alloc(offset + size, 1);
    memcpy(bytes, copy->file.data, copy->file.size);
    free(copy->file.data);
    copy->file = (struct bytes){bytes, offset + size};
    for (int i = 0; gelf_getphdr(copy->library, i, &segment); i++)
        if (segment.p_type == PT_LOAD)
            memcpy(bytes + offset + segment.p_vaddr, guard_library_image + segment.p_offset,
                   segment.p_filesz);
    return (Elf64_Phdr){PT_LOAD, PF_R | PF_W | PF_X, offset, copy->base, copy->base, size,
                        size,    GUARD_PAGE};
}

/* The new header takes the place of one that Linux does not need, and goes after all others. */
static bool add_segment(struct copy *copy)
{
    Elf *elf = image_elf(copy->program);
    GElf_Ehdr header;
    GElf_Phdr segment;
    int spare = -1, count = 0;

    for (; gelf_getphdr(elf, count, &segment); count++) {
        if (segment.p_type == PT_LOAD)
            copy->base = MAX(copy->base, PAGE_UP(segment.p_vaddr + segment.p_memsz));
        if (segment.p_type == PT_NOTE || segment.p_type == PT_GNU_RELRO)
            spare = count;
    }
    if (spare < 0 || copy->base > INT32_MAX || !gelf_getehdr(elf, &header) ||
        header.e_phoff + count * sizeof(segment) > copy->file.size)
        return false;
    segment = append_library(copy);
    uint8_t *table = copy->file.data + header.e_phoff;
    memmove(table + spare * sizeof(segment), table + (spare + 1) * sizeof(segment),
            (count - spare - 1) * sizeof(segment));
    memcpy(table + (count - 1) * sizeof(segment), &segment, sizeof(segment));
    return true;
}

static bool redirect(struct copy *copy, const char *theirs, const char *ours)
{
    uint64_t from = lookup_symbol(image_elf(copy->program), theirs);
    const struct image_segment *segment = from ? image_segment_at(copy->program, from) : NULL;

    if (!segment || !segment->executable || from - segment->vaddr + JUMP_SIZE > segment->size)
        return false;
    uint64_t offset = segment->file_offset + from - segment->vaddr;
    int32_t distance =
        (int32_t)(copy->base + lookup_symbol(copy->library, ours) - from - JUMP_SIZE);
    copy->file.data[offset] = JUMP;
    memcpy(copy->file.data + offset + 1, &distance, sizeof(distance));
    return true;
}

static int patch(struct copy *copy, struct error *err)
{
    const char *name = image_path(copy->program);

    if (!has_usual_allocator(image_elf(copy->program)))
        return error_set(err, "%s has a malloc of its own", name);
    if (file_read(name, MAX_PROGRAM_SIZE, &copy->file, err))
        return -1;
    if (!add_segment(copy))
        return error_set(err, "%s is linked statically, and has no room for one more segment",
                         name);
    for (size_t i = 0; i < COUNT_OF(entries); i++)
        if (!redirect(copy, entries[i].theirs, entries[i].ours) && i < NEEDED_ENTRIES)
            return error_set(err, "%s is linked statically, and has no symbol for %s", name,
                             entries[i].theirs);
    return 0;
}

static int save(const struct copy *copy, const char *folder, char **path, struct error *err)
{
    char *own =
        mem_printf("%s/guarded-%016" PRIx64, folder, hash_bytes(copy->file.data, copy->file.size));
    char *file = mem_printf("%s/%s", own, file_name(image_path(copy->program)));
    bool failed = file_make_dirs(own, err) ||
                  (access(file, F_OK) &&
                   file_write_atomic(file, NULL, copy->file.data, copy->file.size, err)) ||
                  (chmod(file, 0700) && error_errno(err, "cannot make %s executable", file));

    *path = failed ? NULL : realpath(file, NULL);
    free(file);
    free(own);
    return failed ? -1 : 0;
}

int static_copy_write(const char *program, const char *folder, char **path, struct error *err)
{
    struct image *image = NULL;
    struct error not_elf;

    *path = NULL;
    if (image_open(program, &image, &not_elf) || !is_static(image_elf(image))) {
        image_close(image);
        return 0;
    }
    char *library = mem_copy(guard_library_image, guard_library_size);
    struct copy copy = {image, .library = elf_memory(library, guard_library_size)};
    int result = patch(&copy, err) ? -1 : save(&copy, folder, path, err);
    elf_end(copy.library);
    free(library);
    free(copy.file.data);
    image_close(image);
    return result;
}
