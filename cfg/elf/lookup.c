#include "cfg/elf/lookup.h"

#include <string.h>

uint64_t lookup_symbol(Elf *elf, const char *name)
{
    GElf_Shdr header;
    GElf_Sym symbol;

    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        if (!gelf_getshdr(section, &header) ||
            (header.sh_type != SHT_SYMTAB && header.sh_type != SHT_DYNSYM))
            continue;
        Elf_Data *data = elf_getdata(section, NULL);
        for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
            const char *found = elf_strptr(elf, header.sh_link, symbol.st_name);
            if (found && symbol.st_shndx != SHN_UNDEF && strcmp(found, name) == 0)
                return symbol.st_value;
        }
    }
    return 0;
}

bool lookup_segment(Elf *elf, uint32_t type, GElf_Phdr *out)
{
    for (int i = 0; gelf_getphdr(elf, i, out); i++)
        if (out->p_type == type)
            return true;
    return false;
}

bool lookup_is_code(Elf *elf, uint64_t vaddr)
{
    GElf_Phdr segment;

    for (int i = 0; gelf_getphdr(elf, i, &segment); i++)
        if (segment.p_type == PT_LOAD && segment.p_flags & PF_X &&
            vaddr - segment.p_vaddr < segment.p_memsz)
            return true;
    return false;
}
