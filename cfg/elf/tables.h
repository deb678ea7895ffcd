/* The readers behind facts_read, and what they share. */
#ifndef CFG_ELF_TABLES_H
#define CFG_ELF_TABLES_H

#include <libelf.h>

#include "cfg/elf/facts.h"

/* Every use of a name costs its length, which a table without NULs would make enormous. */
#define MAX_NAME_LENGTH 4096

/* Each gives the first that matches, or NULL. */
const Elf64_Phdr *find_program_header(const struct image *image, uint32_t type);
const Elf64_Shdr *find_section(const struct image *image, const char *name);

/*
 * As much of a table as its segment holds, followed by a NUL; `*size` shrinks to that. The caller
 * frees it.
 */
void *read_table(const struct image *image, uint64_t vaddr, uint64_t *size);

bool points_to_code(const struct image *image, uint64_t vaddr);

/* Symbols, slots, pointers and entries. */
void symbols_read(struct facts *facts, const struct image *image);
/* Extents and try ranges. */
void unwind_read(struct facts *facts, const struct image *image);
/* Symbols and extents of a Go program. */
void go_table_read(struct facts *facts, const struct image *image);

#endif
