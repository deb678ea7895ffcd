/* Instructions as text, for people. */
#ifndef CFG_X86_DISASSEMBLY_H
#define CFG_X86_DISASSEMBLY_H

#include "cfg/elf/image.h"

#define INSN_TEXT_SIZE 200

/* Writes the first instruction of `code` in Intel syntax. Returns its length, or 0 if there is
 * none. */
unsigned disassemble(const uint8_t *code, size_t size, uint64_t vaddr, char text[INSN_TEXT_SIZE]);
unsigned disassemble_at(const struct image *image, uint64_t vaddr, char text[INSN_TEXT_SIZE]);

#endif
