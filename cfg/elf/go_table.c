/*
 * Go programs have no .eh_frame, but their run-time needs a table of all functions with their
 * names, so stripping leaves it. This reads the layouts of Go 1.16 and later.
 */
#include <string.h>

#include "cfg/elf/tables.h"

#define MAGIC_1_16 0xfffffffaU
#define MAGIC_1_18 0xfffffff0U
#define MAGIC_1_20 0xfffffff1U
/* After the magic: two zeros, the shortest instruction's length, and the size of a pointer. */
#define FOR_X86_64 0x08010000U

struct go_table {
    const char *bytes;
    uint64_t size;
    uint64_t count, text;
    uint64_t names, functions; /* offsets */
    unsigned field_size;       /* of an address in the list of functions */
};

/* Past the end there are zeros. */
static uint64_t number_at(const struct go_table *table, uint64_t offset, unsigned size)
{
    uint64_t value = 0;

    if (offset < table->size && size <= table->size - offset)
        memcpy(&value, table->bytes + offset, size);
    return value;
}

static uint64_t header_word(const struct go_table *table, unsigned index)
{
    return number_at(table, sizeof(uint64_t) * (1 + index), sizeof(uint64_t));
}

static bool is_signature(uint64_t word)
{
    uint32_t magic = (uint32_t)word;

    return word >> 32 == FOR_X86_64 &&
           (magic == MAGIC_1_16 || magic == MAGIC_1_18 || magic == MAGIC_1_20);
}

static bool read_header(struct go_table *table, const struct image *image)
{
    bool relative = number_at(table, 0, 4) != MAGIC_1_16;

    if (!is_signature(number_at(table, 0, 8)))
        return false;
    table->count = MIN(header_word(table, 0), MIN(table->size / 8, FACTS_MAX_ITEMS));
    table->text = relative ? header_word(table, 2) : 0;
    table->names = header_word(table, 2 + relative);
    table->functions = header_word(table, 6 + relative);
    table->field_size = relative ? 4 : 8;
    /* Where the linker leaves the start of the code blank, it is that of the section. */
    const Elf64_Shdr *text = relative && !table->text ? find_section(image, ".text") : NULL;
    if (text)
        table->text = text->sh_addr;
    return true;
}

static void add_function(struct facts *facts, const struct image *image,
                         const struct go_table *table, uint64_t index)
{
    unsigned size = table->field_size;
    uint64_t row = table->functions + index * 2 * size;
    uint64_t start = table->text + number_at(table, row, size);
    uint64_t end = table->text + number_at(table, row + 2 * size, size);
    uint64_t record = table->functions + number_at(table, row + size, size);
    uint64_t name = table->names + number_at(table, record + size, 4);

    if (end <= start || !points_to_code(image, start) || !points_to_code(image, end - 1))
        return;
    facts_add(&facts->extents, (struct extent){start, end, false});
    if (name < table->size && table->bytes[name] &&
        strnlen(table->bytes + name, MAX_NAME_LENGTH) < MAX_NAME_LENGTH)
        facts_add(&facts->symbols, (struct symbol){start, table->bytes + name});
}

/* The run-time's code holds the signature too, but not as an aligned word of data. */
static uint64_t search_signature(const struct image *image)
{
    size_t count = 0;
    const struct image_segment *segments = image_segments(image, &count);
    uint64_t budget = IMAGE_MAX_TABLE_SIZE;
    uint64_t found = 0;

    for (size_t i = 0; i < count && !found; i++) {
        uint64_t start = segments[i].vaddr + -segments[i].vaddr % sizeof(uint64_t);
        uint64_t size = segments[i].executable ? 0 : budget;
        uint64_t *words = read_table(image, start, &size);
        for (size_t w = 0; w < size / sizeof(*words) && !found; w++)
            found = is_signature(words[w]) ? start + w * sizeof(*words) : 0;
        budget -= size;
        free(words);
    }
    return found;
}

/* The system's linker merges the table of a PIE into another section. */
static uint64_t locate(const struct image *image, uint64_t *size)
{
    const Elf64_Shdr *section = find_section(image, ".gopclntab");

    *size = section ? section->sh_size : UINT64_MAX;
    if (section)
        return section->sh_addr;
    bool may_be_go = find_section(image, ".go.buildinfo") || !find_section(image, ".text");
    return may_be_go ? search_signature(image) : 0;
}

void go_table_read(struct facts *facts, const struct image *image)
{
    struct go_table table = {0};
    uint64_t vaddr = locate(image, &table.size);

    if (!vaddr)
        return;
    table.bytes = facts->go_table = read_table(image, vaddr, &table.size);
    if (!read_header(&table, image))
        return;
    for (uint64_t i = 0; i < table.count; i++)
        add_function(facts, image, &table, i);
}
