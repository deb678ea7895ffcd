/*
 * .eh_frame survives stripping and gives the extent of nearly every function. libdw splits it into
 * entries; the encoded pointers inside them, and the C++ tables of landing pads, it leaves to us.
 */
#include <dwarf.h>
#include <elfutils/libdw.h>
#include <string.h>

#include "cfg/elf/tables.h"

#define FORMAT_MASK 0x0f
#define BASE_MASK 0x70
#define OPCODE_MASK 0xc0

/* Reading past the end gives zeros and sets `failed`. */
struct cursor {
    const uint8_t *at, *end;
    uint64_t vaddr; /* of `at` */
    bool failed;
};

/* What a CIE says about its FDEs. */
struct encodings {
    uint8_t address, lsda;
    bool has_data, is_signal_frame;
};

struct unwind {
    struct facts *facts;
    const struct image *image;
    Elf_Data data;
    uint64_t vaddr;
    uint64_t lsda_budget; /* bytes; a corrupt file may point every FDE at one huge table */
};

static uint64_t take(struct cursor *cursor, size_t size)
{
    uint64_t value = 0;

    if (cursor->end - cursor->at < (ptrdiff_t)size) {
        cursor->failed = true;
        return 0;
    }
    memcpy(&value, cursor->at, size);
    cursor->at += size;
    cursor->vaddr += size;
    return value;
}

static uint64_t take_leb128(struct cursor *cursor, bool is_signed)
{
    uint64_t value = 0;

    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint64_t byte = take(cursor, 1);
        value |= (byte & 0x7f) << shift;
        if (!(byte & 0x80))
            return is_signed && (byte & 0x40) ? value | UINT64_MAX << shift << 7 : value;
    }
    cursor->failed = true;
    return 0;
}

static uint64_t take_number(struct cursor *cursor, unsigned encoding)
{
    switch (encoding & FORMAT_MASK) {
    case DW_EH_PE_absptr:
    case DW_EH_PE_udata8:
    case DW_EH_PE_sdata8:
        return take(cursor, 8);
    case DW_EH_PE_udata4:
        return take(cursor, 4);
    case DW_EH_PE_sdata4:
        return (uint64_t)(int32_t)take(cursor, 4);
    case DW_EH_PE_udata2:
        return take(cursor, 2);
    case DW_EH_PE_sdata2:
        return (uint64_t)(int16_t)take(cursor, 2);
    case DW_EH_PE_uleb128:
        return take_leb128(cursor, false);
    case DW_EH_PE_sleb128:
        return take_leb128(cursor, true);
    default:
        cursor->failed = true;
        return 0;
    }
}

static uint64_t take_pointer(struct cursor *cursor, unsigned encoding)
{
    uint64_t place = cursor->vaddr;

    if (encoding == DW_EH_PE_omit)
        return 0;
    uint64_t value = take_number(cursor, encoding);
    return value && (encoding & BASE_MASK) == DW_EH_PE_pcrel ? place + value : value;
}

static void read_landing_pads(struct unwind *unwind, uint64_t lsda, uint64_t function)
{
    uint8_t header[40];
    size_t header_size = image_read(unwind->image, lsda, header, sizeof(header));
    struct cursor cursor = {header, header + header_size, lsda, false};
    uint64_t base = take_pointer(&cursor, take(&cursor, 1));

    if (take(&cursor, 1) != DW_EH_PE_omit)
        take_leb128(&cursor, false); /* where the caught types are */
    unsigned encoding = take(&cursor, 1);
    uint64_t size = take_leb128(&cursor, false);
    if (cursor.failed || size > unwind->lsda_budget)
        return;
    unwind->lsda_budget -= size;

    uint8_t *sites = read_table(unwind->image, cursor.vaddr, &size);
    cursor = (struct cursor){sites, sites + size, cursor.vaddr, false};
    while (!cursor.failed) {
        uint64_t start = function + take_number(&cursor, encoding);
        uint64_t end = start + take_number(&cursor, encoding);
        uint64_t offset = take_number(&cursor, encoding);
        uint64_t pad = (base ? base : function) + offset;
        take_leb128(&cursor, false); /* the action */
        if (!cursor.failed && offset && points_to_code(unwind->image, pad))
            facts_add(&unwind->facts->tries, (struct try_range){start, end, pad});
    }
    free(sites);
}

static int next_entry(struct unwind *unwind, Dwarf_Off offset, Dwarf_Off *next,
                      Dwarf_CFI_Entry *entry)
{
    const unsigned char *ident = elf64_getehdr(image_elf(unwind->image))->e_ident;

    if (offset >= unwind->data.d_size)
        return 1;
    return dwarf_next_cfi(ident, &unwind->data, true, offset, next, entry);
}

static bool read_cie(struct unwind *unwind, Dwarf_Off offset, struct encodings *out)
{
    Dwarf_CFI_Entry entry;
    Dwarf_Off next = 0;

    if (next_entry(unwind, offset, &next, &entry) || !dwarf_cfi_cie_p(&entry))
        return false;
    const Dwarf_CIE *cie = &entry.cie;
    *out = (struct encodings){DW_EH_PE_absptr, DW_EH_PE_omit, cie->augmentation[0] == 'z', false};
    if (!out->has_data)
        return cie->augmentation[0] == '\0';

    struct cursor cursor = {cie->augmentation_data, cie->initial_instructions_end, 0, false};
    for (const char *letter = cie->augmentation + 1; *letter && !cursor.failed; letter++) {
        if (*letter == 'R')
            out->address = take(&cursor, 1);
        else if (*letter == 'L')
            out->lsda = take(&cursor, 1);
        else if (*letter == 'P')
            take_pointer(&cursor, take(&cursor, 1));
        else if (*letter == 'S')
            out->is_signal_frame = true;
        else
            break;
    }
    return !cursor.failed;
}

/* A function's rules begin by moving past its first push. A cold part's begin with the frame. */
static bool describes_frame(unsigned opcode)
{
    return (opcode & OPCODE_MASK) == DW_CFA_offset || opcode == DW_CFA_def_cfa ||
           opcode == DW_CFA_def_cfa_offset || opcode == DW_CFA_def_cfa_register ||
           opcode == DW_CFA_def_cfa_expression;
}

static void read_fde(struct unwind *unwind, const Dwarf_FDE *fde)
{
    uint64_t offset = (uint64_t)(fde->start - (const uint8_t *)unwind->data.d_buf);
    struct cursor cursor = {fde->start, fde->end, unwind->vaddr + offset, false};
    struct encodings encodings;
    uint64_t lsda = 0;

    if (!read_cie(unwind, fde->CIE_pointer, &encodings))
        return;
    uint64_t start = take_pointer(&cursor, encodings.address);
    uint64_t end = start + take_number(&cursor, encodings.address);
    if (encodings.has_data && take_leb128(&cursor, false))
        lsda = take_pointer(&cursor, encodings.lsda);
    /* Unwinders look up the byte before a return address, so a trampoline's FDE starts early. */
    start += encodings.is_signal_frame;
    if (cursor.failed || end <= start || !points_to_code(unwind->image, start) ||
        !points_to_code(unwind->image, end - 1))
        return;
    bool mid_frame = describes_frame(take(&cursor, 1)) && !encodings.is_signal_frame;
    facts_add(&unwind->facts->extents, (struct extent){start, end, mid_frame});
    if (lsda)
        read_landing_pads(unwind, lsda, start);
}

static uint64_t locate(const struct image *image, uint64_t *size)
{
    const Elf64_Shdr *section = find_section(image, ".eh_frame");
    const Elf64_Phdr *index = find_program_header(image, PT_GNU_EH_FRAME);
    uint8_t header[12] = {0}; /* a version, three encodings, then the pointer that we want */

    if (section) {
        *size = section->sh_size;
        return section->sh_addr;
    }
    if (!index || !image_read(image, index->p_vaddr, header, sizeof(header)))
        return 0;
    *size = UINT64_MAX; /* an empty entry ends it */
    struct cursor cursor = {header + 4, header + sizeof(header), index->p_vaddr + 4, false};
    return take_pointer(&cursor, header[1]);
}

void unwind_read(struct facts *facts, const struct image *image)
{
    uint64_t size = 0;
    struct unwind unwind = {facts, image, .vaddr = locate(image, &size),
                            .lsda_budget = IMAGE_MAX_TABLE_SIZE};
    Dwarf_CFI_Entry entry;

    unwind.data.d_buf = read_table(image, unwind.vaddr, &size);
    unwind.data.d_size = size;
    for (Dwarf_Off offset = 0, next = 0;; offset = next) {
        int result = next_entry(&unwind, offset, &next, &entry);
        /* After an entry that it cannot parse, libdw still says where the next one is. */
        if (result > 0 || next <= offset)
            break;
        if (result == 0 && !dwarf_cfi_cie_p(&entry))
            read_fde(&unwind, &entry.fde);
    }
    free(unwind.data.d_buf);
}
