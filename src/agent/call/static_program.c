#include "agent/call/static_program.h"

#include <elf.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>

#include "agent/core/sys.h"

#define MAX_SEGMENTS 32
#define PAGE_DOWN(address) ((address) & ~4095ULL)

static int access_of(const Elf64_Phdr *segment)
{
    return (segment->p_flags & PF_R ? PROT_READ : 0) | (segment->p_flags & PF_W ? PROT_WRITE : 0) |
           (segment->p_flags & PF_X ? PROT_EXEC : 0);
}

static bool map_segment(long fd, const Elf64_Phdr *segment, uint64_t base)
{
    int access = access_of(segment);
    uint64_t start = base + segment->p_vaddr, file_end = start + segment->p_filesz,
             end = start + segment->p_memsz;

    if (segment->p_filesz &&
        sys_failed(sys(__NR_mmap, PAGE_DOWN(start), file_end - PAGE_DOWN(start), access,
                       MAP_PRIVATE | MAP_FIXED, fd, PAGE_DOWN(segment->p_offset))))
        return false;
    if (end > file_end && segment->p_filesz && access & PROT_WRITE)
        memset((void *)file_end, 0, PAGE_UP(file_end) - file_end);
    uint64_t zeroes = segment->p_filesz ? PAGE_UP(file_end) : PAGE_DOWN(start);
    return end <= zeroes || !sys_failed(sys(__NR_mmap, zeroes, end - zeroes, access,
                                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0));
}

/* Finds room for a position-independent one. Any other lies far below all that we have. */
static uint64_t choose_base(const Elf64_Ehdr *header, const Elf64_Phdr *segments)
{
    uint64_t end = 0;

    if (header->e_type != ET_DYN)
        return 0;
    for (int i = 0; i < header->e_phnum; i++)
        if (segments[i].p_type == PT_LOAD)
            end = GREATER(end, segments[i].p_vaddr + segments[i].p_memsz);
    return (uint64_t)sys(__NR_mmap, 0, end, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

static void rewrite_auxv(char **environment, const Elf64_Ehdr *header, uint64_t base,
                         uint64_t segments_at)
{
    while (*environment++)
        continue;
    for (Elf64_auxv_t *entry = (Elf64_auxv_t *)environment; entry->a_type != AT_NULL; entry++) {
        uint64_t *value = &entry->a_un.a_val;
        *value = entry->a_type == AT_PHDR    ? segments_at
                 : entry->a_type == AT_PHNUM ? header->e_phnum
                 : entry->a_type == AT_ENTRY ? base + header->e_entry
                 : entry->a_type == AT_BASE  ? 0
                                             : *value;
    }
}

/* The program may add its base to the word, which is read-only if it is a relocation's. */
static void set_hook(const Elf64_Phdr *segment, uint64_t vaddr, uint64_t base, constructor *hook)
{
    bool is_locked = !(segment->p_flags & PF_W);

    if (is_locked)
        sys(__NR_mprotect, PAGE_DOWN(base + vaddr), 1, PROT_READ | PROT_WRITE);
    *(uint64_t *)(base + vaddr) = (uint64_t)hook - base;
    if (is_locked)
        sys(__NR_mprotect, PAGE_DOWN(base + vaddr), 1, access_of(segment));
}

uint64_t static_program_load(const char *path, const struct call_static *layout, constructor *hook,
                             char **environment, uint64_t *base)
{
    Elf64_Phdr segments[MAX_SEGMENTS] = {{0}};
    Elf64_Ehdr header = {0};
    uint64_t segments_at = 0;
    long fd = sys(__NR_open, path, O_RDONLY);
    bool works = sys(__NR_read, fd, &header, sizeof(header)) == sizeof(header) &&
                 header.e_phnum <= MAX_SEGMENTS &&
                 sys(__NR_pread64, fd, segments, sizeof(segments), header.e_phoff) > 0;

    *base = works ? choose_base(&header, segments) : 0;
    for (const Elf64_Phdr *segment = segments; works && segment < segments + header.e_phnum;
         segment++) {
        if (segment->p_type != PT_LOAD)
            continue;
        works = map_segment(fd, segment, *base);
        if (works && layout->constructor_at - segment->p_vaddr < segment->p_filesz)
            set_hook(segment, layout->constructor_at, *base, hook);
        if (header.e_phoff - segment->p_offset < segment->p_filesz)
            segments_at = *base + segment->p_vaddr + header.e_phoff - segment->p_offset;
    }
    sys(__NR_close, fd);
    if (!works)
        return 0;
    rewrite_auxv(environment, &header, *base, segments_at);
    return *base + header.e_entry;
}

void static_program_enter(uint64_t entry, char **argv)
{
    __asm__ volatile("mov %0, %%rsp; jmp *%1" : : "r"(argv - 1), "r"(entry), "d"(0) : "memory");
    __builtin_unreachable();
}
