#include "run/place.h"

#include <string.h>

#include "base/demangle.h"
#include "base/text.h"
#include "cfg/elf/lookup.h"
#include "cfg/outline.h"
#include "trace/selection.h"

struct named_place place_parse(const char *text, const char *program_path)
{
    const char *plus = strrchr(text, '+'), *number = plus ? plus + 1 : text;
    struct named_place place = {0};

    if (strncasecmp(number, "0x", 2) != 0 || !text_to_u64(number, &place.vaddr))
        place.function = mem_strdup(text);
    else
        place.module =
            plus ? mem_printf("%.*s", (int)(plus - text), text) : mem_strdup(program_path);
    return place;
}

void place_free(struct named_place *place)
{
    free(place->function);
    free(place->module);
}

/* A version, a compiler's suffix or a list of parameters may follow. */
static bool begins_with_name(const char *symbol, const char *name)
{
    size_t length = strlen(name);

    return strncmp(symbol, name, length) == 0 && strchr("@.([", symbol[length]);
}

static bool is_named(const char *symbol, const char *name)
{
    if (begins_with_name(symbol, name) || strncmp(symbol, "_Z", 2) != 0)
        return begins_with_name(symbol, name);
    char *mangled = mem_printf("%.*s", (int)strcspn(symbol, "@"), symbol);
    char *spelt = demangle(mangled);
    bool is_same = begins_with_name(spelt, name);
    free(spelt);
    free(mangled);
    return is_same;
}

static void find_function(const char *name, const struct cfg *cfg, block_list *out)
{
    struct outline *outline = outline_build(cfg);
    struct Elf *elf = image_elf(cfg->reader.image);
    /* The graph keeps one name for each function, and this may be another. */
    uint64_t alias = elf ? lookup_symbol(elf, name) : 0;

    for (size_t i = 0; i < outline->function_count; i++) {
        const struct outline_function *function = &outline->functions[i];
        if (!(alias && function->start == alias) && !is_named(function->name, name))
            continue;
        for (uint32_t n = 0; n < function->block_count; n++)
            array_push(out, function->blocks[n]);
    }
    outline_free(outline);
}

void place_find(const struct named_place *place, const struct cfg *cfg, block_list *out)
{
    if (place->function)
        find_function(place->function, cfg, out);
    else if (selection_name_matches(place->module, image_path(cfg->reader.image)) &&
             cfg_block_at(cfg, place->vaddr) != CFG_NONE)
        array_push(out, cfg_block_at(cfg, place->vaddr));
}
