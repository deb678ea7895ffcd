/* Single questions about an ELF file, for those who need no graph. Addresses are vaddrs. */
#ifndef CFG_ELF_LOOKUP_H
#define CFG_ELF_LOOKUP_H

#include <gelf.h>
#include <stdbool.h>

/* The address of a symbol that the file defines, or 0. */
uint64_t lookup_symbol(Elf *elf, const char *name);
/* Gives the first segment of this type, and says whether there is one. */
bool lookup_segment(Elf *elf, uint32_t type, GElf_Phdr *out);
bool lookup_is_code(Elf *elf, uint64_t vaddr);

#endif
