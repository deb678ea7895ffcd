#include "cfg/elf/identify.h"

#include <elf.h>
#include <string.h>

#include "base/memory.h"

#define WANTED "name a program or shared library built for x86-64 Linux"

static const struct {
    const char *magic, *what, *remedy;
} formats[] = {
    {"#!", "a script", "name the program that the script starts, or its interpreter"},
    {"MZ", "a Windows program", WANTED},
    {"\xcf\xfa\xed\xfe", "a macOS program", WANTED},
    {"!<arch>", "an archive", "link it into a program first, or unpack it if it is a package"},
};

static const struct {
    unsigned machine;
    const char *name;
} machines[] = {
    {EM_AARCH64, "AArch64"}, {EM_ARM, "ARM"},       {EM_RISCV, "RISC-V"}, {EM_MIPS, "MIPS"},
    {EM_PPC, "PowerPC"},     {EM_PPC64, "PowerPC"}, {EM_S390, "s390"},    {EM_SPARC, "SPARC"},
    {EM_SPARCV9, "SPARC"},   {EM_IA_64, "Itanium"}, {EM_68K, "m68k"},     {EM_SH, "SuperH"},
    {EM_ALPHA, "Alpha"},     {EM_XTENSA, "Xtensa"}, {EM_BPF, "BPF"},      {258, "LoongArch"},
};

static int refuse_format(const char *path, const uint8_t *start, size_t size, struct error *err)
{
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        size_t length = strlen(formats[i].magic);
        if (size >= length && memcmp(start, formats[i].magic, length) == 0) {
            error_set(err, "%s is not an ELF file but %s", path, formats[i].what);
            return error_remedy(err, "%s", formats[i].remedy);
        }
    }
    error_set(err, "%s is not an ELF file%s", path, size ? "" : ": it is empty");
    return error_remedy(err, WANTED);
}

static int refuse_machine(const char *path, unsigned machine, struct error *err)
{
    error_set(err, "%s is for another architecture (ELF machine %u), not x86-64", path, machine);
    for (size_t i = 0; i < COUNT_OF(machines); i++)
        if (machines[i].machine == machine)
            error_set(err, "%s is for another architecture: %s, not x86-64", path,
                      machines[i].name);
    return error_remedy(err, WANTED ", or use an emulating fuzzer such as AFL++ in QEMU mode");
}

/* The type and the machine lie at the same place in both classes, in the file's byte order. */
static unsigned half_word(const uint8_t *start, size_t offset)
{
    const uint8_t *at = start + offset;

    return start[EI_DATA] == ELFDATA2MSB ? at[0] << 8 | at[1] : at[1] << 8 | at[0];
}

int identify_file(const char *path, const uint8_t *start, size_t size, struct error *err)
{
    if (size < SELFMAG || memcmp(start, ELFMAG, SELFMAG) != 0)
        return refuse_format(path, start, size, err);
    if (size < sizeof(Elf32_Ehdr)) {
        error_set(err, "%s ends inside its ELF header", path);
        return error_remedy(err, "the file is incomplete; copy or install it again");
    }
    unsigned machine = half_word(start, offsetof(Elf64_Ehdr, e_machine));
    unsigned type = half_word(start, offsetof(Elf64_Ehdr, e_type));
    if (machine != EM_X86_64 && machine != EM_386)
        return refuse_machine(path, machine, err);
    if (machine == EM_386 || start[EI_CLASS] == ELFCLASS32) {
        error_set(err, "%s is 32-bit x86 code, and only 64-bit code is supported", path);
        return error_remedy(err, WANTED);
    }
    if (type == ET_REL) {
        error_set(err, "%s is an object file, which cannot run", path);
        return error_remedy(err, "link it into a program or a shared library first");
    }
    if (start[EI_CLASS] != ELFCLASS64 || start[EI_DATA] != ELFDATA2LSB) {
        error_set(err, "%s has a damaged ELF header", path);
        return error_remedy(err, "copy or install the file again");
    }
    return 0;
}
