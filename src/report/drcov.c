#include "report/drcov.h"

#include <inttypes.h>

#include "base/text.h"

#define PAGE_MASK UINT64_C(0xfff)
/* Readers go by offsets, but some want modules that do not overlap. */
#define MODULE_SPACING (UINT64_C(1) << 32)

struct drcov_block {
    uint32_t offset; /* from the module's first page */
    uint16_t size, module;
};

typedef ARRAY(struct drcov_block) drcov_blocks;

static void put_module(FILE *out, const struct block_coverage_module *module, uint16_t id,
                       drcov_blocks *blocks)
{
    size_t n_segments;
    const struct image_segment *segments = image_segments(module->image, &n_segments);
    uint64_t first = segments[0].vaddr & ~PAGE_MASK, base = (id + 1U) * MODULE_SPACING;
    uint64_t size = segments[n_segments - 1].vaddr + segments[n_segments - 1].size - first;
    char *path = text_printable(image_path(module->image));

    fprintf(out, "%3u, 0x%016" PRIx64 ", 0x%016" PRIx64 ", 0x%016x, 0x%08x, 0x%08x, %s\n", id, base,
            base + ((size + PAGE_MASK) & ~PAGE_MASK), 0, 0, 0, path);
    free(path);
    for (size_t i = 0; i < module->cfg->blocks.count; i++) {
        const struct cfg_block *block = &module->cfg->blocks.items[i];
        if (!module->blocks[i].reached || block->end - first > UINT32_MAX)
            continue;
        for (uint64_t at = block->start; at < block->end; at += UINT16_MAX)
            array_push(blocks,
                       (struct drcov_block){(uint32_t)(at - first),
                                            (uint16_t)MIN(block->end - at, UINT16_MAX), id});
    }
}

void drcov_write(FILE *out, const struct block_coverage *coverage)
{
    size_t n_modules = MIN(coverage->modules.count, UINT16_MAX);
    drcov_blocks blocks = {0};

    fprintf(out,
            "DRCOV VERSION: 2\nDRCOV FLAVOR: drcov\nModule Table: version 2, count %zu\n"
            "Columns: id, base, end, entry, checksum, timestamp, path\n",
            n_modules);
    for (size_t i = 0; i < n_modules; i++)
        put_module(out, &coverage->modules.items[i], (uint16_t)i, &blocks);
    fprintf(out, "BB Table: %zu bbs\n", blocks.count);
    if (blocks.count > 0)
        fwrite(blocks.items, sizeof(*blocks.items), blocks.count, out);
    array_free(&blocks);
}
