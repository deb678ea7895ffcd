#include "cfg/tokens.h"

#include <string.h>
#include <xxhash.h>

#include "cfg/elf/tables.h"
#include "cfg/outline.h"

#define MIN_STRING_LENGTH 3
/* Random mutation finds any one byte by itself. */
#define MIN_TOKEN_SIZE 2
#define WORDS_PER_READ 4096
#define MAX_RELATIVE_ENTRIES 256

struct collector {
    const struct cfg *cfg;
    ARRAY(struct cfg_token) tokens;
    struct map known; /* the tokens' hashes */
    struct map tried; /* addresses */
    uint64_t strings_start, strings_end;
};

static void add_token(struct collector *collector, enum token_origin origin, const void *data,
                      size_t size)
{
    struct cfg_token token = {origin, .size = (uint8_t)size};
    uint64_t hash = XXH3_64bits(data, size);

    if (size < MIN_TOKEN_SIZE || collector->tokens.count == CFG_MAX_TOKENS ||
        map_get(&collector->known, hash) != MAP_NONE)
        return;
    map_put(&collector->known, hash, 0);
    memcpy(token.data, data, size);
    array_push(&collector->tokens, token);
}

static void add_argument(struct collector *collector, const struct compare_call *call,
                         uint64_t vaddr, uint64_t length)
{
    const struct image *image = collector->cfg->reader.image;
    const struct image_segment *segment = image_segment_at(image, vaddr);
    char data[CFG_MAX_TOKEN_SIZE];

    if (!vaddr || !segment)
        return;
    size_t size = image_read(image, vaddr, data, length ? MIN(length, sizeof(data)) : sizeof(data));
    if (call->function->stops_at_nul || !length)
        size = strnlen(data, size);
    add_token(collector, TOKEN_ARGUMENT, data, size);
}

/* In as few bytes as hold it: code often widens a field before it compares. */
static void add_constant(struct collector *collector, uint64_t value, unsigned width)
{
    value = cut_to_width(value, width);
    if (value <= UINT8_MAX + 1 || cut_to_width(-value, width) <= UINT8_MAX + 1)
        return;
    size_t size = value <= UINT16_MAX ? 2 : value <= UINT32_MAX ? 4 : 8;
    add_token(collector, TOKEN_CONSTANT, &value, size);
}

static void add_compared(struct collector *collector, const struct compares *compares)
{
    for (size_t i = 0; i < compares->calls.count; i++) {
        const struct compare_call *call = &compares->calls.items[i];
        add_argument(collector, call, call->right, call->length);
        if (!call->function->searches)
            add_argument(collector, call, call->left, call->length);
    }
    for (size_t i = 0; i < compares->compares.count; i++) {
        const struct compare *compare = &compares->compares.items[i];
        if (compare->kind != COMPARE_TEST)
            add_constant(collector, compare->constant, compare->width);
    }
    for (size_t i = 0; i < compares->switches.count; i++) {
        const struct switch_site *site = &compares->switches.items[i];
        for (uint32_t index = 0; site->otherwise && index < site->count; index++)
            if (site->cases[index] != site->otherwise)
                add_constant(collector, site->first + index, site->width);
    }
}

/* What holds a printf conversion is output. "%PDF" does not. */
static bool is_keyword(const char *text)
{
    for (const char *at = text; *at; at++)
        if (*at < ' ' || *at > '~' ||
            (*at == '%' && at[1] && strchr("#*-.0123456789cdfghilpsuxz", at[1])))
            return false;
    return strlen(text) >= MIN_STRING_LENGTH;
}

static bool is_new_constant(struct collector *collector, uint64_t vaddr)
{
    if (vaddr < collector->strings_start || vaddr >= collector->strings_end ||
        collector->tried.count >= FACTS_MAX_ITEMS || map_get(&collector->tried, vaddr) != MAP_NONE)
        return false;
    map_put(&collector->tried, vaddr, 0);
    return cfg_block_at(collector->cfg, vaddr) == CFG_NONE;
}

static void add_string(struct collector *collector, uint64_t vaddr)
{
    char text[CFG_MAX_TOKEN_SIZE + 1];
    size_t size = image_read(collector->cfg->reader.image, vaddr, text, sizeof(text));

    if (strnlen(text, size) < size && is_keyword(text))
        add_token(collector, TOKEN_STRING, text, strlen(text));
}

static bool starts_string(const struct collector *collector, uint64_t vaddr)
{
    char around[2] = {0};

    return vaddr >= collector->strings_start && vaddr < collector->strings_end &&
           image_read(collector->cfg->reader.image, vaddr - 1, around, sizeof(around)) &&
           !around[0] && around[1] >= ' ' && around[1] <= '~';
}

/* clang turns a table of pointers to strings into one of their distances from the table. */
static void add_relative_table(struct collector *collector, uint64_t table)
{
    int32_t distances[MAX_RELATIVE_ENTRIES];
    size_t size = image_read(collector->cfg->reader.image, table, distances, sizeof(distances));

    for (size_t i = 0; i < size / sizeof(*distances); i++) {
        uint64_t vaddr = table + (uint64_t)distances[i];
        if (!starts_string(collector, vaddr))
            return;
        if (is_new_constant(collector, vaddr))
            add_string(collector, vaddr);
    }
}

static void add_strings_of_code(struct collector *collector)
{
    const struct cfg *cfg = collector->cfg;
    struct insn insn;

    for (size_t i = 0; i < cfg->blocks.count; i++) {
        const struct cfg_block *block = &cfg->blocks.items[i];
        for (uint64_t at = block->start; at < block->end && insn_read(&cfg->reader, at, &insn);
             at += insn.length) {
            if (!(insn.flags & (INSN_LEA | INSN_IMMEDIATE)) ||
                !is_new_constant(collector, insn.target))
                continue;
            add_string(collector, insn.target);
            if (insn.target % sizeof(int32_t) == 0)
                add_relative_table(collector, insn.target);
        }
    }
}

/* Tables of keywords. Where a linker leaves their pointers blank, the relocations hold them. */
static void add_strings_of_data(struct collector *collector)
{
    const struct image *image = collector->cfg->reader.image;
    size_t count = 0;
    const struct image_segment *segments = image_segments(image, &count);
    uint64_t *words = mem_alloc(WORDS_PER_READ, sizeof(*words));
    uint64_t budget = IMAGE_MAX_TABLE_SIZE;

    for (size_t i = 0; i < count; i++) {
        uint64_t offset = -segments[i].vaddr % sizeof(*words);
        for (size_t got = 1; got && offset < segments[i].size && budget; offset += got) {
            got = image_read(image, segments[i].vaddr + offset, words,
                             MIN(budget, WORDS_PER_READ * sizeof(*words)));
            budget -= got;
            for (size_t w = 0; w < got / sizeof(*words); w++)
                if (is_new_constant(collector, words[w]))
                    add_string(collector, words[w]);
        }
    }
    free(words);
}

/* Any small number looks like a pointer into a PIE's table of symbol names, which lies lowest. */
static void locate_strings(struct collector *collector)
{
    const struct cfg *cfg = collector->cfg;
    const struct image *image = cfg->reader.image;
    const Elf64_Shdr *constants = image_elf(image) ? find_section(image, ".rodata") : NULL;

    collector->strings_start = cfg->blocks.count ? cfg->blocks.items[0].start : 0;
    collector->strings_end = UINT64_MAX;
    if (constants) {
        collector->strings_start = constants->sh_addr;
        collector->strings_end = constants->sh_addr + constants->sh_size;
    }
}

struct cfg_token *cfg_tokens(const struct cfg *cfg, const struct compares *compares, size_t *count)
{
    struct collector collector = {.cfg = cfg};

    array_reserve(&collector.tokens, 1);
    add_compared(&collector, compares);
    locate_strings(&collector);
    add_strings_of_code(&collector);
    add_strings_of_data(&collector);
    map_free(&collector.known);
    map_free(&collector.tried);
    *count = collector.tokens.count;
    return collector.tokens.items;
}
