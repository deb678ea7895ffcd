#include "cfg/elf/tables.h"

#include <string.h>

const Elf64_Phdr *find_program_header(const struct image *image, uint32_t type)
{
    const Elf64_Phdr *headers = elf64_getphdr(image_elf(image));
    size_t count = 0;

    if (!headers || elf_getphdrnum(image_elf(image), &count))
        return NULL;
    for (size_t i = 0; i < count; i++)
        if (headers[i].p_type == type)
            return &headers[i];
    return NULL;
}

const Elf64_Shdr *find_section(const struct image *image, const char *name)
{
    Elf *elf = image_elf(image);
    size_t names = 0;

    if (elf_getshdrstrndx(elf, &names))
        return NULL;
    const Elf64_Shdr *table = elf64_getshdr(elf_getscn(elf, names));
    /* libelf would inflate a compressed table, to any size that it claims. */
    if (!table || table->sh_size > IMAGE_MAX_TABLE_SIZE || (table->sh_flags & SHF_COMPRESSED))
        return NULL;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        const Elf64_Shdr *header = elf64_getshdr(section);
        const char *found = header ? elf_strptr(elf, names, header->sh_name) : NULL;
        if (found && strcmp(found, name) == 0)
            return header;
    }
    return NULL;
}

void *read_table(const struct image *image, uint64_t vaddr, uint64_t *size)
{
    const struct image_segment *segment = image_segment_at(image, vaddr);
    uint64_t room = segment ? segment->size - (vaddr - segment->vaddr) : 0;

    room = MIN(MIN(room, *size), IMAGE_MAX_TABLE_SIZE);
    char *table = mem_alloc(room + 1, 1);
    *size = image_read(image, vaddr, table, room);
    return table;
}

bool points_to_code(const struct image *image, uint64_t vaddr)
{
    const uint8_t *bytes = NULL;

    return vaddr && image_code(image, vaddr, &bytes);
}
