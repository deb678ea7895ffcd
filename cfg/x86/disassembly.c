/* Capstone spells an instruction, unless it does not know it or mistakes its length. */
#include "cfg/x86/disassembly.h"

#include <Zydis/Zydis.h>
#include <capstone/capstone.h>
#include <stdio.h>

unsigned disassemble(const uint8_t *code, size_t size, uint64_t vaddr, char text[INSN_TEXT_SIZE])
{
    ZydisDisassembledInstruction checked;
    cs_insn *insn = NULL;
    csh capstone = 0;

    *text = '\0';
    if (!ZYAN_SUCCESS(
            ZydisDisassembleIntel(ZYDIS_MACHINE_MODE_LONG_64, vaddr, code, size, &checked)))
        return 0;
    cs_open(CS_ARCH_X86, CS_MODE_64, &capstone);
    size_t count = cs_disasm(capstone, code, checked.info.length, vaddr, 1, &insn);
    if (count && insn->size == checked.info.length)
        snprintf(text, INSN_TEXT_SIZE, "%s%s%s", insn->mnemonic, *insn->op_str ? " " : "",
                 insn->op_str);
    else
        snprintf(text, INSN_TEXT_SIZE, "%s", checked.text);
    cs_free(insn, count);
    cs_close(&capstone);
    return checked.info.length;
}

unsigned disassemble_at(const struct image *image, uint64_t vaddr, char text[INSN_TEXT_SIZE])
{
    const uint8_t *code = NULL;
    size_t size = image_code(image, vaddr, &code);

    return disassemble(code, size, vaddr, text);
}
