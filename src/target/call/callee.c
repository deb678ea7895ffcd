#include "target/call/callee.h"

#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "cfg/elf/image.h"
#include "cfg/elf/lookup.h"

static void note_needed(struct callee *callee, const char *name)
{
    callee->needs_musl |= strcmp(name, "libc.so") == 0 || strstr(name, "libc.musl") == name;
    if (strstr(name, "libasan.") == name || strstr(name, "libtsan.") == name ||
        strstr(name, "libclang_rt.asan") == name)
        snprintf(callee->sanitizer, sizeof(callee->sanitizer), "%s", name);
}

/* Through the segments, since a file may have lost its sections. */
static struct callee describe(const struct image *image)
{
    struct callee callee = {0};
    Elf *elf = image_elf(image);
    GElf_Phdr dynamic = {0}, loader;
    GElf_Ehdr header;
    uint64_t names = 0;
    bool is_pie = false, has_name = false;

    gelf_getehdr(elf, &header);
    uint64_t size = lookup_segment(elf, PT_DYNAMIC, &dynamic) ? dynamic.p_filesz : 0;
    for (int pass = 0; pass < 2; pass++) {
        Elf64_Dyn entry;
        for (uint64_t at = 0;
             at < size &&
             image_read(image, dynamic.p_vaddr + at, &entry, sizeof(entry)) == sizeof(entry) &&
             entry.d_tag != DT_NULL;
             at += sizeof(entry)) {
            char name[sizeof(callee.sanitizer)] = "";
            names = entry.d_tag == DT_STRTAB ? entry.d_un.d_ptr : names;
            is_pie |= entry.d_tag == DT_FLAGS_1 && entry.d_un.d_val & DF_1_PIE;
            has_name |= entry.d_tag == DT_SONAME;
            if (pass == 1 && entry.d_tag == DT_NEEDED &&
                image_read(image, names + entry.d_un.d_val, name, sizeof(name) - 1))
                note_needed(&callee, name);
        }
    }
    callee.is_library = header.e_type == ET_DYN && !is_pie &&
                        (has_name || !lookup_segment(elf, PT_INTERP, &loader));
    callee.is_static = !callee.is_library && !lookup_segment(elf, PT_INTERP, &loader);
    return callee;
}

bool callee_is_harness(const char *path)
{
    struct image *image;
    struct error no_elf;

    if (image_open(path, &image, &no_elf))
        return false;
    struct callee callee = describe(image);
    Elf *elf = image_elf(image);
    bool result = lookup_symbol(elf, HARNESS_FUNCTION) &&
                  (callee.is_library || lookup_symbol(elf, "LLVMFuzzerMutate"));
    image_close(image);
    return result;
}

int callee_explain_missing(const char *path, const char *name, struct error *err)
{
    error_set(err, "--call: %s has no function '%.200s', nor has a library that it loads", path,
              name);
    return error_remedy(err, "`ptortoise analyze` suggests some, and `nm -D` lists those that are "
                             "exported;\na C++ function goes by its mangled name, and one with no "
                             "name by its address, such as 0x1a40");
}

/* The loader chooses among the versions of an exported function, and those for each CPU. */
static bool needs_loader(Elf *elf, const char *name)
{
    GElf_Shdr header;
    GElf_Sym symbol;

    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        bool is_dynamic = gelf_getshdr(section, &header) && header.sh_type == SHT_DYNSYM;
        Elf_Data *data = is_dynamic ? elf_getdata(section, NULL) : NULL;
        unsigned count = 0;
        for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
            const char *found = elf_strptr(elf, header.sh_link, symbol.st_name);
            if (found && symbol.st_shndx != SHN_UNDEF && strcmp(found, name) == 0 &&
                (++count > 1 || GELF_ST_TYPE(symbol.st_info) == STT_GNU_IFUNC))
                return true;
        }
    }
    return false;
}

static int place_steps(Elf *elf, const char *path, struct call_plan *plan, struct error *err)
{
    for (struct call_step *step = plan->steps; step < plan->steps + plan->n_steps; step++) {
        const char *name = plan->text + step->name;
        bool is_address = text_to_u64(name, &step->vaddr);
        if (!is_address)
            step->vaddr = needs_loader(elf, name) ? 0 : lookup_symbol(elf, name);
        if ((is_address || step->vaddr) && (!step->vaddr || !lookup_is_code(elf, step->vaddr))) {
            error_set(err, "--call: %s is not in the code of %s", name, path);
            return error_remedy(err,
                                "give a function's name, or its address as `ptortoise analyze` "
                                "shows it");
        }
        if (strcmp(name, HARNESS_FUNCTION) == 0)
            plan->initialize = lookup_symbol(elf, "LLVMFuzzerInitialize");
    }
    return 0;
}

/* In a position-independent program, a relocation's addend may stand in for the word. */
static void follow_relocation(Elf *elf, struct call_static *layout)
{
    GElf_Shdr header;
    GElf_Rela relocation;

    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        bool is_table = gelf_getshdr(section, &header) && header.sh_type == SHT_RELA &&
                        header.sh_flags & SHF_ALLOC;
        Elf_Data *data = is_table ? elf_getdata(section, NULL) : NULL;
        for (int i = 0; data && gelf_getrela(data, i, &relocation); i++) {
            if (relocation.r_offset != layout->constructor_at)
                continue;
            layout->constructor = (uint64_t)relocation.r_addend;
            layout->constructor_at =
                header.sh_addr + (uint64_t)i * sizeof(Elf64_Rela) + offsetof(Elf64_Rela, r_addend);
            return;
        }
    }
}

static bool read_layout(const struct image *image, struct call_static *layout)
{
    Elf *elf = image_elf(image);
    GElf_Shdr header;

    *layout = (struct call_static){.malloc = lookup_symbol(elf, "malloc"),
                                   .free = lookup_symbol(elf, "free"),
                                   .exit = lookup_symbol(elf, "exit")};
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
        if (gelf_getshdr(section, &header) && header.sh_type == SHT_INIT_ARRAY &&
            header.sh_size >= sizeof(uint64_t))
            layout->constructor_at = header.sh_addr + header.sh_size - sizeof(uint64_t);
    if (!layout->constructor_at)
        return false;
    image_read(image, layout->constructor_at, &layout->constructor, sizeof(layout->constructor));
    follow_relocation(elf, layout);
    return lookup_is_code(elf, layout->constructor);
}

int callee_read(const char *file, const char *path, struct call_plan *plan, struct callee *out,
                struct error *err)
{
    struct image *image;

    if (image_open_as(file, path, &image, err)) {
        error_set(err, "--call needs an ELF program or library: %s", err->cause);
        return error_remedy(err,
                            "name the file that holds the function, and no script that starts it");
    }
    *out = describe(image);
    int result = place_steps(image_elf(image), path, plan, err);
    if (result == 0 && out->is_static && !read_layout(image, &plan->layout)) {
        error_set(err,
                  "--call cannot tell when %s is initialised: it is static, and has no .init_array",
                  path);
        result = error_remedy(err, "fuzz it as a whole program; --start-at saves its start-up");
    }
    image_close(image);
    return result;
}
