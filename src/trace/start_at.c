#include "trace/start_at.h"

#include "base/text.h"
#include "cfg/elf/image.h"
#include "cfg/elf/lookup.h"

static int resolve(Elf *elf, const char *program, const char *place, int64_t *from_entry,
                   struct error *err)
{
    GElf_Ehdr header;
    uint64_t vaddr = 0;

    gelf_getehdr(elf, &header);
    if (!text_to_u64(place, &vaddr) && (vaddr = lookup_symbol(elf, place)) == 0) {
        error_set(err, "--start-at: %s has no symbol '%s'", program, place);
        return error_remedy(err, "`nm` lists its symbols; if it is stripped, give an address such "
                                 "as 0x1a40, as objdump shows it");
    }
    if (!lookup_is_code(elf, vaddr)) {
        error_set(err, "--start-at: %s is not in the code of %s", place, program);
        return error_remedy(err,
                            "give an instruction's address as `objdump -d` shows it, after 0x");
    }
    *from_entry = (int64_t)(vaddr - header.e_entry);
    return 0;
}

int start_at_resolve(const char *program, const char *place, int64_t *from_entry, struct error *err)
{
    struct image *image;

    if (image_open(program, &image, err))
        return error_set(err, "--start-at needs an ELF program: %s", err->cause);
    int result = resolve(image_elf(image), program, place, from_entry, err);
    image_close(image);
    return result;
}
