#include "cfg/elf/facts.h"

#include <string.h>

#include "base/search.h"
#include "cfg/elf/tables.h"

/* Aliases such as __libc_malloc lose to malloc. */
static int by_address_then_plainness(const void *left, const void *right)
{
    const struct symbol *a = left;
    const struct symbol *b = right;

    if (a->vaddr != b->vaddr)
        return compare_u64(a->vaddr, b->vaddr);
    int order = compare_u64(strlen(a->name), strlen(b->name));
    return order ? order : strcmp(a->name, b->name);
}

/* Symbols and unwind tables describe most functions twice, and a few inside others. */
static void tidy_extents(struct facts *facts)
{
    size_t kept = 0;

    sort_array(&facts->extents, by_address);
    for (size_t i = 0; i < facts->extents.count; i++) {
        struct extent extent = facts->extents.items[i];
        if (kept) {
            const struct extent *last = &facts->extents.items[kept - 1];
            extent.end = MAX(extent.end, last->end);
            if (last->start == extent.start) {
                extent.mid_frame |= last->mid_frame;
                kept--;
            }
        }
        facts->extents.items[kept++] = extent;
    }
    facts->extents.count = kept;
}

static void add_text(struct facts *facts, const struct image *image, uint64_t start, uint64_t size)
{
    const uint8_t *bytes = NULL;
    size_t room = image_code(image, start, &bytes);

    if (room && size)
        facts_add(&facts->text, (struct extent){.start = start, .end = start + MIN(size, room)});
}

static void add_text_sections(struct facts *facts, const struct image *image)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(image_elf(image), section));) {
        const Elf64_Shdr *header = elf64_getshdr(section);
        if (header && header->sh_type == SHT_PROGBITS && (header->sh_flags & SHF_EXECINSTR))
            add_text(facts, image, header->sh_addr, header->sh_size);
    }
    sort_array(&facts->text, by_address);
}

static void add_text_segments(struct facts *facts, const struct image *image)
{
    const Elf64_Phdr *unwind = find_program_header(image, PT_GNU_EH_FRAME);
    size_t count = 0;
    const struct image_segment *segments = image_segments(image, &count);

    /* Some linkers put constants in the code's segment. The unwind table then bounds the code. */
    if (unwind && points_to_code(image, unwind->p_vaddr) && facts->extents.count) {
        uint64_t start = facts->extents.items[0].start;
        add_text(facts, image, start, facts->extents.items[facts->extents.count - 1].end - start);
        return;
    }
    for (size_t i = 0; i < count; i++)
        add_text(facts, image, segments[i].vaddr, segments[i].size);
}

void facts_read(struct facts *facts, const struct image *image)
{
    *facts = (struct facts){0};
    if (image_elf(image)) {
        symbols_read(facts, image);
        unwind_read(facts, image);
        go_table_read(facts, image);
        sort_array(&facts->symbols, by_address_then_plainness);
        sort_array(&facts->pointers, by_address);
        tidy_extents(facts);
        add_text_sections(facts, image);
    }
    facts->is_dump = facts->text.count + facts->entries.count + facts->extents.count == 0;
    if (facts->text.count == 0)
        add_text_segments(facts, image);
}

void facts_free(struct facts *facts)
{
    array_free(&facts->text);
    array_free(&facts->extents);
    array_free(&facts->symbols);
    array_free(&facts->slots);
    array_free(&facts->pointers);
    array_free(&facts->tries);
    array_free(&facts->entries);
    free(facts->dynamic_names);
    free(facts->static_names);
    free(facts->go_table);
}

const struct extent *facts_extent(const struct facts *facts, uint64_t vaddr)
{
    size_t count = count_up_to(&facts->extents, vaddr);

    if (count == 0 || vaddr >= facts->extents.items[count - 1].end)
        return NULL;
    return &facts->extents.items[count - 1];
}

const char *facts_name(const struct facts *facts, uint64_t vaddr)
{
    size_t first = vaddr ? count_up_to(&facts->symbols, vaddr - 1) : 0;

    if (first == facts->symbols.count || facts->symbols.items[first].vaddr != vaddr)
        return NULL;
    return facts->symbols.items[first].name;
}

bool facts_starts_function(const struct facts *facts, uint64_t vaddr)
{
    const struct extent *extent = facts_extent(facts, vaddr);

    return (extent && extent->start == vaddr) || facts_name(facts, vaddr);
}

uint64_t facts_pointer(const struct facts *facts, uint64_t place)
{
    size_t count = count_up_to(&facts->pointers, place);

    if (count == 0 || facts->pointers.items[count - 1].place != place)
        return 0;
    return facts->pointers.items[count - 1].target;
}

uint64_t facts_fixed_pointer(const struct facts *facts, uint64_t place)
{
    if (place < facts->sealed.start || place >= facts->sealed.end)
        return 0;
    return facts_pointer(facts, place);
}

bool is_cold_name(const char *name)
{
    const char *suffix = strstr(name, ".cold");

    return suffix && (suffix[strlen(".cold")] == '\0' || suffix[strlen(".cold")] == '.');
}
