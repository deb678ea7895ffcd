/*
 * Symbols and relocations. The dynamic ones are found as the loader finds them, through the
 * dynamic segment, because section headers may have been removed.
 */
#include <string.h>

#include "cfg/elf/tables.h"

/* Tags that <elf.h> has only since glibc 2.36. */
#define TAG_RELR_SIZE 35
#define TAG_RELR 36

struct symbol_table {
    const Elf64_Sym *symbols;
    size_t count;
    const char *names;
    uint64_t names_size;
};

struct dynamic {
    uint64_t value[TAG_RELR + 1];
    uint64_t gnu_hash;
};

static void cut_long_names(char *names, size_t size)
{
    for (size_t at = 0; at < size; at++) {
        at += strnlen(names + at, MAX_NAME_LENGTH);
        names[at] = '\0';
    }
}

static const char *name_of(const struct symbol_table *table, const Elf64_Sym *symbol)
{
    if (symbol->st_name >= table->names_size || !table->names[symbol->st_name])
        return NULL;
    return table->names + symbol->st_name;
}

static bool is_function(const Elf64_Sym *symbol)
{
    unsigned type = ELF64_ST_TYPE(symbol->st_info);

    return type == STT_FUNC || type == STT_GNU_IFUNC;
}

static void add_symbols(struct facts *facts, const struct image *image,
                        const struct symbol_table *table)
{
    for (size_t i = 0; i < table->count; i++) {
        const Elf64_Sym *symbol = &table->symbols[i];
        const char *name = name_of(table, symbol);
        uint64_t start = symbol->st_value;
        /* Functions written in assembly often have no type. */
        bool is_label = symbol->st_info == ELF64_ST_INFO(STB_GLOBAL, STT_NOTYPE);
        if (!name || symbol->st_shndx == SHN_UNDEF || !(is_function(symbol) || is_label) ||
            !points_to_code(image, start))
            continue;
        facts_add(&facts->symbols, (struct symbol){start, name});
        if (symbol->st_size && points_to_code(image, start + symbol->st_size - 1))
            facts_add(&facts->extents, (struct extent){start, start + symbol->st_size, false});
    }
}

static const Elf_Data *section_data(Elf_Scn *section, uint32_t type)
{
    const Elf64_Shdr *header = elf64_getshdr(section);

    if (!header || header->sh_type != type || header->sh_size > IMAGE_MAX_TABLE_SIZE ||
        (header->sh_flags & SHF_COMPRESSED))
        return NULL;
    const Elf_Data *data = elf_getdata(section, NULL);
    return data && data->d_buf ? data : NULL;
}

static void read_static_symbols(struct facts *facts, const struct image *image)
{
    Elf *elf = image_elf(image);
    const Elf_Data *symbols = NULL;
    Elf_Scn *section = NULL;

    while (!symbols && (section = elf_nextscn(elf, section)))
        symbols = section_data(section, SHT_SYMTAB);
    if (!symbols)
        return;
    const Elf_Data *names =
        section_data(elf_getscn(elf, elf64_getshdr(section)->sh_link), SHT_STRTAB);
    if (!names)
        return;
    facts->static_names = memcpy(mem_alloc(names->d_size + 1, 1), names->d_buf, names->d_size);
    cut_long_names(facts->static_names, names->d_size);
    add_symbols(facts, image,
                &(struct symbol_table){symbols->d_buf, symbols->d_size / sizeof(Elf64_Sym),
                                       facts->static_names, names->d_size});
}

static void add_pointer(struct facts *facts, const struct image *image, uint64_t place,
                        uint64_t target)
{
    if (points_to_code(image, target))
        facts_add(&facts->pointers, (struct pointer){place, target});
}

static void add_entry(struct facts *facts, const struct image *image, uint64_t vaddr)
{
    if (points_to_code(image, vaddr))
        facts_add(&facts->entries, vaddr);
}

static void add_relocation(struct facts *facts, const struct image *image,
                           const struct symbol_table *table, const Elf64_Rela *relocation)
{
    uint64_t type = ELF64_R_TYPE(relocation->r_info);
    uint64_t index = ELF64_R_SYM(relocation->r_info);
    uint64_t place = relocation->r_offset;
    uint64_t addend = (uint64_t)relocation->r_addend;

    if (type == R_X86_64_RELATIVE)
        add_pointer(facts, image, place, addend);
    if (type == R_X86_64_IRELATIVE) {
        add_entry(facts, image, addend);
        facts_add(&facts->slots, (struct slot){place, NULL, addend, true, true});
    }
    if ((type != R_X86_64_JUMP_SLOT && type != R_X86_64_GLOB_DAT) || index >= table->count)
        return;

    const Elf64_Sym *symbol = &table->symbols[index];
    bool for_plt = type == R_X86_64_JUMP_SLOT;
    facts_add(&facts->slots, (struct slot){place, name_of(table, symbol),
                                           symbol->st_shndx == SHN_UNDEF ? 0 : symbol->st_value,
                                           for_plt || is_function(symbol), for_plt});
}

static void read_relocations(struct facts *facts, const struct image *image,
                             const struct symbol_table *table, uint64_t vaddr, uint64_t size)
{
    Elf64_Rela *relocations = read_table(image, vaddr, &size);

    for (size_t i = 0; i < size / sizeof(*relocations); i++)
        add_relocation(facts, image, table, &relocations[i]);
    free(relocations);
}

/* An even word names a place; an odd one is a bitmap of the 63 places that follow. */
static void read_packed_relocations(struct facts *facts, const struct image *image, uint64_t vaddr,
                                    uint64_t size)
{
    uint64_t *words = read_table(image, vaddr, &size);
    uint64_t place = 0;

    for (size_t i = 0; i < MIN(size / sizeof(*words), FACTS_MAX_ITEMS); i++) {
        bool is_bitmap = words[i] & 1;
        uint64_t bitmap = is_bitmap ? words[i] >> 1 : 1;
        uint64_t targets[63] = {0};
        size_t count = is_bitmap ? COUNT_OF(targets) : 1;
        place = is_bitmap ? place : words[i];
        image_read(image, place, targets, count * sizeof(*targets));
        for (size_t bit = 0; bit < count; bit++, place += sizeof(*targets))
            if (bitmap >> bit & 1)
                add_pointer(facts, image, place, targets[bit]);
    }
    free(words);
}

static void read_entries(struct facts *facts, const struct image *image, uint64_t vaddr,
                         uint64_t size)
{
    uint64_t *entries = read_table(image, vaddr, &size);

    for (size_t i = 0; i < size / sizeof(*entries); i++)
        add_entry(facts, image, entries[i]);
    free(entries);
}

/* No tag gives the number of symbols. The defined ones end with the last chain of the hash. */
static uint64_t count_hashed_symbols(const struct image *image, const struct dynamic *dynamic)
{
    uint32_t header[4] = {0}; /* buckets, first hashed symbol, words of the Bloom filter, shift */
    uint32_t last = 0;

    if (!dynamic->gnu_hash) {
        image_read(image, dynamic->value[DT_HASH], header, sizeof(header));
        return dynamic->value[DT_HASH] ? header[1] : 0;
    }
    image_read(image, dynamic->gnu_hash, header, sizeof(header));
    uint64_t vaddr = dynamic->gnu_hash + sizeof(header) + header[2] * sizeof(uint64_t);
    uint64_t size = header[0] * sizeof(uint32_t);
    uint32_t *buckets = read_table(image, vaddr, &size);
    for (size_t i = 0; i < size / sizeof(*buckets); i++)
        last = MAX(last, buckets[i]);
    free(buckets);
    if (last == 0 || last < header[1])
        return header[1];

    uint32_t chain[256] = {0};
    size_t length = 1;
    image_read(image, vaddr + size + (last - header[1]) * sizeof(*chain), chain, sizeof(chain));
    while (length < COUNT_OF(chain) && !(chain[length - 1] & 1))
        length++;
    return last + length;
}

/* A module that exports nothing has an empty hash, which says nothing of its imports. */
static uint64_t count_relocated_symbols(const struct image *image, uint64_t vaddr, uint64_t size)
{
    Elf64_Rela *relocations = read_table(image, vaddr, &size);
    uint64_t count = 0;

    for (size_t i = 0; i < size / sizeof(*relocations); i++)
        count = MAX(count, ELF64_R_SYM(relocations[i].r_info) + 1);
    free(relocations);
    return count;
}

static struct dynamic read_tags(const struct image *image, const Elf64_Phdr *header)
{
    struct dynamic dynamic = {0};
    uint64_t size = header->p_filesz;
    Elf64_Dyn *tags = read_table(image, header->p_vaddr, &size);

    for (size_t i = 0; i < size / sizeof(*tags) && tags[i].d_tag != DT_NULL; i++) {
        if ((uint64_t)tags[i].d_tag < COUNT_OF(dynamic.value))
            dynamic.value[tags[i].d_tag] = tags[i].d_un.d_val;
        else if (tags[i].d_tag == DT_GNU_HASH)
            dynamic.gnu_hash = tags[i].d_un.d_ptr;
    }
    free(tags);
    return dynamic;
}

static void read_dynamic(struct facts *facts, const struct image *image, const Elf64_Phdr *header)
{
    const struct dynamic dynamic = read_tags(image, header);
    const uint64_t *value = dynamic.value;
    uint64_t hashed = count_hashed_symbols(image, &dynamic);
    uint64_t for_data = count_relocated_symbols(image, value[DT_RELA], value[DT_RELASZ]);
    uint64_t for_plt = count_relocated_symbols(image, value[DT_JMPREL], value[DT_PLTRELSZ]);
    uint64_t size = MAX(hashed, MAX(for_data, for_plt)) * sizeof(Elf64_Sym);
    Elf64_Sym *symbols = read_table(image, value[DT_SYMTAB], &size);
    struct symbol_table table = {symbols, size / sizeof(*symbols), NULL, value[DT_STRSZ]};

    table.names = facts->dynamic_names = read_table(image, value[DT_STRTAB], &table.names_size);
    cut_long_names(facts->dynamic_names, table.names_size);
    add_symbols(facts, image, &table);
    read_relocations(facts, image, &table, value[DT_RELA], value[DT_RELASZ]);
    read_relocations(facts, image, &table, value[DT_JMPREL], value[DT_PLTRELSZ]);
    read_packed_relocations(facts, image, value[TAG_RELR], value[TAG_RELR_SIZE]);
    free(symbols);

    add_entry(facts, image, value[DT_INIT]);
    add_entry(facts, image, value[DT_FINI]);
    read_entries(facts, image, value[DT_PREINIT_ARRAY], value[DT_PREINIT_ARRAYSZ]);
    read_entries(facts, image, value[DT_INIT_ARRAY], value[DT_INIT_ARRAYSZ]);
    read_entries(facts, image, value[DT_FINI_ARRAY], value[DT_FINI_ARRAYSZ]);
}

/* A static program has the same tables, but only its sections say where. */
static void read_static_tables(struct facts *facts, const struct image *image)
{
    static const char *const relocations[] = {".rela.plt", ".rela.iplt", ".rela.dyn"};
    static const char *const arrays[] = {".preinit_array", ".init_array", ".fini_array"};

    for (size_t i = 0; i < COUNT_OF(relocations); i++) {
        const Elf64_Shdr *section = find_section(image, relocations[i]);
        if (section)
            read_relocations(facts, image, &(struct symbol_table){0}, section->sh_addr,
                             section->sh_size);
    }
    for (size_t i = 0; i < COUNT_OF(arrays); i++) {
        const Elf64_Shdr *section = find_section(image, arrays[i]);
        if (section)
            read_entries(facts, image, section->sh_addr, section->sh_size);
    }
}

void symbols_read(struct facts *facts, const struct image *image)
{
    const Elf64_Phdr *dynamic = find_program_header(image, PT_DYNAMIC);
    const Elf64_Phdr *relro = find_program_header(image, PT_GNU_RELRO);

    if (relro)
        facts->sealed = (struct extent){relro->p_vaddr, relro->p_vaddr + relro->p_memsz, false};
    add_entry(facts, image, elf64_getehdr(image_elf(image))->e_entry);
    read_static_symbols(facts, image);
    if (dynamic)
        read_dynamic(facts, image, dynamic);
    else
        read_static_tables(facts, image);
}
